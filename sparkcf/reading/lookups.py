"""Tables of the catalogue's size, which the driver collects: item names, attributes and lists."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import types as T

from sparkcf.errors import InputError
from sparkcf.reading import sql
from sparkcf.reading.cells import read_id
from sparkcf.reading.files import open_table
from sparkcf.reading.opening import segment_column
from sparkcf.reading.request import Locations, Request, each_location
from sparkcf.reading.rows import Rows, file_key, verdicts_of
from sparkcf.reading.source import Source
from sparkcf.reading.status import Status
from sparkcf.reading.table import Table
from sparkcf.reading.tally import Tally
from sparkcf.reading.vocabulary import LISTED_ITEM, NAME, plain_name
from sparkcf.runtime.progress import described, log
from sparkcf.settings.input import InputSettings

Choice = Callable[[Table], tuple[int, int | None]]  # the id column, and one more


def read_item_ids(spark: SparkSession, location: Locations) -> pa.Array:
    """The distinct ids of a list. Its first line is a header only if it is a usual name."""

    def choose(table: Table) -> tuple[int, None]:
        return 0 if len(table.fields) == 1 else table.require("item", LISTED_ITEM), None

    name, rows = _collected(Request(spark, "", is_list=True), location, choose)
    if rows["item_id"].null_count:
        log.warning("%s: %d rows have no id", name, rows["item_id"].null_count)
    return rows["item_id"].drop_null().unique()


def read_names(
    spark: SparkSession, location: Locations, settings: InputSettings, group: str | None = None
) -> pa.Table | None:
    """item_id and name, one row an id. Of several names, the first in code point order wins.

    A table with the column `group` need not have names, and then gives None.
    """

    def choose(table: Table) -> tuple[int, int | None]:
        key, chosen = _item_key(table), settings.names_column
        if group and chosen is None:
            return key, table.find("names_column", NAME, None, but=key)
        if len(table.fields) == 2 or not table.has_header:
            chosen = chosen or (1 if key else 2)
        return key, table.require("names_column", NAME, chosen, but=key)

    name, rows = _collected(_items_request(spark, settings), location, choose)
    names = _one_for_each_id(name, rows, "name")
    if not len(names) and not group:
        raise InputError(f"{name} has no row with both an id and a name.")
    return names if len(names) else None


def read_item_column(
    spark: SparkSession, location: Locations, settings: InputSettings, column: str
) -> pa.Table:
    """item_id and value: one column of the `--items` table as text, one row an id."""

    def choose(table: Table) -> tuple[int, int]:
        found = table.candidates((frozenset([plain_name(column)]),))
        if column.isdecimal() and 1 <= int(column) <= len(table.fields):
            found = [int(column) - 1]
        if len(found) != 1:
            raise InputError(f"{table.name} needs one column named {column!r}. {table.listing()}")
        return _item_key(table), found[0]

    return _one_for_each_id(*_collected(_items_request(spark, settings), location, choose), "value")


def read_item_segments(spark: SparkSession, location: Locations) -> pa.Table:
    """item_id and segment as text, with a row for each segment of an item."""

    def choose(table: Table) -> tuple[int, int]:
        key = table.require("item", LISTED_ITEM) if table.has_header else 0
        return key, segment_column(table, key)

    name, rows = _collected(Request(spark, ""), location, choose)
    if incomplete := len(rows) - len(rows.drop_null()):
        raise InputError(f"{name}: {incomplete:,} rows lack an item or a segment. Remove them.")
    return rows.rename_columns(["item_id", "segment"])


def _items_request(spark: SparkSession, settings: InputSettings) -> Request:
    own = InputSettings(
        encoding=settings.names_encoding,
        separator=settings.names_separator,
        names_id=settings.names_id,
    )
    return Request(spark, "", own, "names")


def _item_key(table: Table) -> int:
    chosen = table.request.settings.names_id or (None if table.has_header else 1)
    return table.require("names_id", LISTED_ITEM, chosen)


def _one_for_each_id(name: str, rows: pa.Table, what: str) -> pa.Table:
    whole = rows.drop_null()
    best = whole.group_by("item_id", use_threads=False).aggregate([("text", "min")])
    if 0 < len(best) < len(rows):
        log.warning(
            "%s: left out %d rows without an id or a %s, and %d that repeat an id",
            *(name, len(rows) - len(whole), what, len(whole) - len(best)),
        )
    return pa.table({"item_id": best["item_id"], what: best["text_min"]}).sort_by("item_id")


def _collected(like: Request, location: Locations, choose: Choice) -> tuple[str, pa.Table]:
    """The tables' name, and their item_id and text, either of which is null where it is empty."""
    requests = [
        replace(like, location=own, only_plain_lines=False) for own in each_location(location)
    ]
    name = ", ".join(request.name for request in requests)
    found: dict[int, pa.RecordBatch] = {}

    def collect(number: int, rows: Rows) -> Tally:
        frame = rows.frame.drop("user_id")
        types = {"status": pa.int8(), "text": pa.string(), "file_key": pa.int64()}
        is_text = source.scanned_types["item"] == "string"
        types["item_id"] = pa.string() if is_text else pa.int64()
        frame = frame.withColumn("item_id", frame["item_id"].cast("string" if is_text else "long"))
        cells = list(zip(*frame.collect(), strict=True)) or [()] * len(frame.columns)
        columns = {
            key: pa.array(own, types[key]) for key, own in zip(frame.columns, cells, strict=True)
        }
        tally = Tally()
        found[number] = tally.count(pa.record_batch(columns)).select(["item_id", "text"])
        tally.note_ids("item", found[number]["item_id"].drop_null())
        return tally

    with described(like.spark, f"reading {name}"):
        tables = [table for request in requests if (table := open_table(request))]
        source = Source(tuple(_rows(choose, own) for own in tables), name, like.settings, True)
        source.checked(collect)
    nothing = pa.schema({"item_id": pa.string(), "text": pa.string()}).empty_table()
    return name, pa.Table.from_batches(found.values()) if found else nothing


def _rows(choose: Choice, table: Table) -> Rows:
    key, other = choose(table)
    table.require_type(key, (T.NumericType,), "ids are integers or strings")
    text = "CAST(NULL AS STRING)"
    if other is not None:
        table.require_type(other, (T.AtomicType,), "it must hold one value a row")
        text = f"nullif(trim(CAST({table.cell(other)} AS STRING)), '')"
        log.info("%s: id is %s, read with %s", table.name, table.label(key), table.label(other))
    id_, checks = read_id("_key", table.fields[key].type, Status.NO_ITEM, as_long=False)
    frame = table.frame.selectExpr("*", f"{table.cell(key)} AS _key")
    frame = frame.selectExpr("*", f"{sql.case(checks, Status.GOOD)} AS _id_status")
    line = table.status or str(Status.GOOD)
    status = f"IF({line} = 0 AND _id_status != {Status.NO_ITEM}, _id_status, {line})"
    frame = frame.selectExpr("*", f"{status} AS _status")
    rows = frame.selectExpr(
        "_status AS status",
        "0 AS user_id",
        f"IF(_status = 0 AND _id_status = 0, {id_}, NULL) AS item_id",
        f"IF(_status = 0, {text}, NULL) AS text",
        *file_key(table),
    )
    verdicts, untyped = (
        verdicts_of(table, frame, [key], "NULL"),
        frozenset(["item"] * table.is_text),
    )
    return Rows(table, rows, verdicts, partial(_rows, choose), untyped=untyped)
