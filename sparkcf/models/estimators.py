"""`ItemKNN` and `UserKNN`: settings that can be fitted to a DataFrame."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from difflib import get_close_matches
from typing import Any, ClassVar, Generic, TypeVar

from pyspark.sql import DataFrame

from sparkcf.errors import SettingsError
from sparkcf.matrix.filters import filtered
from sparkcf.matrix.inputs import pivoted
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.models.base import Model
from sparkcf.models.fitter import Fitter
from sparkcf.models.item.model import ItemModel
from sparkcf.models.rules import Rules
from sparkcf.models.user.model import UserModel
from sparkcf.models.work import check_item_work
from sparkcf.reading.kinds import kind_of, require_frame
from sparkcf.runtime.progress import described
from sparkcf.settings.job import Settings
from sparkcf.settings.loading import chosen_settings
from sparkcf.settings.validation import declared, validated

Fitted = TypeVar("Fitted", bound=Model)


class Estimator(ABC, Generic[Fitted]):
    family: ClassVar[str]

    def __init__(self, preset: str | None = None, **options: Any) -> None:
        sections = (f"{self.family}.", "filter.", "engine.", "input.liked_from")
        keys = {key.split(".")[1]: key for key, _ in declared(Settings) if key.startswith(sections)}
        if unknown := sorted(options.keys() - keys.keys()):
            close = get_close_matches(unknown[0], keys, 1)
            advice = f"Did you mean {close[0]}?" if close else "docs/settings.md lists them all."
            raise SettingsError(f"Unknown setting {unknown[0]!r}. {advice}")
        given = chosen_settings(None, preset, {keys[name]: options[name] for name in options})
        self._given = given
        # liked_from needs ratings, and the kind of the values is known only in `fit`.
        self._job = validated(Settings, given | {"input.kind": "ratings"})
        self.settings = getattr(self._job, self.family)

    def fit(
        self,
        plays: DataFrame,
        kind: str | None = None,
        *,
        user: str | None = None,
        item: str | None = None,
        value: str | None = None,
        time: str | None = None,
    ) -> Fitted:
        """Fit a model on a DataFrame of users, items and perhaps values and times.

        `kind` is counts or ratings. The other keywords name columns that have no usual name;
        value="none" counts 1 a row. The model keeps these names for its later histories.
        """
        require_frame(plays, "plays")
        job = validated(Settings, self._given | {"input.kind": kind_of(plays, kind)})
        named = {"user": user, "item": item, "value": value, "time": time}
        columns = {role: name for role, name in named.items() if name is not None}
        with_times = self.family == "item" and job.item.uses_order
        with (
            ExitStack() as cleanup,
            described(plays.sparkSession, f"fitting the {self.family} model"),
        ):
            whole = pivoted(
                plays, job.input.value_kind, job.engine, None, with_times, columns=columns
            )
            cleanup.callback(whole.unpersist)
            narrowed = filtered(whole, job.filter)
            cleanup.callback(narrowed.unpersist)
            fitter = Fitter(narrowed.training, job)
            cleanup.callback(fitter.unpersist)
            model = self._fit(fitter, narrowed.training, job)
            model.on_unpersist(cleanup.pop_all().close)
        model.columns, model.rules = columns, Rules(backfill=job.recommend.backfill)
        model.remember(plays, narrowed.history)
        return model

    @abstractmethod
    def _fit(self, fitter: Fitter, training: InteractionMatrix, job: Settings) -> Fitted: ...


class ItemKNN(Estimator[ItemModel]):
    """The item-based model, e.g. ItemKNN(neighbours=100) or ItemKNN(preset="accurate").

    Keywords are the `item.*`, `filter.*` and `engine.*` settings and `input.liked_from`, without
    their prefix.
    """

    family = "item"

    def _fit(self, fitter: Fitter, training: InteractionMatrix, job: Settings) -> ItemModel:
        if not job.item.uses_order:
            check_item_work(training, job.engine.max_pairs)
        return fitter.item_model(job.item, Rules())


class UserKNN(Estimator[UserModel]):
    """The user-based model, e.g. UserKNN(neighbours=50).

    Keywords are the `user.*`, `filter.*` and `engine.*` settings and `input.liked_from`, without
    their prefix.
    """

    family = "user"

    def _fit(self, fitter: Fitter, training: InteractionMatrix, job: Settings) -> UserModel:
        return fitter.user_model(job.user)
