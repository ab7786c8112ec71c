"""Publishes one date to a database of Spark's catalog, in SQL alone, so also over Spark Connect.

Rows are computed into staging tables, and the commit copies them into the date's partitions.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import date
from typing import NamedTuple

from py4j.protocol import Py4JError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from sparkcf.errors import OutputError
from sparkcf.publishing import catalog_tables, layout
from sparkcf.publishing.catalog_database import (
    OWN_PREFIX,
    CatalogDatabase,
    LockTables,
    located,
    table_for,
)
from sparkcf.publishing.locations import CATALOG_PREFIX
from sparkcf.publishing.lock import Lock
from sparkcf.publishing.output import Change
from sparkcf.publishing.records import Readable, Record, as_bytes
from sparkcf.publishing.schemas import types_of
from sparkcf.publishing.sink import LATEST, WAREHOUSE_TABLES
from sparkcf.publishing.written import Written, as_json, read_written
from sparkcf.runtime.progress import log

_PIECE_BYTES = 1 << 20
_STAGING = re.compile(rf"{OWN_PREFIX}staging_([0-9a-f]{{8}}_\d{{8}})_\w+")


class _Staged(NamedTuple):
    frame: DataFrame
    rows: int


class CatalogOutput:
    """The `Output` for `table:DATABASE`."""

    def __init__(self, spark: SparkSession, location: str, day: date) -> None:
        self._spark, self._day = spark, day
        self._database = CatalogDatabase(spark, location)
        self.stored: Readable[DataFrame] = self._database
        self._staged: dict[str, dict[str, _Staged]] = {}  # by name, then by catalog table

    @contextmanager
    def opened(self, inputs: Iterable[str]) -> Iterator[None]:
        self._refuse_overlap(inputs)
        with ExitStack() as cleanup:
            with self.errors():
                catalog_tables.create_database(self._spark, self._database.name)
                catalog_tables.warn_if_forgetful(self._spark, self._database.name)
                self._lock = cleanup.enter_context(Lock(LockTables(self._database), self._day))
                self._drop_dead_staging()
                cleanup.callback(self._drop_own_staging)
                self._written = read_written(self._database, self._day) or {}
            yield

    def errors(self) -> AbstractContextManager[None]:
        return catalog_tables.catalog_errors(self._database.name)

    def refuse_foreign(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._written and self._database.has_rows(table_for(name), self._day):
                raise OutputError(
                    f"sparkcf did not write the rows of {self._day} in {self._database.name}."
                    f"{table_for(name)} as part of this output, and publishing would remove them. "
                    "Delete them, or choose another database."
                )

    def published_types(self, name: str) -> dict[str, str] | None:
        if not self._database.has_table(name):
            return None
        return types_of(self._spark.table(self._database.quoted(name)).schema)

    def check_schema(self, name: str, schema: StructType) -> None:
        catalog_tables.check_table(self._spark, self._database.quoted(name), schema)

    def stage_table(self, name: str, frame: DataFrame) -> dict[str, int]:
        self._staged[name] = {name: self._computed(name, frame)}
        return {"rows": self._staged[name][name].rows}

    def stage_saved(
        self, name: str, files: Mapping[str, bytes], tables: Mapping[str, DataFrame]
    ) -> None:
        pieces = [
            (file, number, content[start : start + _PIECE_BYTES])
            for file, content in files.items()
            for number, start in enumerate(range(0, len(content), _PIECE_BYTES))
        ]
        small = self._spark.createDataFrame(pieces, "file string, piece int, content binary")
        staged = {table_for(name): _Staged(small.coalesce(1), len(pieces))}
        for part, frame in tables.items():
            table = table_for(name, part)
            with self.errors():
                self.check_schema(table, frame.schema)
            staged[table] = self._computed(table, frame)
        self._staged[name] = staged

    def read_table(self, name: str, schema: StructType, published: bool) -> DataFrame:
        return self._staged[name][name].frame

    def publish(self, change: Change) -> None:
        spark, day, quoted = self._spark, self._day, self._database.quoted
        tables = {table: own for name in change.staged for table, own in self._staged[name].items()}
        for table, staged in tables.items():
            catalog_tables.create_table(spark, quoted(table), staged.frame.schema)
        self._lock.confirm()

        # First what lets a rerun mend the date, if this run dies from here on.
        written = self._written | {
            name: sorted({*self._written.get(name, ()), *self._staged[name]})
            for name in change.staged
        }
        if written != self._written:
            self._write_json(layout.written_path(day), as_json(written))
        if change.carried["tables"] or change.carried["saved"]:
            self._write_json(layout.carried_path(day), change.carried)
        elif not change.evaluation:
            self._remove(*located(layout.carried_path(day)))
        record = layout.record_path(day, change.evaluation)
        self._remove(*located(record))

        for table, staged in tables.items():
            catalog_tables.replace_date(spark, quoted(table), day, staged.frame, staged.rows)
        for name in (*change.staged, *change.dropped):
            for table in set(written.get(name, ())) - set(tables):
                self._remove(table, day)
        if change.fill_warehouse:
            change.fill_warehouse()
        self._write_json(record, change.record())

    def point_latest(self, names: Iterable[str], day: date) -> None:
        for name in names:
            catalog_tables.point_latest(self._spark, self._database.quoted(name), day)

    def touched_dates(self) -> list[date]:
        return self._database.dates_in(located(layout.written_path(self._day))[0])

    def remove_date(self, day: date, remove_copies: Callable[[list[str]], None]) -> None:
        with Lock(LockTables(self._database), day):
            written: Written = read_written(self._database, day) or {}
            self._remove(*located(layout.carried_path(day)))
            for evaluation in (False, True):
                self._remove(*located(layout.record_path(day, evaluation)))
            remove_copies(list(written))
            for tables in written.values():
                for table in tables:
                    self._remove(table, day)
            self._remove(*located(layout.written_path(day)))

    def _computed(self, table: str, frame: DataFrame) -> _Staged:
        staging = self._database.quoted(f"{OWN_PREFIX}staging_{self._lock.token}_{table}")
        frame.write.saveAsTable(staging)
        stored = self._spark.table(staging)
        return _Staged(stored, stored.count())

    def _write_json(self, path: str, content: Record) -> None:
        table, day = located(path)
        text = F.lit(as_bytes(content).decode()).alias("record")
        row = self._spark.range(1, numPartitions=1).select(text)
        catalog_tables.create_table(self._spark, self._database.quoted(table), row.schema)
        catalog_tables.replace_date(self._spark, self._database.quoted(table), day, row, 1)

    def _remove(self, table: str, day: date) -> None:
        if self._database.has_rows(table, day):
            catalog_tables.remove_date(self._spark, self._database.quoted(table), day)

    def _refuse_overlap(self, inputs: Iterable[str]) -> None:
        database = self._database.location.lower()
        own = {*WAREHOUSE_TABLES, layout.REJECTED_ROWS, layout.EVALUATION}
        for source in inputs:
            holder, _, table = source.lower().rpartition(".")
            in_output = holder == database and table.removesuffix(LATEST) in own
            if in_output or source.lower() == database:
                raise OutputError(
                    f"The output {CATALOG_PREFIX}{self._database.name} overlaps the input "
                    f"{source}. Choose another database for the output."
                )

    def _staging_tables(self) -> list[re.Match[str]]:
        return list(filter(None, map(_STAGING.fullmatch, self._database.own_tables("staging"))))

    def _drop_dead_staging(self) -> None:
        # Listed before the locks: a run takes its lock first, so a live one is never missed.
        if tables := self._staging_tables():
            live = {owner.rpartition(".")[2] for owner in self._lock.live_owners()}
            for table in tables:
                if table[1] not in live:
                    self._database.drop(table[0])

    def _drop_own_staging(self) -> None:
        try:
            with self.errors():
                for table in self._staging_tables():
                    if table[1] == self._lock.token:
                        self._database.drop(table[0])
        except (OutputError, Py4JError) as error:
            log.warning("The next run will remove this run's staging tables. %s", error)
