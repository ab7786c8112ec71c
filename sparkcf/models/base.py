"""The part of the Python API that both models share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from datetime import date
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from sparkcf.matrix.inputs import kind_of, pivoted, tiling_for
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.pivot import Layer, pivot
from sparkcf.matrix.scan import all_scanned
from sparkcf.matrix.tasks import TaskResults
from sparkcf.models.catalogue import Catalogue, item_table
from sparkcf.models.predicting import Predictions, prediction_table
from sparkcf.models.recommending import Lists, Request, Rules, recommendation_table
from sparkcf.models.saving import find_saved, save_model
from sparkcf.models.store import SavedModel
from sparkcf.reading.arguments import Ids, item_ids_of, user_frame_of
from sparkcf.reading.opening import source_of
from sparkcf.reading.source import Source
from sparkcf.settings.job import EngineSettings, RecommendSettings
from sparkcf.settings.validation import validated

Section = TypeVar("Section")
Fitted = TypeVar("Fitted", bound="Model")


def split_options(
    section: type[Section], options: Mapping[str, Any]
) -> tuple[Section, EngineSettings]:
    engine = {entry.name for entry in fields(EngineSettings)}
    return (
        validated(section, {key: value for key, value in options.items() if key not in engine}),
        validated(EngineSettings, {key: options[key] for key in engine & options.keys()}),
    )


def fitted(
    plays: DataFrame,
    kind: str | None,
    engine: EngineSettings,
    fit: Callable[[InteractionMatrix, str], Fitted],
) -> Fitted:
    """Pivots the plays for `fit`, and leaves them to its model to free."""
    kind = kind_of(plays, kind)
    training = pivoted(plays, kind, engine)
    try:
        model = fit(training, kind)
    except BaseException:
        training.unpersist()
        raise
    model.adopt(training, plays)
    return model


class Model(ABC):
    """A fitted model. It keeps blocks on the executors' disks until `unpersist`."""

    family: ClassVar[str]

    def __init__(
        self, spark: SparkSession, catalogue: Catalogue, kind: str, engine: EngineSettings
    ) -> None:
        self.spark, self.catalogue, self.kind, self.engine = spark, catalogue, kind, engine
        self._held: list[DataFrame] = []
        self._histories: list[tuple[DataFrame, InteractionMatrix]] = []

    @abstractmethod
    def lists(self, history: InteractionMatrix, request: Request) -> TaskResults[Lists]: ...

    @abstractmethod
    def predictions(self, history: InteractionMatrix) -> TaskResults[Predictions]: ...

    def top_lists(self, history: InteractionMatrix, rules: Rules) -> TaskResults[Lists]:
        """Each wanted user's recommendations, still inside the tasks that compute them."""
        return self.lists(history, Request.of(rules, self.catalogue, history))

    def recommend(
        self,
        plays: DataFrame,
        n: int = 20,
        *,
        backfill: bool = True,
        allow_seen: bool = False,
        deny: Ids | None = None,
        allow: Ids | None = None,
        blocks: DataFrame | None = None,
        users: Ids | None = None,
    ) -> DataFrame:
        """The best n items for each user of `plays`, or of `users` where that is given.

        `deny`, `allow` and `users` are lists of ids or DataFrames of one column, and `blocks` has
        user_id and item_id. All of them apply before the lists are cut.
        """
        n = validated(RecommendSettings, {"n": n}).n
        rules = Rules(n, backfill, allow_seen, item_ids_of(deny), item_ids_of(allow))
        history = self.history(plays, blocked=blocks, wanted=user_frame_of(self.spark, users))
        return self.recommendation_table(history, rules)

    def predict(self, plays: DataFrame, pairs: DataFrame) -> DataFrame:
        """user_id, item_id and prediction for each pair: null where no neighbour has a rating."""
        history = self.history(plays, test=pairs, wanted=pairs)
        return prediction_table(self.predictions(history), history)

    def recommendation_table(
        self, history: InteractionMatrix, rules: Rules, names: pa.Array | None = None
    ) -> DataFrame:
        lists = self.lists(history, Request.of(rules, self.catalogue, history))
        with_reasons = self.family == "item"
        return recommendation_table(lists, history, self.catalogue.ids, names, with_reasons)

    def saved(self, names: pa.Array | None = None) -> SavedModel[DataFrame]:
        """The model in the form that is stored. `names` has one for each of its items."""
        catalogue = self.catalogue
        description = {
            "family": self.family,
            "kind": self.kind,
            "users": catalogue.corpus.users,
            "lowest_value": catalogue.lowest_value,
            "closed": catalogue.closed,
            "text_users": False,
        }
        items = item_table(catalogue.ids, names, catalogue.listeners, catalogue.corpus.totals)
        return SavedModel(description, items, {})

    @classmethod
    @abstractmethod
    def restored(cls, saved: SavedModel[DataFrame], engine: EngineSettings) -> Self:
        """The model that `saved` was made of."""

    def save(self, path: str | Path) -> None:
        """Write the model to a new folder, as Parquet and a small JSON file."""
        save_model(self.spark, self.saved(), str(path))

    @classmethod
    def load(
        cls, spark: SparkSession, path: str | Path, run_date: date | str | None = None
    ) -> Self:
        """From `save`'s folder, or from a run's output: its latest complete date, or `run_date`."""
        saved = find_saved(spark, str(path), [cls.family], run_date)[cls.family]
        return cls.restored(saved, EngineSettings())

    def history(self, plays: DataFrame, **sides: DataFrame | None) -> InteractionMatrix:
        """Pivoted once for each DataFrame, so `fit` and `recommend` share the work."""
        given = {layer: side.drop("value") for layer, side in sides.items() if side is not None}
        for frame, known in self._histories:
            if frame is plays and not given:
                return known
        history = pivoted(plays, self.kind, self.engine, given)
        return self.adopt(history, None if given else plays)

    def adopt(
        self, history: InteractionMatrix, frame: DataFrame | None = None
    ) -> InteractionMatrix:
        self._held.append(history.cached)
        if frame is not None:
            self._histories.append((frame, history))
        return history

    def hold(self, cached: DataFrame) -> None:
        self._held.append(cached)

    def unpersist(self) -> None:
        """Free the executors' disks. DataFrames from this model then recompute from the input."""
        while self._held:
            self._held.pop().unpersist()
        self._histories.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.unpersist()


def pivoted_as_stored(
    rows: DataFrame, catalogue: Catalogue, engine: EngineSettings
) -> InteractionMatrix:
    source = replace(source_of(rows, "ratings"), may_be_empty=True, small_rows=True)
    tiling = tiling_for(rows.sparkSession, engine)
    inputs: dict[Layer, Source] = {"plays": source}
    with all_scanned(inputs, tiling.pivot_rows) as scans:
        return pivot(scans, True, tiling, known_items=catalogue.ids)
