"""Ids and tables as callers of the Python API give them."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkcf.errors import InputError
from sparkcf.reading import sql
from sparkcf.reading.cells import read_id
from sparkcf.reading.files import open_table
from sparkcf.reading.ids import as_ids
from sparkcf.reading.interactions import counted
from sparkcf.reading.kinds import is_frame
from sparkcf.reading.lookups import read_item_ids
from sparkcf.reading.request import Locations, Request, each_location
from sparkcf.reading.rows import Rows, file_key, materialised, verdicts_of
from sparkcf.reading.source import Source
from sparkcf.reading.status import Status
from sparkcf.reading.table import TEXT_TYPES, Table
from sparkcf.reading.vocabulary import ITEM, USER, plain_name

Ids = DataFrame | Iterable[Any]


def item_ids_of(ids: Ids | None, name: str = "The list of items") -> pa.Array | None:
    """The ids in a Python collection, or in a DataFrame's item column or only column."""
    if ids is None:
        return None
    return read_item_ids(ids.sparkSession, ids) if is_frame(ids) else as_ids(ids, name)


def user_frame_of(spark: SparkSession, users: Ids | None) -> DataFrame | None:
    """The users as a side table for the pivot."""
    if users is None or is_frame(users):
        return users
    texts = as_ids(users, "users").cast(pa.string()).to_pylist()
    return spark.createDataFrame([(text,) for text in texts], "user_id string")


def id_text(frame: DataFrame, name: str) -> Column:
    """A column's ids as text, by which ids of any two types can be joined. Null for no id."""
    kind = frame.select(sql.column(name)).schema[0].dataType
    if not isinstance(kind, (*TEXT_TYPES, T.NumericType)):
        raise InputError(
            f"The column {name!r} has the type {kind.simpleString()}, but ids are integers or "
            "strings. Cast it, or choose another column."
        )
    id_, checks = read_id(sql.column(name), kind, Status.NO_ITEM, as_long=False)
    return F.expr(sql.case(((wrong, "NULL") for wrong, _ in checks), f"CAST({id_} AS STRING)"))


def id_column(names: Iterable[str], role: str, subject: str) -> str:
    """Which of these column names is the "user" or the "item". Errors begin with `subject`."""
    names = list(names)
    for group in USER if role == "user" else ITEM:
        if len(found := [name for name in names if plain_name(name) in group]) == 1:
            return found[0]
        if found:
            break
    raise InputError(
        f"{subject}: which is the {role} column? Its columns are {', '.join(map(repr, names))}. "
        f"Name it {role}_id, and no other column like it."
    )


def open_frame(spark: SparkSession, locations: Locations) -> DataFrame:
    """Any input as a DataFrame under its own column names. The cells of delimited text are text."""
    frames = []
    for location in each_location(locations):
        table = open_table(Request(spark, location))
        if table is None:
            raise InputError(f"{location} has no rows.")
        if table.is_text:
            source = Source((_lines(table),), table.name, table.request.settings)
            table = source.checked(lambda _, rows: counted(rows.frame)).parts[0].table
        cells = [
            f"{table.cell(n)} AS {sql.column(own.name or f'_c{n}')}"
            for n, own in enumerate(table.fields)
            if not own.is_extra or own.name in table.partition_keys
        ]
        frame = table.frame.selectExpr(*cells, f"{table.status or Status.GOOD} AS _status")
        frame = materialised(frame) if table.separator else frame
        frames.append(frame.where(f"_status = {Status.GOOD}").drop("_status"))
    return reduce(lambda a, b: a.unionByName(b), frames)


def _lines(table: Table) -> Rows:
    frame = table.frame.selectExpr("*", f"{table.status} AS _status")
    # Spark refuses a query of JSON that reads nothing but its corrupt records.
    first = f"hash({table.cell(0)}) AS first"
    rows = frame.selectExpr("_status AS status", first, *file_key(table))
    return Rows(table, rows, verdicts_of(table, frame, [0], "NULL"), _lines)
