"""Delimited text and JSON Lines, as the driver sees them."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkcf.errors import InputError
from sparkcf.reading.chunks import Chunk
from sparkcf.reading.delimited import (
    ENDS_FILE,
    PIECE,
    STAND_IN,
    STARTS_FILE,
    DelimitedSplitter,
    Dialect,
    Encoding,
)
from sparkcf.reading.sniffing import head
from sparkcf.reading.table import FILE, Scan, Table, TypedTable
from sparkcf.reading.tally import shortened
from sparkcf.runtime.progress import log

_CORRUPT = "_sparkcf_corrupt"


@dataclass
class DelimitedTable(Table):
    name: str
    text: DataFrame  # Spark's text source: a row is a line, or a whole file
    files: list[str]
    dialect: Dialect
    encoding: Encoding
    lines: list[pa.Array]  # the start of one file; for a table that is collected, every file

    def __post_init__(self) -> None:
        dialect = self.dialect
        self.columns = list(dialect.names) or [""] * dialect.width
        self.has_header = dialect.header is not None
        self.separator = dialect.separator
        header = (
            f"header {shortened(', '.join(self.columns), 60)!r}" if self.has_header else "no header"
        )
        if dialect.title_lines:
            header += f" below a title ({dialect.title_lines} lines skipped)"
        fields = "one column" if dialect.separator == STAND_IN else f"separator {self.separator!r}"
        log.info("%s: %s, %s, %s quotes", self.name, fields, header, dialect.quotes)

    @cached_property
    def sample(self) -> list[pa.Array]:
        everything = list(range(len(self.columns)))
        chunks = self.splitter(everything).chunks(iter([head(self.lines[0])]))
        filled = (chunk.columns for chunk in chunks if chunk.columns)
        return next(filled, [pa.array([], pa.string())] * len(everything))

    def scan(self, positions: list[int]) -> Scan:
        path, start, length, size = (
            F.col(f"_metadata.file_{key}")
            for key in ("path", "block_start", "block_length", "size")
        )
        number = F.xxhash64(path, start) if len(self.files) > 1 else start
        piece = (
            F.shiftleft(number, 2)
            + F.when(start == 0, STARTS_FILE).otherwise(0)
            + F.when(start + length >= size, ENDS_FILE).otherwise(0)
        )
        cells = [F.col("value").cast("binary"), piece.alias(PIECE)]
        return Scan(
            self.text.select(*cells),
            self.splitter(positions),
            lambda: self.text.select(*cells, path.alias(FILE)),
            self.files,
        )

    def collect(self, positions: list[int]) -> Iterator[Chunk]:
        for lines in self.lines:
            yield from self.splitter(positions).chunks(iter([lines]))

    def splitter(self, positions: list[int]) -> DelimitedSplitter:
        return DelimitedSplitter(self.dialect, self.encoding, tuple(positions))


class JsonTable(TypedTable):
    """Every key is read as text: Spark would scan the whole input to infer types."""

    from_text = True
    may_be_wide = False  # keys that first come after the sample would be lost
    holds_numbers, holds_words = Table.holds_numbers, Table.holds_words

    def __init__(
        self, name: str, read: Callable[..., DataFrame], files: list[str], lines: pa.Array
    ) -> None:
        self._objects = [found for line in lines.to_pylist() if (found := _object_in(line))]
        if not self._objects:
            raise InputError(
                f"{name} is not JSON Lines, which has one whole object on each line: "
                f"{lines[0].as_py()[:100]!r}. `jq -c '.[]'` converts an array."
            )
        keys = dict.fromkeys(key for found in self._objects for key in found)
        schema = T.StructType([T.StructField(key, T.StringType()) for key in [*keys, _CORRUPT]])
        super().__init__(name, read(schema=schema, columnNameOfCorruptRecord=_CORRUPT), files)
        self.columns.pop()

    def type_of(self, position: int) -> T.DataType:
        cells = (found.get(self.columns[position]) for found in self._objects)
        is_nested = any(isinstance(cell, dict | list) for cell in cells)
        return T.StructType() if is_nested else T.StringType()

    @cached_property
    def sample(self) -> list[pa.Array]:
        return [
            pa.array([_as_text(found.get(key)) for found in self._objects], pa.string())
            for key in self.columns
        ]

    def _cells(self, positions: list[int]) -> list[Column]:
        return [*super()._cells(positions), F.col(_CORRUPT).cast("binary")]


def _object_in(line: str) -> dict[str, object] | None:
    try:
        found = json.loads(line)
    except ValueError:
        return None  # the pass reports it, with the others
    return found if isinstance(found, dict) else None


def _as_text(cell: object) -> str | None:
    return None if cell is None else str(cell)
