"""From the lists that tasks compute to the rows of a recommendation table."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.rows import row_runs, schema, spark_type
from sparkcf.matrix.tasks import TaskResults
from sparkcf.models.rules import Lists
from sparkcf.reading.ids import taken

SOURCES = pa.array(["model", "popular"])


def recommendation_table(
    lists: TaskResults[Lists],
    history: InteractionMatrix,
    item_ids: pa.Array,
    names: pa.Array | None,
    with_reasons: bool,
) -> DataFrame:
    item = spark_type(item_ids)
    columns: dict[str, Any] = {"user_id": spark_type(history.user_type), "item_id": item}
    columns |= {"score": "double", "rank": "int", "source": "string"}
    if with_reasons:
        columns["because_item_id"] = item
    if names is not None:
        columns |= dict.fromkeys(["item_name", "because_item_name"][: 1 + with_reasons], "string")
    return lists.to_rows(partial(_rows, item_ids, names), schema(**columns))


def _rows(item_ids: pa.Array, names: pa.Array | None, lists: Lists) -> Iterator[pa.RecordBatch]:
    reasons = None if lists.reasons is None else lists.top.filled(lists.reasons)
    for rows, span, part in row_runs(lists.top.matrix()):
        filler = np.isnan(part.data_or_ones)
        columns = {
            "user_id": lists.users.ids.take(rows),
            "item_id": item_ids.take(part.indices),
            "score": pa.array(part.data_or_ones, mask=filler),
            "rank": (part.places() + 1).astype(np.int32),
            "source": SOURCES.take(filler.view(np.int8)),
        }
        if reasons is not None:
            columns["because_item_id"] = taken(item_ids, reasons[span])
        if names is not None:
            columns["item_name"] = names.take(part.indices)
            if reasons is not None:
                columns["because_item_name"] = taken(names, reasons[span])
        yield pa.record_batch(columns)
