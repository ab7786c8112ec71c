"""Tables of the catalogue's size, which the driver collects: item names and lists of items."""

import os
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import SparkSession
from pyspark.sql import types as T

from sparkcf.errors import InputError
from sparkcf.reading.files import Location, Opener
from sparkcf.reading.finder import Finder
from sparkcf.reading.id_cells import id_reader
from sparkcf.reading.sniffing import Remedies
from sparkcf.reading.table import Table, TypedTable
from sparkcf.reading.tally import Tally
from sparkcf.reading.vocabulary import LISTED_ITEM, NAME
from sparkcf.runtime.progress import log
from sparkcf.settings.input import InputSettings

_NAME_REMEDIES = Remedies(
    encoding="Set input.names_encoding (Excel writes cp1252 or utf-16), or save it as UTF-8.",
    header="Begin it with a line that names the columns id and name.",
)


def read_item_ids(spark: SparkSession, location: Location) -> pa.Array:
    """The distinct ids of a list. Its first line is a header only if it is a usual name."""
    opener = Opener(spark, os.fspath(location), InputSettings(), is_list=True, is_small=True)
    table = opener.table()
    return pa.array([], pa.string()) if table is None else item_ids_in(table)


def item_ids_in(table: Table) -> pa.Array:
    finder = Finder(table, has_settings=False)
    position = 0 if len(table.columns) == 1 else finder.require("item", LISTED_ITEM)
    (ids,) = _collected(table, [position])
    if ids.null_count:
        log.warning("%s: %d rows have no id", table.name, ids.null_count)
    return ids.drop_null().unique()


def read_names(spark: SparkSession, location: Location, settings: InputSettings) -> pa.Table:
    """item_id and name, one row an id. Of several names, the first in code point order wins."""
    name = os.fspath(location)
    own = InputSettings(
        encoding=settings.names_encoding,
        names_id=settings.names_id,
        names_column=settings.names_column,
    )
    table = Opener(spark, name, own, _NAME_REMEDIES, is_small=True).table()
    if table is None:
        raise InputError(f"{name} has no rows.")
    return names_in(table, own)


def read_item_column(
    spark: SparkSession, location: Location, settings: InputSettings, column: str
) -> pa.Table:
    """item_id and value: one column of the `--items` table, as text."""
    chosen = replace(settings, names_column=column)
    return read_names(spark, location, chosen).rename_columns(["item_id", "value"])


def read_item_segments(spark: SparkSession, location: Any) -> pa.Table:
    """item_id and segment, as text."""
    table: Table | None
    if isinstance(location, str | os.PathLike):
        table = Opener(spark, os.fspath(location), InputSettings(), is_small=True).table()
    else:
        table = TypedTable("The DataFrame", location)
    if table is None:
        raise InputError(f"{location} has no rows.")
    item = Finder(table, False).require("item", LISTED_ITEM) if table.has_header else 0
    ids, segments = _collected(table, [item, segment_column(table, item)])
    return pa.table({"item_id": ids, "segment": segments.cast(pa.string())}).drop_null()


def segment_column(table: Table, key: int) -> int:
    if len(table.columns) == 2:
        return 1 - key
    return Finder(table, has_settings=False).require("segment", (frozenset(["segment"]),))


def names_in(table: Table, settings: InputSettings) -> pa.Table:
    finder = Finder(table, has_settings=True)
    id_choice, name_choice = settings.names_id, settings.names_column
    if not table.has_header:
        id_choice, name_choice = id_choice or 1, name_choice or 2
    id_column = finder.require("names_id", LISTED_ITEM, id_choice)
    if len(table.columns) == 2:
        name_choice = name_choice or 2 - id_column
    name_column = finder.require("names_column", NAME, name_choice, but=id_column)
    table.require_type(name_column, (T.NumericType,), "names are strings")
    ids, names = _collected(table, [id_column, name_column])
    names = pc.utf8_trim_whitespace(names.cast(pa.string()))
    rows = pa.table({"item_id": ids, "name": names})
    rows = rows.filter(pc.and_(ids.is_valid(), pc.not_equal(names, "")))
    best = rows.group_by("item_id", use_threads=False).aggregate([("name", "min")])
    if not len(best):
        raise InputError(f"{table.name} has no row with both an id and a name.")
    log.info(
        "%s: %s names, id is %s, name is %s",
        *(table.name, f"{len(best):,}", table.label(id_column), table.label(name_column)),
    )
    if len(best) < len(ids):
        log.warning(
            "%s: left out %d rows without an id or a name, and %d that repeat an id",
            *(table.name, len(ids) - len(rows), len(rows) - len(best)),
        )
    return pa.table({"item_id": best["item_id"], "name": best["name_min"]}).sort_by("item_id")


def _collected(table: Table, positions: list[int]) -> list[pa.Array]:
    """These columns, the first of them as ids."""
    read_ids = id_reader(table, positions[0])
    tally, parts = Tally(), []
    for chunk in table.collect(positions):
        if chunk.fault:
            raise InputError(f"{table.name}: {chunk.fault}")
        tally.reject(chunk.malformed)
        parts += [chunk.columns] if chunk.columns else []
    if tally.rejected:
        examples = "".join(f"  {row}\n" for row in tally.examples)
        raise InputError(
            f"{table.name}: {tally.rejected:,} rows cannot be read, such as\n{examples}"
            "Mend them. A field that holds the separator needs quotes around it."
        )
    parts = parts or [[pa.array([], pa.string())] * len(positions)]
    ids, *others = (pa.concat_arrays(column) for column in zip(*parts, strict=True))
    return [read_ids(ids), *others]
