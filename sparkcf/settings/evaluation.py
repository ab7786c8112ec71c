"""The `evaluate.*` and `tune.*` settings."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from sparkcf.errors import SettingsError
from sparkcf.settings.field import setting


@dataclass(frozen=True)
class EvaluateSettings:
    split: Literal["fraction", "time", "last", "kfold", "given"] = setting(
        "fraction", "How test rows are held out when there is no `--test` file."
    )
    seed: int = setting(0, "Seed of the hashes that choose them.", ge=0, lt=2**63)
    fraction: float = setting(
        0.2, "Share held out: of each user's items, or for `given` of the users.", gt=0, lt=1
    )
    test_from: datetime | date | None = setting(
        None, "For `time`: rows from this moment (UTC) are held out."
    )
    last: int = setting(
        1, "For `last`: each user's latest items that are held out.", ge=1, le=10**9
    )
    folds: int = setting(5, "For `kfold`: number of folds.", ge=2, le=100)
    given: int = setting(10, "For `given`: items that a test user reveals.", ge=1, le=10**9)
    good_rating: float | None = setting(
        None, "Only test rows of at least this value are relevant. Unset: `input.liked_from`."
    )
    cutoffs: tuple[int, ...] = setting((5, 10, 20), "List lengths to measure at.", min_length=1)

    def __post_init__(self) -> None:
        if not all(1 <= cutoff <= 1000 for cutoff in self.cutoffs):
            raise SettingsError(f"evaluate.cutoffs must be from 1 to 1000, not {self.cutoffs}.")
        if self.split == "time" and self.test_from is None:
            raise SettingsError("evaluate.split = time needs evaluate.test_from, e.g. 2026-12-01.")


@dataclass(frozen=True)
class TuneSettings:
    seconds: float = setting(300.0, "Time budget: no trial starts that would pass it.", gt=0)
    metric: Literal["ndcg", "precision", "recall", "map", "mrr", "hit_rate", "rmse"] = setting(
        "ndcg", "What to maximise or, for `rmse` of predicted ratings, to minimise."
    )
    cutoff: int = setting(10, "The list length at which it is measured.", ge=1, le=1000)

    @property
    def label(self) -> str:
        """The metric as it is printed, such as ndcg@10."""
        return self.metric if self.metric == "rmse" else f"{self.metric}@{self.cutoff}"
