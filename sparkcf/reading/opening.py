"""Makes a `Source` of a location or a DataFrame."""

import os
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from sparkcf.errors import InputError
from sparkcf.reading.columns import Long, choose_columns
from sparkcf.reading.files import Location, Opener
from sparkcf.reading.finder import Finder
from sparkcf.reading.id_cells import id_reader
from sparkcf.reading.lookups import segment_column
from sparkcf.reading.numerals import LIKELY_POINT, decimal_mark
from sparkcf.reading.rows import Decoder, LongRows, ValueRules, WideRows
from sparkcf.reading.sniffing import Remedies
from sparkcf.reading.source import Source
from sparkcf.reading.table import Table, TypedTable
from sparkcf.reading.times import Clock
from sparkcf.reading.vocabulary import ITEM, LISTED_USER, USER
from sparkcf.reading.wide import Wide
from sparkcf.runtime.progress import log
from sparkcf.settings.input import InputSettings
from sparkcf.settings.validation import validated

REMEDIES = Remedies(
    encoding="Set input.encoding (Excel writes cp1252 or utf-16), or save it as UTF-8.",
    header="Set input.header to true or false.",
    separator="Set input.separator.",
)
_TIME_TYPES = (T.NumericType, T.DateType, T.TimestampType, T.TimestampNTZType)


def open_source(
    spark: SparkSession,
    location: Location,
    settings: InputSettings,
    run_date: date,
    keep_time: bool = True,
) -> Source:
    """Plays or ratings from a file, a folder, a glob or `table:DATABASE.TABLE`.

    Without `keep_time`, a time column is read only where the settings depend on it.
    """
    name = os.fspath(location)
    table = Opener(spark, name, settings, REMEDIES).table()
    if table is None:
        raise InputError(f"{name} has no rows.")
    columns = choose_columns(Finder(table, has_settings=True), settings, keep_time)
    convert = converter(table, columns, settings, run_date)
    log.info("%s: %s", name, _described(table, columns, convert.rules))
    source = _source(table, columns, convert)
    return replace(source, settings=settings, small_rows=isinstance(columns, Long))


def source_of(
    frame: DataFrame,
    kind: str = "counts",
    keep_time: bool = True,
    columns: Mapping[str, Any] | None = None,
) -> Source:
    """A caller's DataFrame, whose columns have the usual names."""
    table = TypedTable("The DataFrame", frame)
    settings = validated(InputSettings, {"kind": kind, "layout": "long", **(columns or {})})
    chosen = choose_columns(Finder(table, has_settings=False), settings, keep_time)
    return _source(table, chosen, converter(table, chosen, settings))


def open_pairs(spark: SparkSession, location: Location) -> Source:
    """A side table of users and items. Every row has the value 1, and there may be none."""
    table = _side_table(spark, location, is_list=False)
    finder = Finder(table, has_settings=False)
    if table.has_header or len(table.columns) != 2:
        columns = Long(finder.require("user", USER), finder.require("item", ITEM))
    else:
        columns = Long(0, 1)
    return _side_source(table, columns)


def open_users(spark: SparkSession, location: Location) -> Source:
    """A list of users, as rows with a null item_id. There may be none."""
    table = _side_table(spark, location, is_list=True)
    finder = Finder(table, has_settings=False)
    user = 0 if len(table.columns) == 1 else finder.require("user", LISTED_USER)
    return _side_source(table, Long(user, None))


def open_user_segments(spark: SparkSession, location: Location) -> Source:
    """A table of users and their segments, with the segment in place of the item."""
    table = _side_table(spark, location, is_list=False)
    if not table.has_header:
        return _side_source(table, Long(0, 1))
    user = Finder(table, has_settings=False).require("user", LISTED_USER)
    return _side_source(table, Long(user, segment_column(table, user)))


def _side_table(spark: SparkSession, location: Location, is_list: bool) -> Table:
    name = os.fspath(location)
    if table := Opener(spark, name, InputSettings(), is_list=is_list).table():
        return table
    empty = TypedTable(name, spark.sql("SELECT '' AS user_id, '' AS item_id WHERE false"))
    empty.from_text = True  # so that its ids take the type of any other table's
    return empty


def _side_source(table: Table, columns: Long) -> Source:
    source = _source(table, columns, converter(table, columns, InputSettings()))
    return replace(source, may_be_empty=True)


def _source(table: Table, columns: Long | Wide, convert: LongRows | WideRows) -> Source:
    scan = table.scan(columns.positions)
    long = convert if isinstance(convert, LongRows) else None
    return Source(
        name=table.name,
        scan=scan,
        decode=Decoder(scan.split, convert),
        user_type=convert.user.type,
        item_type=long.item.type if long and long.item else T.StringType(),
        ids_from_text=table.from_text,
        has_time=bool(long and long.clock),
    )


def converter(
    table: Table, columns: Long | Wide, settings: InputSettings, run_date: date = date.min
) -> LongRows | WideRows:
    user = id_reader(table, columns.user)
    if isinstance(columns, Wide):
        items = tuple(table.columns[position] for position in columns.items)
        return WideRows(_value_rules(table, columns.items, settings), user, items)
    item = None if columns.item is None else id_reader(table, columns.item)
    values = [] if columns.value is None else [columns.value]
    for position in values:
        table.require_type(position, (T.NumericType, T.BooleanType), "values are numbers")
    clock = None
    if columns.time is not None:
        table.require_type(columns.time, _TIME_TYPES, "times are timestamps, dates or numbers")
        clock = Clock(settings, run_date)
    return LongRows(_value_rules(table, values, settings), user, item, bool(values), clock)


def _value_rules(table: Table, positions: list[int], settings: InputSettings) -> ValueRules:
    decimal: str | None = settings.decimal or LIKELY_POINT
    if table.separator and positions and not settings.decimal:
        cells = pa.concat_arrays([table.sample[position] for position in positions])
        decimal = decimal_mark(cells, table.separator, table.name)
    return ValueRules(settings.kind == "counts", decimal)


def _described(table: Table, columns: Long | Wide, rules: ValueRules) -> str:
    parts = [f"user is {table.label(columns.user)}"]
    if isinstance(columns, Wide):
        parts.append(f"{len(columns.items):,} other columns are items")
    else:
        roles = {"item": columns.item, "value": columns.value, "time": columns.time}
        parts += [f"{role} is {table.label(n)}" for role, n in roles.items() if n is not None]
        parts += ["each row counts 1"] * (columns.value is None)
    return ", ".join(parts + ["decimal commas"] * (rules.decimal == ","))
