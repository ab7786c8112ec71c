"""Cells as user or item ids: integers, or strings kept as they are written."""

from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as T

from sparkcf.errors import InputError
from sparkcf.reading.chunks import is_text
from sparkcf.reading.table import Table
from sparkcf.runtime.progress import log

_NULL_IN_DUMPS = r"\N"  # Hive, MySQL and PostgreSQL. NA and NULL may be names of artists.
_SAVED_AS_FLOAT = r"^(-?\d+)\.0$"
_ROUNDED_BY_SPREADSHEET = r"^\d([.,]\d+)?[eE]\+\d\d$"


@dataclass(frozen=True)
class IdReader:
    type: T.DataType
    from_text: bool
    saved_as_floats: bool = False

    def __call__(self, cells: pa.Array) -> pa.Array:
        """Null where a cell holds no id."""
        if pa.types.is_integer(cells.type):
            return cells
        if not is_text(cells):
            return _whole_numbers(cells)
        ids = cells.cast(pa.string())
        if self.from_text:
            ids = pc.utf8_trim_whitespace(ids)
        if self.saved_as_floats:
            ids = pc.replace_substring_regex(ids, _SAVED_AS_FLOAT, r"\1")
        missing = pc.or_(pc.equal(ids, ""), pc.equal(ids, _NULL_IN_DUMPS))
        return pc.if_else(missing, None, ids) if missing.true_count else ids


def _whole_numbers(cells: pa.Array) -> pa.Array:
    """Warehouses export integers as decimals, and pandas holds those with gaps as floats."""
    limit: Decimal | float = 2.0 ** (24 if pa.types.is_float32(cells.type) else 53)
    if pa.types.is_decimal(cells.type):
        cells, limit = cells.cast(pa.decimal256(76, cells.type.scale)), Decimal(2**63)
    is_whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), limit))
    return pc.if_else(is_whole, cells, None).cast(pa.int64())


def id_reader(table: Table, position: int) -> IdReader:
    table.require_type(position, (T.NumericType,), "ids are integers or strings")
    kind = table.type_of(position)
    if isinstance(kind, T.NumericType):
        return IdReader(kind if isinstance(kind, T.IntegralType) else T.LongType(), False)
    if not table.from_text:
        return IdReader(T.StringType(), False)
    ids = IdReader(T.StringType(), True)(table.sample[position]).drop_null()
    if rounded := ids.filter(pc.match_substring_regex(ids, _ROUNDED_BY_SPREADSHEET)).to_pylist():
        raise InputError(
            f"{table.name}: {table.label(position)} holds {rounded[0]!r}, a long id that a "
            "spreadsheet has rounded. Export it again with that column as text."
        )
    as_floats = bool(pc.all(pc.match_substring_regex(ids, _SAVED_AS_FLOAT)).as_py())
    if as_floats:
        log.info("%s: ids such as %s are read as whole numbers", table.name, ids[0])
    return IdReader(T.StringType(), True, as_floats)
