"""What a publication asks of a warehouse."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Protocol

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from sparkcf.publishing import layout

RUN_DATE = "run_date"
# The tables that go to a warehouse, and the column that readers look each one up by.
KEYS = {
    layout.ITEM_NEIGHBOURS: "item_id",
    layout.USER_NEIGHBOURS: "user_id",
    layout.ITEM_RECOMMENDATIONS: "user_id",
    layout.USER_RECOMMENDATIONS: "user_id",
}


@dataclass(frozen=True)
class Table:
    """One date's Parquet files."""

    uri: str
    schema: StructType
    rows: int
    files: int

    def dated(self, spark: SparkSession, run_date: date) -> DataFrame:
        frame = spark.read.schema(self.schema).parquet(self.uri)
        return frame.withColumn(RUN_DATE, F.lit(run_date.isoformat()).cast("date"))


class Sink(Protocol):
    """Made at the start of a run, when it checks that it can be reached. Raises OutputError."""

    def check(self, name: str, schema: StructType) -> None:
        """Refuse rows that would not fit the table, before they are computed."""

    def prepare(self, staged: Mapping[str, Table]) -> None:
        """Before the swap: do all that can be done without showing readers a row."""

    def commit(self, published: Mapping[str, Table]) -> None:
        """After the swap: replace the date's rows."""

    def close(self) -> None:
        """Forget what was not committed."""
