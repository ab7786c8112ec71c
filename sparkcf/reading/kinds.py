"""How a DataFrame says whether its values are counts, ratings or events to be netted.

Ratings and events have a constant column, `value_kind`. Unlike a column's metadata it survives
arithmetic on the values, a join, a checkpoint and a round trip through Parquet or pandas.
"""

from contextlib import redirect_stdout, suppress
from io import StringIO
from threading import Lock
from typing import TypeGuard

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkcf.errors import InputError
from sparkcf.runtime.progress import described
from sparkcf.settings.input import InputSettings
from sparkcf.settings.validation import validated

KIND_COLUMN = "value_kind"
_STDOUT = Lock()


def with_kind(frame: DataFrame, kind: str) -> DataFrame:
    """The frame with the column from which `kind_of` reads its kind. Counts need none."""
    return frame if kind == "counts" else frame.withColumn(KIND_COLUMN, F.lit(kind))


def kind_of(plays: DataFrame, kind: str | None) -> str:
    """`kind` if that is given, or else what the frame says. Raises if it no longer says it."""
    if kind is not None:
        return validated(InputSettings, {"kind": kind}).kind
    require_frame(plays, "The plays")
    if KIND_COLUMN not in plays.columns and f"{KIND_COLUMN}#" not in _plan(plays):
        return "counts"
    # A filter still finds a column that a select has dropped, but not after a union or a groupBy.
    with suppress(AnalysisException), described(plays.sparkSession, "finding the kind of values"):
        for found in ("ratings", "events", "counts"):
            if plays.where(f"NOT {KIND_COLUMN} <=> '{found}'").isEmpty():
                return found
    raise InputError(
        "The DataFrame was made from ratings or events, and no longer says what its values are. "
        "Pass kind='ratings', kind='events' or kind='counts'."
    )


def is_frame(given: object) -> TypeGuard[DataFrame]:
    """Whether it is a Spark DataFrame. In Spark 3.5, Spark Connect's have their own class."""
    return hasattr(type(given), "sparkSession")


def require_frame(given: object, name: str) -> None:
    if not is_frame(given):
        raise InputError(
            f"{name} must be a Spark DataFrame, not a {type(given).__module__.split('.')[0]} "
            f"{type(given).__name__}. Make one of a path with read_interactions(spark, path), "
            "or of a pandas frame with spark.createDataFrame(frame)."
        )


def _plan(frame: DataFrame) -> str:
    """The frame's query plan. Spark's public API only prints it."""
    with _STDOUT, redirect_stdout(StringIO()) as printed:
        frame.explain(extended=True)
    return printed.getvalue()
