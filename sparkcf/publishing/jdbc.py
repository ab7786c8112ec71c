"""Copies of the result tables in a SQL database: staged, then swapped in one transaction."""

from collections.abc import Mapping
from contextlib import closing
from datetime import date
from hashlib import sha256
from typing import Any

from py4j.protocol import Py4JError
from pyspark.sql import SparkSession
from pyspark.sql.types import DateType, StructField, StructType

from sparkcf.errors import OutputError
from sparkcf.publishing.database import Database, execute
from sparkcf.publishing.schemas import check_warehouse_table
from sparkcf.publishing.sink import KEYS, RUN_DATE, Table
from sparkcf.runtime.progress import log
from sparkcf.settings.warehouse import WarehouseSettings


class JdbcSink:
    def __init__(
        self, spark: SparkSession, settings: WarehouseSettings, run_date: date, output: str
    ) -> None:
        self._spark = spark
        self._database = Database(spark, settings)
        self._prefix = settings.table_prefix
        self._run_date = run_date
        self._output = output
        self._loaded: list[str] = []
        self._transaction: Any = None

    def check(self, name: str, schema: StructType) -> None:
        target = self._target(name)
        dated = StructType([*schema, StructField(RUN_DATE, DateType())])
        with self._database.errors():
            if self._database.exists(target):
                check_warehouse_table(target, self._database.schema(target), dated)

    def prepare(self, staged: Mapping[str, Table]) -> None:
        """Runs all of the transaction but its COMMIT, so a refused row leaves the files alone."""
        with self._database.errors():
            for name, table in staged.items():
                self._loaded.append(self._staging(name))
                self._database.replace(self._loaded[-1], table.dated(self._spark, self._run_date))
            missing = [name for name in staged if not self._database.exists(self._target(name))]
            self._transaction = self._database.begin()
            for name, table in staged.items():
                if name in missing:
                    self._create(name)
                self._replace_date(name, table)

    def commit(self, published: Mapping[str, Table]) -> None:
        with self._database.errors():
            self._transaction.commit()

    def close(self) -> None:
        try:
            with self._database.errors():
                if self._transaction is not None and not self._transaction.isClosed():
                    with closing(self._transaction):
                        self._transaction.rollback()
                for staging in self._loaded:
                    with closing(self._database.connect()) as connection:
                        execute(connection, f"DROP TABLE IF EXISTS {staging}")
        except (OutputError, Py4JError):
            log.warning("The next run will remove the staging tables %s", ", ".join(self._loaded))

    def _create(self, name: str) -> None:
        target, quoted = self._target(name), self._database.quoted
        index = quoted(f"{self._prefix}{name}_key")
        for statement in (
            f"CREATE TABLE {target} AS SELECT * FROM {self._staging(name)} WHERE 1 = 0",
            f"CREATE INDEX {index} ON {target} ({quoted(RUN_DATE)}, {quoted(KEYS[name])})",
        ):
            execute(self._transaction, statement)

    def _replace_date(self, name: str, table: Table) -> None:
        target, quoted = self._target(name), self._database.quoted
        columns = ", ".join(map(quoted, [*table.schema.names, RUN_DATE]))
        execute(
            self._transaction,
            f"DELETE FROM {target} WHERE {quoted(RUN_DATE)} = DATE '{self._run_date}'",
        )
        inserted = execute(
            self._transaction,
            f"INSERT INTO {target} ({columns}) SELECT {columns} FROM {self._staging(name)}",
        )
        if inserted != table.rows:  # Spark loads a partition twice if its task is run again
            raise OutputError(
                f"{target} would get {inserted:,} rows in place of {table.rows:,}, so nothing was "
                "published. Run again, with spark.speculation off."
            )

    def _target(self, name: str) -> str:
        return self._database.table(self._prefix + name)

    def _staging(self, name: str) -> str:
        # Named after the output folder: its lock keeps rivals off, and a rerun clears leftovers.
        digest = sha256(f"{self._output}/{name}".encode()).hexdigest()[:12]
        return self._database.table(f"sparkcf_staging_{digest}")
