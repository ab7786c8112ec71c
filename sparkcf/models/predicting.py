"""Predicted ratings for given pairs: a weighted mean over the neighbours that have a rating."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sparkcf.kernels.products import products_at
from sparkcf.kernels.sparse import Csr, numbering
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.rows import row_runs, schema, spark_type
from sparkcf.matrix.tasks import TaskResults
from sparkcf.matrix.user_block import UserBlock


@dataclass(frozen=True)
class Predictions:
    users: UserBlock
    ratings: np.ndarray  # one for each entry of users.test; NaN where no neighbour has a rating


class WeightedMeans:
    """Fills in the means at the wanted pairs, one block of items at a time."""

    def __init__(self, wanted: Csr, column_of: np.ndarray, width: int) -> None:
        self.values = np.full(wanted.nnz, np.nan)
        self._wanted, self._column_of, self._width = wanted, column_of, width

    def add(self, items: np.ndarray, ratings: tuple[Csr, Csr], weights: tuple[Csr, Csr]) -> None:
        """Each pair is the two sides of a product whose columns are `items`."""
        local = np.append(numbering(items, self._width), -1)[self._column_of]
        here = self._wanted.relabelled(local)
        above, below = (products_at(*sides, len(items), here) for sides in (ratings, weights))
        self.values[local[self._wanted.indices] >= 0] = above / np.where(below > 0, below, np.nan)


def prediction_table(
    predictions: TaskResults[Predictions], history: InteractionMatrix
) -> DataFrame:
    columns = schema(
        user_id=spark_type(history.user_type),
        item_id=spark_type(history.item_ids),
        prediction="double",
    )
    return predictions.to_rows(partial(_rows, history.item_ids), columns)


def _rows(item_ids: pa.Array, predictions: Predictions) -> Iterator[pa.RecordBatch]:
    for rows, span, part in row_runs(predictions.users.test):
        yield pa.record_batch(
            {
                "user_id": predictions.users.ids.take(rows),
                "item_id": item_ids.take(part.indices),
                "prediction": pa.array(predictions.ratings[span], from_pandas=True),
            }
        )
