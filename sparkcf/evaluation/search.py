"""The search for settings: a few good starts, then one setting at a time while that helps."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from sparkcf.errors import SettingsError
from sparkcf.evaluation.metrics import Estimate
from sparkcf.evaluation.splits import needs_time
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


@dataclass(frozen=True)
class Outcome:
    """The trials of one model, in the order they ran. The first has the user's own settings."""

    estimates: dict[ModelSettings, Estimate]
    minimise: bool

    def merit(self, own: ModelSettings) -> float:
        """A trial's score, signed so that more is better."""
        return -self.estimates[own].value if self.minimise else self.estimates[own].value

    @property
    def best(self) -> ModelSettings:
        return max(self.estimates, key=self.merit)

    @property
    def kept(self) -> ModelSettings:
        """The simplest settings that score within the best trial's interval.

        The best of many trials owes part of its lead to luck. Simpler means fewer settings changed
        from the user's own, and then fewer neighbours.
        """
        given, (_, low, high) = asdict(next(iter(self.estimates))), self.estimates[self.best]
        if low is None or high is None:
            return self.best
        return min(
            (own for own, estimate in self.estimates.items() if low <= estimate.value <= high),
            key=lambda own: (len(changes(asdict(own), given)), own.neighbours, -self.merit(own)),
        )


def changes(values: Mapping[str, Any], before: Mapping[str, Any]) -> dict[str, Any]:
    """The settings whose values differ from those `before`."""
    return {key: value for key, value in values.items() if value != before[key]}


def starts(settings: Settings, family: str) -> list[ModelSettings]:
    """The first trials. The user's own settings lead, so the result is never worse than they."""
    accurate = validated(Settings, PRESETS["accurate"])
    if family == "user":
        plain = replace(settings.user, weighting=accurate.user.weighting)
        return [settings.user, accurate.user, *([plain] if plain != settings.user else [])]
    summed = ItemSettings(scoring="sum", neighbours=200)
    cosine = replace(summed, shrink=30.0)
    if settings.tune.metric == "rmse":
        pearson = replace(summed, similarity="pearson", weighting="raw", shrink=100.0)
        return [settings.item, pearson, cosine, accurate.item]
    # Only a split that holds out later plays can tell whether order helps.
    in_order = [validated(Settings, PRESETS["next"]).item] if needs_time(settings.evaluate) else []
    return [settings.item, *in_order, accurate.item, cosine, replace(summed, similarity="rp3beta")]


def _choices(own: ModelSettings) -> dict[str, tuple[Any, ...]]:
    """The values to try for each setting. Settings whose trials reuse the most work are first."""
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
    if own.uses_order:
        return {
            "recency": (0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95),
            "neighbours": _NEIGHBOURS,
            "order_decay": (0.3, 0.5, 0.7, 0.8, 0.9, 1.0),
            "shrink": _SHRINK,
        }
    if own.scoring == "learned":
        return {
            "popularity_penalty": (-0.2, -0.1, -0.05, 0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4),
            "walk": (0.0, 0.2, 0.4, 0.6, 0.8),
            "ridge_growth": (0.0, 0.1, 0.25, 0.5, 1.0, 1.5, 3.0, 6.0),
            "ridge": (1.0, 3.0, 10.0, 30.0, 60.0, 120.0, 300.0, 1000.0, 3000.0),
            "learned_weighting": ("binary", "log", "share", "balanced", "raw"),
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
        "similarity": ("cosine", "asymmetric", "jaccard", "rp3beta", "pearson"),
    }


def search(
    first: list[ModelSettings],
    score: Callable[[ModelSettings], float],
    pinned: Callable[[ModelSettings], ModelSettings] = lambda own: own,
) -> None:
    """Climbs from the best of `first`, one setting at a time, until no step helps.

    `score` must remember its answers, since it is asked again. It may raise to end the search.
    `pinned` gives scored settings with numbers in place of `auto`.
    """
    leader = max(first, key=score)
    best, highest, before = pinned(leader), score(leader), None
    while best != before:
        before = best
        for name, values in _choices(best).items():
            for direction in _directions(getattr(best, name), values):
                start = best
                for trial in _valid(best, name, direction):
                    if score(trial) <= highest:
                        break
                    best, highest = trial, score(trial)
                if best != start and not isinstance(values[0], str):
                    break  # the other way is downhill


def _directions(now: Any, values: tuple[Any, ...]) -> list[list[Any]]:
    """The runs of values to try: downwards and upwards for a number, each alone for a word."""
    if isinstance(now, str):
        return [[value] for value in values if value != now]
    return [[v for v in reversed(values) if v < now], [v for v in values if v > now]]


def _valid(own: ModelSettings, name: str, values: list[Any]) -> Iterator[ModelSettings]:
    for value in values:
        with suppress(SettingsError):
            yield replace(own, **{name: value})
