"""Find the complete runs and the evaluations in an output folder, local or remote."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import fs

from sparkcf.errors import InputError
from sparkcf.publishing import layout
from sparkcf.viewing.tables import StoredTable

Location = str | os.PathLike[str]
Record = dict[str, Any]


class OutputFolder:
    def __init__(self, location: Location) -> None:
        self.location = os.fspath(location)
        if "://" in self.location or self.location.startswith("file:"):
            # Hadoop's name for S3 is the one people have at hand from the run.
            uri = self.location.replace("s3a://", "s3://", 1)
            try:
                self.filesystem, self.root = fs.FileSystem.from_uri(uri)
            except (OSError, pa.ArrowException) as error:
                raise InputError(
                    f"Cannot open {self.location}: {error}\n"
                    "Give a local folder, or an s3://, gs://, abfs:// or hdfs:// address."
                ) from error
        else:
            self.filesystem, self.root = fs.LocalFileSystem(), str(Path(location).resolve())

    @property
    def local_root(self) -> Path | None:
        return Path(self.root).resolve() if self.filesystem.type_name == "local" else None

    def path(self, relative: str) -> str:
        return f"{self.root.rstrip('/')}/{relative}"

    def exists(self, relative: str) -> bool:
        return self.filesystem.get_file_info(self.path(relative)).type != fs.FileType.NotFound

    def children(self, relative: str) -> list[str]:
        selector = fs.FileSelector(self.path(relative), allow_not_found=True)
        return [entry.base_name for entry in self.filesystem.get_file_info(selector)]

    def dates(self, evaluation: bool = False) -> list[date]:
        with _readable(self):
            return layout.complete_dates(self.children, self.exists, evaluation)

    def read_json(self, relative: str) -> Record:
        path = self.path(relative)
        with _readable(self), self.filesystem.open_input_stream(path) as stream:
            content = stream.read()
        try:
            record = json.loads(content)
            version = int(record["format_version"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged. Run the job again for that date.") from error
        layout.check_format(version, path)
        return record

    def choose_date(self, wanted: date | str | None, evaluation: bool = False) -> date:
        complete = self.dates(evaluation)
        kind, command = ("evaluation", "evaluate") if evaluation else ("run", "run")
        if not complete:
            raise InputError(
                f"{self.location} holds no complete {kind}. Give the folder that was the "
                f"--output of `sparkcf {command}`, once that job has finished."
            )
        if wanted is None:
            return complete[-1]
        for day in complete:
            if day.isoformat() == str(wanted):
                return day
        raise InputError(
            f"{self.location} holds no complete {kind} for {wanted}. "
            f"The latest complete dates are {', '.join(map(str, complete[-5:]))}."
        )

    @contextmanager
    def open_run(self, run_date: date | str | None = None) -> Iterator["Run"]:
        """The run of that date, or the latest. Raises on leaving if it was replaced meanwhile."""
        day = self.choose_date(run_date)
        record_path = layout.record_path(day)
        run = Run(self, day, self.read_json(record_path))
        with _readable(self):
            yield run
            if not self.exists(record_path) or self.read_json(record_path) != run.record:
                raise InputError(f"The run of {day} was replaced while it was read. Try again.")


@dataclass(frozen=True)
class Run:
    folder: OutputFolder
    day: date
    record: Record

    def table(self, name: str) -> StoredTable | None:
        """None unless this run wrote it: files alone may be left from an earlier job that day."""
        if name not in self.record["tables"]:
            return None
        table = self.stored(layout.partition(name, self.day))
        if self.record["tables"][name]["rows"] and not table.paths:
            raise InputError(
                f"The run of {self.day} wrote {name}, but its files are gone from "
                f"{self.folder.location}. Restore them, or run the job again."
            )
        return table

    def histories(self) -> StoredTable | None:
        table = self.stored(f"{layout.partition(layout.HISTORY, self.day)}/users")
        return table if table.paths else None

    def read(self, relative: str) -> pa.Table:
        """A small table that every complete run has."""
        table = self.stored(relative)
        if not table.paths:
            raise InputError(
                f"{self.folder.path(relative)} is gone. Run the job again for that date."
            )
        return table.read()

    def stored(self, relative: str) -> StoredTable:
        return StoredTable.at(self.folder.filesystem, self.folder.path(relative))


@contextmanager
def _readable(folder: OutputFolder) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(
            f"Cannot read {folder.location}: {error}\n"
            "Check your access to it. If a file is damaged or gone, run the job again."
        ) from error
