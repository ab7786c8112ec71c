"""What a publication asks of the place that it publishes to: a folder, or a catalog database."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import date
from typing import Protocol

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from sparkcf.publishing.records import Readable, Record


@dataclass(frozen=True)
class StagedTable:
    """One table's new rows, as a sink takes them."""

    schema: StructType
    rows: int
    frame: Callable[[], DataFrame]

    def read(self, spark: SparkSession) -> DataFrame:
        return self.frame()


@dataclass(frozen=True)
class Change:
    """What one commit does to its date."""

    staged: Collection[str]  # the tables and saved folders that are new or replaced
    dropped: Collection[str]  # those that go without a replacement
    carried: Record  # what the date's earlier runs made that stays
    evaluation: bool
    record: Callable[[], Record]  # called as late as can be, so that its times are true
    # If there is a warehouse: fills it. The date has no record until this has returned.
    fill_warehouse: Callable[[], None] | None


class Output(Protocol):
    """One date of an output. A `name` is that of a table, or of a saved folder like `_history`.

    The staging methods may be called from several threads at once.
    """

    stored: Readable[DataFrame]

    def opened(self, inputs: Iterable[str]) -> AbstractContextManager[object]:
        """Refuse an output that overlaps these inputs, and hold the date's lock."""

    def errors(self) -> AbstractContextManager[None]:
        """Turn the store's own errors into OutputError."""

    def refuse_foreign(self, names: Iterable[str]) -> None:
        """Raise OutputError if replacing these would remove what sparkcf did not write."""

    def published_types(self, name: str) -> dict[str, str] | None:
        """The column types that a table has on other dates, if there are any."""

    def check_schema(self, name: str, schema: StructType) -> None:
        """Raise OutputError if such rows cannot stand beside the table's other dates."""

    def stage_table(self, name: str, frame: DataFrame) -> dict[str, int]:
        """Compute and store the rows out of readers' sight. Returns `rows` and other counts."""

    def stage_saved(
        self, name: str, files: Mapping[str, bytes], tables: Mapping[str, DataFrame]
    ) -> None: ...

    def read_table(self, name: str, schema: StructType, published: bool) -> DataFrame:
        """The rows that this run staged, from where they are before or after `publish`."""

    def publish(self, change: Change) -> None:
        """Withdraw the date's record, make the change, and write the new record last."""

    def point_latest(self, names: Iterable[str], day: date) -> None:
        """Make these tables' views show this date, where the output has views."""

    def touched_dates(self) -> list[date]:
        """Every date that sparkcf has written anything for, complete or not."""

    def remove_date(self, day: date, remove_copies: Callable[[list[str]], None]) -> None:
        """Remove another date, records first, so that a kill leaves nothing that seems whole.

        `remove_copies` gets the date's names while they are still known.
        """
