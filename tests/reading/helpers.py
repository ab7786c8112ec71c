"""Reads an input as a job does, but brings its rows to the driver instead of pivoting them."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import to_arrow_schema

from sparkcf.reading.opening import open_source
from sparkcf.reading.source import Source
from sparkcf.reading.tally import Tally
from sparkcf.settings.input import InputSettings
from sparkcf.settings.validation import validated

RUN_DATE = date(2024, 3, 31)
CASES = Path(__file__).parent / "cases"


@dataclass
class Result:
    rows: list  # user, item, value and perhaps time, with ids as the pass sees them
    source: Source

    @property
    def tally(self):
        return self.source.tally


def written(folder, contents):
    """Writes files by their relative names, and returns the first."""
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / next(iter(contents))


def passed(source):
    found = {}

    def run_pass(number, part):
        frame, tally = part.scanned(source.scanned_types), Tally()
        rows = [row.asDict() for row in frame.collect()]
        batch = pa.RecordBatch.from_pylist(rows, to_arrow_schema(frame.schema))
        good = tally.count(batch, source.settings.has_window)
        for role in ("user", "item"):
            tally.note_ids(role, good[f"{role}_id"].drop_null())
        names = [own for own in ("user_id", "item_id", "value", "time") if own in frame.columns]
        found[number] = [tuple(row.values()) for row in good.select(names).to_pylist()]
        return tally

    checked = source.checked(run_pass)
    rows = [row for own in found.values() for row in own if row[0] is not None]
    players = {row[0] for row in rows if row[1] is not None}
    rows = [row for row in rows if row[1] is not None or row[0] not in players]
    return Result(sorted(rows, key=lambda row: (row[0], row[1] is None, row[1:])), checked)


def read(location, keep_time=False, run_date=RUN_DATE, **values):
    spark, settings = SparkSession.getActiveSession(), validated(InputSettings, values)
    return passed(open_source(spark, location, settings, run_date, keep_time))


def read_text(*files, **values):
    with TemporaryDirectory() as folder:
        names = ["plays.csv", "second.csv", "third.csv"]
        first = written(Path(folder), dict(zip(names, files, strict=False)))
        return read(folder if len(files) > 1 else first, **values)
