"""A sparse row as two cells of bytes: a user's history, or an item's weights.

A table row for every entry would take as long to write as the results do. docs/tables.md gives
the format.
"""

import numpy as np
import pyarrow as pa

ITEM = np.dtype("<i4")


def packable(values: np.ndarray) -> np.ndarray:
    """float32 where that holds the values exactly, and else float64."""
    with np.errstate(over="ignore"):
        short = values.astype("<f4")
    return short if np.array_equal(short, values) else values.astype("<f8")


def unpack(items: bytes, values: bytes) -> tuple[np.ndarray, np.ndarray]:
    rows = np.frombuffer(items, ITEM)
    return rows, np.frombuffer(values, f"<f{len(values) // len(rows)}" if items else "<f8")


def pack_rows(indptr: np.ndarray, indices: np.ndarray, data: np.ndarray) -> list[pa.Array]:
    """The two columns of cells for a matrix in CSR form."""
    return [_cells(indptr, indices.astype(ITEM)), _cells(indptr, packable(data))]


def unpack_rows(items: pa.Array, values: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The reverse of `pack_rows`: indptr, indices and data."""
    rows = list(map(unpack, items.to_pylist(), values.to_pylist()))
    return (
        np.cumsum([0, *(len(indices) for indices, _ in rows)], dtype=np.int64),
        np.concatenate([np.empty(0, np.int32), *(indices for indices, _ in rows)]),
        np.concatenate([np.empty(0), *(data for _, data in rows)]),
    )


def _cells(indptr: np.ndarray, numbers: np.ndarray) -> pa.Array:
    offsets = (indptr * numbers.itemsize).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(numbers)]
    return pa.Array.from_buffers(pa.binary(), len(indptr) - 1, buffers)
