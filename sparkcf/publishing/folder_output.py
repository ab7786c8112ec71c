"""Publishes one date to a folder, by renaming what was written to a staging folder in it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import date

from py4j.protocol import Py4JError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from sparkcf.errors import OutputError, TryAgainError
from sparkcf.publishing import layout
from sparkcf.publishing.hadoop_folder import HadoopFolder
from sparkcf.publishing.latest import named_date, update_latest
from sparkcf.publishing.locations import is_catalog
from sparkcf.publishing.output import Change
from sparkcf.publishing.overlap import refuse_overlap
from sparkcf.publishing.parquet import data_files, read_footer, stored_types, write_parquet
from sparkcf.publishing.records import DamagedError, Readable, Record, as_bytes, read_json
from sparkcf.publishing.recovery import locked, staging_of
from sparkcf.publishing.schemas import check_same_columns
from sparkcf.publishing.swap import Swap
from sparkcf.publishing.written import (
    Written,
    as_json,
    is_written,
    patterns_of,
    read_written,
    written_in_format_1,
)
from sparkcf.runtime.progress import log


class FolderOutput:
    """The `Output` for any folder that Hadoop can reach."""

    def __init__(self, spark: SparkSession, location: str, day: date) -> None:
        self._spark, self._location, self._day = spark, location, day
        with self.errors():
            self._folder = HadoopFolder(spark, location)
        self.stored: Readable[DataFrame] = self._folder
        self._storage = self._folder.storage
        self._staged: Written = {}
        self._other_types: dict[str, dict[str, str]] = {}

    @contextmanager
    def opened(self, inputs: Iterable[str]) -> Iterator[None]:
        folder = self._folder
        with ExitStack() as cleanup:
            with self.errors():
                paths = [path for path in inputs if not is_catalog(path)]
                refuse_overlap(self._storage, self._location, paths)
                if not self._storage.exists(folder.location):
                    cleanup.callback(self._remove_if_unused)
                elif folder.exists(layout.MODEL_FILE):
                    raise OutputError(
                        f"{self._location} holds a {layout.MODEL_FILE}, so it would be loaded as "
                        "one saved model. Choose another output folder."
                    )
                named_date(folder)
                self._lock = cleanup.enter_context(locked(folder, self._day))
                self._staging = staging_of(self._lock)
                self._written = self._written_for(self._day)
                self._refuse_foreign_record()
            yield

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OutputError(
                f"Cannot publish to {self._location}: {error}. Check that it is a folder with free "
                "space that this user may write to, and run again."
            ) from error

    def refuse_foreign(self, names: Iterable[str]) -> None:
        for name in names:
            partition = self._folder.at(layout.partition(name, self._day))
            for file in self._storage.files_under(partition):
                if not is_written(file.name, self._written.get(name, ())):
                    raise self._in_the_way(f"{partition}/{file.name}".rstrip("/"))

    def published_types(self, name: str) -> dict[str, str] | None:
        # Every date passed the check in its turn, so the newest speaks for them all.
        if name in self._other_types:
            return self._other_types[name]
        for day in reversed(layout.partition_dates(self._folder.children(name))):
            partition = self._folder.at(layout.partition(name, day))
            if day != self._day and (types := stored_types(self._storage, partition)):
                return self._other_types.setdefault(name, types)
        return None

    def check_schema(self, name: str, schema: StructType) -> None:
        if types := self.published_types(name):
            check_same_columns(self._folder.at(name), types, schema)

    def stage_table(self, name: str, frame: DataFrame) -> dict[str, int]:
        uri = self._folder.at(self._staged_path(name))
        write_parquet(frame, uri)
        with self.errors():
            entries = self._storage.files_under(uri)
            files = data_files(entries)
            rows = sum(read_footer(self._storage, uri, file).num_rows for file in files)
        if not files:  # Spark writes one file even for no rows
            raise OutputError(
                f"The executors wrote {name}, but the driver finds no file in {self._location}. "
                "On a cluster, give an output folder that every machine shares."
            )
        self._staged[name] = patterns_of(entry.name for entry in entries)
        return {"rows": rows, "files": len(files)}

    def stage_saved(
        self, name: str, files: Mapping[str, bytes], tables: Mapping[str, DataFrame]
    ) -> None:
        uri = self._folder.at(self._staged_path(name))
        for table, frame in tables.items():
            write_parquet(frame, f"{uri}/{table}")
        with self.errors():
            for file, content in files.items():
                self._storage.write_bytes(f"{uri}/{file}", content)
            self._staged[name] = patterns_of(file.name for file in self._storage.files_under(uri))

    def read_table(self, name: str, schema: StructType, published: bool) -> DataFrame:
        path = layout.partition(name, self._day) if published else self._staged_path(name)
        return self._spark.read.schema(schema).parquet(self._folder.pattern(path))

    def publish(self, change: Change) -> None:
        folder, record = self._folder, layout.record_path(self._day, change.evaluation)
        self._lock.confirm()
        changes = [(record, None), *self._changes(change)]
        if change.fill_warehouse is None:
            # Staged now, so that whoever finishes the swap also completes the date.
            changes.append(self._staged_json(record, change.record()))
        try:
            if not change.evaluation and folder.exists(record):
                update_latest(folder, self._staging, without=self._day)
            Swap.planned(folder, self._staging, changes).run()
            if change.fill_warehouse:
                change.fill_warehouse()
                folder.write_json(record, change.record(), self._staging)
                folder.delete(layout.carried_path(self._day))
        except BaseException:
            with suppress(OSError, Py4JError):
                update_latest(folder, self._staging)
            raise
        try:
            update_latest(folder, self._staging)
        except OSError as error:
            raise TryAgainError(
                f"{self._day} is published and complete, but {layout.LATEST_FILE} could not be "
                f"written: {error}. Run it again."
            ) from error

    def point_latest(self, names: Iterable[str], day: date) -> None:
        """A folder has no views, and `publish` has updated `_latest.json`."""

    def touched_dates(self) -> list[date]:
        return layout.partition_dates(self._folder.children(layout.RUNS))

    def remove_date(self, day: date, remove_copies: Callable[[list[str]], None]) -> None:
        folder = self._folder
        with locked(folder, day, self._lock):
            if written := self._written_for(day):
                if not folder.exists(layout.written_path(day)):  # its records are about to go
                    folder.write_json(layout.written_path(day), as_json(written), self._staging)
                folder.delete(layout.carried_path(day))
                for evaluation in (False, True):
                    folder.delete(layout.record_path(day, evaluation))
                remove_copies(list(written))
                for name, patterns in written.items():
                    self._remove_written(folder.at(layout.partition(name, day)), patterns)
                folder.delete(layout.written_path(day))
            self._storage.delete_if_empty(folder.at(layout.partition(layout.RUNS, day)))

    def _changes(self, change: Change) -> Iterator[tuple[str, str | None]]:
        """Each path that changes, with what is staged for it."""
        day = self._day
        for name in change.staged:
            if not self._folder.exists(staged := self._staged_path(name)):
                raise OutputError(f"{self._folder.at(staged)} is gone, so nothing was published.")
            yield layout.partition(name, day), staged
        for name in change.dropped:
            yield layout.partition(name, day), None
        kept = {name: own for name, own in self._written.items() if name not in change.dropped}
        yield self._staged_json(layout.written_path(day), as_json(kept | self._staged))
        if change.fill_warehouse:
            yield self._staged_json(layout.carried_path(day), change.carried)
        elif not change.evaluation:
            yield layout.carried_path(day), None

    def _staged_json(self, path: str, content: Record) -> tuple[str, str]:
        staged = self._staged_path(path.rpartition("/")[2])
        self._storage.write_bytes(self._folder.at(staged), as_bytes(content))
        return path, staged

    def _staged_path(self, name: str) -> str:
        # Spark's readers skip a folder whose name starts with an underscore.
        return f"{self._staging}/new.{name.replace('/', '.')}"

    def _refuse_foreign_record(self) -> None:
        record = layout.record_path(self._day)
        if not self._written and self._folder.exists(record):
            try:
                read_json(self._folder, record)
            except DamagedError:
                raise self._in_the_way(self._folder.at(record)) from None

    def _in_the_way(self, path: str) -> OutputError:
        return OutputError(
            f"sparkcf did not write {path}, and publishing {self._day} would remove it. "
            "Move it away, or choose another output folder."
        )

    def _written_for(self, day: date) -> Written:
        return read_written(self._folder, day) or written_in_format_1(self._folder, day)

    def _remove_written(self, partition: str, patterns: list[str]) -> None:
        files = [file.name for file in self._storage.files_under(partition)]
        ours = [file for file in files if is_written(file, patterns)]
        if ours == files:
            self._storage.delete(partition)
            return
        log.warning("%s holds files that sparkcf did not write. They stay.", partition)
        for file in ours:
            self._storage.delete(f"{partition}/{file}")

    def _remove_if_unused(self) -> None:
        with suppress(Py4JError):
            self._storage.delete_if_empty(self._folder.location)
