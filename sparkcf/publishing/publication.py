"""One run's way from staging to the output folder and the warehouse."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from time import perf_counter
from types import TracebackType
from typing import Any, Self

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.sql import DataFrame, SparkSession

from sparkcf import __version__
from sparkcf.errors import OutputError
from sparkcf.publishing import layout
from sparkcf.publishing.catalog import CatalogSink
from sparkcf.publishing.file_system import FileSystem
from sparkcf.publishing.jdbc import JdbcSink
from sparkcf.publishing.lock import Lock
from sparkcf.publishing.overlap import refuse_overlap
from sparkcf.publishing.parquet import data_files, row_count, write_items, write_parquet
from sparkcf.publishing.recovery import clear_dead_runs
from sparkcf.publishing.schemas import check_other_dates
from sparkcf.publishing.sink import KEYS, Sink, Table
from sparkcf.publishing.swap import STAGING_PREFIX, Move, Swap, journal_steps, write_whole
from sparkcf.runtime.progress import log
from sparkcf.runtime.spark_errors import JVM_ERRORS
from sparkcf.settings.warehouse import WarehouseSettings

_NO_ROOM = re.compile(r"No space left on device|Disk quota exceeded|QuotaExceededException")


class Publication:
    """A context manager. Readers see nothing of what is staged until `commit`."""

    def __init__(
        self,
        spark: SparkSession,
        output: str,
        run_date: date,
        inputs: Iterable[str] = (),
        warehouse: WarehouseSettings | None = None,
    ) -> None:
        self.storage = FileSystem(spark)
        self._spark = spark
        self._output = output
        self._run_date = run_date
        self._inputs = list(inputs)
        self._warehouse = warehouse or WarehouseSettings()
        self._sinks: list[Sink] = []
        self._tables: dict[str, Table] = {}
        self._staged: list[str] = []
        self._dropped: list[str] = []

    def __enter__(self) -> Self:
        with ExitStack() as cleanup, self._file_errors():
            refuse_overlap(self.storage, self._output, self._inputs)
            self._output = self.storage.qualified(self._output)
            self._lock = Lock(self.storage, self._output)
            self._staging = STAGING_PREFIX + self._lock.owner
            self._made_output = not self.storage.exists(self._output)
            cleanup.callback(self._clean_up)
            self._lock.acquire()
            clear_dead_runs(self.storage, self._output)
            if self._warehouse.jdbc_url:
                self._sinks.append(
                    JdbcSink(self._spark, self._warehouse, self._run_date, self._output)
                )
            if self._warehouse.catalog_database:
                self._sinks.append(CatalogSink(self._spark, self._warehouse, self._run_date))
            cleanup.pop_all()
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._clean_up()
        if isinstance(error, (OSError, *JVM_ERRORS)) and (full := _NO_ROOM.search(str(error))):
            raise OutputError(
                f"A disk filled up ({full[0]}), and nothing was published. Make room under "
                f"{self._output} or in Spark's scratch folder (spark.local.dir), and run again."
            ) from error

    def stage_table(self, name: str, frame: DataFrame, allow_empty: bool = False) -> int:
        """Compute and write the frame as it is partitioned and sorted. Returns its row count."""
        with self._file_errors():
            check_other_dates(self.storage, self._at(name), self._run_date, frame.schema)
        if name in KEYS:
            for sink in self._sinks:
                sink.check(name, frame.schema)
        uri = self.staged(name)
        write_parquet(frame, uri)
        with self._file_errors():
            files = data_files(self.storage, uri)
            rows = sum(row_count(self.storage, file) for file in files)
        if not files:  # Spark writes one file even for no rows
            raise OutputError(
                f"The executors wrote {name}, but the driver finds no file in {self._output}. "
                "On a cluster, give an output folder that every machine shares."
            )
        if not rows and not allow_empty:
            raise OutputError(
                f"The table {name} came out empty, so nothing was published. "
                "Check the input, and loosen the filters and thresholds."
            )
        self._tables[name] = Table(uri, frame.schema, rows, len(files))
        self._staged.append(name)
        return rows

    def stage_history(self, items: pa.Table, users: DataFrame | None) -> None:
        folder = self.stage_folder(layout.HISTORY)
        if users is not None:
            write_parquet(users, f"{folder}/users")
        write_items(self.storage, folder, items)

    def stage_folder(self, name: str) -> str:
        """A URI, not yet created, for the caller to fill. It becomes `name/run_date=D`."""
        self._staged.append(name)
        return self.staged(name)

    def staged(self, name: str) -> str:
        return self._at(self._staged_path(name))

    def drop(self, name: str) -> None:
        """Remove this date's partition, if there is one, in the same swap."""
        self._dropped.append(name)

    def commit(self, record: Mapping[str, Any], evaluation: bool = False) -> dict[str, Any]:
        """Swap the tables, fill the warehouse, and write the record last. Returns that record."""
        started = perf_counter()
        results = {name: table for name, table in self._tables.items() if name in KEYS}
        sinks = self._sinks if results else []
        for sink in sinks:
            sink.prepare(results)
        with self._file_errors():
            self._lock.confirm()
            swap = Swap(self.storage, self._output, self._staging, self._moves(evaluation))
            if not sinks:  # staged now, so that whoever finishes the swap also completes the date
                final = self._stage_record(record, started)
            swap.begin()
            try:
                swap.move_tables()
                if not sinks:
                    swap.finish()
                    return final
            except OSError:
                swap.undo()
                raise
            try:
                self._fill(sinks, results)
                final = self._stage_record(record, started)
            finally:
                swap.finish()
        return final

    def _fill(self, sinks: list[Sink], results: Mapping[str, Table]) -> None:
        published = {
            name: replace(table, uri=self._at(layout.partition(name, self._run_date)))
            for name, table in results.items()
        }
        try:
            for sink in sinks:
                sink.commit(published)
        except OutputError as error:
            raise OutputError(
                f"{error}\nThe files for {self._run_date} are new and whole, but the warehouse may "
                "still hold the old rows, so the date has no run record. Run it again."
            ) from None

    def _moves(self, evaluation: bool) -> list[Move]:
        """The old record goes first and the new one comes last. Makes the folders they need."""
        record = layout.record_path(self._run_date, evaluation)
        moves: list[Move] = []

        def retire(path: str) -> None:
            if self.storage.exists(self._at(path)):
                moves.append((path, f"{self._staging}/old.{len(moves)}"))

        def install(source: str, path: str) -> None:
            self.storage.make_folder(self._at(path.rpartition("/")[0]))
            moves.append((source, path))

        for name in self._staged:
            if not self.storage.exists(self.staged(name)):
                raise OutputError(f"{self.staged(name)} is missing, so nothing was published.")
        retire(record)
        for name in dict.fromkeys(self._staged + self._dropped):
            retire(layout.partition(name, self._run_date))
            if name in self._staged:
                install(self._staged_path(name), layout.partition(name, self._run_date))
        install(self._staged_path("record.json"), record)
        return moves

    def _stage_record(self, record: Mapping[str, Any], started: float) -> dict[str, Any]:
        stage = {"name": "publishing", "seconds": round(perf_counter() - started, 3)}
        final = {
            "format_version": layout.FORMAT_VERSION,
            "run_date": self._run_date.isoformat(),
            "package_version": __version__,
            "spark_version": self._spark.version,
            "finished_at": datetime.now(UTC).isoformat(timespec="seconds"),
            **record,
            "tables": {
                name: {"rows": table.rows, "files": table.files}
                for name, table in self._tables.items()
            },
            "stages": [*record.get("stages", []), stage],
        }
        write_whole(self.storage, self.staged("record.json"), final)
        return final

    def _clean_up(self) -> None:
        for sink in self._sinks:
            sink.close()
        try:
            # A swap that was interrupted stays for the next command to finish.
            if not journal_steps(self.storage, self._at(self._staging)):
                self.storage.delete(self._at(self._staging))
        except (OSError, Py4JError) as error:
            log.warning("The next run will remove %s. %s", self._at(self._staging), error)
        with suppress(OSError, Py4JError):  # a lock that is left behind expires
            self._lock.release()
            if self._made_output and not self.storage.children(self._output):
                self.storage.delete(self._output)

    def _staged_path(self, name: str) -> str:
        # Spark's readers skip a folder whose name starts with an underscore.
        return f"{self._staging}/new.{name.replace('/', '.')}"

    def _at(self, path: str) -> str:
        return f"{self._output}/{path}"

    @contextmanager
    def _file_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OutputError(
                f"Cannot publish to {self._output}: {error}. Check that it is a folder with free "
                "space that this user may write to, and run again."
            ) from error
