"""Text files as a DataFrame of records, and a sample of their first lines.

Usually a record is a line of Spark's text reader. Other encodings than UTF-8, and quoted fields
that hold line breaks, pass through Python: Spark has few codecs, and ends a line at any break.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby, islice

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkcf.errors import InputError
from sparkcf.reading import sql
from sparkcf.reading.dialect import LONGEST_RECORD, Dialect
from sparkcf.reading.listing import Listing
from sparkcf.reading.request import Request
from sparkcf.reading.status import Status
from sparkcf.reading.table import SAMPLE_ROWS

LARGEST_WHOLE_FILE = 128 << 20
LONGEST_LINE = 16 << 20
_SHORT_LINE = 1 << 14
_SAMPLE_BYTES = 2 << 20
_BATCH_RECORDS = 4096


def first_bytes(request: Request, listing: Listing) -> bytes:
    """The first lines of one file: SAMPLE_ROWS of them, or fewer if they are long."""
    if _is_wide_encoding(request):
        _is_read_whole(request, listing)
        start = F.substring(F.col("value").cast("binary"), 1, 4 * _SAMPLE_BYTES)
        whole = listing.load("text", wholetext=True).where("octet_length(value) > 4")
        return b"".join(bytes(row[0]) for row in whole.select(start).take(1))
    lines = listing.load("text").where("_metadata.file_block_start = 0")

    def sampled(count: int, length: int) -> list[T.Row]:
        start = f"substring(CAST(value AS BINARY), 1, {length}) AS start"
        return lines.selectExpr(start, "octet_length(value) AS size", "_metadata.file_path").take(
            count
        )

    rows = sampled(SAMPLE_ROWS, _SHORT_LINE)
    longest = max((row.size for row in rows), default=0)
    if longest > LONGEST_LINE:
        raise InputError(
            f"{request.name} has a line of {longest >> 20} MiB, and the limit is "
            f"{LONGEST_LINE >> 20}. Write one row on each line. `jq -c '.[]'` does that to JSON."
        )
    if longest > _SHORT_LINE:
        rows = sampled(min(max(_SAMPLE_BYTES // longest, 5), SAMPLE_ROWS), LONGEST_LINE)
    files = [[bytes(row.start) for row in own] for _, own in groupby(rows, lambda r: r.file_path)]
    fullest: list[bytes] = max(files, key=len, default=[])
    return b"\n".join(fullest)


def first_lines(data: bytes, request: Request) -> list[str]:
    encoding = request.settings.encoding
    try:
        is_cut = len(data) >= 4 * _SAMPLE_BYTES and _is_wide_encoding(request)
        text = codecs.getincrementaldecoder(encoding)().decode(data, final=not is_cut)
    except UnicodeError as error:
        at = getattr(error, "start", 0)
        near = data[max(at - 30, 0) : at + 30].decode("ascii", errors="backslashreplace")
        raise InputError(
            f"{request.name}: the text is not {encoding}. {request.remedy('encoding')} "
            f"The bytes are: {near!r}"
        ) from None
    if "\0" in text:
        raise InputError(
            f"{request.name} holds NUL bytes, so it is not {encoding} text. "
            + request.remedy("encoding")
        )
    return _lines(text)[: -1 if is_cut else None][:SAMPLE_ROWS]


def records(request: Request, listing: Listing, dialect: Dialect, in_python: bool) -> DataFrame:
    """`_line` and the partition columns.

    `in_python` adds `_file`, `_number`, a record's place in its file or null far from the start,
    and `_fault`, the Status of a record that cannot be trusted.
    """
    whole = in_python and _is_read_whole(request, listing)
    text = listing.load("text", wholetext=whole)
    keys = [sql.column(key) for key in text.columns[1:]]
    if not in_python:
        return text.selectExpr("value AS _line", *keys)
    pieces = text.selectExpr(
        "CAST(value AS BINARY)",
        "_metadata.file_block_start AS _start",
        "_metadata.file_block_start + _metadata.file_block_length >= _metadata.file_size AS _last",
        "_metadata.file_path AS _file",
        *keys,
    )
    own = {"_line": T.StringType(), "_number": T.IntegerType(), "_fault": T.IntegerType()}
    schema = T.StructType([*map(T.StructField, own, own.values()), *pieces.schema.fields[3:]])
    return pieces.mapInArrow(partial(_records, dialect, request.settings.encoding), schema)


def _is_wide_encoding(request: Request) -> bool:
    """Spark parts lines at an ASCII line feed, which in UTF-16 is half a character."""
    return not "a\n".encode(request.settings.encoding).endswith(b"a\n")


def _is_read_whole(request: Request, listing: Listing) -> bool:
    """Whether each file goes to one task, so that Spark cannot cut it within a record."""
    must = request.settings.multiline or _is_wide_encoding(request)
    if not must and request.one_record_a_line:
        return False
    size, file = max((size, file) for file, size in listing.sizes().items())
    if must and size > LARGEST_WHOLE_FILE:
        raise InputError(
            f"{file} is larger than {LARGEST_WHOLE_FILE >> 20} MiB, the limit for UTF-16 and for "
            "input.multiline. Cut it up, or use Parquet."
        )
    return must or size <= LARGEST_WHOLE_FILE // (8 if file.endswith((".gz", ".bz2")) else 1)


def _lines(text: str) -> list[str]:
    return re.split("\r\n|\r|\n", text.replace("\ufeff", ""))


def _records(
    dialect: Dialect, encoding: str, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    rows = (
        (batch.schema, row)
        for batch in batches
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
    )
    for (schema, start, is_last, *shared), piece in groupby(rows, lambda r: (r[0], *r[1][1:])):
        found = _of_piece(dialect, encoding, (row[0] for _, row in piece), not start, is_last)
        while part := list(islice(found, _BATCH_RECORDS)):
            own = map(pa.array, zip(*part, strict=True), [pa.string(), pa.int32(), pa.int32()])
            repeated = map(pa.array, ([value] * len(part) for value in shared), schema.types[3:])
            yield pa.record_batch(
                [*own, *repeated], ["_line", "_number", "_fault", *schema.names[3:]]
            )


def _of_piece(
    dialect: Dialect, encoding: str, data: Iterable[bytes], is_first: bool, is_last: bool
) -> Iterator[tuple[str, int | None, int | None]]:
    """The records of one piece that Spark has cut from a file."""
    lines = (line for own in data for line in _lines(own.decode(encoding)))
    unclosed, since = None, 0
    try:
        for number, record in enumerate(filter(str.strip, dialect.records(lines))):
            since += 1
            if record.count('"') % 2 and dialect.quotes == "standard" and dialect.is_open(record):
                unclosed, since = record, 0
            yield record, number if is_first and number < SAMPLE_ROWS else None, None
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 30, 0) : error.end + 30]
        yield near.decode("ascii", errors="backslashreplace"), None, Status.ENCODING
    if unclosed and since < LONGEST_RECORD and not is_last:
        # Another task has the rest of this record, and would take it for a row.
        yield unclosed, None, Status.CUT_QUOTE
