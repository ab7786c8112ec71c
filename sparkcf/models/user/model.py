"""User-based collaborative filtering (Resnick et al. 1994; Herlocker et al. 1999)."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import TaskInput
from sparkcf.matrix.inputs import pivoted_as_stored
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.tasks import TaskResults
from sparkcf.models.base import Model
from sparkcf.models.catalogue import Catalogue
from sparkcf.models.pairs import PairValues
from sparkcf.models.rules import ListRequest, Lists
from sparkcf.models.store import SavedModel
from sparkcf.models.user.scoring import UserScorer
from sparkcf.models.user.similarity import NeighbourhoodBlocks, neighbour_table, similar_users
from sparkcf.models.user.vectors import UserVectors
from sparkcf.models.work import check_user_work
from sparkcf.reading.arguments import user_frame_of
from sparkcf.reading.ids import as_ids, count_known, positions
from sparkcf.runtime.progress import described
from sparkcf.settings.job import EngineSettings
from sparkcf.settings.loading import as_json
from sparkcf.settings.models import UserSettings
from sparkcf.settings.validation import validated


class UserModel(Model):
    """The model is the training plays. Neighbours are found among them for whoever is scored."""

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
        varies = training.stats.counts["varying_users"] > 0
        self._searched = UserVectors.of(settings, catalogue, varies)
        self.scorer = UserScorer(
            self._searched, training.stats.first_positions(), engine.block_size
        )
        self._found: list[tuple[InteractionMatrix, NeighbourhoodBlocks]] = []

    @property
    def neighbours(self) -> DataFrame:
        """user_id, neighbour_id, similarity, support, rank, for the training users."""
        check_user_work(self.catalogue, self.training, self.engine.max_pairs)
        return self.neighbour_table(self.training)

    def neighbours_of(self, plays: DataFrame) -> DataFrame:
        """The same for any users. A training user with the same id is never the neighbour."""
        return self.neighbour_table(self.history(plays))

    def explain(self, plays: DataFrame, user: Any, item: Any) -> DataFrame:
        """The neighbours behind a score: neighbour_id, value, weight, contribution.

        The contributions add up to the score, and the largest comes first.
        """
        history = self.history(plays, wanted=user_frame_of(self.spark, [user]))
        blocks, vectors, ids = (
            self._neighbourhoods(history),
            self.scorer.vectors,
            self.catalogue.ids,
        )
        with described(self.spark, "explaining a score"):
            found = tasks.summed(blocks.cached, lambda own: [*own.read()], blocks.task_count)[0]
        weights, divisors = self.scorer.weights(found.matrix)
        neighbours = found.neighbour_ids.take(weights.indices.argsort().argsort()).to_pylist()
        votes = self.training.table(lambda users: vectors.votes(users.plays))
        voters = self.spark.createDataFrame(
            list(zip(neighbours, weights.data_or_ones.tolist(), strict=True)),
            f"user_id {votes.schema['user_id'].dataType.simpleString()}, weight double",
        )
        count_known("item", wanted_item := as_ids([item], "item"), ids)
        known_item = ids.filter(positions(ids, wanted_item) >= 0).to_pylist()
        contribution = F.col("value") * F.col("weight") / float(divisors[0])
        return (
            votes.where(F.col("item_id").isin(known_item))
            .join(F.broadcast(voters), "user_id")
            .select(
                F.col("user_id").alias("neighbour_id"),
                "value",
                "weight",
                contribution.alias("contribution"),
            )
            .orderBy(F.desc("contribution"), "neighbour_id")
        )

    def scored_by(self, settings: UserSettings) -> Self:
        """A model that shares this one's neighbours. It may use fewer, or weigh them otherwise."""
        other = copy(self)
        voting = replace(settings, normalise=self._searched.settings.normalise)
        other.settings, other._releases, other._histories = settings, [], []
        other.scorer = replace(self.scorer, vectors=replace(self._searched, settings=voting))
        return other

    def history(self, plays: DataFrame, **sides: Any) -> InteractionMatrix:
        history = super().history(plays, **sides)
        check_user_work(self.catalogue, history, self.engine.max_pairs)
        return history

    def neighbour_table(self, history: InteractionMatrix, most: int | None = None) -> DataFrame:
        k = min(self.settings.neighbours, most or self.settings.neighbours)
        return neighbour_table(self._neighbourhoods(history), self.training, history, k)

    def lists(self, history: InteractionMatrix, request: ListRequest) -> TaskResults[Lists]:
        return self._per_task(history, partial(self.scorer.lists, request))

    def scores(self, history: InteractionMatrix) -> TaskResults[PairValues]:
        column_of = self.catalogue.columns_of(history.item_ids)
        return self._per_task(history, partial(self.scorer.scores, column_of))

    def predictions(self, history: InteractionMatrix) -> TaskResults[PairValues]:
        column_of, baseline = self.catalogue.columns_of(history.item_ids), self.baseline(history)
        return self._per_task(history, partial(self.scorer.predictions, column_of, baseline))

    def saved(self, names: pa.Array | None = None) -> SavedModel[DataFrame]:
        shared, text_users = super().saved(names), self.training.user_type == pa.string()
        own = {"settings": as_json(self.settings), "text_users": text_users}
        return SavedModel(shared.description | own, shared.items, {"plays": self.training.table()})

    @classmethod
    def restored(cls, saved: SavedModel[DataFrame], engine: EngineSettings) -> Self:
        catalogue = Catalogue.restored(saved.items, saved.description)
        training = pivoted_as_stored(saved.tables["plays"], catalogue.ids, engine)
        settings = validated(UserSettings, saved.description["settings"])
        model = cls(training, catalogue, settings, saved.description["kind"], engine)
        model.on_unpersist(training.unpersist)
        return model

    def unpersist(self) -> None:
        while self._found:
            self._found.pop()[1].cached.unpersist()
        super().unpersist()

    def _neighbourhoods(self, history: InteractionMatrix) -> NeighbourhoodBlocks:
        """The neighbours of a history's users, which are found once and then kept."""
        for known, blocks in self._found:
            if known is history:
                return blocks
        column_of, k = (
            self.catalogue.columns_of(history.item_ids),
            self._searched.settings.neighbours,
        )
        blocks = similar_users(self.training, history, self._searched, column_of, k)
        self._found.append((history, blocks))
        return blocks

    def _per_task(
        self, history: InteractionMatrix, compute: Callable[[TaskInput], Any]
    ) -> TaskResults[Any]:
        """Send the training plays to each task that holds some users' neighbours."""
        found = self._neighbourhoods(history)
        inputs = tasks.replicate(found.cached, self.training.blocks, found.task_count)
        return TaskResults(inputs, compute, found.task_count)
