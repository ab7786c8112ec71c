"""The JDBC sink on real PostgreSQL and MariaDB servers."""

from contextlib import closing
from dataclasses import replace
from traceback import format_exception
from types import SimpleNamespace

import pytest
from pyspark.sql import functions as F

from sparkcf.errors import OutputError, TryAgainError
from sparkcf.publishing import jdbc, jdbc_tables, layout
from sparkcf.publishing.database import Database
from sparkcf.publishing.jdbc import JdbcSink
from sparkcf.publishing.jdbc_tables import JdbcTables
from sparkcf.publishing.publication import Publication
from sparkcf.publishing.swap import Swap
from sparkcf.settings.warehouse import PASSWORD_VARIABLE, WarehouseSettings
from tests.publishing.helpers import (
    DAY_1,
    DAY_2,
    ITEMS,
    USERS,
    publish,
    recommendations,
    snapshot,
    users_by_date,
)
from tests.system.processes import free_port

pytestmark = pytest.mark.system

SCHEMA = '"Mu""sic; --"'
BOTH = (ITEMS, USERS)
on_postgres = pytest.mark.parametrize("server", ["postgres"], indirect=True)
on_mariadb = pytest.mark.parametrize("server", ["mariadb"], indirect=True)


@pytest.fixture(params=["postgres", "mariadb"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def warehouse(server, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, server.password)
    server.sql(f"CREATE SCHEMA {SCHEMA}")
    yield WarehouseSettings(
        jdbc_url=server.url,
        jdbc_user=server.user,
        jdbc_schema='Mu"sic; --',
        jdbc_jar=str(server.jar),
    )
    leftovers = staging_tables(server)
    server.sql(f"DROP SCHEMA {SCHEMA} {'CASCADE' if 'postgresql' in server.url else ''}")
    assert leftovers == []


def staging_tables(server):
    return server.sql(
        "SELECT table_name FROM information_schema.tables WHERE table_name LIKE 'sparkcf_staging%'"
    )


def counts(server, table=ITEMS):
    return server.sql(f"SELECT run_date, count(*) FROM {SCHEMA}.{table} GROUP BY 1 ORDER BY 1")


def staged(frame, name=ITEMS):
    return {name: SimpleNamespace(schema=frame.schema, rows=frame.count(), read=lambda _: frame)}


def copy(spark, warehouse, day, frame, name=ITEMS):
    """What a publication does with a sink, without the files."""
    with closing(JdbcSink(spark, warehouse, day, "out")) as sink:
        sink.check(name, frame.schema)
        sink.prepare(tables := staged(frame, name))
        sink.commit(tables)


def test_a_rerun_replaces_its_date(spark, tmp_path, server, warehouse):
    for day, users in [(DAY_1, 2), (DAY_2, 3), (DAY_2, 1)]:
        publish(spark, tmp_path, day, users, BOTH, warehouse=warehouse)
    assert counts(server) == counts(server, USERS) == ["2026-03-01|2", "2026-03-02|1"]


def test_text_ids_and_numbers_come_back_exactly(spark, server, warehouse):
    ids = ["abba", "ABBA", "abba ", "àbba", "007", "7", "🎵", "🎶", "x" * 300, "x" * 301, "'); --"]
    frame = spark.range(1).select(F.explode(F.array(*map(F.lit, ids))).alias("user_id"))
    frame = frame.selectExpr("*", "9007199254740993 item_id", "0.1D + 0.2D score", "1 rank")
    for day in (DAY_1, DAY_2):  # the second meets the table that the first made
        copy(spark, warehouse, day, frame)
    query = f"SELECT user_id, count(*), min(item_id), min(score) FROM {SCHEMA}.{ITEMS} GROUP BY 1"
    assert sorted(server.sql(query)) == sorted(f"{id}|2|{2**53 + 1}|{0.1 + 0.2}" for id in ids)
    assert server.sql(f"SELECT count(*) FROM {SCHEMA}.{ITEMS} WHERE user_id = 'abba'") == ["2"]
    indexes = (
        "SELECT indexdef FROM pg_indexes WHERE tablename"
        if "postgresql" in server.url
        else "SELECT column_name FROM information_schema.statistics WHERE table_name"
    )
    assert "user_id" in "".join(server.sql(f"{indexes} = '{ITEMS}'"))


def test_columns_are_matched_by_name(spark, server, warehouse):
    columns = "run_date date, note text DEFAULT 'kept', \"rank\" bigint, user_id varchar(5)"
    engine = "" if "postgresql" in server.url else "ENGINE=InnoDB"
    server.sql(f"CREATE TABLE {SCHEMA}.{ITEMS} ({columns}) {engine}")
    copy(spark, warehouse, DAY_1, spark.sql("SELECT 'Björk' AS user_id, 1 AS rank"))
    with pytest.raises(OutputError, match="too long"):
        copy(spark, warehouse, DAY_1, spark.sql("SELECT 'Björk 2' AS user_id, 1 AS rank"))
    with pytest.raises(OutputError, match="user_id is bigint here and string there"):
        copy(spark, warehouse, DAY_1, spark.sql("SELECT 1L AS user_id, 1 AS rank"))
    assert server.sql(f"SELECT * FROM {SCHEMA}.{ITEMS}") == ["2026-03-01|kept|1|Björk"]


def test_two_dates_publish_at_once_and_the_view_and_retention_follow(spark, server, warehouse):
    tables = staged(recommendations(spark, 2))
    with (
        closing(JdbcSink(spark, warehouse, DAY_1, "out")) as first,
        closing(JdbcSink(spark, warehouse, DAY_2, "out")) as second,
    ):
        first.prepare(tables)
        second.prepare(tables)
        assert counts(server) == []
        second.commit(tables)
        first.commit(tables)
        assert counts(server) == ["2026-03-01|2", "2026-03-02|2"]

        for day in (DAY_1, DAY_2):
            second.point_latest(BOTH, day)
            assert counts(server, f"{ITEMS}_latest") == [f"{day}|2"]
        second.remove_dates(BOTH, [DAY_1])
        assert counts(server) == ["2026-03-02|2"]

        server.sql(f"DROP VIEW {SCHEMA}.{ITEMS}_latest")
        server.sql(f"CREATE VIEW {SCHEMA}.{ITEMS}_latest AS SELECT 'theirs' AS made_by")
        second.point_latest(BOTH, DAY_2)
        assert server.sql(f"SELECT * FROM {SCHEMA}.{ITEMS}_latest") == ["theirs"]


def test_a_reader_that_holds_the_view_cannot_hang_the_run(spark, server, warehouse, monkeypatch):
    copy(spark, warehouse, DAY_1, recommendations(spark, 2))
    sink = JdbcSink(spark, warehouse, DAY_2, "out")
    sink.point_latest([ITEMS], DAY_1)
    monkeypatch.setattr(jdbc_tables, "VIEW_TIMEOUT_SECONDS", 1)
    database = Database(spark, warehouse)
    with closing(JdbcTables(database).begin()) as reader:
        reader.column(f"SELECT user_id FROM {database.table(f'{ITEMS}_latest')}")
        with pytest.raises(TryAgainError):
            sink.point_latest([ITEMS], DAY_2)
    assert counts(server, f"{ITEMS}_latest") == ["2026-03-01|2"]


@on_postgres
def test_a_table_by_key_is_passed_over(spark, server, warehouse):
    copy(spark, warehouse, DAY_1, spark.sql("SELECT 1 user_id, array(1) items"), f"{ITEMS}_by_key")
    assert server.sql("SELECT tablename FROM pg_tables WHERE tablename LIKE '%by_key'") == []


@on_postgres
def test_a_dead_runs_staging_tables_are_dropped(spark, server, warehouse, monkeypatch):
    def die_after_loading(day):
        with monkeypatch.context() as patch, closing(JdbcSink(spark, warehouse, day, "out")) as run:
            patch.setattr(JdbcTables, "drop", lambda *_: None)
            run.prepare(staged(recommendations(spark, 1)))

    die_after_loading(DAY_1)
    die_after_loading(DAY_2)
    assert len(staging_tables(server)) == 2
    JdbcSink(spark, warehouse, DAY_2, "out")
    assert ["20260301" in name for name in staging_tables(server)] == [True]
    monkeypatch.setattr(jdbc, "ABANDONED_SECONDS", 0)
    JdbcSink(spark, warehouse, DAY_2, "out")
    assert staging_tables(server) == []


def test_a_refused_row_changes_no_table_and_no_file(spark, tmp_path, server, warehouse):
    publish(spark, tmp_path, DAY_1, 2, BOTH, warehouse=warehouse)
    before = snapshot(tmp_path)
    server.sql(f"ALTER TABLE {SCHEMA}.{USERS} ADD CONSTRAINT few CHECK (user_id < 4)")
    with pytest.raises(OutputError, match=r"(?i)constraint .few.") as refusal:
        publish(spark, tmp_path, DAY_1, 5, BOTH, warehouse=warehouse)
    assert refusal.value.exit_code == 2
    assert counts(server) == counts(server, USERS) == ["2026-03-01|2"]
    assert snapshot(tmp_path) == before


@on_postgres
def test_rows_that_a_rule_drops_or_a_rival_adds_are_noticed(spark, server, warehouse):
    copy(spark, warehouse, DAY_1, recommendations(spark, 2))
    with closing(JdbcSink(spark, warehouse, DAY_2, "out")) as sink:
        sink.prepare(tables := staged(recommendations(spark, 3)))
        server.sql(f"INSERT INTO {SCHEMA}.{ITEMS} (run_date) VALUES ('{DAY_2}')")
        with pytest.raises(OutputError, match="4 rows in place of 3"):
            sink.commit(tables)
    server.sql(f"CREATE RULE r AS ON INSERT TO {SCHEMA}.{ITEMS} DO INSTEAD NOTHING")
    with pytest.raises(OutputError, match="0 rows in place of 3"):
        copy(spark, warehouse, DAY_1, recommendations(spark, 3))
    assert counts(server) == ["2026-03-01|2", "2026-03-02|1"]


@on_mariadb
def test_a_table_without_transactions_is_refused(spark, server, warehouse):
    server.sql(f"CREATE TABLE {SCHEMA}.{ITEMS} (user_id bigint, run_date date) ENGINE=MyISAM")
    with pytest.raises(OutputError, match="ENGINE=InnoDB"):
        copy(spark, warehouse, DAY_1, spark.sql("SELECT 1L AS user_id"))


def test_a_connection_lost_in_the_swap_is_mended_by_a_rerun(
    spark, tmp_path, server, warehouse, monkeypatch
):
    publish(spark, tmp_path, DAY_1, 2, warehouse=warehouse)
    move_tables = Swap.move_tables

    def move_and_disconnect(swap):
        move_tables(swap)
        assert counts(server) == ["2026-03-01|2"]
        if "postgresql" in server.url:
            assert server.sql(
                "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
                "WHERE state = 'idle in transaction'"
            ) == ["t"]
        else:
            (thread,) = server.sql("SELECT trx_mysql_thread_id FROM information_schema.innodb_trx")
            server.sql(f"KILL {thread}")

    with monkeypatch.context() as patch, pytest.raises(TryAgainError, match="no run record"):
        patch.setattr(Swap, "move_tables", move_and_disconnect)
        publish(spark, tmp_path, DAY_1, 1, warehouse=warehouse)
    assert (counts(server), users_by_date(tmp_path)) == (["2026-03-01|2"], {DAY_1: [0]})
    assert not (tmp_path / layout.record_path(DAY_1)).exists()

    publish(spark, tmp_path, DAY_1, 1, warehouse=warehouse)
    assert counts(server) == ["2026-03-01|1"]
    assert (tmp_path / layout.record_path(DAY_1)).exists()


@pytest.mark.parametrize(
    ("fault", "complaint", "exit_code"),
    [
        ("port", "refused", 75),
        ("password", "password authentication failed|Access denied", 2),
        ("schema", "nowhere", 2),
        ("driver", "lacks the JDBC driver", 2),
        ("property", r"\*\*\*", 2),
        ("prefix", "Shorten warehouse.table_prefix", 2),
    ],
)
def test_a_fault_stops_the_run_at_its_start_and_shows_no_secret(
    spark, tmp_path, server, warehouse, monkeypatch, capfd, fault, complaint, exit_code
):
    if fault == "password":
        monkeypatch.setenv(PASSWORD_VARIABLE, "hunter2")
    # Each driver quotes the value of this property when it cannot use it.
    quoted = "options=hunter2" if "postgresql" in server.url else "connectTimeout=hunter2"
    closed = server.url.replace(str(server.port), str(free_port()))
    changes = {
        "port": {"jdbc_url": f"{closed}?apiKey=hunter2"},
        "password": {},
        "schema": {"jdbc_schema": "nowhere"},
        "driver": {"jdbc_driver": "org.example.Driver"},
        "property": {"jdbc_url": f"{server.url}?{quoted}"},
        "prefix": {"table_prefix": "x" * 32},
    }
    broken = replace(warehouse, **changes[fault])
    with pytest.raises(OutputError, match=complaint) as refusal:
        Publication(spark, str(tmp_path / "out"), DAY_1, warehouse=broken).__enter__()
    assert refusal.value.exit_code == exit_code
    assert "hunter2" not in "".join([*format_exception(refusal.value), *capfd.readouterr()])
    assert snapshot(tmp_path) == {}


@on_postgres
def test_the_plans_that_the_ui_shows_hold_no_secret(spark, server, warehouse):
    secret = replace(warehouse, jdbc_url=f"{server.url}?apiKey=hunter2")
    copy(spark, secret, DAY_1, recommendations(spark, 2))
    spark._jsc.sc().listenerBus().waitUntilEmpty()
    queries = spark._jsparkSession.sharedState().statusStore().executionsList()
    last = [queries.apply(queries.size() - back) for back in (1, 2, 3)]
    shown = "".join(query.description() + query.physicalPlanDescription() for query in last)
    assert "JdbcRelationProvider" in shown
    assert "hunter2" not in shown and server.password not in shown
