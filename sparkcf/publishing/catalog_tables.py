"""Catalog tables partitioned by run date.

Everything here is public Spark SQL that Hive, Delta and Iceberg catalogs take, so it also works
through Spark Connect. A `table` argument is a name that `table_name` has quoted.
"""

import random
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from urllib.parse import unquote, urlsplit

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from sparkcf.errors import OutputError, TryAgainError
from sparkcf.publishing.schemas import check_warehouse_table
from sparkcf.publishing.sink import LATEST, RUN_DATE
from sparkcf.runtime.progress import described, log
from sparkcf.runtime.spark_errors import JVM_ERRORS, reason

_ATTEMPTS = 3
_VIEW_COMMENT = "The latest complete date. sparkcf replaces this view."
_UNREACHABLE = re.compile(
    r"Unable to instantiate \S*MetaStoreClient|Could not connect to meta store|TTransportException"
    r"|ConnectException|SocketTimeoutException|StatusCode\.UNAVAILABLE"
)
_NO_VIEWS = re.compile(r"does not support views|view is not supported")


def database_name(database: str) -> str:
    """`database` or `catalog.database`, quoted for SQL."""
    return ".".join(map(_quoted, database.split(".")))


def table_name(database: str, name: str) -> str:
    return f"{database_name(database)}.{_quoted(name)}"


@contextmanager
def catalog_errors(database: str) -> Iterator[None]:
    """Turn Spark's errors into OutputError, or TryAgainError if the catalog is out of reach."""
    try:
        yield
    except JVM_ERRORS as error:
        if _UNREACHABLE.search(str(error)):
            raise TryAgainError(
                f"Cannot reach the catalog of the database {database}: {reason(error)}\n"
                "Run again when it answers. An embedded metastore serves one process at a time."
            ) from error
        raise OutputError(
            f"Cannot publish to the catalog database {database}: {reason(error)}\n"
            "Check the database's name, the metastore and this user's rights."
        ) from error


def warn_if_forgetful(spark: SparkSession, database: str) -> None:
    """Warn if the database would be in a catalog that lasts only as long as the session."""
    if "." not in database and spark.conf.get("spark.sql.catalogImplementation") == "in-memory":
        log.warning(
            "This Spark session forgets its catalog when it ends. "
            "Start it with spark.sql.catalogImplementation=hive to keep the tables."
        )


def create_database(spark: SparkSession, database: str) -> None:
    # Asked first, because IF NOT EXISTS needs the right to create databases even if it does exist.
    if not spark.catalog.databaseExists(database_name(database)):
        _create(spark, f"CREATE DATABASE IF NOT EXISTS {database_name(database)}")


def create_table(spark: SparkSession, table: str, schema: StructType) -> None:
    """Create the table if it is missing, with these columns and `run_date`.

    The format is the session's default: Parquet on plain Spark, and Delta on Databricks. An
    Iceberg catalog takes `USING parquet` for an Iceberg table of Parquet files.
    """
    columns = "".join(f"{_quoted(f.name)} {f.dataType.simpleString()}, " for f in schema)
    _create(
        spark,
        f"CREATE TABLE IF NOT EXISTS {table} ({columns}{RUN_DATE} date) "
        f"USING {spark.conf.get('spark.sql.sources.default')} PARTITIONED BY ({RUN_DATE})",
    )


def check_table(spark: SparkSession, table: str, schema: StructType) -> None:
    """Refuse an existing table that cannot take these rows, or replace one date of them."""
    if not spark.catalog.tableExists(table):
        return
    check_warehouse_table(table, spark.table(table).schema, schema)
    columns = spark.catalog.listColumns(table)
    partitions = [(c.name.lower(), c.dataType) for c in columns if c.isPartition]
    if partitions not in ([(RUN_DATE, "date")], [(RUN_DATE, "string")]):
        raise OutputError(
            f"The table {table} is not partitioned by {RUN_DATE} (a date or a string) alone, "
            "so one date cannot be replaced. Recreate it, or publish to new tables with "
            "warehouse.table_prefix."
        )


def read_date(spark: SparkSession, table: str, day: date) -> DataFrame:
    """One date's rows, without the `run_date` column."""
    return spark.table(table).where(_is(day)).drop(RUN_DATE)


