"""The connection to a JDBC database.

Spark's public API can load a table, but cannot run a statement or hold a transaction. So this
module, and no other part of the JDBC sink, reaches into the driver's JVM.
"""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from py4j.protocol import Py4JError, Py4JJavaError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from sparkcf.errors import SetupError
from sparkcf.publishing.jdbc_errors import Cause, explained
from sparkcf.runtime.progress import described
from sparkcf.runtime.spark_errors import JVM_ERRORS
from sparkcf.settings.warehouse import PASSWORD_VARIABLE, WarehouseSettings, shown_url

_JDBC = "org.apache.spark.sql.execution.datasources.jdbc"
_READ_COMMITTED = 2  # java.sql.Connection.TRANSACTION_READ_COMMITTED
_MARIADB_DRIVER = "org.mariadb.jdbc.Driver"


class Connection:
    """An open java.sql.Connection. Use it within `Database.errors`."""

    def __init__(self, java: Any) -> None:
        self._java = java

    def execute(self, sql: str, timeout_seconds: int | None = None) -> None:
        with closing(self._java.createStatement()) as statement:
            if timeout_seconds:
                statement.setQueryTimeout(timeout_seconds)
            statement.execute(sql)

    def column(self, sql: str, *parameters: str) -> list[str]:
        """The first column of a query's rows, as text."""
        with closing(self._java.prepareStatement(sql)) as statement:
            for number, parameter in enumerate(parameters, start=1):
                statement.setString(number, parameter)
            result, values = statement.executeQuery(), []
            while result.next():
                values.append(result.getString(1) or "")
            return values

    def begin(self) -> None:
        # At a stricter level, two runs that replace different dates would abort each other.
        if self._java.getMetaData().supportsTransactionIsolationLevel(_READ_COMMITTED):
            self._java.setTransactionIsolation(_READ_COMMITTED)
        self._java.setAutoCommit(False)

    def commit(self) -> None:
        self._java.commit()

    def close(self) -> None:
        """Rolls back what was not committed, which some drivers would commit on closing."""
        with suppress(Py4JError):  # a server rolls back by itself when a connection breaks
            try:
                if not self._java.getAutoCommit():
                    self._java.rollback()
            finally:
                self._java.close()


class Database:
    """A JDBC database, with what its driver says of it. Making one opens a first connection."""

    def __init__(self, spark: SparkSession, settings: WarehouseSettings) -> None:
        if not hasattr(spark, "_jsparkSession"):
            raise SetupError(
                "Spark Connect cannot hold a JDBC transaction, so warehouse.jdbc_url does not work "
                "there. Run with spark-submit, or copy the catalog tables in a job of your own."
            )
        self._spark = spark
        self._connections = settings.jdbc_connections
        self._options = _options(settings)
        self._secret_url = str(settings.jdbc_url)
        self.url = shown_url(self._secret_url)
        self.is_mysql = self._options["url"].startswith("jdbc:mysql:")
        with self.errors():
            if settings.jdbc_jar:
                spark._jsparkSession.sessionState().resourceLoader().addJar(settings.jdbc_jar)
            dialects = self._java_class("org.apache.spark.sql.jdbc.JdbcDialects")
            dialect = dialects.get(self._options["url"])
            self._factory = dialect.createConnectionFactory(self._java_options("unused"))
            with closing(self._open()) as connection:
                about = connection.getMetaData()
                self.has_transactions = bool(about.supportsTransactions())
                self.longest_name = int(about.getMaxTableNameLength())  # 0 if there is no limit
                self._quote = about.getIdentifierQuoteString().strip()
                default = connection.getCatalog() if self.is_mysql else connection.getSchema()
        self.schema_name: str | None = settings.jdbc_schema or default

    def quoted(self, name: str) -> str:
        return f"{self._quote}{name.replace(self._quote, self._quote * 2)}{self._quote}"

    def table(self, name: str) -> str:
        """The table's name as SQL, with its schema."""
        return ".".join(self.quoted(part) for part in (self.schema_name, name) if part)

    def connect(self) -> Connection:
        return Connection(self._open())

    def schema(self, table: str) -> StructType:
        reader = self._spark.read.format("jdbc").options(**self._options, dbtable=self.table(table))
        return reader.load().schema

    def load(self, table: str, frame: DataFrame, table_options: str) -> None:
        """Create a table with Spark's choice of column types, and fill it from the executors."""
        with described(self._spark, f"loading {table} at {self.url}"):
            frame.write.format("jdbc").options(
                **self._options,
                dbtable=self.table(table),
                createTableOptions=table_options,
                batchsize="10000",
                numPartitions=str(self._connections),
            ).save()

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turn Java's errors into OutputError or TryAgainError, with no secret in them."""
        try:
            yield
        except JVM_ERRORS as error:
            causes = self._causes(error)
            # Not chained, because the original may quote the URL or the password.
            raise explained(causes, self._secret_url, self._options.get("password")) from None

    def _causes(self, error: BaseException) -> list[Cause]:
        # PySpark converts some of Java's errors, and the original becomes the context.
        original = error if isinstance(error, Py4JJavaError) else error.__context__
        if not isinstance(original, Py4JJavaError):
            return [Cause(type(error).__name__, str(error))]
        sql_exception = self._java_class("java.lang.Class").forName("java.sql.SQLException")
        causes, link = [], original.java_exception
        while link is not None:
            is_sql = sql_exception.isInstance(link)
            codes = (link.getSQLState() or "", link.getErrorCode()) if is_sql else ("", 0)
            causes.append(Cause(link.getClass().getName(), link.getMessage() or "", *codes))
            link = link.getCause()
        return causes

    def _open(self) -> Any:
        on_driver = -1  # in place of a partition's number
        return self._factory.apply(on_driver)

    def _java_options(self, table: str) -> Any:
        to_scala = self._java_class("org.apache.spark.api.python.PythonUtils").toScalaMap
        options = to_scala({**self._options, "dbtable": table})
        return self._java_class(f"{_JDBC}.JDBCOptions")(options)

    def _java_class(self, name: str) -> Any:
        return getattr(self._spark._jvm, name)


def _options(settings: WarehouseSettings) -> dict[str, str]:
    """Options for Spark's JDBC source. Spark hides `url` and `password` in plans and in its UI."""
    url, driver, more = str(settings.jdbc_url), settings.jdbc_driver, {}
    # Java finds by itself only the drivers that were on its class path when it started.
    if url.startswith("jdbc:postgresql:"):
        driver = driver or "org.postgresql.Driver"
        more["reWriteBatchedInserts"] = "true"
    elif url.startswith("jdbc:mariadb:"):
        driver = driver or _MARIADB_DRIVER
        # Spark picks its SQL dialect by the scheme, and knows MariaDB's only under MySQL's name.
        url = url.replace("jdbc:mariadb:", "jdbc:mysql:", 1)
    if url.startswith("jdbc:mysql:"):
        more["rewriteBatchedStatements"] = "true"
        if driver == _MARIADB_DRIVER:
            url += f"{'&' if '?' in url else '?'}permitMysqlScheme=true"
    password = os.environ.get(PASSWORD_VARIABLE)
    options = {"url": url, "user": settings.jdbc_user, "password": password, "driver": driver}
    return {key: value for key, value in (options | more).items() if value}
