"""The named starting points of `--preset`."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "textbook": {"user.shrink": 0, "user.positive_only": False, "recommend.backfill": False},
    "accurate": {
        "item.scoring": "learned",
        "item.shrink": 5,
        "item.min_support": 2,
        "item.learned_weighting": "balanced",
        "item.candidates_per_listener": 2,
        "item.ridge": 60,
        "item.walk": "auto",
        "item.popularity_penalty": "auto",
        "item.popularity_offset": 10,
        "user.similarity": "cosine",
        "user.weighting": "share",
        "user.normalise": "none",
        "user.shrink": 0,
        "user.min_overlap": 1,
        "user.exponent": 3,
    },
    "next": {
        "item.similarity": "sequence",
        "item.scoring": "recent",
        "item.neighbours": 100,
        "item.shrink": 20,
    },
}
