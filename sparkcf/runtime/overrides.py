"""Spark settings that one step needs, put back afterwards."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from pyspark.sql import SparkSession


@contextmanager
def overridden(spark: SparkSession, settings: Mapping[str, str]) -> Iterator[None]:
    with ExitStack() as restore:
        for key, value in settings.items():
            before = spark.conf.get(key, None)
            if before == value:  # perhaps set by another thread, which will put it back
                continue
            if before is None:
                restore.callback(spark.conf.unset, key)
            else:
                restore.callback(spark.conf.set, key, before)
            spark.conf.set(key, value)
        yield
