"""Find the complete runs and the evaluations in an output folder, local or remote."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pyarrow as pa

from sparkcf.errors import InputError
from sparkcf.publishing import layout
from sparkcf.publishing.arrow_folder import ArrowFolder
from sparkcf.publishing.records import Record, choose_date, read_errors, read_record, run_of
from sparkcf.viewing.tables import StoredTable

Location = str | os.PathLike[str]


class OutputFolder(ArrowFolder):
    """The folder that was a job's --output."""

    def __init__(self, location: Location) -> None:
        super().__init__(location)
        self.address = location  # as given, whereas `location` is safe to print

    @property
    def local_root(self) -> Path | None:
        return Path(self.root).resolve() if self.filesystem.type_name == "local" else None

    def dates(self, evaluation: bool = False) -> list[date]:
        with read_errors(self):
            return super().dates(evaluation)

    @contextmanager
    def open_run(self, run_date: date | str | None = None) -> Iterator["Run"]:
        """The run of that date, or the latest. Raises on leaving if it was replaced meanwhile."""
        day = choose_date(self, run_date)
        run = Run(self, day, read_record(self, day))
        with read_errors(self):
            yield run
            if not self.exists(layout.record_path(day)) or read_record(self, day) != run.record:
                raise InputError(f"The run of {day} was replaced while it was read. Try again.")


@dataclass(frozen=True)
class Run:
    """One complete date. Its record says what it holds, and which job made each table."""

    folder: OutputFolder
    day: date
    record: Record

    def table(self, name: str) -> StoredTable | None:
        """The table, or None if the record does not list it, whatever files are there."""
        if name not in self.record["tables"]:
            return None
        table = self.stored(layout.partition(name, self.day))
        if self.record["tables"][name]["rows"] and not table.paths:
            raise InputError(
                f"The run of {self.day} wrote {name}, but its files are gone from "
                f"{self.folder.location}. Restore them, or run the job again."
            )
        return table

    def maker_of(self, name: str) -> Record:
        """The record of the job that made this table or saved folder."""
        return run_of(self.record, name)

    def histories(self) -> StoredTable | None:
        """What each user played, or None if the run did not store it."""
        table = self.stored(f"{layout.partition(layout.HISTORY, self.day)}/users")
        return table if table.paths else None

    def read(self, relative: str) -> pa.Table:
        """Read a small table that every complete run has."""
        table = self.stored(relative)
        if not table.paths:
            raise InputError(
                f"{self.folder.path(relative)} is gone. Run the job again for that date."
            )
        return table.read()

    def stored(self, relative: str) -> StoredTable:
        return StoredTable.at(self.folder.filesystem, self.folder.path(relative))
