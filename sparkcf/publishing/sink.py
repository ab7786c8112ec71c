"""What a publication asks of a warehouse."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Protocol

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from sparkcf.publishing import layout

RUN_DATE = "run_date"
LATEST = "_latest"
# The result tables, and the column that readers look each one up by.
KEYS = {
    layout.ITEM_NEIGHBOURS: "item_id",
    layout.USER_NEIGHBOURS: "user_id",
    layout.ITEM_RECOMMENDATIONS: "user_id",
    layout.USER_RECOMMENDATIONS: "user_id",
}
# What a sink may be given. JDBC passes over the tables by key, which have nested columns.
WAREHOUSE_TABLES = (*KEYS, *(name + layout.BY_KEY for name in KEYS))


class DatedRows(Protocol):
    """One table's new rows, which are stored and counted. They have no `run_date` column."""

    @property
    def schema(self) -> StructType: ...

    @property
    def rows(self) -> int: ...

    def read(self, spark: SparkSession) -> DataFrame: ...


class Sink(Protocol):
    """A warehouse that gets a copy of the result tables.

    It is made at the start of a run, and then checks that it can be reached. Every method raises
    TryAgainError for a failure that may pass by itself, and OutputError for any other.
    """

    def check(self, name: str, schema: StructType) -> None:
        """Refuse rows that would not fit the table, before they are computed."""

    def prepare(self, staged: Mapping[str, DatedRows]) -> None:
        """Before the files are swapped: do all that can be done without showing readers a row."""

    def commit(self, published: Mapping[str, DatedRows]) -> None:
        """After the swap: replace the date's rows, and check their number."""

    def point_latest(self, names: Iterable[str], day: date) -> None:
        """Make the view `<table>_latest` show this date, for those of the tables that exist."""

    def remove_dates(self, names: Iterable[str], days: Iterable[date]) -> None:
        """Remove these dates' rows from those of the tables that exist. Safe to repeat."""

    def close(self) -> None:
        """Forget what was not committed."""
