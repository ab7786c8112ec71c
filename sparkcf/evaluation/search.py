"""Which settings to try next: a few good starts, then one setting at a time while it helps."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sparkcf.errors import SettingsError
from sparkcf.settings.job import Settings
from sparkcf.settings.models import ItemSettings, UserSettings
from sparkcf.settings.presets import PRESETS
from sparkcf.settings.validation import validated

MOST_NEIGHBOURS = 400
ModelSettings = ItemSettings | UserSettings

_NEIGHBOURS = (10, 25, 50, 100, 200, MOST_NEIGHBOURS)
_SHRINK = (0.0, 10.0, 30.0, 100.0, 300.0, 1000.0)
_ASYMMETRY = (0.0, 0.1, 0.25, 0.4, 0.5, 0.65, 0.8)
_WEIGHTINGS = ("binary", "log", "share", "raw", "bm25")


def starts(settings: Settings, family: str) -> list[ModelSettings]:
    """The user's own settings come first, so the result is never worse than they are."""
    accurate = validated(Settings, PRESETS["accurate"])
    if family == "user":
        plain = replace(settings.user, weighting=accurate.user.weighting)
        return [settings.user, accurate.user, *([plain] if plain != settings.user else [])]
    summed = ItemSettings(scoring="sum", neighbours=200)
    return [
        settings.item,
        accurate.item,
        replace(summed, shrink=30.0),
        replace(summed, similarity="rp3beta"),
    ]


def _choices(own: ModelSettings) -> dict[str, tuple[Any, ...]]:
    """Those that reuse the most work come first."""
    shape: dict[str, Any] = {"asymmetry": _ASYMMETRY} if own.similarity == "asymmetric" else {}
    if isinstance(own, UserSettings):
        return shape | {
            "neighbours": _NEIGHBOURS,
            "exponent": (0.5, 1.0, 2.0, 3.0, 4.0, 6.0, 8.0),
            "weighting": _WEIGHTINGS,
            "shrink": _SHRINK,
            "similarity": ("cosine", "asymmetric", "jaccard", "pearson"),
            "normalise": ("none", "center", "zscore"),
        }
    if own.scoring == "learned":
        return {
            "popularity_penalty": (-0.2, -0.1, -0.05, 0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4),
            "ridge_growth": (0.0, 0.1, 0.25, 0.5, 1.0, 1.5, 3.0, 6.0),
            "ridge": (1.0, 3.0, 10.0, 30.0, 60.0, 120.0, 300.0, 1000.0, 3000.0),
            "learned_weighting": _WEIGHTINGS[:4],
            "shrink": _SHRINK,
            "candidates": (50, 100, 200, 300, MOST_NEIGHBOURS),
        }
    if own.similarity == "rp3beta":
        shape = {"beta": (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7), "alpha": (0.3, 0.4, 0.5, 0.7, 1.0)}
    return shape | {
        "neighbours": _NEIGHBOURS,
        "scoring": ("sum", "average"),
        "shrink": _SHRINK,
        "weighting": _WEIGHTINGS,
        "similarity": ("cosine", "asymmetric", "jaccard", "rp3beta"),
    }


def search(first: list[ModelSettings], score: Callable[[ModelSettings], float]) -> None:
    """Calls `score`, which remembers its answers, until no step helps or it raises."""
    best, before = max(first, key=score), None
    while best != before:
        before = best
        for name, values in _choices(best).items():
            for direction in _directions(getattr(best, name), values):
                start = best
                for trial in _valid(best, name, direction):
                    if score(trial) <= score(best):
                        break
                    best = trial
                if best != start and not isinstance(values[0], str):
                    break  # the other way is downhill


def _directions(now: Any, values: tuple[Any, ...]) -> list[list[Any]]:
    if isinstance(now, str):
        return [[value] for value in values if value != now]
    return [[v for v in reversed(values) if v < now], [v for v in values if v > now]]


def _valid(own: ModelSettings, name: str, values: list[Any]) -> Iterator[ModelSettings]:
    for value in values:
        with suppress(SettingsError):
            yield replace(own, **{name: value})
