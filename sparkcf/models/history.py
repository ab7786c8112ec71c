"""Users' plays as stored beside the tables, one row a user, for `show` and `export`."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sparkcf.kernels.sparse import Csr, indptr_of
from sparkcf.matrix.blocks import TaskInput
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.rows import row_spans, schema, spark_type
from sparkcf.matrix.tasks import map_rows
from sparkcf.matrix.user_block import UserBlock
from sparkcf.models.packing import ITEM, packable, unpack


def history_table(history: InteractionMatrix, stored_column_of: np.ndarray) -> DataFrame:
    """Packed, because a row for each play would take as long to write as the results do."""
    columns = schema(user_id=spark_type(history.user_type), items="binary", values="binary")
    return map_rows(history.blocks, partial(_rows, stored_column_of), columns)


def _rows(stored_column_of: np.ndarray, task_input: TaskInput) -> Iterator[pa.RecordBatch]:
    for users in map(UserBlock.only_wanted, task_input.read()):
        for first, last in row_spans(users.plays):
            part = users.plays.between(first, last).relabelled(stored_column_of)
            yield pa.record_batch(
                {
                    "user_id": users.ids[first:last],
                    "items": _cells(part.indptr, part.indices.astype(ITEM)),
                    "values": _cells(part.indptr, packable(part.data_or_ones)),
                }
            )


def _cells(starts: np.ndarray, numbers: np.ndarray) -> pa.Array:
    offsets = (starts * numbers.itemsize).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(numbers)]
    return pa.Array.from_buffers(pa.binary(), len(starts) - 1, buffers)


def unpacked(stored: pa.Table) -> Csr:
    users = list(map(unpack, stored["items"].to_pylist(), stored["values"].to_pylist()))
    return Csr(
        indptr_of(np.array([len(items) for items, _ in users], np.int64)),
        np.concatenate([np.empty(0, np.int32), *(items for items, _ in users)]),
        np.concatenate([np.empty(0), *(values for _, values in users)]),
    )
