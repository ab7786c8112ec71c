"""The SQL that the JDBC sink runs. Tables are given by their bare names, without quotes."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import date

from pyspark.sql import DataFrame

from sparkcf.errors import OutputError
from sparkcf.publishing.database import Connection, Database
from sparkcf.publishing.sink import LATEST, RUN_DATE
from sparkcf.runtime.progress import log

# Replacing a view waits for its readers' transactions, and new readers queue behind it.
VIEW_TIMEOUT_SECONDS = 60
# A view's definition keeps this alias, and so shows who made the view.
_VIEW_ALIAS = "sparkcf_latest_date"
# MariaDB's and MySQL's names for Unicode text that heeds case and trailing spaces.
_EXACT_COLLATIONS = "'utf8mb4_nopad_bin', 'utf8mb4_0900_bin'"
# They index only the start of a text column. Longer ids are still stored and compared whole.
_INDEXED_CHARACTERS = 128


class JdbcTables:
    """The tables of one schema. Every method raises OutputError or TryAgainError."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._table, self._quoted = database.table, database.quoted
        self._table_options = self._mysql_options() if database.is_mysql else ""

    def names(self) -> set[str]:
        """The tables and views that this user can see."""
        return set(self._listed("table_name", "tables"))

    def load(self, staging: str, frame: DataFrame) -> None:
        with self._database.errors():
            self._database.load(staging, frame, self._table_options)

    def create_empty(self, table: str, column: str) -> None:
        self._run(
            f"CREATE TABLE {self._table(table)} ({self._quoted(column)} INTEGER) "
            + self._table_options
        )

    def create_like(self, table: str, staging: str) -> None:
        """An empty table with the columns of `staging`, and `run_date`."""
        self._run(
            f"CREATE TABLE {self._table(table)} {self._table_options} AS "
            f"SELECT staged.*, {_literal(date(2000, 1, 1))} AS {self._quoted(RUN_DATE)} "
            f"FROM {self._table(staging)} staged WHERE 1 = 0"
        )

    def create_index(self, table: str, key: str, is_text: bool) -> None:
        length = f"({_INDEXED_CHARACTERS})" if is_text and self._database.is_mysql else ""
        self._run(
            f"CREATE INDEX {self._quoted(f'{table}_key')} ON {self._table(table)} "
            f"({self._quoted(RUN_DATE)}, {self._quoted(key)}{length})"
        )

    def drop(self, names: Iterable[str], kind: str = "TABLE") -> None:
        for name in names:
            self._run(f"DROP {kind} IF EXISTS {self._table(name)}")

    def check_writable(self, table: str, columns: list[str]) -> None:
        """Try the statements of `replace_date` on no rows, and roll them back."""
        if self._database.is_mysql and not self._listed(
            "engine",
            "tables",
            "table_name = ? AND engine IN "
            "(SELECT engine FROM information_schema.engines WHERE transactions = 'YES')",
            table,
        ):
            raise OutputError(
                f"The table {self._table(table)} has no transactions, so a failed run could lose "
                f"a date. Convert it: ALTER TABLE {self._table(table)} ENGINE=InnoDB"
            )
        target, listed = self._table(table), self._columns([*columns, RUN_DATE])
        with self._database.errors(), closing(self.begin()) as transaction:
            transaction.execute(f"DELETE FROM {target} WHERE 1 = 0")
            transaction.execute(
                f"INSERT INTO {target} ({listed}) SELECT {listed} FROM {target} WHERE 1 = 0"
            )

    def begin(self) -> Connection:
        """A connection in a transaction. The caller commits and closes it."""
        with self._database.errors():
            transaction = self._database.connect()
            if self._database.is_mysql:  # or a server may cut an id to fit a narrow column
                transaction.execute("SET sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES')")
            transaction.begin()
            return transaction

    def replace_date(
        self, transaction: Connection, table: str, day: date, staging: str, columns: list[str]
    ) -> None:
        with self._database.errors():
            transaction.execute(f"DELETE FROM {self._table(table)} WHERE {self._is(day)}")
            transaction.execute(
                f"INSERT INTO {self._table(table)} ({self._columns([*columns, RUN_DATE])}) "
                f"SELECT {self._columns(columns)}, {_literal(day)} FROM {self._table(staging)}"
            )

    def count_date(self, transaction: Connection, table: str, day: date) -> int:
        query = f"SELECT COUNT(*) FROM {self._table(table)} WHERE {self._is(day)}"
        with self._database.errors():
            return int(transaction.column(query)[0])

    def remove_date(self, table: str, day: date) -> None:
        with self._database.errors(), closing(self.begin()) as transaction:
            transaction.execute(f"DELETE FROM {self._table(table)} WHERE {self._is(day)}")
            transaction.commit()

    def point_latest(self, table: str, day: date) -> None:
        """Make the view `<table>_latest` show this date, unless somebody else made it."""
        view = table + LATEST
        if view in self.names():
            definition = self._listed("view_definition", "views", "table_name = ?", view)
            if _VIEW_ALIAS not in "".join(definition).lower():
                log.warning(
                    "This user's sparkcf runs did not make %s, so it is left as it is. Drop it to "
                    "get a view of the latest date.",
                    self._table(view),
                )
                return
        self._run(
            f"CREATE OR REPLACE VIEW {self._table(view)} AS "
            f"SELECT * FROM {self._table(table)} {_VIEW_ALIAS} WHERE {self._is(day)}",
            VIEW_TIMEOUT_SECONDS,
        )

    def _mysql_options(self) -> str:
        with self._connection() as connection:
            found = connection.column(
                "SELECT collation_name FROM information_schema.collations "
                f"WHERE collation_name IN ({_EXACT_COLLATIONS})"
            )
        if not found:
            raise OutputError(
                "This server would take the ids 'a' and 'a ' for one. sparkcf needs MariaDB 10.2 "
                f"or MySQL 8.0.17 or later at {self._database.url}"
            )
        return f"ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE={found[0]}"

    def _listed(self, column: str, source: str, where: str = "1 = 1", *values: str) -> list[str]:
        """A column of this schema's rows in a view of `information_schema`."""
        query = f"SELECT {column} FROM information_schema.{source} WHERE table_schema = ? AND "
        with self._connection() as connection:
            return connection.column(query + where, self._database.schema_name or "", *values)

    def _run(self, statement: str, timeout_seconds: int | None = None) -> None:
        with self._connection() as connection:
            connection.execute(statement, timeout_seconds)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        # A new one each time: a server or firewall may close one that idles while Spark computes.
        with self._database.errors(), closing(self._database.connect()) as connection:
            yield connection

    def _columns(self, names: list[str]) -> str:
        return ", ".join(map(self._quoted, names))

    def _is(self, day: date) -> str:
        return f"{self._quoted(RUN_DATE)} = {_literal(day)}"


def _literal(day: date) -> str:
    return f"DATE '{day.isoformat()}'"
