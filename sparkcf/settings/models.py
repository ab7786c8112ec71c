"""The `item.*` and `user.*` settings. docs/methods.md has the formulas."""

from dataclasses import dataclass, field
from typing import Any, Final, Literal

from sparkcf.errors import SettingsError
from sparkcf.settings.field import setting

Weighting = Literal["binary", "raw", "log", "share", "balanced", "tfidf", "bm25"]
MOST_NEIGHBOURS = 100_000
AUTO: Final = "auto"


def _number_or_auto(default: float, description: str) -> Any:
    """A setting without pydantic's limits, which cannot judge a word. Its section checks it."""
    return field(default=default, metadata={"description": description})


@dataclass(frozen=True)
class ItemSettings:
    weighting: Weighting = setting("binary", "How a value becomes a vector entry.")
    similarity: Literal["cosine", "asymmetric", "jaccard", "pearson", "rp3beta", "sequence"] = (
        setting("cosine", "How two items are compared.")
    )
    neighbours: int = setting(10, "Neighbours kept for each item.", ge=1, le=MOST_NEIGHBOURS)
    shrink: float = setting(0.0, "Lowers similarities that rest on few users.", ge=0)
    min_support: int = setting(1, "Least number of shared users for a neighbour.", ge=1, le=10**9)
    asymmetry: float = setting(0.25, "For `asymmetric`: 0.5 is cosine.", ge=0, le=1)
    alpha: float = setting(0.5, "For `rp3beta`: power of each step of the walk.", ge=0, le=4)
    beta: float = setting(0.3, "For `rp3beta`: penalty on popular items.", ge=0, le=4)
    scoring: Literal["average", "sum", "learned", "recent"] = setting(
        "average", "How a candidate's neighbours make its score. `learned` fits their weights."
    )
    learned_weighting: Weighting = setting("log", "For `learned`: the regression's inputs.")
    candidates: int = setting(300, "For `learned`: neighbours that get a weight.", ge=1, le=2000)
    candidates_per_listener: float | None = setting(
        None,
        "For `learned`: an item gets at most 10 candidates, and so many more a listener.",
        gt=0,
        le=2000,
    )
    ridge: float = setting(30.0, "For `learned`: penalty on every weight.", gt=0)
    ridge_growth: float = setting(1.5, "For `learned`: extra penalty on popular neighbours.", ge=0)
    walk: float | Literal["auto"] = _number_or_auto(
        0.0,
        "For `learned`: the random walk's share of the weights, from 0 to 1. `auto` chooses it.",
    )
    popularity_penalty: float | Literal["auto"] = _number_or_auto(
        0.2,
        "For `learned`: scores are divided by listeners to this power, from -1 to 2. "
        "`auto` chooses it.",
    )
    popularity_offset: float = setting(
        0.0, "For `learned`: added to the listeners before that power is taken.", ge=0
    )
    order_window: int = setting(
        20, "For `sequence` and `recent`: the furthest step that counts.", ge=1, le=1000
    )
    order_decay: float = setting(
        0.8, "For `sequence`: each further step counts this much of the one before.", gt=0, le=1
    )
    recency: float = setting(
        0.7, "For `recent`: each earlier item weighs this much of the one after.", gt=0, lt=1
    )

    def __post_init__(self) -> None:
        for key, least, most in (("walk", 0, 1), ("popularity_penalty", -1, 2)):
            if (value := getattr(self, key)) != AUTO and not least <= value <= most:
                raise SettingsError(
                    f"item.{key} cannot be {value!r}. Give {least} to {most}, or auto."
                )
        if self.uses_order != (self.scoring == "recent"):
            raise SettingsError(
                "item.similarity = sequence and item.scoring = recent go together. Set both, as "
                "--preset next does, or neither."
            )
        if self.uses_order and self.weighting != "binary":
            raise SettingsError(
                "item.similarity = sequence goes by the order of plays, not by their values. "
                "Leave item.weighting at binary."
            )
        if self.similarity == "pearson" and self.weighting == "binary":
            raise SettingsError(
                "item.similarity = pearson needs values that vary, and item.weighting = binary "
                "makes them all 1. Set item.weighting to raw or log."
            )

    @property
    def uses_order(self) -> bool:
        """Whether the model needs the times of the plays."""
        return self.similarity == "sequence"

    @property
    def fits_on_likes(self) -> bool:
        """Whether dislikes are left out of the fit. Only a correlation can tell them from likes."""
        return self.similarity != "pearson"

    @property
    def neighbours_scored(self) -> int:
        """How many of an item's neighbours its weights are made from."""
        return self.candidates if self.scoring == "learned" else self.neighbours

    @property
    def scoring_weighting(self) -> Weighting:
        return self.learned_weighting if self.scoring == "learned" else self.weighting


@dataclass(frozen=True)
class UserSettings:
    weighting: Weighting = setting("raw", "How a value becomes a vector entry.")
    normalise: Literal["zscore", "center", "none"] = setting(
        "zscore", "How each user's weighted values are put on a common scale."
    )
    similarity: Literal["pearson", "cosine", "asymmetric", "jaccard"] = setting(
        "pearson", "How two users are compared."
    )
    neighbours: int = setting(50, "Neighbours kept for each user.", ge=1, le=MOST_NEIGHBOURS)
    shrink: float = setting(50.0, "Lowers similarities that rest on few items.", ge=0)
    min_overlap: int = setting(2, "Least number of shared items for a neighbour.", ge=1, le=10**9)
    positive_only: bool = setting(True, "Keep only neighbours with a similarity above zero.")
    asymmetry: float = setting(0.25, "For `asymmetric`: 0.5 is cosine.", ge=0, le=1)
    exponent: float = setting(1.0, "Neighbours vote with their similarity to this power.", gt=0)
    scoring: Literal["sum", "average"] = setting(
        "sum", "`average` divides scores by the neighbours' total weight."
    )

    def __post_init__(self) -> None:
        needs_variance = self.similarity == "pearson" or self.normalise != "none"
        if self.weighting == "binary" and needs_variance:
            raise SettingsError(
                "user.weighting = binary leaves no variance to correlate or normalise. Also set "
                "user.similarity = cosine and user.normalise = none."
            )
