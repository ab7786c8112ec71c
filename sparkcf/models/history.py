"""Users' plays as stored beside the tables, one row a user, for `show` and `export`."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sparkcf.matrix.blocks import TaskInput
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.rows import row_spans, schema, spark_type
from sparkcf.matrix.tasks import map_rows
from sparkcf.matrix.user_block import UserBlock
from sparkcf.models.packing import pack_rows


def history_table(history: InteractionMatrix, stored_column_of: np.ndarray) -> DataFrame:
    """The wanted users, with their items as positions in the stored list of items."""
    columns = schema(user_id=spark_type(history.user_type), items="binary", values="binary")
    return map_rows(history.blocks, partial(_rows, stored_column_of), columns)


def _rows(stored_column_of: np.ndarray, task_input: TaskInput) -> Iterator[pa.RecordBatch]:
    for users in map(UserBlock.only_wanted, task_input.read()):
        for first, last in row_spans(users.plays):
            part = users.plays.between(first, last).relabelled(stored_column_of)
            cells = pack_rows(part.indptr, part.indices, part.data_or_ones)
            yield pa.record_batch([users.ids[first:last], *cells], ["user_id", "items", "values"])
