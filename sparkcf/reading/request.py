"""What a caller asks the reader to open, and the errors of Spark in the user's terms."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Literal

from pyspark.sql import DataFrame, SparkSession

from sparkcf.errors import InputError
from sparkcf.publishing.locations import refuse_credentials
from sparkcf.reading.kinds import require_frame
from sparkcf.runtime.spark_errors import JVM_ERRORS
from sparkcf.settings.input import InputSettings

Location = str | os.PathLike[str] | DataFrame
Locations = Location | Sequence[Location]

_NANOSECONDS = "spark.sql.legacy.parquet.nanosAsLong"
_OF_THE_DATA = re.compile(
    "FAILED_READ_FILE|while reading file|Unexpected end of input stream|CAST_INVALID_INPUT"
)


@dataclass(frozen=True)
class Request:
    spark: SparkSession
    location: str | DataFrame
    settings: InputSettings = field(default_factory=InputSettings)
    # Which settings a message may advise: `input.*`, those of the `--items` table, or none.
    settable: Literal["input", "names", None] = None
    run_date: date | None = None  # the day on which windows and decay end
    until_run_date: bool = False  # whether later rows are left out
    keep_time: bool = False  # whether times reach the matrix even if no setting needs them
    is_list: bool = False  # whether a single column is expected
    # Guesses that save time. If the pass refutes one, the input is opened again without it.
    only_plain_lines: bool = True  # printable ASCII without a quote or a backslash
    one_record_a_line: bool = True
    skipped_folders: tuple[str, ...] = ("earlier", "later")  # than the time window

    @property
    def name(self) -> str:
        return self.location if isinstance(self.location, str) else "The DataFrame"

    def with_settings(self, **changes: Any) -> "Request":
        return replace(self, settings=replace(self.settings, **changes))

    def remedy(self, key: Literal["encoding", "separator", "header"]) -> str:
        setting = f"input.{key}" if self.settable == "input" else f"input.names_{key}"
        if key == "header" and self.settable != "input":
            names = "id and name" if self.settable else "user_id and item_id"
            return f"Begin it with a line that names its columns, such as {names}."
        if not self.settable:
            return "Save it as CSV in UTF-8."
        if key == "encoding":
            return f"Set {setting} (Excel writes cp1252 or utf-16), or save it as UTF-8."
        return f"Set {setting}{' to true or false' * (key == 'header')}."


def each_location(given: Locations) -> list[str | DataFrame]:
    """The paths, `table:` names and DataFrames in what a caller gave as an input."""
    if isinstance(given, list | tuple):
        if not given:
            raise InputError("The list of inputs is empty. Give at least one path or table.")
        return [location for entry in given for location in each_location(entry)]
    if not isinstance(given, str | os.PathLike):
        require_frame(given, "An input that is no path")
        return [given]  # type: ignore[list-item]
    location = os.fspath(given)
    if not location.strip() or location.strip().lower().startswith("jdbc:"):
        raise InputError(
            "An input cannot be empty or a JDBC URL. Give a path or table:DATABASE.TABLE, or in "
            "Python a DataFrame."
        )
    refuse_credentials(location)
    return [location]


@contextmanager
def explained(name: str, only_of_the_data: bool = False) -> Iterator[None]:
    """Turn Spark's errors into InputError: all of them, or only those that the data caused."""
    try:
        yield
    except JVM_ERRORS as error:
        if only_of_the_data and not _OF_THE_DATA.search(str(error)):
            raise
        raise InputError(f"{name} {_explanation(str(error))}") from None


def _explanation(trace: str) -> str:
    if "PATH_NOT_FOUND" in trace:
        return "does not exist. Give a file, a folder, a glob or table:DATABASE.TABLE."
    if "TABLE_OR_VIEW_NOT_FOUND" in trace:
        return "is not in Spark's catalog. For Hive, set spark.sql.catalogImplementation=hive."
    if "TIMESTAMP(NANOS" in trace:
        return f"has times in nanoseconds, as pandas writes them. Set {_NANOSECONDS}=true in Spark."
    causes = re.findall(r"^Caused by: (.*)", trace, re.MULTILINE)
    lines = [line for line in trace.strip().splitlines() if "An error occurred while" not in line]
    cause = re.sub(r"^[:\s]*([\w.]+(Exception|Error): )*", "", (causes[-1:] or lines or [""])[0])
    if (file := re.search(r"reading file (\S+?)\.?\s", trace)) and file[1] not in cause:
        cause += f", in {file[1]}. Is it cut short?"
    remedy = " Give its files the same column types." if "CANNOT_MERGE" in trace else ""
    return f"cannot be read: {cause[:500]}{remedy}"
