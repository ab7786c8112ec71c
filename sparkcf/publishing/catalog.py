"""Copies of the result tables in Spark's catalog, partitioned by run date."""

from collections.abc import Iterable, Mapping
from datetime import date
from itertools import product

from pyspark.sql import SparkSession
from pyspark.sql.types import StructType

from sparkcf.publishing import catalog_tables
from sparkcf.publishing.catalog_tables import catalog_errors
from sparkcf.publishing.sink import DatedRows
from sparkcf.settings.warehouse import WarehouseSettings


class CatalogSink:
    """The `Sink` for `warehouse.catalog_database`."""

    def __init__(self, spark: SparkSession, settings: WarehouseSettings, run_date: date) -> None:
        self._spark = spark
        self._database = str(settings.catalog_database)
        self._prefix = settings.table_prefix
        self._run_date = run_date
        with catalog_errors(self._database):  # fails now if the metastore is out of reach
            spark.catalog.databaseExists(catalog_tables.database_name(self._database))
        catalog_tables.warn_if_forgetful(spark, self._database)

    def check(self, name: str, schema: StructType) -> None:
        with catalog_errors(self._database):
            catalog_tables.check_table(self._spark, self._table(name), schema)

    def prepare(self, staged: Mapping[str, DatedRows]) -> None:
        with catalog_errors(self._database):
            catalog_tables.create_database(self._spark, self._database)
            for name, table in staged.items():
                catalog_tables.create_table(self._spark, self._table(name), table.schema)

    def commit(self, published: Mapping[str, DatedRows]) -> None:
        spark, day = self._spark, self._run_date
        with catalog_errors(self._database):
            for name, new in published.items():
                table, frame = self._table(name), new.read(spark)
                # A user may have declared the table over the output's own folder.
                if catalog_tables.is_stored_in(spark, table, frame):
                    catalog_tables.register_date(spark, table, day, new.rows)
                else:
                    catalog_tables.replace_date(spark, table, day, frame, new.rows)

    def point_latest(self, names: Iterable[str], day: date) -> None:
        with catalog_errors(self._database):
            for name in names:
                catalog_tables.point_latest(self._spark, self._table(name), day)

    def remove_dates(self, names: Iterable[str], days: Iterable[date]) -> None:
        with catalog_errors(self._database):
            for name, day in product(names, days):
                catalog_tables.remove_date(self._spark, self._table(name), day)

    def close(self) -> None:
        """The catalog holds nothing open."""

    def _table(self, name: str) -> str:
        return catalog_tables.table_name(self._database, self._prefix + name)
