from dataclasses import replace
from traceback import format_exception

import pytest

from sparkcf.errors import OutputError
from sparkcf.publishing import layout
from sparkcf.publishing.database import Database
from sparkcf.publishing.publication import Publication
from sparkcf.publishing.swap import Swap
from sparkcf.settings.warehouse import PASSWORD_VARIABLE, WarehouseSettings
from tests.publishing.helpers import DAY_1, DAY_2, ITEMS, USERS, publish, snapshot, users_by_date
from tests.system.postgres import DRIVER_JAR
from tests.system.processes import free_port

pytestmark = pytest.mark.system

SCHEMA = '"Mu""sic; --"'
BOTH = (ITEMS, USERS)


@pytest.fixture
def warehouse(postgres, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, postgres.password)
    postgres.sql(f"CREATE SCHEMA {SCHEMA}")
    yield WarehouseSettings(
        jdbc_url=postgres.url,
        jdbc_user=postgres.user,
        jdbc_schema='Mu"sic; --',
        jdbc_jar=str(DRIVER_JAR),
    )
    leftovers = postgres.sql("SELECT tablename FROM pg_tables WHERE tablename LIKE '%staging%'")
    postgres.sql(f"DROP SCHEMA {SCHEMA} CASCADE")
    assert leftovers == []


def counts(postgres, table=ITEMS):
    return postgres.sql(f"SELECT run_date, count(*) FROM {SCHEMA}.{table} GROUP BY 1 ORDER BY 1")


def test_a_rerun_replaces_its_date(spark, tmp_path, postgres, warehouse):
    for day, users in [(DAY_1, 2), (DAY_2, 3), (DAY_2, 1)]:
        publish(spark, tmp_path, day, users, BOTH, warehouse=warehouse)
    assert counts(postgres) == counts(postgres, USERS) == ["2026-03-01|2", "2026-03-02|1"]


def test_columns_are_matched_by_name_and_text_stays_text(spark, tmp_path, postgres, warehouse):
    columns = "run_date date, note text DEFAULT 'kept', rank bigint, user_id varchar(40)"
    postgres.sql(f"CREATE TABLE {SCHEMA}.{ITEMS} ({columns})")
    frame = spark.sql("SELECT :id AS user_id, 1 AS rank", {"id": "Björk'); --"})
    with Publication(spark, str(tmp_path), DAY_1, warehouse=warehouse) as publication:
        publication.stage_table(ITEMS, frame)
        publication.commit({})
    assert postgres.sql(f"TABLE {SCHEMA}.{ITEMS}") == ["2026-03-01|kept|1|Björk'); --"]


def test_another_id_type_is_refused(spark, tmp_path, postgres, warehouse):
    publish(spark, tmp_path / "first", DAY_1, 2, warehouse=warehouse)
    with pytest.raises(OutputError, match="user_id is string here and bigint there"):
        publish(spark, tmp_path / "second", DAY_1, 1, id_type="string", warehouse=warehouse)
    assert counts(postgres) == ["2026-03-01|2"]


def test_a_refused_row_changes_no_table_and_no_file(spark, tmp_path, postgres, warehouse):
    publish(spark, tmp_path, DAY_1, 2, BOTH, warehouse=warehouse)
    before = snapshot(tmp_path)
    postgres.sql(f"ALTER TABLE {SCHEMA}.{USERS} ADD CONSTRAINT few CHECK (user_id < 4)")
    with pytest.raises(OutputError, match='violates check constraint "few"'):
        publish(spark, tmp_path, DAY_1, 5, BOTH, warehouse=warehouse)
    assert counts(postgres) == counts(postgres, USERS) == ["2026-03-01|2"]
    assert snapshot(tmp_path) == before


def test_rows_loaded_twice_are_refused(spark, tmp_path, postgres, warehouse, monkeypatch):
    publish(spark, tmp_path, DAY_1, 2, warehouse=warehouse)
    load = Database.replace
    monkeypatch.setattr(Database, "replace", lambda db, to, rows: load(db, to, rows.union(rows)))
    with pytest.raises(OutputError, match="6 rows in place of 3"):
        publish(spark, tmp_path, DAY_1, 3, warehouse=warehouse)
    assert counts(postgres) == ["2026-03-01|2"]


def test_a_connection_lost_in_the_swap_is_mended_by_a_rerun(
    spark, tmp_path, postgres, warehouse, monkeypatch
):
    publish(spark, tmp_path, DAY_1, 2, warehouse=warehouse)
    move_tables = Swap.move_tables

    def move_and_disconnect(swap):
        move_tables(swap)
        assert counts(postgres) == ["2026-03-01|2"]
        assert postgres.sql(
            "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
            "WHERE state = 'idle in transaction'"
        ) == ["t"]

    with monkeypatch.context() as patch, pytest.raises(OutputError, match="no run record"):
        patch.setattr(Swap, "move_tables", move_and_disconnect)
        publish(spark, tmp_path, DAY_1, 1, warehouse=warehouse)
    assert (counts(postgres), users_by_date(tmp_path)) == (["2026-03-01|2"], {DAY_1: [0]})
    assert not (tmp_path / layout.record_path(DAY_1)).exists()

    publish(spark, tmp_path, DAY_1, 1, warehouse=warehouse)
    assert counts(postgres) == ["2026-03-01|1"]
    assert (tmp_path / layout.record_path(DAY_1)).exists()


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("password", "password authentication failed"),
        ("port", "refused"),
        ("driver", "lacks the JDBC driver"),
    ],
)
def test_a_database_out_of_reach_stops_the_run_at_its_start(
    spark, tmp_path, warehouse, monkeypatch, fault, complaint
):
    monkeypatch.setenv(PASSWORD_VARIABLE, "hunter2")
    changes = {
        "password": {},
        "port": {"jdbc_url": f"jdbc:postgresql://127.0.0.1:{free_port()}/postgres"},
        "driver": {"jdbc_driver": "org.example.Driver"},
    }
    broken = replace(warehouse, **changes[fault])
    with pytest.raises(OutputError, match=complaint) as refusal:
        Publication(spark, str(tmp_path / "out"), DAY_1, warehouse=broken).__enter__()
    assert "hunter2" not in "".join(format_exception(refusal.value))
    assert snapshot(tmp_path) == {}
