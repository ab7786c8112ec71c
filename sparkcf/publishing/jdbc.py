"""Copies of the result tables in a SQL database.

Spark loads each table's rows into a staging table. One transaction then replaces the date in all
the tables, so readers see the old rows until it commits, and the new ones after.
"""

import re
import time
from collections.abc import Iterable, Mapping
from datetime import date
from hashlib import sha256
from itertools import product

from py4j.protocol import Py4JError
from pyspark.sql import SparkSession
from pyspark.sql.types import DateType, StringType, StructField, StructType

from sparkcf.errors import OutputError, TryAgainError
from sparkcf.publishing.database import Connection, Database
from sparkcf.publishing.jdbc_tables import JdbcTables
from sparkcf.publishing.schemas import check_warehouse_table
from sparkcf.publishing.sink import KEYS, LATEST, RUN_DATE, DatedRows
from sparkcf.runtime.progress import log
from sparkcf.settings.warehouse import WarehouseSettings

# A staging table of another date may belong to a live run, until it is this old.
ABANDONED_SECONDS = 12 * 3600


class JdbcSink:
    """The `Sink` for `warehouse.jdbc_url`. The caller holds the lock of `output` for this date."""

    def __init__(
        self, spark: SparkSession, settings: WarehouseSettings, run_date: date, output: str
    ) -> None:
        self._spark = spark
        self._database = Database(spark, settings)
        self._tables = JdbcTables(self._database)
        self._prefix = settings.table_prefix
        self._run_date = run_date
        # Staging tables are named sparkcf_staging_<output>_<date>_<time made>_<number>.
        self._staging_prefix = f"sparkcf_staging_{sha256(output.encode()).hexdigest()[:8]}"
        self._staging_tables: list[str] = []
        self._expected_rows: dict[str, int] = {}
        self._transaction: Connection | None = None
        self._check_database()
        self._drop_abandoned()
        self._has_indexes = self._rehearse()

    def check(self, name: str, schema: StructType) -> None:
        table = self._prefix + name
        if name in KEYS and table in self._tables.names():
            with self._database.errors():
                existing = self._database.schema(table)
            dated = StructType([*schema, StructField(RUN_DATE, DateType())])
            check_warehouse_table(self._database.table(table), existing, dated)
            self._tables.check_writable(table, schema.names)

    def prepare(self, staged: Mapping[str, DatedRows]) -> None:
        """Runs all of the transaction but its COMMIT, so a refused row leaves the files alone."""
        staging = {name: self._new_staging_name() for name in staged if name in KEYS}
        for name in staging:
            self._tables.load(staging[name], staged[name].read(self._spark))
            # Outside the transaction, because in MariaDB a CREATE TABLE would commit it.
            self._create(name, staging[name], staged[name].schema)
        self._transaction = self._tables.begin()
        for name in staging:
            table, columns = self._prefix + name, staged[name].schema.names
            self._tables.replace_date(
                self._transaction, table, self._run_date, staging[name], columns
            )
            self._expected_rows[table] = staged[name].rows
        self._verify(self._transaction)

    def commit(self, published: Mapping[str, DatedRows]) -> None:
        assert self._transaction, "prepare comes first"
        self._verify(self._transaction)  # another writer may have added to the date meanwhile
        with self._database.errors():
            self._transaction.commit()

    def point_latest(self, names: Iterable[str], day: date) -> None:
        for table in self._existing(names):
            self._tables.point_latest(table, day)

    def remove_dates(self, names: Iterable[str], days: Iterable[date]) -> None:
        for table, day in product(self._existing(names), days):
            self._tables.remove_date(table, day)

    def close(self) -> None:
        if self._transaction:
            self._transaction.close()
        try:
            self._tables.drop(self._staging_tables)
        except (OutputError, Py4JError):
            log.warning("A later run will drop the tables %s", ", ".join(self._staging_tables))

    def _check_database(self) -> None:
        database = self._database
        if not database.has_transactions:
            raise OutputError(
                "A date cannot be replaced safely without transactions, and the driver says that "
                f"there are none. Publish to files or a catalog, and load those into {database.url}"
            )
        if not database.schema_name:
            raise OutputError(f"Set warehouse.jdbc_schema: there is no default at {database.url}")
        longest = self._prefix + max(KEYS, key=len) + LATEST
        if 0 < database.longest_name < len(longest):
            raise OutputError(
                f"The name {longest} is longer than this database's limit of "
                f"{database.longest_name} characters. Shorten warehouse.table_prefix."
            )

    def _rehearse(self) -> bool:
        """Run each kind of statement on empty tables. Returns whether indexes can be made.

        So a missing schema, right or feature stops the run before anything is computed.
        """
        staging, table = self._new_staging_name(), self._new_staging_name()
        try:
            self._tables.create_empty(staging, "id")
            self._tables.create_like(table, staging)
            self._tables.check_writable(table, ["id"])
            self._tables.point_latest(table, self._run_date)
            self._tables.drop([table + LATEST], "VIEW")
            try:
                self._tables.create_index(table, "id", is_text=False)
                has_indexes = True
            except TryAgainError:
                raise
            except OutputError:  # column stores have none, and need none
                has_indexes = False
        except BaseException:
            self.close()
            raise
        self._tables.drop(self._staging_tables)
        self._staging_tables.clear()
        return has_indexes

    def _create(self, name: str, staging: str, schema: StructType) -> None:
        table, key = self._prefix + name, KEYS[name]
        if table in self._tables.names():
            return
        try:
            self._tables.create_like(table, staging)
        except OutputError:
            if table in self._tables.names():  # a run of another date was quicker
                return
            raise
        if self._has_indexes:
            self._tables.create_index(table, key, isinstance(schema[key].dataType, StringType))
        else:
            log.warning("%s has no index: this database or user cannot create one.", table)

    def _verify(self, transaction: Connection) -> None:
        for table, rows in self._expected_rows.items():
            found = self._tables.count_date(transaction, table, self._run_date)
            if found != rows:
                raise OutputError(
                    f"{self._database.table(table)} would have {found:,} rows in place of {rows:,} "
                    f"for {self._run_date}, so it was left as it was. Check that no trigger or "
                    "other job writes to it, and turn off spark.speculation, which can load rows "
                    "twice. Then run again."
                )

    def _existing(self, names: Iterable[str]) -> list[str]:
        present = self._tables.names()
        return [
            table for name in names if name in KEYS and (table := self._prefix + name) in present
        ]

    def _new_staging_name(self) -> str:
        stamp = f"{self._run_date:%Y%m%d}_{int(time.time())}_{len(self._staging_tables)}"
        self._staging_tables.append(f"{self._staging_prefix}_{stamp}")
        return self._staging_tables[-1]

    def _drop_abandoned(self) -> None:
        """Drop what killed runs of this output left behind."""
        pattern = re.compile(rf"{self._staging_prefix}_(\d{{8}})_(\d+)_\d+({LATEST})?")
        abandoned = {
            found[0]
            for found in map(pattern.fullmatch, self._tables.names())
            if found
            and (
                found[1] == f"{self._run_date:%Y%m%d}"
                or time.time() - int(found[2]) > ABANDONED_SECONDS
            )
        }
        views = {name for name in abandoned if name.endswith(LATEST)}
        self._tables.drop(views, "VIEW")
        self._tables.drop(abandoned - views)
