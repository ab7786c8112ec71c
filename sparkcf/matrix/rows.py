"""From sparse matrices back to the rows of a table."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
from pyspark.sql import types

from sparkcf.kernels.sparse import Csr
from sparkcf.matrix.planning import even_edges

BATCH_ROWS = 2**17
_TYPES = {
    "int": types.IntegerType(),
    "double": types.DoubleType(),
    "string": types.StringType(),
    "binary": types.BinaryType(),
}
_ID_TYPES = {
    pa.int8(): types.ByteType(),
    pa.int16(): types.ShortType(),
    pa.int32(): types.IntegerType(),
    pa.int64(): types.LongType(),
    pa.string(): types.StringType(),
    pa.large_string(): types.StringType(),
}


def schema(**columns: types.DataType | str) -> types.StructType:
    return types.StructType(
        [
            types.StructField(name, _TYPES[kind] if isinstance(kind, str) else kind)
            for name, kind in columns.items()
        ]
    )


def row_spans(matrix: Csr) -> Iterator[tuple[int, int]]:
    """First and past-the-last rows of batches that are small enough to stay in cache."""
    edges = even_edges(matrix.lengths + 1, (matrix.nnz + len(matrix)) // BATCH_ROWS + 1)
    return pairwise(np.unique(edges).tolist())


def row_runs(matrix: Csr) -> Iterator[tuple[np.ndarray, slice, Csr]]:
    """For each batch: its entries' row numbers, their place among all entries, and its rows."""
    for first, last in row_spans(matrix):
        part = matrix.between(first, last)
        if part.nnz:
            yield part.row_numbers() + first, slice(matrix.indptr[first], matrix.indptr[last]), part


def spark_type(ids: pa.Array | pa.DataType) -> types.DataType:
    """Spark's type for these ids."""
    return _ID_TYPES[getattr(ids, "type", ids)]
