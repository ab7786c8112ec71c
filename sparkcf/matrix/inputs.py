"""The Python API's way in: files to a DataFrame of plays, and DataFrames to pivoted blocks."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from threading import Thread
from typing import Any
from weakref import finalize

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.pivot import Layer, pivot
from sparkcf.matrix.planning import Tiling
from sparkcf.matrix.rows import schema, spark_type
from sparkcf.matrix.scan import Scan, all_scanned, scanned
from sparkcf.matrix.tasks import default_parallelism
from sparkcf.reading import kinds
from sparkcf.reading.opening import open_source, source_of
from sparkcf.reading.source import Source
from sparkcf.reading.tally import Tally
from sparkcf.settings.dates import as_date
from sparkcf.settings.input import InputSettings
from sparkcf.settings.job import EngineSettings
from sparkcf.settings.validation import validated

KIND = "sparkcf.kind"
# By the identity of the DataFrame that read_interactions returned, for as long as that lives.
_SCANS: dict[int, Scan] = {}


def read_interactions(
    spark: SparkSession, location: str | Path, run_date: date | str | None = None, **options: Any
) -> DataFrame:
    """user_id, item_id, value and, where the input has one, time.

    Takes the `input.*` settings as keywords. The input is checked now, and `fit` reuses that pass.
    Rows come as read: a model merges repeats, and a zero count stands for a user without plays.
    """
    settings = validated(InputSettings, options)
    source = open_source(spark, str(location), settings, as_date(run_date))
    scan = scanned(source, Tiling(1, EngineSettings().block_size).pivot_rows)

    decode, some_item = source.decode, scan.contents.item_ids[:1].to_pylist()
    columns: dict[str, Any] = {
        "user_id": source.user_type,
        "item_id": source.item_type,
        "value": "double",
    }
    rows = source.frame.mapInArrow(
        lambda batches: decode(batches, Tally()),
        schema(**columns, **({"time": "double"} if source.has_time else {})),
    )
    played = rows.item_id.isNotNull()
    if settings.kind == "ratings" or not some_item:  # where a zero would be a rating
        rows = rows.where(played)
    frame = rows.select(
        rows.user_id.cast(spark_type(scan.user_type)),
        F.coalesce("item_id", *map(F.lit, some_item))
        .cast(spark_type(scan.item_type))
        .alias("item_id"),
        F.when(played, rows.value).otherwise(0.0).alias("value", metadata={KIND: settings.kind}),
        *([F.timestamp_seconds("time").alias("time")] if source.has_time else []),
    )
    frame = kinds.with_kind(frame, settings.value_kind)
    _SCANS[id(frame)] = scan
    finalize(frame, _forget, id(frame)).atexit = False
    return frame


def _forget(identity: int) -> None:
    chunks = _SCANS.pop(identity).chunks

    def release() -> None:
        with suppress(Exception):  # the session may have stopped
            chunks.unpersist()

    # Garbage collection may interrupt this thread in the middle of another call to the JVM.
    Thread(target=release, daemon=True).start()


def kind_of(plays: DataFrame, kind: str | None) -> str:
    """As given, or else as read_interactions noted it on the value column."""
    noted = [field.metadata[KIND] for field in plays.schema if KIND in (field.metadata or {})]
    return kinds.kind_of(plays, kind or (*noted, None)[0])


def tiling_for(spark: SparkSession, engine: EngineSettings) -> Tiling:
    return Tiling(engine.cores or default_parallelism(spark), engine.block_size)


def pivoted(
    plays: DataFrame,
    kind: str,
    engine: EngineSettings,
    sides: Mapping[Any, DataFrame | Source] | None = None,
    keep_time: bool = False,
    test_from: float | None = None,
    columns: Mapping[str, Any] | None = None,
    model_items: pa.Array | None = None,
) -> InteractionMatrix:
    """`sides` has more layers of the pivot."""

    def readable(layer: Layer, frame: DataFrame | Source) -> Source | Scan:
        if isinstance(frame, Source):
            return frame
        if not columns and id(frame) in _SCANS and kind_of(frame, None) == kind:
            return _SCANS[id(frame)]
        own = {k: v for k, v in (columns or {}).items() if layer == "plays" or v in frame.columns}
        if layer == "segments":
            own = {k: v for k, v in own.items() if k == "user"} | {"item": "segment"}
        source = source_of(frame, kind if layer == "plays" else "counts", keep_time, own)
        return replace(source, may_be_empty=layer != "plays")

    tiling = tiling_for(plays.sparkSession, engine)
    frames: dict[Any, DataFrame | Source] = {"plays": plays, **(sides or {})}
    inputs = {layer: readable(layer, frame) for layer, frame in frames.items()}
    with all_scanned(inputs, tiling.pivot_rows) as scans:
        return pivot(scans, kind == "ratings", tiling, test_from)


def pivoted_as_stored(
    rows: DataFrame, known_items: pa.Array, engine: EngineSettings
) -> InteractionMatrix:
    """The rows of a saved model, with their values as they are and `known_items` as columns."""
    source = replace(source_of(rows, "ratings"), may_be_empty=True, small_rows=True)
    tiling = tiling_for(rows.sparkSession, engine)
    inputs: dict[Layer, Source] = {"plays": source}
    with all_scanned(inputs, tiling.pivot_rows) as scans:
        return pivot(scans, True, tiling, known_items=known_items)
