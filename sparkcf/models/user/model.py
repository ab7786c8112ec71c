"""User-based collaborative filtering (Resnick et al. 1994; Herlocker et al. 1999)."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import TaskInput
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.tasks import TaskResults
from sparkcf.models.base import Model, fitted, pivoted_as_stored, split_options
from sparkcf.models.catalogue import Catalogue, catalogue_from
from sparkcf.models.predicting import Predictions
from sparkcf.models.recommending import Lists, Request
from sparkcf.models.store import SavedModel
from sparkcf.models.user.scoring import UserScorer
from sparkcf.models.user.similarity import (
    NeighbourhoodBlocks,
    UserVectors,
    neighbour_table,
    similar_users,
)
from sparkcf.models.work import check_user_work
from sparkcf.reading.arguments import user_frame_of
from sparkcf.settings.job import EngineSettings
from sparkcf.settings.loading import as_json
from sparkcf.settings.models import UserSettings
from sparkcf.settings.validation import validated


class UserKNN:
    """Takes the `user.*` and `engine.*` settings as keywords, e.g. UserKNN(neighbours=50)."""

    def __init__(self, **options: Any) -> None:
        self.settings, self.engine = split_options(UserSettings, options)

    def fit(self, plays: DataFrame, kind: str | None = None) -> "UserModel":
        """`plays` has user_id, item_id and perhaps value. `kind` is counts or ratings."""
        return fitted(plays, kind, self.engine, self._fit)

    def _fit(self, training: InteractionMatrix, kind: str) -> "UserModel":
        return UserModel(training, Catalogue.of(training), self.settings, kind, self.engine)


class UserModel(Model):
    """The model is the training plays. Neighbours are found for whoever is scored."""

    family = "user"

    def __init__(
        self,
        training: InteractionMatrix,
        catalogue: Catalogue,
        settings: UserSettings,
        kind: str,
        engine: EngineSettings,
    ) -> None:
        super().__init__(training.cached.sparkSession, catalogue, kind, engine)
        self.training, self.settings = training, settings
        self.vectors = UserVectors.of(settings, catalogue)
        self.scorer = UserScorer(self.vectors, training.stats.first_positions(), engine.block_size)
        self._found: list[tuple[InteractionMatrix, NeighbourhoodBlocks]] = []

    @property
    def neighbours(self) -> DataFrame:
        """user_id, neighbour_id, similarity, support, rank, for the training users."""
        check_user_work(self.catalogue, self.training, self.engine.max_pairs)
        return self.neighbour_table(self.training)

    def neighbours_of(self, plays: DataFrame) -> DataFrame:
        """The same for any users. A training user with the same id is never the neighbour."""
        return self.neighbour_table(self.history(plays))

    def history(self, plays: DataFrame, **sides: DataFrame | None) -> InteractionMatrix:
        history = super().history(plays, **sides)
        check_user_work(self.catalogue, history, self.engine.max_pairs)
        return history

    def neighbour_table(self, history: InteractionMatrix) -> DataFrame:
        return neighbour_table(self.neighbourhoods(history), self.training, history)

    def neighbourhoods(self, history: InteractionMatrix) -> NeighbourhoodBlocks:
        """Found once for each history."""
        for known, blocks in self._found:
            if known is history:
                return blocks
        column_of = self.catalogue.columns_of(history.item_ids)
        k = self.settings.neighbours
        blocks = similar_users(self.training, history, self.vectors, column_of, k)
        self.hold(blocks.cached)
        self._found.append((history, blocks))
        return blocks

    def lists(self, history: InteractionMatrix, request: Request) -> TaskResults[Lists]:
        return self._per_task(history, partial(self.scorer.lists, request))

    def predictions(self, history: InteractionMatrix) -> TaskResults[Predictions]:
        column_of = self.catalogue.columns_of(history.item_ids)
        return self._per_task(history, partial(self.scorer.predictions, column_of))

    def explain(self, plays: DataFrame, user: Any, item: Any) -> DataFrame:
        """The neighbours behind a score: neighbour_id, value, weight, contribution.

        The contributions add up to the score, and the largest comes first.
        """
        history = self.history(plays, wanted=user_frame_of(self.spark, [user]))
        blocks, scorer, vectors = self.neighbourhoods(history), self.scorer, self.vectors
        found = tasks.summed(
            blocks.cached, lambda task_input: list(task_input.read()), blocks.task_count
        )[0]
        weights, divisors = scorer.weights(found.matrix)
        ids = found.neighbour_ids.take(weights.indices.argsort().argsort()).to_pylist()
        votes = self.training.table(lambda users: vectors.votes(users.plays))
        own = self.spark.createDataFrame(
            list(zip(ids, weights.data_or_ones.tolist(), strict=True)),
            f"user_id {votes.schema['user_id'].dataType.simpleString()}, weight double",
        )
        contribution = F.col("value") * F.col("weight") / float(divisors[0])
        return (
            votes.where(F.col("item_id").cast("string") == str(item))
            .join(F.broadcast(own), "user_id")
            .select(
                F.col("user_id").alias("neighbour_id"),
                "value",
                "weight",
                contribution.alias("contribution"),
            )
            .orderBy(F.desc("contribution"), "neighbour_id")
        )

    def saved(self, names: pa.Array | None = None) -> SavedModel[DataFrame]:
        shared = super().saved(names)
        own = {
            "settings": as_json(self.settings),
            "text_users": self.training.user_type == pa.string(),
        }
        return SavedModel(shared.description | own, shared.items, {"plays": self.training.table()})

    @classmethod
    def restored(cls, saved: SavedModel[DataFrame], engine: EngineSettings) -> Self:
        catalogue = catalogue_from(saved.items, saved.description)
        training = pivoted_as_stored(saved.tables["plays"], catalogue, engine)
        settings = validated(UserSettings, saved.description["settings"])
        model = cls(training, catalogue, settings, saved.description["kind"], engine)
        model.adopt(training)
        return model

    def _per_task(
        self, history: InteractionMatrix, compute: Callable[[TaskInput], Any]
    ) -> TaskResults:
        found = self.neighbourhoods(history)
        blocks = tasks.replicate(found.cached, self.training.blocks, found.task_count)
        return TaskResults(blocks, compute, found.task_count)
