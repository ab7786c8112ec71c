"""Read a published table in bounded memory.

`show` should answer within a second, and importing pandas would take almost half of it. PyArrow
imports pandas for pyarrow.dataset, and whenever it converts a Python value, so `lookup` does
neither.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from sparkcf.reading.single_id import as_id, as_integer

Id = int | str
Row = dict[str, Any]

BATCH_ROWS = 1 << 20
LOOKUP_BATCH_ROWS = 1 << 16


@dataclass(frozen=True)
class StoredTable:
    """The Parquet files of one date of a table."""

    filesystem: fs.FileSystem
    paths: list[str]

    @classmethod
    def at(cls, filesystem: fs.FileSystem, path: str) -> "StoredTable":
        """One Parquet file, or a folder of them."""
        if filesystem.get_file_info(path).is_file:
            return cls(filesystem, [path])
        entries = filesystem.get_file_info(fs.FileSelector(path, allow_not_found=True))
        paths = [
            entry.path
            for entry in entries
            if entry.extension == "parquet" and not entry.base_name.startswith((".", "_"))
        ]
        return cls(filesystem, sorted(paths))

    def batches(self, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        for path in self.paths:
            with self._open(path) as file:
                # One row group at a time: given a whole file, the reader buffers all of it.
                for group in range(file.num_row_groups):
                    yield from file.iter_batches(BATCH_ROWS, [group], columns)

    def read(self) -> pa.Table:
        """Read the whole table, which must be known to be small."""
        parts = []
        for path in self.paths:
            with self._open(path) as file:
                parts.append(file.read())
        return pa.concat_tables(parts)

    def count_rows(self) -> int:
        return sum(pq.read_metadata(p, filesystem=self.filesystem).num_rows for p in self.paths)

    def lookup(self, key: str, wanted: Id, columns: list[str]) -> list[Row]:
        """The rows of one id. Each file is sorted by `key`, and one file holds all those rows."""
        with ThreadPoolExecutor(pa.io_thread_count()) as pool:
            results = pool.map(lambda path: self._search(path, key, wanted, columns), self.paths)
            rows = next(filter(None, results), [])
            pool.shutdown(cancel_futures=True)
        return rows

    def _search(self, path: str, key: str, wanted: Id, columns: list[str]) -> list[Row]:
        rows: list[Row] = []
        with self._open(path) as file:
            value = stored_id(wanted, file.schema_arrow.field(key).type)
            if value is None:
                return rows
            position = file.schema_arrow.names.index(key)
            for group in range(file.num_row_groups):
                bounds = file.metadata.row_group(group).column(position).statistics
                if bounds and bounds.has_min_max and not bounds.min <= value <= bounds.max:
                    continue
                span = _span(file.iter_batches(LOOKUP_BATCH_ROWS, [group], [key]), value)
                if span:
                    rows += _take(file.iter_batches(LOOKUP_BATCH_ROWS, [group], columns), span)
        return rows

    def _open(self, path: str) -> pq.ParquetFile:
        return pq.ParquetFile(path, filesystem=self.filesystem)


def stored_id(value: Id, id_type: pa.DataType) -> Id | None:
    """`value` as a column of that type would hold it, or None if it cannot: `007` is not 7."""
    given = as_id(value, "The id")
    if given is None:
        return None
    return as_integer(str(given)) if pa.types.is_integer(id_type) else str(given)


def equal_range(sorted_ids: pa.Array | pa.ChunkedArray, value: Id) -> range:
    def plain(scalar: pa.Scalar) -> Id:
        return scalar.as_py()

    return range(
        bisect_left(sorted_ids, value, key=plain), bisect_right(sorted_ids, value, key=plain)
    )


def _span(sorted_keys: Iterator[pa.RecordBatch], value: Id) -> range:
    start = stop = 0
    for batch in sorted_keys:
        found = equal_range(batch.column(0), value)
        start, stop = start + found.start, stop + found.stop
        if found.stop < len(batch):
            break
    return range(start, stop)


def _take(batches: Iterator[pa.RecordBatch], span: range) -> list[Row]:
    rows: list[Row] = []
    offset = 0
    for batch in batches:
        rows += batch[max(span.start - offset, 0) : span.stop - offset].to_pylist()
        offset += len(batch)
        if offset >= span.stop:
            break
    return rows
