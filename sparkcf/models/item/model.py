"""Item-based collaborative filtering (Sarwar et al. 2001; Deshpande and Karypis 2004)."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sparkcf.errors import InputError
from sparkcf.kernels.sparse import Csr
from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import Role, TaskInput
from sparkcf.matrix.inputs import tiling_for
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.planning import batched
from sparkcf.matrix.rows import schema, spark_type
from sparkcf.matrix.tasks import TaskResults
from sparkcf.matrix.user_block import UserBlock, concatenated
from sparkcf.models.base import Model
from sparkcf.models.catalogue import Catalogue, require_non_negative
from sparkcf.models.item.row_blocks import RowBlocks
from sparkcf.models.item.rows import ItemRows, together
from sparkcf.models.item.scoring import CandidateBlock, ItemScorer
from sparkcf.models.pairs import PairValues
from sparkcf.models.rules import ListRequest, Lists
from sparkcf.models.store import NEIGHBOUR_COLUMNS, SavedModel
from sparkcf.reading.ids import as_ids, count_known, positions
from sparkcf.runtime.progress import described
from sparkcf.settings.job import EngineSettings
from sparkcf.settings.loading import as_json
from sparkcf.settings.models import AUTO, ItemSettings
from sparkcf.settings.validation import validated


class ItemModel(Model):
    """Sparse item-by-item weights, with a row for each candidate."""

    family = "item"

    def __init__(
        self,
        catalogue: Catalogue,
        requested: ItemSettings,
        scorer: ItemScorer,
        weights: RowBlocks,
        neighbour_table: Callable[[pa.Array | None], DataFrame],
        kind: str,
        engine: EngineSettings,
    ) -> None:
        """`neighbour_table` makes the table, with the items' names if it is given any."""
        super().__init__(weights.blocks.sparkSession, catalogue, kind, engine)
        self.settings = scorer.settings  # with a number in place of each `auto`
        self.scorer, self.weights, self.neighbour_table = scorer, weights, neighbour_table
        self._requested = requested

    @property
    def neighbours(self) -> DataFrame:
        """item_id, neighbour_id, similarity, support, rank."""
        return self.neighbour_table(None)

    @property
    def chosen(self) -> dict[str, float]:
        """What the fit chose for each setting that was `auto`."""
        automatic = (key for key, value in vars(self._requested).items() if value == AUTO)
        return {key: getattr(self.settings, key) for key in automatic}

    def explain(self, plays: DataFrame, user: Any, item: Any) -> DataFrame:
        """The played items behind a score: because_item_id, value, weight, contribution.

        The contributions add up to the score, and the largest comes first.
        """
        history, scorer, ids = self.history(plays), self.scorer, self.catalogue.ids
        self._check(history)
        wanted_item, column_of = as_ids([item], "item"), self.catalogue.columns_of(history.item_ids)
        count_known("item", wanted_item, ids)
        inputs_of_user = partial(_inputs_of_user, scorer, column_of, as_ids([user], "user"))
        row_of_item = partial(_row_of_item, positions(wanted_item, ids))
        with described(self.spark, "explaining a score"):
            inputs = tasks.summed(history.blocks, inputs_of_user, history.block_count)
            weights = tasks.summed(self.weights.blocks, row_of_item, self.weights.task_count)
        if not inputs:
            raise InputError(
                f"The plays have no user {user!r}. Give the id as it is written there."
            )
        rows = []
        if weights:
            values = dict(
                zip(inputs[0].indices.tolist(), inputs[0].data_or_ones.tolist(), strict=True)
            )
            own, divisor = weights[0].matrix, float(scorer.divisors(weights[0])[0])
            rows = [
                (ids[j].as_py(), values[j], weight, values[j] * weight / divisor)
                for j, weight in zip(own.indices.tolist(), own.data_or_ones.tolist(), strict=True)
                if j in values
            ]
        columns = schema(
            because_item_id=spark_type(ids), value="double", weight="double", contribution="double"
        )
        return self.spark.createDataFrame(sorted(rows, key=lambda row: -row[3]), columns)

    @property
    def uses_order(self) -> bool:
        return self.settings.uses_order

    def lists(self, history: InteractionMatrix, request: ListRequest) -> TaskResults[Lists]:
        compute = partial(_lists, self.scorer, request, self.engine.block_size)
        return self._per_task(history, request.n, compute)

    def scores(self, history: InteractionMatrix) -> TaskResults[PairValues]:
        compute = partial(self.scorer.scores, self.catalogue.columns_of(history.item_ids))
        return self._per_task(history, 1, partial(_pair_values, compute))

    def predictions(self, history: InteractionMatrix) -> TaskResults[PairValues]:
        column_of = positions(history.item_ids, self.catalogue.ids)
        compute = partial(self.scorer.predictions, column_of, self.baseline(history))
        return self._per_task(history, 1, partial(_pair_values, compute))

    def saved(self, names: pa.Array | None = None) -> SavedModel[DataFrame]:
        shared = super().saved(names)
        own = {"settings": as_json(self._requested), "chosen": self.chosen}
        description = shared.description | own | {"mean_input": self.scorer.mean_input}
        tables = {"weights": self.weights.stored(self.catalogue.ids), "neighbours": self.neighbours}
        return SavedModel(description, shared.items, tables)

    @classmethod
    def restored(cls, saved: SavedModel[DataFrame], engine: EngineSettings) -> Self:
        description, stored = saved.description, saved.tables["weights"]
        catalogue = Catalogue.restored(saved.items, description)
        scorer = ItemScorer.restored(catalogue, description)
        requested = validated(ItemSettings, description["settings"])
        tiling = tiling_for(stored.sparkSession, engine)
        weights = RowBlocks.restored(stored, catalogue.ids, tiling).persisted()

        def neighbour_table(names: pa.Array | None) -> DataFrame:
            return saved.tables["neighbours"].select(*NEIGHBOUR_COLUMNS)

        model = cls(
            catalogue, requested, scorer, weights, neighbour_table, description["kind"], engine
        )
        model.on_unpersist(weights.blocks.unpersist)
        return model

    def _check(self, history: InteractionMatrix) -> None:
        weighting, liked_from = self.settings.scoring_weighting, self.catalogue.liked_from
        require_non_negative(history.stats.lowest_value, "item.weighting", weighting, liked_from)
        if self.uses_order:
            require_times(history)

    def _per_task(
        self, history: InteractionMatrix, results: int, compute: Callable[[TaskInput], Any]
    ) -> TaskResults[Any]:
        """Share the users among tasks, and send each task all the weights."""
        self._check(history)
        multiplications = history.stats.counts["wanted_entries"] * self.settings.neighbours_scored
        task_count = history.query_tasks(results, multiplications)
        # An item's work is the number of lists that it is on, which grows with its listeners.
        listeners = np.append(self.catalogue.listeners, 0)
        work = np.sqrt(listeners[self.catalogue.columns_of(history.item_ids)])
        users = history.split_among_tasks(task_count, work)
        inputs = tasks.replicate(users, self.weights.blocks, task_count)
        return TaskResults(inputs, compute, task_count)


