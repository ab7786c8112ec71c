"""`read_interactions`: any input as an ordinary DataFrame of checked rows."""

import pickle
from collections.abc import Iterable, Iterator
from datetime import date
from functools import reduce
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sparkcf.reading.cells import text_as_long
from sparkcf.reading.kinds import with_kind
from sparkcf.reading.opening import open_source
from sparkcf.reading.request import Locations
from sparkcf.reading.rows import Rows, materialised
from sparkcf.reading.source import ID_ROLES, Source
from sparkcf.reading.status import CARRIED
from sparkcf.reading.tally import Tally
from sparkcf.runtime.progress import described, log
from sparkcf.settings.dates import as_date
from sparkcf.settings.input import InputSettings
from sparkcf.settings.validation import validated


def read_interactions(
    spark: SparkSession, location: Locations, run_date: date | str | None = None, **options: Any
) -> DataFrame:
    """The input as user_id, item_id, value and, if it has times that can be read, time.

    `location` is a path, `table:DATABASE.TABLE`, a DataFrame or a list of them, and the keywords
    are the `input.*` settings. All rows are checked now, in one pass. They come as they were read:
    a model merges repeats, and a count of zero stands for a user without plays. Ratings and events
    also have the column value_kind, which tells `fit` what they are.
    """
    settings = validated(InputSettings, options)
    with described(spark, "checking the input"):
        opened = open_source(spark, location, settings, as_date(run_date))
        source = opened.checked(lambda _, rows: counted(rows.scanned(opened.scanned_types)))
        is_timed = all("time" in part.roles for part in source.parts)
        has_times = is_timed and source.tally.flags["untimed"] < max(source.tally.used, 1)
        frames = (_used(source, part, has_times) for part in source.parts)
        frame = reduce(lambda a, b: a.union(b), frames)
        if source.has_guessed_ids:
            counts = frame.agg(*(F.count_distinct(f"{role}_id") for role in ID_ROLES)).collect()[0]
            log.info("%s has %s", source.name, source.described_ids(*counts))
    return with_kind(frame, settings.value_kind)


def counted(rows: DataFrame) -> Tally:
    """The tally of a frame with a `status` column, such as `Rows.scanned`, in one pass."""
    found = rows.mapInArrow(_count, "tally binary").collect()
    return sum((pickle.loads(row.tally) for row in found), Tally())


def _count(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    tally = Tally()
    for batch in map(tally.count, batches):
        for role in ID_ROLES:
            if f"{role}_id" in batch.schema.names:
                tally.note_ids(role, batch[f"{role}_id"].unique().drop_null())
    yield pa.record_batch({"tally": [pickle.dumps(tally)]})


def _used(source: Source, part: Rows, has_times: bool) -> DataFrame:
    names = ["status", "user_id", "item_id", "value"]
    names += ["time"] * has_times + ["idle"] * (part.layout != "long")
    rows = part.frame.select(names)
    is_parsed = part.table.separator or part.layout != "long"  # so no filter could reach a scan
    rows = (materialised(rows) if is_parsed else rows).where(CARRIED)
    if part.layout != "long":
        # A user without plays stays as a count of zero. As a rating, that would be a dislike.
        item = source.tally.ids.get(("item", "any"))
        if part.layout == "wide" and source.settings.value_kind == "counts" and item is not None:
            rows = rows.withColumn("item_id", F.when(rows.idle, str(item)).otherwise(rows.item_id))
        rows = rows.dropna(subset=["user_id", "item_id"])
    cells = []
    for role in ID_ROLES:
        id_, kind = f"{role}_id", source.id_type(role)
        if source.has_integer_ids(role):
            id_ = text_as_long(id_)
        name = {pa.string(): "string", pa.int64(): "bigint"}.get(kind, source.scanned_types[role])
        cells.append(f"CAST({id_} AS {name}) AS {role}_id")
    return rows.selectExpr(*cells, "value", *["timestamp_seconds(time) AS time"] * has_times)
