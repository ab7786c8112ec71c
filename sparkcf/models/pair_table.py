"""From the scores or predicted ratings of given pairs to the rows of a table."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame

from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.rows import row_runs, schema, spark_type
from sparkcf.matrix.tasks import TaskResults
from sparkcf.models.pairs import PairValues


def pair_table(
    results: TaskResults[PairValues], history: InteractionMatrix, column: str
) -> DataFrame:
    """user_id, item_id and, under the name `column`, the value of each pair."""
    columns = schema(
        user_id=spark_type(history.user_type),
        item_id=spark_type(history.item_ids),
        **{column: "double"},
    )
    return results.to_rows(partial(_rows, history.item_ids, column), columns)


def _rows(item_ids: pa.Array, column: str, found: PairValues) -> Iterator[pa.RecordBatch]:
    for rows, span, part in row_runs(found.users.test):
        yield pa.record_batch(
            {
                "user_id": found.users.ids.take(rows),
                "item_id": item_ids.take(part.indices),
                column: pa.array(found.values[span], from_pandas=True),
            }
        )