def require_times(plays: InteractionMatrix) -> None:
    if plays.stats.counts["untimed_entries"]:
        raise InputError(
            "The preset next (item.similarity = sequence) goes by the order of plays, and the data "
            "has no time column. Name one with input.time (in Python, time=), or choose "
            "--preset accurate."
        )


def _lists(
    scorer: ItemScorer, request: ListRequest, block_size: int, task_input: TaskInput
) -> Lists:
    def blocks() -> Iterator[CandidateBlock]:
        arrived = (
            rows.keep(request.permitted[rows.items]) for rows in task_input.read(Role.TARGET)
        )
        for parts in batched(arrived, lambda rows: rows.matrix.nnz, block_size):
            yield CandidateBlock(together(parts), scorer)

    return scorer.lists(request, concatenated([*task_input.read()]), blocks)


def _pair_values(
    compute: Callable[[UserBlock, Iterator[ItemRows]], PairValues], task_input: TaskInput
) -> PairValues:
    return compute(concatenated([*task_input.read()]), task_input.read(Role.TARGET))


def _inputs_of_user(
    scorer: ItemScorer, column_of: np.ndarray, user: pa.Array, task_input: TaskInput
) -> list[Csr]:
    users = next(task_input.read())
    found = (users.between(row, row + 1) for row in positions(user, users.ids) if row >= 0)
    return [scorer.inputs(own.plays, column_of, own.times) for own in found]


def _row_of_item(column: np.ndarray, task_input: TaskInput) -> list[ItemRows]:
    found = (rows.keep(np.isin(rows.items, column)) for rows in task_input.read())
    return [rows for rows in found if len(rows.items)]
