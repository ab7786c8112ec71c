"""The user-item matrix: blocks of users on the executors, and their statistics on the driver."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sparkcf.kernels.sparse import Csr, empty
from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import Block, Role, TaskInput
from sparkcf.matrix.planning import Tiling, even_edges
from sparkcf.matrix.rows import row_runs, schema, spark_type
from sparkcf.matrix.stats import MatrixStats
from sparkcf.matrix.tasks import map_rows
from sparkcf.matrix.user_block import UserBlock


@dataclass(frozen=True)
class InteractionMatrix:
    """The plays after the pivot. Partition b holds one `UserBlock`: the b-th range of users."""

    cached: DataFrame
    item_ids: pa.Array  # sorted; a column is a position in it
    user_type: pa.DataType
    stats: MatrixStats
    tiling: Tiling
    users_listed: bool  # whether the wanted users were named, and not just found in the plays
    segment_ids: pa.Array | None = None  # sorted; set where the users' segments were given

    @property
    def blocks(self) -> DataFrame:
        return tasks.only(self.cached, Role.QUERY)

    @property
    def block_count(self) -> int:
        return len(self.stats.block_heights)

    def changed(self, change: Callable[[int, UserBlock], UserBlock]) -> "InteractionMatrix":
        """A new matrix, made by `change` of each block's number and users. The caller frees it."""
        cached, stats = built(
            self.blocks,
            lambda task_input: change(task_input.task, next(task_input.read())),
            self.block_count,
            len(self.item_ids),
        )
        return replace(self, cached=cached, stats=stats)

    def query_tasks(self, results_per_user: int, work: float = 0) -> int:
        """How many tasks share the wanted users."""
        counts = self.stats.counts
        held = max(counts["wanted_entries"], counts["wanted_users"] * results_per_user)
        return self.tiling.tasks(held, self.tiling.query_size, work)

    def split_among_tasks(self, task_count: int, work_per_item: np.ndarray) -> DataFrame:
        """The wanted users, each task getting an equal share of every block's estimated work."""
        return tasks.map_blocks(self.blocks, partial(_split_block, task_count, work_per_item))

    def table(self, layer: Callable[[UserBlock], Csr] = lambda users: users.plays) -> DataFrame:
        """Back to rows of user_id, item_id, value."""
        columns = schema(
            user_id=spark_type(self.user_type), item_id=spark_type(self.item_ids), value="double"
        )
        return map_rows(self.blocks, partial(_unpivot, layer, self.item_ids), columns)

    def unpersist(self) -> None:
        self.cached.unpersist()


def built(
    blocks: DataFrame, build: Callable[[TaskInput], UserBlock], block_count: int, width: int
) -> tuple[DataFrame, MatrixStats]:
    """Build the blocks, persist them and gather their statistics, all in one Spark job."""

    def build_and_count(task_input: TaskInput) -> Iterator[Block]:
        users = build(task_input)
        yield Block(task_input.task, Role.QUERY, task_input.task, users)
        yield Block(
            task_input.task,
            Role.SUMMARY,
            task_input.task,
            MatrixStats.of(task_input.task, users, width),
        )

    cached = tasks.persisted(tasks.map_blocks(blocks, build_and_count))
    stats = tasks.total(cached, block_count)
    nobody = UserBlock(pa.array([], pa.int64()), empty(0), empty(0), empty(0), np.empty(0, bool))
    return cached, stats or MatrixStats.of(0, nobody, width)


def _split_block(
    task_count: int, work_per_item: np.ndarray, task_input: TaskInput
) -> Iterator[Block]:
    for users in map(UserBlock.only_wanted, task_input.read()):
        work = 1 + users.plays.reduce_rows(work_per_item[users.plays.indices])
        for share, (first, last) in enumerate(pairwise(even_edges(work, task_count))):
            if first < last:
                # Turned by the block's number, or small blocks would all favour the same tasks.
                task = (share + task_input.task) % task_count
                yield Block(task, Role.QUERY, task_input.task, users.between(first, last))


def _unpivot(
    layer: Callable[[UserBlock], Csr], item_ids: pa.Array, task_input: TaskInput
) -> Iterator[pa.RecordBatch]:
    for users in task_input.read():
        for rows, _, part in row_runs(layer(users)):
            yield pa.record_batch(
                {
                    "user_id": users.ids.take(rows),
                    "item_id": item_ids.take(part.indices),
                    "value": part.data_or_ones,
                }
            )
