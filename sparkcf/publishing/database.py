"""A JDBC database, reached through Spark's own driver loading. Keeps the password out of errors."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from sparkcf.errors import OutputError
from sparkcf.publishing.file_system import java_class
from sparkcf.runtime.spark_errors import JVM_ERRORS, reason
from sparkcf.settings.warehouse import PASSWORD_VARIABLE, WarehouseSettings

_JDBC = "org.apache.spark.sql.execution.datasources.jdbc"
_SERIALIZABLE = 8  # java.sql.Connection.TRANSACTION_SERIALIZABLE


class Database:
    def __init__(self, spark: SparkSession, settings: WarehouseSettings) -> None:
        self._spark = spark
        self._settings = settings
        options = {
            "url": settings.jdbc_url,
            "user": settings.jdbc_user,
            "password": os.environ.get(PASSWORD_VARIABLE),
            "driver": settings.jdbc_driver,
        }
        if str(settings.jdbc_url).startswith("jdbc:postgresql:"):
            # Java finds by itself only the drivers that were on its class path when it started.
            options["driver"] = settings.jdbc_driver or "org.postgresql.Driver"
            options["reWriteBatchedInserts"] = "true"
        self._options = {key: value for key, value in options.items() if value}
        with self.errors():
            if settings.jdbc_jar:
                spark._jsparkSession.sessionState().resourceLoader().addJar(settings.jdbc_jar)
            dialects = java_class(spark, "org.apache.spark.sql.jdbc.JdbcDialects")
            self._dialect = dialects.get(settings.jdbc_url)
            with closing(self.connect()) as connection:
                self._quote = connection.getMetaData().getIdentifierQuoteString()

    def quoted(self, name: str) -> str:
        return f"{self._quote}{name.replace(self._quote, self._quote * 2)}{self._quote}"

    def table(self, name: str) -> str:
        return ".".join(self.quoted(part) for part in (self._settings.jdbc_schema, name) if part)

    def connect(self) -> Any:
        on_driver = -1
        return self._dialect.createConnectionFactory(self._java_options("unused")).apply(on_driver)

    def begin(self) -> Any:
        """A connection in a transaction that fails if a rival replaces the same rows."""
        connection = self.connect()
        connection.setTransactionIsolation(_SERIALIZABLE)
        connection.setAutoCommit(False)
        return connection

    def exists(self, table: str) -> bool:
        utilities = java_class(self._spark, f"{_JDBC}.JdbcUtils")
        with closing(self.connect()) as connection:
            return bool(utilities.tableExists(connection, self._java_options(table)))

    def schema(self, table: str) -> StructType:
        return self._spark.read.format("jdbc").options(**self._options, dbtable=table).load().schema

    def replace(self, table: str, frame: DataFrame) -> None:
        frame.write.format("jdbc").mode("overwrite").options(
            **self._options,
            dbtable=table,
            batchsize="10000",
            numPartitions=str(self._settings.jdbc_connections),
        ).save()

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except JVM_ERRORS as error:
            cause = reason(error)
            if "ClassNotFoundException" in str(error) or "No suitable driver" in cause:
                remedy = (
                    "Spark lacks the JDBC driver. Give its jar in warehouse.jdbc_jar or to "
                    "spark-submit --jars, and its class in warehouse.jdbc_driver."
                )
            else:
                remedy = f"Check the warehouse.jdbc_* settings, {PASSWORD_VARIABLE} and the table."
            if password := self._options.get("password"):
                cause = cause.replace(password, "***")
            # Not chained: a driver's own error could quote the password.
            raise OutputError(
                f"Cannot publish to {self._settings.jdbc_url}: {cause}\n{remedy}"
            ) from None

    def _java_options(self, table: str) -> Any:
        to_scala = java_class(self._spark, "org.apache.spark.api.python.PythonUtils").toScalaMap
        options = to_scala({**self._options, "dbtable": table})
        return java_class(self._spark, f"{_JDBC}.JdbcOptionsInWrite")(options)


def execute(connection: Any, sql: str) -> int:
    """Returns how many rows changed."""
    with closing(connection.createStatement()) as statement:
        return int(statement.executeLargeUpdate(sql))
