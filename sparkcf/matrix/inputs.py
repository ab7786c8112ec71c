"""From the DataFrames that callers of the Python API give to pivoted blocks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.pivot import Layer, pivot
from sparkcf.matrix.planning import Tiling
from sparkcf.matrix.scan import all_scanned
from sparkcf.matrix.tasks import default_parallelism
from sparkcf.reading.kinds import require_frame
from sparkcf.reading.opening import Columns, open_pairs, open_user_segments, open_users, source_of
from sparkcf.reading.source import Source
from sparkcf.runtime.progress import described
from sparkcf.settings.job import EngineSettings

_ARGUMENTS = {"blocked": "blocks", "wanted": "users", "test": "pairs", "segments": "user_segments"}


def tiling_for(spark: SparkSession, engine: EngineSettings) -> Tiling:
    return Tiling(engine.cores or default_parallelism(spark), engine.block_size)


def pivoted(
    plays: DataFrame,
    kind: str,
    engine: EngineSettings,
    sides: Mapping[Any, DataFrame | Source] | None = None,
    keep_time: bool = False,
    test_from: float | None = None,
    columns: Columns | None = None,
    model_items: pa.Array | None = None,
) -> InteractionMatrix:
    """The plays as blocks of users. The caller unpersists them.

    `sides` has further layers of the pivot. `columns` has the caller's names for the "user",
    "item", "value" and "time" columns, which also hold in a side table that has them.
    """
    sources: dict[Layer, Source] = {"plays": source_of(plays, kind, keep_time, columns)}
    sources |= {layer: _side(layer, given, columns) for layer, given in (sides or {}).items()}
    with described(plays.sparkSession, "reading and pivoting"):
        tiling = tiling_for(plays.sparkSession, engine)
        with all_scanned(sources, tiling.pivot_rows) as scans:
            return pivot(scans, kind == "ratings", tiling, test_from, model_items=model_items)


def pivoted_as_stored(
    rows: DataFrame, known_items: pa.Array, engine: EngineSettings
) -> InteractionMatrix:
    """The rows of a saved model, with their values as they are and `known_items` as columns."""
    source = replace(source_of(rows, "ratings"), may_be_empty=True, small_rows=True)
    sources: dict[Layer, Source] = {"plays": source}
    with described(rows.sparkSession, "loading a saved model"):
        tiling = tiling_for(rows.sparkSession, engine)
        with all_scanned(sources, tiling.pivot_rows) as scans:
            return pivot(scans, True, tiling, known_items=known_items)


def _side(layer: Layer, given: DataFrame | Source, columns: Columns | None) -> Source:
    if isinstance(given, Source):
        return given
    require_frame(given, _ARGUMENTS[layer])
    if layer in ("blocked", "test"):
        source = open_pairs(given.sparkSession, given, columns, valued=layer == "test")
    else:
        source = (open_users if layer == "wanted" else open_user_segments)(
            given.sparkSession, given, columns
        )
    return replace(source, name=f"The table of {_ARGUMENTS[layer]}")
