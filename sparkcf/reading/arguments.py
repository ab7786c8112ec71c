"""Lists of ids as callers of the Python API give them."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from sparkcf.errors import InputError

Ids = DataFrame | Iterable[Any]


def item_ids_of(ids: Ids | None) -> pa.Array | None:
    if ids is None:
        return None
    if not isinstance(ids, Iterable):
        ids = [row[0] for row in _id_column(ids, "item_id").collect()]
    return pa.array(_texts(ids), pa.string())


def user_frame_of(spark: SparkSession, users: Ids | None) -> DataFrame | None:
    """The users as a side table for the pivot."""
    if users is None:
        return None
    if isinstance(users, Iterable):
        users = spark.createDataFrame([(id_,) for id_ in _texts(users)], "user_id string")
    return _id_column(users, "user_id").selectExpr("user_id", "0 AS item_id")


def _id_column(frame: DataFrame, name: str) -> DataFrame:
    """The column of that name, or the only one."""
    return frame.toDF(name) if len(frame.columns) == 1 else frame.select(name)


def _texts(ids: Iterable[Any]) -> list[str]:
    """Ids of any type match by their text."""
    if isinstance(ids, str):
        raise InputError(f"Give a list of ids or a DataFrame, not the text {ids!r}.")
    return [str(id_) for id_ in ids if id_ is not None]
