"""Compressed sparse rows, with the few operations that the models need.

SciPy's own class is not used: executors need not have SciPy, it stores the ones of binary data,
and it would reorder rows that are kept in order of rank.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sparkcf.kernels import sparse_loops

NO_DATA = np.empty(0)


@dataclass(frozen=True)
class Csr:
    """A sparse matrix with SciPy's three arrays. It does not know its own number of columns."""

    indptr: np.ndarray  # int64, one more than there are rows
    indices: np.ndarray  # int32
    data: np.ndarray | None = None  # float64; None where every entry is 1

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle in the narrowest exact types, since bytes sent through the JVM cost the most."""
        values = None if self.data is None else narrow(self.data)
        return _widened, (narrow(self.lengths), narrow(self.indices), values)

    @property
    def nnz(self) -> int:
        return len(self.indices)

    @property
    def lengths(self) -> np.ndarray:
        return self.indptr[1:] - self.indptr[:-1]

    @property
    def data_or_ones(self) -> np.ndarray:
        return np.ones(self.nnz) if self.data is None else self.data

    def with_data(self, values: np.ndarray | None) -> "Csr":
        return Csr(self.indptr, self.indices, values)

    def spread(self, per_row: np.ndarray) -> np.ndarray:
        """One value a row, repeated for each of the row's entries."""
        return np.repeat(per_row, self.lengths)

    def row_numbers(self) -> np.ndarray:
        return self.spread(np.arange(len(self), dtype=np.int32))

    def places(self) -> np.ndarray:
        """Each entry's place in its row, from 0."""
        return np.arange(self.nnz) - self.spread(self.indptr[:-1])

    def reduce_rows(self, per_entry: np.ndarray, operation: np.ufunc = np.add) -> np.ndarray:
        """One result a row, and 0 for an empty row."""
        filled = self.lengths > 0
        result = np.zeros(len(self))
        exact = float if operation is np.add else None
        result[filled] = operation.reduceat(per_entry, self.indptr[:-1][filled], dtype=exact)
        return result

    def column_counts(self, width: int) -> np.ndarray:
        return _counted(self.indices, width)

    def between(self, first: int, last: int) -> "Csr":
        """Rows first to last - 1, without a copy."""
        indptr = self.indptr[first : last + 1]
        span = slice(indptr[0], indptr[-1])
        values = None if self.data is None else self.data[span]
        return Csr(indptr - indptr[0], self.indices[span], values)

    def keep_rows(self, wanted: np.ndarray) -> "Csr":
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def take(self, rows: np.ndarray) -> "Csr":
        return self._gathered(self.indptr[rows], self.lengths[rows])

    def head(self, count: int | np.ndarray) -> "Csr":
        """The first entries of each row: the same number of each, or one number a row."""
        if (self.lengths <= count).all():
            return self
        return self._gathered(self.indptr[:-1], np.minimum(self.lengths, count))

    def keep(self, wanted: np.ndarray) -> "Csr":
        """The wanted entries, in the same rows."""
        return self._without_negative(np.where(wanted, self.indices, np.int32(-1)))

    def relabelled(self, new_columns: np.ndarray) -> "Csr":
        """Column c becomes new_columns[c], and goes where that is negative."""
        return self._without_negative(new_columns.astype(np.int32, copy=False)[self.indices])

    def transposed(self, width: int, order: np.ndarray | None = None) -> "Csr":
        """Each row of the result lists its columns in ascending order.

        `order` is a permutation of the rows: row order[c] becomes column c.
        """
        order = np.arange(len(self)) if order is None else order
        indptr = indptr_of(self.column_counts(width))
        given = NO_DATA if self.data is None else self.data
        columns, values = np.empty(self.nnz, np.int32), np.empty_like(given)
        sparse_loops.transpose(
            order, self.indptr, self.indices, given, indptr.copy(), columns, values
        )
        return Csr(indptr, columns, None if self.data is None else values)

    def _gathered(self, firsts: np.ndarray, lengths: np.ndarray) -> "Csr":
        """A row for each run of entries."""
        indptr = indptr_of(lengths)
        given = NO_DATA if self.data is None else self.data
        indices, data = np.empty(indptr[-1], np.int32), np.empty(indptr[-1] if len(given) else 0)
        sparse_loops.take_runs(firsts, self.indices, given, indptr, indices, data)
        return Csr(indptr, indices, None if self.data is None else data)

    def _without_negative(self, columns: np.ndarray) -> "Csr":
        if columns.min(initial=0) >= 0:
            return Csr(self.indptr, columns, self.data)
        given = NO_DATA if self.data is None else self.data
        indptr, kept = np.zeros_like(self.indptr), np.empty_like(given)
        sparse_loops.close_gaps(self.indptr, columns, given, indptr, kept)
        values = None if self.data is None else kept[: indptr[-1]]
        return Csr(indptr, columns[: indptr[-1]].copy(), values)


