"""Progress as the user sees it: in the log, in the Spark UI and in the run record."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # `show` and `Recommender` log too, and must not import pyspark
    from pyspark.sql import SparkSession

log = logging.getLogger("sparkcf")

_DESCRIPTION = "spark.job.description"


@contextmanager
def described(spark: "SparkSession", description: str) -> Iterator[None]:
    """Label the Spark jobs that this thread starts, and put the caller's label back afterwards."""
    from pyspark.sql import SparkSession

    if not isinstance(spark, SparkSession):  # Spark Connect's server labels jobs itself
        yield
        return
    context = spark.sparkContext
    before = context.getLocalProperty(_DESCRIPTION)
    context.setJobDescription(f"sparkcf: {description}")
    try:
        yield
    finally:
        context.setJobDescription(before)  # type: ignore[arg-type]


class Stages:
    """The stages of one job, with the seconds that each took."""

    def __init__(self, spark: "SparkSession") -> None:
        self._spark = spark
        self.times: list[dict[str, Any]] = []

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        log.info("%s ...", name)
        start = perf_counter()
        with described(self._spark, name):
            yield
        seconds = perf_counter() - start
        self.times.append({"name": name, "seconds": round(seconds, 3)})
        log.info("%s took %.1f s", name, seconds)
