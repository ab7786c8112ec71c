"""Copies of the result tables in Spark's catalog, partitioned by run date."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from sparkcf.errors import OutputError
from sparkcf.publishing.schemas import check_warehouse_table
from sparkcf.publishing.sink import RUN_DATE, Table
from sparkcf.runtime.overrides import overridden
from sparkcf.runtime.progress import log
from sparkcf.runtime.spark_errors import JVM_ERRORS, reason
from sparkcf.settings.warehouse import WarehouseSettings

# A static overwrite deletes before it writes. A dynamic one writes aside and then renames.
_DYNAMIC_OVERWRITE = {
    "spark.sql.sources.partitionOverwriteMode": "dynamic",
    "hive.exec.dynamic.partition.mode": "nonstrict",
}


class CatalogSink:
    def __init__(self, spark: SparkSession, settings: WarehouseSettings, run_date: date) -> None:
        self._spark = spark
        self._database = ".".join(map(_quoted, str(settings.catalog_database).split(".")))
        self._prefix = settings.table_prefix
        self._run_date = run_date
        with self._errors():
            self._has_database = spark.catalog.databaseExists(self._database)
        in_memory = spark.conf.get("spark.sql.catalogImplementation") == "in-memory"
        if in_memory and "." not in self._database:
            log.warning(
                "This Spark session forgets its catalog when it ends. "
                "Start it with spark.sql.catalogImplementation=hive to keep the tables."
            )

    def check(self, name: str, schema: StructType) -> None:
        table = self._table(name)
        with self._errors():
            if not self._spark.catalog.tableExists(table):
                return
            check_warehouse_table(table, self._spark.table(table).schema, schema)
            columns = self._spark.catalog.listColumns(table)
        partitions = [(c.name.lower(), c.dataType) for c in columns if c.isPartition]
        if partitions not in ([(RUN_DATE, "date")], [(RUN_DATE, "string")]):
            raise OutputError(
                f"The table {table} is not partitioned by {RUN_DATE} (a date or a string) alone, "
                "so one date cannot be replaced. Recreate it, or publish to new tables with "
                "warehouse.table_prefix."
            )

    def prepare(self, staged: Mapping[str, Table]) -> None:
        with self._errors():
            if not self._has_database:
                self._spark.sql(f"CREATE DATABASE IF NOT EXISTS {self._database}")
            for name, table in staged.items():
                columns = "".join(
                    f"{_quoted(field.name)} {field.dataType.simpleString()}, "
                    for field in table.schema
                )
                self._spark.sql(
                    f"CREATE TABLE IF NOT EXISTS {self._table(name)} ({columns}{RUN_DATE} date) "
                    f"USING parquet PARTITIONED BY ({RUN_DATE})"
                )

    def commit(self, published: Mapping[str, Table]) -> None:
        with self._errors(), overridden(self._spark, _DYNAMIC_OVERWRITE):
            for name, table in published.items():
                if table.rows:
                    self._overwrite(self._table(name), table)
                else:  # a dynamic overwrite keeps a partition that gets no new rows
                    self._spark.sql(
                        f"ALTER TABLE {self._table(name)} "
                        f"DROP IF EXISTS PARTITION ({RUN_DATE} = '{self._run_date}')"
                    )

    def close(self) -> None:
        """The catalog holds nothing open."""

    def _overwrite(self, target: str, table: Table) -> None:
        frame = table.dated(self._spark, self._run_date)
        ours = {name.lower() for name in frame.columns}

        def column(name: str) -> Column:
            return F.col(_quoted(name)) if name.lower() in ours else F.lit(None)

        # insertInto matches by position, so the columns are put in the table's order.
        existing = self._spark.table(target).schema
        ordered = frame.select([column(f.name).cast(f.dataType).alias(f.name) for f in existing])
        ordered.write.insertInto(target, overwrite=True)

    def _table(self, name: str) -> str:
        return f"{self._database}.{_quoted(self._prefix + name)}"

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except JVM_ERRORS as error:
            raise OutputError(
                f"Cannot publish to the catalog database {self._database}: {reason(error)}\n"
                "Check warehouse.catalog_database, the metastore and this user's rights."
            ) from error


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
