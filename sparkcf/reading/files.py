"""Opens a DataFrame, a catalog table or files of any format as a `Table`."""

import json
import re
from contextlib import suppress
from itertools import accumulate

from pyspark.sql import DataFrame

from sparkcf.errors import InputError
from sparkcf.publishing.locations import CATALOG_PREFIX, is_catalog
from sparkcf.reading import sql
from sparkcf.reading.delimited import delimited_table
from sparkcf.reading.lines import first_bytes, first_lines
from sparkcf.reading.listing import FILE, Listing, listed
from sparkcf.reading.request import Request, explained
from sparkcf.reading.status import Status
from sparkcf.reading.table import Table, fields_of
from sparkcf.runtime.overrides import overridden

DEEPEST_JSON = 100
_SUFFIXES = {"parquet": "parquet", "pq": "parquet", "orc": "orc"}
_CORRUPT = "_sparkcf_corrupt"
# Spark lists more than 32 folders in a job, by default with a task for each.
_FEW_LISTING_TASKS = {"spark.sql.sources.parallelPartitionDiscovery.parallelism": "16"}


def open_table(request: Request) -> Table | None:
    """The table at the request's location, or None if its files hold nothing."""
    spark, name = request.spark, request.name
    with explained(name):
        if not isinstance(request.location, str):
            if request.location.isStreaming:
                raise InputError(f"{name} is a stream. Write it to a table, and give that.")
            return _typed(request, request.location, sql.text(name), [], [])
        if is_catalog(name):
            frame, keys = spark.table(name.removeprefix(CATALOG_PREFIX)), []
            if request.settings.has_window:
                columns = spark.catalog.listColumns(name.removeprefix(CATALOG_PREFIX))
                keys = [column.name for column in columns if column.isPartition]
            return _typed(request, frame, sql.text(name), [], keys)
        with overridden(spark, _FEW_LISTING_TASKS):
            return _of_files(request, listed(request))


def _of_files(request: Request, listing: Listing) -> Table | None:
    name = request.name
    kind = request.settings.format or _format_by_suffix(name, listing.files)
    if kind not in ("parquet", "orc"):
        start = first_bytes(request, listing)
        kind = kind or _format_by_content(name, start)
    if kind in ("parquet", "orc"):
        frame = listing.load(kind, mergeSchema=True)
        return _typed(request, frame, FILE, listing.files, list(listing.keys))
    lines = first_lines(start, request)
    first = next(filter(str.strip, lines), None)
    if first is None:
        return None
    if kind == "json" or (not kind and re.match(r'\s*(\{\s*("|$)|\[\s*([{\[]|$))', first)):
        return _json(request, listing, list(filter(str.strip, lines)))
    return delimited_table(request, listing, lines)


def _format_by_suffix(name: str, files: list[str]) -> str | None:
    kinds = {_SUFFIXES.get(file.rpartition(".")[2].lower()): file for file in files}
    if len(kinds) > 1:
        raise InputError(
            f"{name} holds files of several formats: {' and '.join(kinds.values())}. "
            "Choose some with a glob such as *.parquet, or set input.format."
        )
    if archive := next((file for file in files if re.search(r"\.(tgz|tar(\.\w+)?)$", file)), None):
        raise InputError(f"{archive} is a tar archive. Unpack it with tar -xf, and give its files.")
    return next(iter(kinds))


def _format_by_content(name: str, start: bytes) -> str | None:
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{name} is a workbook or a zip. Save or unpack it as CSV.")
    if start.startswith(b"PAR1"):
        return "parquet"
    return "orc" if re.match(rb"ORC([^\x20-\x7e\t]|$)", start) else None


def _typed(
    request: Request, frame: DataFrame, file: str, files: list[str], keys: list[str]
) -> Table:
    keys = [key for key in keys if key in frame.columns]
    fields = fields_of(frame.schema.fields, keys)
    return Table(request, frame, fields, file, files, keys)


def _json(request: Request, listing: Listing, lines: list[str]) -> Table:
    """JSON Lines. Spark takes the keys and their types from all lines, in a pass of its own."""
    keys: dict[str, object] = {}
    for line in lines:
        brackets = re.findall(r"[\[\]{}]", re.sub(r'"[^"\\]*(?:\\.[^"\\]*)*"', "", line))
        if (
            max(accumulate(1 if mark in "[{" else -1 for mark in brackets), default=0)
            > DEEPEST_JSON
        ):
            raise InputError(f"{request.name} has JSON nested more than {DEEPEST_JSON} deep.")
        with suppress(ValueError):  # the pass reports that line, with any others
            keys |= found if isinstance(found := json.loads(line), dict) else {}
    if not keys:
        raise InputError(
            f"{request.name} is not JSON Lines, which has one whole object on each line: "
            f"{lines[0][:100]!r}. `jq -c '.[]'` converts an array."
        )
    frame = listing.load("json", columnNameOfCorruptRecord=_CORRUPT)
    table = _typed(request, frame, FILE, listing.files, list(listing.keys))
    places = {key: place for place, key in enumerate(keys)}  # Spark has sorted them by name
    fields = [own for own in table.fields if own.name != _CORRUPT]
    table.fields = sorted(fields, key=lambda own: places.get(own.name, len(places)))
    table.status = str(Status.GOOD)
    if _CORRUPT in frame.columns:
        table.status = sql.case([(f"{_CORRUPT} IS NOT NULL", Status.NOT_JSON)], Status.GOOD)
        table.line = _CORRUPT
    return table