class CsrArrays(NamedTuple):
    """A Csr as kernels take it: Numba understands tuples, but not dataclasses."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    @classmethod
    def of(cls, matrix: Csr, with_data: bool = True) -> "CsrArrays":
        return cls(matrix.indptr, matrix.indices, matrix.data_or_ones if with_data else NO_DATA)


def indptr_of(lengths: np.ndarray) -> np.ndarray:
    indptr = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=indptr[1:])
    return indptr


def empty(rows: int) -> Csr:
    return Csr(np.zeros(rows + 1, np.int64), np.empty(0, np.int32))


def one_per_row(columns: np.ndarray) -> Csr:
    """A matrix with one entry in each row, or none where the column is negative."""
    return Csr(indptr_of(columns >= 0), columns[columns >= 0].astype(np.int32))


def numbering(chosen: np.ndarray, width: int) -> np.ndarray:
    """For `relabelled`: the chosen columns become 0, 1, 2, ... and the others go."""
    new_columns = np.full(width, -1, np.int32)
    new_columns[chosen] = np.arange(len(chosen))
    return new_columns


def stacked(parts: Sequence[Csr]) -> Csr:
    if len(parts) <= 1:
        return parts[0] if parts else empty(0)
    binary = all(part.data is None for part in parts)
    return Csr(
        indptr_of(np.concatenate([part.lengths for part in parts])),
        np.concatenate([part.indices for part in parts]),
        None if binary else np.concatenate([part.data_or_ones for part in parts]),
    )


def united(first: Csr, second: Csr) -> Csr:
    """The columns of both, row by row, unsorted."""
    rows = np.concatenate([first.row_numbers(), second.row_numbers()])
    return grouped(rows, len(first), np.concatenate([first.indices, second.indices]), None)


def grouped(rows: np.ndarray, height: int, columns: np.ndarray, values: np.ndarray | None) -> Csr:
    """A matrix from entries in any order. Entries of one row keep their order."""
    indptr = indptr_of(_counted(rows, height))
    given = NO_DATA if values is None else values
    placed_columns, placed_values = np.empty_like(columns), np.empty_like(given)
    sparse_loops.place_entries(rows, indptr.copy(), columns, given, placed_columns, placed_values)
    return Csr(indptr, placed_columns, None if values is None else placed_values)


def narrow(numbers: np.ndarray) -> np.ndarray:
    """The same numbers in the smallest type that holds them exactly."""
    if not len(numbers):
        return numbers
    for dtype in (np.uint8, np.uint16, np.float32):
        with np.errstate(invalid="ignore", over="ignore"):
            sample = numbers[:: len(numbers) // 64 + 1]
            if np.dtype(dtype).itemsize < numbers.itemsize and all(
                np.array_equal(small := part.astype(dtype), part) for part in (sample, numbers)
            ):
                return small
    return numbers


def _widened(lengths: np.ndarray, columns: np.ndarray, values: np.ndarray | None) -> Csr:
    return Csr(
        indptr_of(lengths.astype(np.int64)),
        np.require(columns, np.int32, "W"),
        None if values is None else np.require(values, np.float64, "W"),
    )


def _counted(keys: np.ndarray, size: int) -> np.ndarray:
    counts = np.zeros(size, np.int64)
    sparse_loops.count_keys(keys, counts)
    return counts
