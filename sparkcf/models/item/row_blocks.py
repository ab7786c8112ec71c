"""An item-by-item matrix on Spark, as blocks of `ItemRows`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from uuid import uuid4

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame

from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import SCHEMA, Block, Role, TaskInput, packed
from sparkcf.matrix.planning import Tiling, assign_tasks
from sparkcf.matrix.rows import row_spans, schema, spark_type
from sparkcf.models.item.rows import ItemRows, added_up, stored_weights
from sparkcf.models.packing import pack_rows

# Adding up makes several copies of each entry, so a task takes only this part of its usual load.
GATHERED_SHARE = 2
TYPICAL_WEIGHTS_PER_ITEM = 256


@dataclass(frozen=True)
class RowBlocks:
    """Partition t holds the rows of task t. Every block has a part number of its own."""

    blocks: DataFrame
    task_count: int

    def changed(self, change: Callable[[ItemRows], ItemRows]) -> "RowBlocks":
        return replace(self, blocks=tasks.map_blocks(self.blocks, partial(_change, change)))

    def persisted(self) -> "RowBlocks":
        return replace(self, blocks=tasks.persisted(self.blocks))

    def stored(self, item_ids: pa.Array) -> DataFrame:
        """The table in which a saved model keeps its weights: one packed row for each item."""
        columns = schema(item_id=spark_type(item_ids), neighbours="binary", weights="binary")
        return tasks.map_rows(self.blocks, partial(_packed_rows, item_ids, columns.names), columns)

    @classmethod
    def restored(cls, table: DataFrame, item_ids: pa.Array, tiling: Tiling) -> "RowBlocks":
        """The reverse of `stored`, for any format version."""
        task_count = tiling.tasks(len(item_ids) * TYPICAL_WEIGHTS_PER_ITEM, tiling.query_size)
        whole_items = table.repartition(task_count, "item_id")
        unpack = partial(_unpacked_rows, item_ids, uuid4())
        return cls(whole_items.mapInArrow(unpack, SCHEMA), task_count)


def gather(parts: list[RowBlocks], entries: np.ndarray, tiling: Tiling) -> RowBlocks:
    """Add up matrices whose pieces of one item's row lie in several tasks.

    `entries` estimates the length of each item's row, so that tasks get equal shares.
    """
    task_count = tiling.tasks(int(entries.sum()), tiling.query_size // GATHERED_SHARE)
    task_of = assign_tasks(entries + 1.0, task_count)
    routed = [
        tasks.map_blocks(part.blocks, partial(_route, task_of, number, len(parts)))
        for number, part in enumerate(parts)
    ]
    arrived = tasks.shuffle_to_tasks(reduce(lambda a, b: a.union(b), routed), task_count)
    return RowBlocks(tasks.map_blocks(arrived, partial(_add_up, len(entries))), task_count)


def _change(change: Callable[[ItemRows], ItemRows], task_input: TaskInput) -> Iterator[Block]:
    for part in task_input.parts():
        yield Block(task_input.task, Role.QUERY, part, change(task_input.open(part)))


def _route(
    task_of: np.ndarray, source: int, sources: int, task_input: TaskInput
) -> Iterator[Block]:
    for part in task_input.parts():
        rows = task_input.open(part)
        owners = task_of[rows.items]
        for task in np.unique(owners).tolist():
            yield Block(task, Role.QUERY, part * sources + source, rows.keep(owners == task))


def _add_up(width: int, task_input: TaskInput) -> Iterator[Block]:
    yield Block(task_input.task, Role.QUERY, task_input.task, added_up([*task_input.read()], width))


def _packed_rows(
    item_ids: pa.Array, columns: list[str], task_input: TaskInput
) -> Iterator[pa.RecordBatch]:
    for block in task_input.read():
        for first, last in row_spans(block.matrix):
            part = block.matrix.between(first, last)
            cells = pack_rows(part.indptr, part.indices, part.data_or_ones)
            yield pa.record_batch([item_ids.take(block.items[first:last]), *cells], columns)


def _unpacked_rows(
    item_ids: pa.Array,
    identity: object,  # the same folder may hold another model by now, so share no cache
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    context = TaskContext.get()
    task = context.partitionId() if context else 0
    if received := list(batches):
        rows = stored_weights(pa.Table.from_batches(received), item_ids)
        yield from packed([Block(task, Role.QUERY, task, rows)])