def replace_date(spark: SparkSession, table: str, day: date, frame: DataFrame, rows: int) -> None:
    """Make `frame` the date's only rows, and check that the table then has `rows` of them.

    Columns are matched by name, and those that `frame` lacks are null. `frame` may be read more
    than once, so it should be stored or persisted.
    """
    # Every write to a plain Parquet table passes through one `_temporary` folder. A write of
    # another date can remove our files from it, and a killed write can leave its own there.
    for attempt in range(_ATTEMPTS):
        time.sleep(random.uniform(0, 2 * attempt))
        try:
            with described(spark, f"writing {day} to {table}"):
                _overwrite(spark, table, day, frame)
        except JVM_ERRORS as error:
            if "/_temporary" not in str(error) or attempt == _ATTEMPTS - 1:
                raise
            continue
        if (found := _count_date(spark, table, day)) == rows:
            return
    raise _miscounted(table, day, found, rows)


def is_stored_in(spark: SparkSession, table: str, frame: DataFrame) -> bool:
    """Whether the frame reads files in the table's own folder, which an overwrite would delete."""
    details = spark.sql(f"DESCRIBE TABLE EXTENDED {table}").collect()
    folders = tuple(_folder(row[1]) for row in details if row[0] == "Location")
    return any(_folder(file).startswith(folders) for file in frame.inputFiles()[:1])


def register_date(spark: SparkSession, table: str, day: date, rows: int) -> None:
    """Tell the catalog of a date whose files are in the table's folder already, and count it."""
    spark.sql(f"ALTER TABLE {table} ADD IF NOT EXISTS PARTITION ({_is(day)})")
    spark.catalog.refreshTable(table)
    if (found := _count_date(spark, table, day)) != rows:
        raise _miscounted(table, day, found, rows)


def remove_date(spark: SparkSession, table: str, day: date) -> None:
    """Remove the date's rows, if the table exists."""
    if not spark.catalog.tableExists(table):
        return
    replace_date(spark, table, day, spark.range(0).select(), rows=0)
    # Hive goes on listing an empty partition. Delta and Iceberg do not, and refuse the statement.
    with suppress(*JVM_ERRORS):
        spark.sql(f"ALTER TABLE {table} DROP IF EXISTS PARTITION ({_is(day)})")


def point_latest(spark: SparkSession, table: str, day: date) -> None:
    """Make the view `<table>_latest` show this date, if the table exists."""
    if not spark.catalog.tableExists(table):
        return
    view = f"{table.removesuffix('`')}{LATEST}`"
    exists = spark.catalog.tableExists(view)
    if exists and spark.catalog.getTable(view).description != _VIEW_COMMENT:
        log.warning("sparkcf did not make %s, and leaves it as it is. Drop it to get ours.", view)
        return
    query = f"SELECT * FROM {table} WHERE {_is(day)}"
    try:
        spark.sql(f"CREATE OR REPLACE VIEW {view} COMMENT '{_VIEW_COMMENT}' AS {query}")
    except JVM_ERRORS as error:
        if not _NO_VIEWS.search(str(error)):
            raise
        log.warning("This catalog has no views, so there is no %s.", view)


def _overwrite(spark: SparkSession, table: str, day: date, frame: DataFrame) -> None:
    """Naming the partition makes the table's and the session's overwrite modes irrelevant."""
    ours = {name.lower(): F.col(_quoted(name)) for name in frame.columns}
    # INSERT matches by position, so the columns are put in the table's order.
    ordered = frame.select(
        [
            ours.get(field.name.lower(), F.lit(None)).cast(field.dataType).alias(field.name)
            for field in spark.table(table).schema
            if field.name.lower() != RUN_DATE
        ]
    )
    source = f"sparkcf_rows_{secrets.token_hex(8)}"
    ordered.createTempView(source)
    try:
        spark.sql(f"INSERT OVERWRITE TABLE {table} PARTITION ({_is(day)}) SELECT * FROM {source}")
    finally:
        spark.catalog.dropTempView(source)


def _count_date(spark: SparkSession, table: str, day: date) -> int:
    with described(spark, f"counting {day} in {table}"):
        return read_date(spark, table, day).count()


def _miscounted(table: str, day: date, found: int, rows: int) -> OutputError:
    return OutputError(
        f"{table} has {found:,} rows for {day} after {rows:,} were written to replace them. "
        "Check that nothing else writes to this table, and that its format can overwrite."
    )


def _folder(uri: str) -> str:
    """One spelling of a URI, since Spark writes both file:/a and file:///a."""
    parts = urlsplit(uri)
    return unquote(f"{parts.netloc}{parts.path.rstrip('/')}/")


def _create(spark: SparkSession, statement: str) -> None:
    """IF NOT EXISTS can lose a race with a run of another date. Then a second try passes."""
    try:
        spark.sql(statement)
    except JVM_ERRORS as error:
        if "already exists" not in str(error):
            raise
        time.sleep(1)
        spark.sql(statement)


def _is(day: date) -> str:
    # A string literal suits a partition column of either type.
    return f"{RUN_DATE} = '{day.isoformat()}'"


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
