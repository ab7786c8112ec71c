"""Ways to read a table: through Spark, or with its line splitting imitated, which starts no job."""

import pickle
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from sparkcf.reading.columns import choose_columns
from sparkcf.reading.delimited import ENDS_FILE, PIECE, STARTS_FILE, Encoding
from sparkcf.reading.finder import Finder
from sparkcf.reading.opening import REMEDIES, converter
from sparkcf.reading.rows import Decoder
from sparkcf.reading.sniffing import Sniffer
from sparkcf.reading.source import Source
from sparkcf.reading.table import SAMPLE_ROWS, Scan
from sparkcf.reading.tally import Tally
from sparkcf.reading.text_tables import DelimitedTable
from sparkcf.settings.input import InputSettings

RUN_DATE = date(2024, 3, 31)


@dataclass
class Result:
    rows: list
    tally: Tally


def as_bytes(text):
    return text.encode() if isinstance(text, str) else text


def text_table(text, settings=None, is_list=False, sample_rows=None):
    settings = settings or InputSettings()
    encoding = Encoding(settings.encoding, REMEDIES.encoding)
    lines = encoding.lines(b"\n".join(as_bytes(text).splitlines()[:sample_rows]))
    dialect = Sniffer("plays.csv", settings, REMEDIES, is_list).dialect(lines)
    return DelimitedTable("plays.csv", None, ["plays.csv"], dialect, encoding, [lines])


def read_text(text, *more_files, cut_at=None, keep_time=True, **values):
    """`cut_at` is the line before which Spark cuts the first file in two."""
    settings = InputSettings(**values)
    table = text_table(text, settings, sample_rows=SAMPLE_ROWS)
    columns = choose_columns(Finder(table, has_settings=True), settings, keep_time)
    split = table.splitter(columns.positions)
    decoder = Decoder(split, converter(table, columns, settings, RUN_DATE))
    pieces = [
        (as_bytes(file).splitlines(), STARTS_FILE | ENDS_FILE) for file in (text, *more_files)
    ]
    if cut_at:
        lines = pieces[0][0]
        pieces[:1] = [(lines[:cut_at], STARTS_FILE), (lines[cut_at:], ENDS_FILE)]
    batches = [
        pa.RecordBatch.from_pydict({"value": [line], PIECE: [4 * number + flags]})
        for number, (lines, flags) in enumerate(pieces)
        for line in lines
    ]
    scan = Scan(None, split, None, table.files)
    return decoded(Source(table.name, scan, decoder, None, None, True, False, settings), batches)


def decoded(source, batches):
    tally = Tally()
    good = list(source.decode(iter(batches), tally))
    source.check(tally)
    return Result(rows_of(good), tally)


def rows_of(batches):
    rows = [tuple(row.values()) for batch in batches for row in batch.to_pylist()]
    return sorted(rows, key=lambda row: (row[0], row[1] is None, row[1:]))


def read_on_executors(source):
    """As the pipeline does: one pass of mapInArrow that brings back rows and tallies."""
    decode = source.decode

    def task(batches):
        tally = Tally()
        good = list(decode(batches, tally))
        yield pa.RecordBatch.from_pydict({"result": [pickle.dumps((good, tally))]})

    found = source.frame.mapInArrow(task, "result binary").collect()
    results = [pickle.loads(row.result) for row in found]
    tally = sum((tally for _, tally in results), Tally())
    source.check(tally)
    return Result(rows_of(batch for good, _ in results for batch in good), tally)
