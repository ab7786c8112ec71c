"""Makes a `Source` of the plays or of a side table, from locations or DataFrames."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from sparkcf.errors import InputError
from sparkcf.reading.columns import choose_columns
from sparkcf.reading.files import open_table
from sparkcf.reading.kinds import require_frame
from sparkcf.reading.long import long_rows
from sparkcf.reading.request import Locations, Request, each_location, explained
from sparkcf.reading.rows import Rows
from sparkcf.reading.source import Source
from sparkcf.reading.table import Table
from sparkcf.reading.vocabulary import ITEM, LISTED_USER, SEGMENT, USER
from sparkcf.reading.wide import is_wide, wide_rows
from sparkcf.runtime.progress import log
from sparkcf.settings.input import InputSettings
from sparkcf.settings.validation import validated

Columns = Mapping[str, Any]  # the caller's names for "user", "item", "value" and "time"


def open_source(
    spark: SparkSession,
    locations: Locations,
    settings: InputSettings,
    run_date: date,
    keep_time: bool = False,
    until_run_date: bool = True,
) -> Source:
    """Plays, ratings or events from paths, `table:` names or DataFrames, under `input.*`.

    `keep_time` asks for every row's time even if no setting needs it.
    """
    requests = [
        Request(spark, location, settings, "input", run_date, until_run_date, keep_time)
        for location in each_location(locations)
    ]
    name = ", ".join(request.name for request in requests)
    tables = [table for request in requests if (table := open_table(request))]
    if not tables:
        raise InputError(f"{name} has no rows.")
    stored = [table for table in tables if isinstance(table.request.location, str)]
    paths = (own for table in stored for own in table.files or [table.name])
    uses = Counter(paths)
    if twice := [path for path, count in uses.items() if count > 1]:
        raise InputError(f"{twice[0]} is among the inputs twice, which would double its counts.")
    parts = tuple(map(_interactions, tables))
    if len({part.keeps_time for part in parts}) > 1:
        untimed = next(part.request.name for part in parts if not part.keeps_time)
        raise InputError(
            f"{untimed} has no time column, but another input has. Add it, or set input.time=none."
        )
    for part in parts:
        if part.layout == "long":
            roles = [f"{role} is {part.table.label(n)}" for role, n in part.roles.items()]
            roles += ["each row counts 1"] * ("value" not in part.roles)
            log.info("%s: %s", part.request.name, ", ".join(roles))
    return Source(parts, name, settings, small_rows=len(stored) == len(tables))


def source_of(
    frame: DataFrame, kind: str = "counts", keep_time: bool = True, columns: Columns | None = None
) -> Source:
    """A DataFrame that is given to a model. Its columns have usual names, or those in `columns`."""
    require_frame(frame, "The plays")
    chosen = {"kind": kind, "layout": "long", "event": "none", **(columns or {})}
    settings = validated(InputSettings, chosen)
    if not keep_time and kind != "ratings":
        settings = replace(settings, time="none")
    request = Request(frame.sparkSession, frame, settings, keep_time=keep_time)
    return Source((_interactions(_opened(request)),), request.name, settings)


def open_pairs(
    spark: SparkSession, locations: Locations, columns: Columns | None = None, valued: bool = False
) -> Source:
    """A side table of users and items. Each row counts 1, or with `valued` its column `value`."""

    def roles(table: Table, user: Any, item: Any) -> dict[str, int]:
        if not table.has_header and table.width == 2:
            return {"user": 0, "item": 1}
        found = {
            "user": table.require("user", USER, user),
            "item": table.require("item", ITEM, item),
        }
        value = [n for n, own in enumerate(table.fields) if valued and own.name == "value"]
        return found | ({"value": value[0]} if value else {})

    return _side_table(spark, locations, roles, columns)


def open_users(spark: SparkSession, locations: Locations, columns: Columns | None = None) -> Source:
    """A list of users, as rows without an item."""

    def roles(table: Table, user: Any, _: Any) -> dict[str, int]:
        return {"user": 0 if len(table.fields) == 1 else table.require("user", LISTED_USER, user)}

    return _side_table(spark, locations, roles, columns, is_list=True)


def open_user_segments(
    spark: SparkSession, locations: Locations, columns: Columns | None = None
) -> Source:
    """A table of users and their segments, with the segment in the place of the item."""

    def roles(table: Table, user: Any, _: Any) -> dict[str, int]:
        key = table.require("user", LISTED_USER, user) if table.has_header else 0
        return {"user": key, "item": segment_column(table, key)}

    return _side_table(spark, locations, roles, columns)


def segment_column(table: Table, key: int) -> int:
    return 1 - key if len(table.fields) == 2 else table.require("segment", SEGMENT)


def _interactions(table: Table) -> Rows:
    with explained(table.name):
        if is_wide(table):
            return wide_rows(table, _interactions)
        return long_rows(table, choose_columns(table), _interactions)


def _side_table(
    spark: SparkSession,
    locations: Locations,
    roles: Callable[[Table, Any, Any], dict[str, int]],
    columns: Columns | None,
    is_list: bool = False,
) -> Source:
    """A table that the `input.*` settings do not reach, and that may have no rows."""
    requests = [Request(spark, own, is_list=is_list) for own in each_location(locations)]
    build = partial(_side_rows, roles, columns or {})
    parts = tuple(build(_opened(request)) for request in requests)
    return Source(parts, ", ".join(own.name for own in requests), InputSettings(), True)


def _side_rows(
    roles: Callable[[Table, Any, Any], dict[str, int]], columns: Columns, table: Table
) -> Rows:
    names = {own.name for own in table.fields}
    chosen = (columns[role] if columns.get(role) in names else None for role in ("user", "item"))
    with explained(table.name):
        return long_rows(table, roles(table, *chosen), partial(_side_rows, roles, columns))


def _opened(request: Request) -> Table:
    """The request's table, or one without rows if its files are empty."""
    table = open_table(request)
    if table is None:
        nothing = request.spark.sql("SELECT '' AS user_id, '' AS item_id WHERE false")
        return _opened(replace(request, location=nothing))
    return table
