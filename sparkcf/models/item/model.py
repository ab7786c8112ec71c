"""Item-based collaborative filtering (Sarwar et al. 2001; Deshpande and Karypis 2004)."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sparkcf.kernels.selection import ranked
from sparkcf.kernels.sparse import Csr
from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import Block, Role, TaskInput
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.rows import schema, spark_type
from sparkcf.matrix.tasks import TaskResults
from sparkcf.models.base import Model, fitted, pivoted_as_stored, split_options
from sparkcf.models.catalogue import Catalogue, catalogue_from, require_non_negative
from sparkcf.models.item.learning import learned_weights, mean_input
from sparkcf.models.item.scoring import ItemScorer
from sparkcf.models.item.similarity import (
    Comparison,
    NeighbourBlocks,
    Neighbours,
    neighbour_table,
    similar_items,
)
from sparkcf.models.predicting import Predictions
from sparkcf.models.recommending import Lists, Request
from sparkcf.models.store import SavedModel
from sparkcf.models.work import check_item_work
from sparkcf.reading.ids import positions
from sparkcf.settings.job import EngineSettings
from sparkcf.settings.loading import as_json
from sparkcf.settings.models import ItemSettings
from sparkcf.settings.validation import validated


class ItemKNN:
    """Takes the `item.*` and `engine.*` settings as keywords, e.g. ItemKNN(neighbours=100)."""

    def __init__(self, **options: Any) -> None:
        self.settings, self.engine = split_options(ItemSettings, options)

    def fit(self, plays: DataFrame, kind: str | None = None) -> "ItemModel":
        """`plays` has user_id, item_id and perhaps value. `kind` is counts or ratings."""
        return fitted(plays, kind, self.engine, self._fit)

    def _fit(self, training: InteractionMatrix, kind: str) -> "ItemModel":
        check_item_work(training, self.engine.max_pairs)
        return fit_items(training, Catalogue.of(training), self.settings, kind, self.engine)


class ItemModel(Model):
    family = "item"

    def __init__(
        self,
        catalogue: Catalogue,
        scorer: ItemScorer,
        weights: NeighbourBlocks,
        similar: NeighbourBlocks | DataFrame,  # a loaded model has the stored table
        kind: str,
        engine: EngineSettings,
    ) -> None:
        super().__init__(weights.cached.sparkSession, catalogue, kind, engine)
        self.settings, self.scorer, self.weights = scorer.settings, scorer, weights
        self._similar = similar

    @property
    def neighbours(self) -> DataFrame:
        """item_id, neighbour_id, similarity, support, rank."""
        table = self.neighbour_table()
        return table

    def neighbour_table(self, names: pa.Array | None = None) -> DataFrame:
        if not isinstance(self._similar, NeighbourBlocks):
            return self._similar
        return neighbour_table(self._similar, self.settings.neighbours, self.catalogue.ids, names)

    def weight_table(self) -> DataFrame:
        """item_id, neighbour_id, weight: what scores are made of."""
        return neighbour_table(self.weights, self.scorer.k, self.catalogue.ids, measure="weight")

    def lists(self, history: InteractionMatrix, request: Request) -> TaskResults[Lists]:
        return self._per_task(history, request.n, partial(self.scorer.lists, request))

    def predictions(self, history: InteractionMatrix) -> TaskResults[Predictions]:
        column_of = self.catalogue.columns_of(history.item_ids)
        return self._per_task(history, 1, partial(self.scorer.predictions, column_of))

    def explain(self, plays: DataFrame, user: Any, item: Any) -> DataFrame:
        """The played items behind a score: because_item_id, value, weight, contribution.

        The contributions add up to the score, and the largest comes first.
        """
        history, scorer = self.history(plays), self.scorer
        column = positions(pa.array([str(item)]), self.catalogue.ids)[0]
        played = tasks.summed(history.blocks, partial(_row_of_user, user), history.block_count)
        weights = tasks.summed(
            self.weights.cached, partial(_row_of_item, column, scorer.k), self.weights.task_count
        )
        rows = []
        if played and weights:
            inputs = scorer.inputs(played[0], self.catalogue.columns_of(history.item_ids))
            values = dict(zip(inputs.indices.tolist(), inputs.data_or_ones.tolist(), strict=True))
            own, divisor = weights[0].matrix, float(scorer.divisors(weights[0])[0])
            rows = [
                (self.catalogue.ids[j].as_py(), values[j], weight, values[j] * weight / divisor)
                for j, weight in zip(own.indices.tolist(), own.data_or_ones.tolist(), strict=True)
                if j in values
            ]
        columns = schema(
            because_item_id=spark_type(self.catalogue.ids),
            value="double",
            weight="double",
            contribution="double",
        )
        return self.spark.createDataFrame(sorted(rows, key=lambda row: -row[3]), columns)

    def saved(self, names: pa.Array | None = None) -> SavedModel[DataFrame]:
        shared = super().saved(names)
        own = {"settings": as_json(self.settings), "mean_input": self.scorer.mean_input}
        tables = {"weights": self.weight_table(), "neighbours": self.neighbour_table()}
        return SavedModel(shared.description | own, shared.items, tables)

    @classmethod
    def restored(cls, saved: SavedModel[DataFrame], engine: EngineSettings) -> Self:
        description, stored = saved.description, saved.tables["weights"]
        catalogue = catalogue_from(saved.items, description)
        value = "weight" if "weight" in stored.columns else "similarity"
        rows = stored.selectExpr("item_id AS user_id", "neighbour_id AS item_id", f"{value} value")
        blocks = pivoted_as_stored(rows, catalogue, engine)
        settings = validated(ItemSettings, description["settings"])
        scorer = ItemScorer(
            settings, catalogue.corpus, description["mean_input"], engine.block_size
        )
        in_order = tasks.map_blocks(blocks.blocks, partial(_ranked, catalogue.ids, scorer.learned))
        weights = NeighbourBlocks(in_order, blocks.block_count)
        columns = ("item_id", "neighbour_id", "similarity", "support", "rank")
        neighbours = saved.tables["neighbours"].select(*columns)
        model = cls(catalogue, scorer, weights, neighbours, description["kind"], engine)
        model.adopt(blocks)
        return model

    def _per_task(
        self, history: InteractionMatrix, results: int, compute: Callable[[TaskInput], Any]
    ) -> TaskResults:
        weighting = self.settings.scoring_weighting
        require_non_negative(history.stats.lowest_value, "item.weighting", weighting)
        task_count = history.query_tasks(results)
        # An item's work is the number of lists that it is on, which grows with its listeners.
        listeners = np.append(self.catalogue.listeners, 0)
        work = np.sqrt(listeners[self.catalogue.columns_of(history.item_ids)])
        blocks = tasks.replicate(
            history.split_among_tasks(task_count, work), self.weights.cached, task_count
        )
        return TaskResults(blocks, compute, task_count)


def fit_items(
    training: InteractionMatrix,
    catalogue: Catalogue,
    settings: ItemSettings,
    kind: str,
    engine: EngineSettings,
    similar: NeighbourBlocks | None = None,
) -> ItemModel:
    """`similar` is neighbours found before, by the same comparison and at least as many."""
    learned, held = settings.scoring == "learned", []
    if learned:
        weighting = settings.learned_weighting
        require_non_negative(catalogue.lowest_value, "item.learned_weighting", weighting)
    if similar is None:
        comparison = Comparison.of(settings, catalogue)
        similar = similar_items(training, comparison, settings.neighbours_needed)
        held.append(similar.cached)
    weights, mean = similar, 1.0
    if learned:
        mean = mean_input(training, settings.learned_weighting, catalogue.corpus)
        weights = learned_weights(training, similar, settings, catalogue.corpus, mean)
        held.append(weights.cached)
    scorer = ItemScorer(settings, catalogue.corpus, mean, engine.block_size)
    model = ItemModel(catalogue, scorer, weights, similar, kind, engine)
    for cached in held:
        model.hold(cached)
    return model


def _row_of_user(user: Any, task_input: TaskInput) -> list[Csr]:
    users = next(task_input.read())
    row = positions(pa.array([str(user)]), users.ids)[0]
    return [users.plays.between(row, row + 1)] if row >= 0 else []


def _row_of_item(column: int, k: int, task_input: TaskInput) -> list[Neighbours]:
    return [
        Neighbours(block.items[[row]], block.matrix.between(row, row + 1).head(k))
        for block in task_input.read()
        for row in np.flatnonzero(block.items == column)
    ]


def _ranked(item_ids: pa.Array, signed: bool, task_input: TaskInput) -> Iterator[Block]:
    for block in task_input.read():
        rows = Neighbours(positions(block.ids, item_ids), ranked(block.plays, signed))
        yield Block(task_input.task, Role.QUERY, task_input.task, rows)
