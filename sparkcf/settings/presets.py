"""The named starting points of `--preset`."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "textbook": {"user.shrink": 0, "user.positive_only": False, "recommend.backfill": False},
    "accurate": {
        "item.scoring": "learned",
        "item.shrink": 100,
        "item.learned_weighting": "share",
        "item.ridge": 60,
        "user.similarity": "cosine",
        "user.weighting": "share",
        "user.normalise": "none",
        "user.shrink": 0,
        "user.min_overlap": 1,
        "user.exponent": 3,
    },
}
