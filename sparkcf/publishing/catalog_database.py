"""An output that is a database of Spark's catalog: its tables' names, and how they are read.

Every table is partitioned by `run_date`, and stands for a folder or a file of `layout`:

    item_neighbours/run_date=D           item_neighbours
    _runs/run_date=D/run.json            sparkcf_runs, one row with the JSON text
    _models/item/run_date=D/model.json   sparkcf_item_model, which has the folder's small files
    _models/item/run_date=D/weights      sparkcf_item_model_weights
"""

import posixpath
import re
import time
from collections.abc import Callable
from datetime import date

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sparkcf.errors import SettingsError
from sparkcf.publishing import catalog_tables, layout
from sparkcf.publishing.catalog_tables import catalog_errors
from sparkcf.publishing.locations import CATALOG_PREFIX
from sparkcf.publishing.sink import RUN_DATE
from sparkcf.runtime.progress import described
from sparkcf.runtime.spark_errors import JVM_ERRORS

OWN_PREFIX = "sparkcf_"
_SAVED = {
    layout.HISTORY: "history",
    **{name: f"{family}_model" for family, name in layout.MODEL_OF.items()},
}
_JSON = {
    "run.json": "runs",
    "evaluation.json": "evaluations",
    "_written.json": "written",
    "_carried.json": "carried",
}
_PATH = re.compile(r"(?P<name>.+)/run_date=(?P<day>[\d-]+)(?:/(?P<part>.+))?")
_LOCK = re.compile(rf"{OWN_PREFIX}lock_(\w*)_(\d+)_([0-9a-f]{{10}})_([0-9a-f]{{8}}_\d{{8}})")
_RENEWED = "sparkcf.renewed"


def table_for(name: str, part: str | None = None) -> str:
    """The table that stands for a table or saved folder of `layout`, or for a table in one."""
    if name == layout.RUNS:
        return OWN_PREFIX + _JSON[str(part)]
    if name not in _SAVED:
        return name
    is_table = part is not None and "." not in part
    return OWN_PREFIX + _SAVED[name] + (f"_{part}" if is_table else "")


def located(relative: str) -> tuple[str, date]:
    """The table and the date that stand for a path."""
    path = _PATH.fullmatch(posixpath.normpath(relative))
    assert path, relative
    return table_for(path["name"], path["part"]), date.fromisoformat(path["day"])


class CatalogDatabase:
    """The `Readable` for `table:DATABASE`."""

    def __init__(self, spark: SparkSession, location: str) -> None:
        self.spark, self.location = spark, location
        self.name = location.removeprefix(CATALOG_PREFIX)
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", self.name):
            raise SettingsError(
                f"{location} names no database. Write table:DATABASE or table:CATALOG.DATABASE."
            )

    def quoted(self, table: str) -> str:
        return catalog_tables.table_name(self.name, table)

    def has_table(self, table: str) -> bool:
        return self.spark.catalog.tableExists(self.quoted(table))

    def own_tables(self, kind: str) -> list[str]:
        """The names that start with `sparkcf_<kind>_`."""
        database = catalog_tables.database_name(self.name)
        found = self.spark.sql(f"SHOW TABLES IN {database} LIKE '{OWN_PREFIX}{kind}_*'").collect()
        return [row["tableName"] for row in found]

    def drop(self, table: str) -> None:
        """Drop a table with its files, which Iceberg leaves behind unless it is told to purge."""
        try:
            self.spark.sql(f"DROP TABLE IF EXISTS {self.quoted(table)} PURGE")
        except JVM_ERRORS:  # not every catalog knows PURGE
            self.spark.sql(f"DROP TABLE IF EXISTS {self.quoted(table)}")

    def rows(self, table: str, day: date) -> DataFrame:
        # Spark remembers a table's files, and another application may have replaced them.
        self.spark.catalog.refreshTable(self.quoted(table))
        return catalog_tables.read_date(self.spark, self.quoted(table), day)

    def has_rows(self, table: str, day: date) -> bool:
        with described(self.spark, f"looking for {day} in {table}"):
            return self.has_table(table) and not self.rows(table, day).isEmpty()

    def dates_in(self, table: str) -> list[date]:
        with catalog_errors(self.name), described(self.spark, f"listing the dates of {table}"):
            if not self.has_table(table):
                return []
            self.spark.catalog.refreshTable(self.quoted(table))
            days = self.spark.table(self.quoted(table)).select(F.col(RUN_DATE).cast("string"))
            return sorted({date.fromisoformat(day) for (day,) in days.collect()})

    def dates(self, evaluation: bool = False) -> list[date]:
        return self.dates_in(located(layout.record_path(date.min, evaluation))[0])

    def exists(self, relative: str) -> bool:
        with catalog_errors(self.name):
            return bool(_PATH.fullmatch(relative)) and self.has_rows(*located(relative))

    def read_bytes(self, relative: str) -> bytes:
        table, day = located(relative)
        with catalog_errors(self.name), described(self.spark, f"reading {table}"):
            rows = self.rows(table, day)
            if relative.startswith(layout.RUNS):
                pieces = [row["record"].encode() for row in rows.collect()]
            else:
                own = rows.where(F.col("file") == posixpath.basename(relative)).collect()
                pieces = [row["content"] for row in sorted(own, key=lambda row: row["piece"])]
        if not pieces:
            raise FileNotFoundError(f"{table} has no rows for {day}")
        return b"".join(pieces)

    def open_table(self, relative: str) -> Callable[[], DataFrame]:
        with catalog_errors(self.name):
            frame = self.rows(*located(relative))
        return lambda: frame


class LockTables:
    """The `LockStore` of a database: an empty table for each lock, with the time as a property.

    That needs no Spark job, which could wait behind the run's own for longer than a lock lasts.
    The time is the driver's, so the drivers' clocks must agree to within a minute.
    """

    def __init__(self, database: CatalogDatabase) -> None:
        self.location = database.location
        self._database, self._spark = database, database.spark

    def owners(self) -> list[str]:
        with catalog_errors(self._database.name):
            found = filter(None, map(_LOCK.fullmatch, self._database.own_tables("lock")))
        return [".".join([lock[1].replace("_", "-"), *lock.groups()[1:]]) for lock in found]

    def put(self, owner: str) -> None:
        with catalog_errors(self._database.name):
            form = self._spark.conf.get("spark.sql.sources.default")
            self._spark.sql(f"CREATE TABLE {self._quoted(owner)} (x int) USING {form} {_now()}")

    def renew(self, owner: str) -> None:
        with catalog_errors(self._database.name):
            self._spark.sql(f"ALTER TABLE {self._quoted(owner)} SET {_now()}")

    def remove(self, owner: str) -> None:
        with catalog_errors(self._database.name):
            self._database.drop(_lock_table(owner))

    def renewed_at(self, owner: str) -> float | None:
        with catalog_errors(self._database.name):
            try:
                properties = self._spark.sql(f"SHOW TBLPROPERTIES {self._quoted(owner)}").collect()
            except JVM_ERRORS:
                if self._database.has_table(_lock_table(owner)):
                    raise
                return None
        return next(float(value) for key, value in properties if key == _RENEWED)

    def _quoted(self, owner: str) -> str:
        return self._database.quoted(_lock_table(owner))


def _lock_table(owner: str) -> str:
    return f"{OWN_PREFIX}lock_{re.sub(r'[.-]', '_', owner)}"


def _now() -> str:
    return f"TBLPROPERTIES ('{_RENEWED}' = '{time.time():.0f}')"
