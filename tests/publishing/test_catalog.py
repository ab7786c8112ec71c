"""Run on the in-memory catalog here, and on Hive's by tests/system/test_hive.py."""

import secrets
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from pyspark.errors import AnalysisException

from sparkcf.errors import OutputError
from sparkcf.publishing import catalog_tables, layout
from sparkcf.publishing.catalog import CatalogSink
from sparkcf.publishing.publication import Publication
from sparkcf.settings.warehouse import WarehouseSettings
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


@pytest.fixture
def warehouse(spark):
    name = f"music_{secrets.token_hex(4)}"
    yield WarehouseSettings(catalog_database=name, table_prefix="cf_")
    spark.sql(f"DROP DATABASE IF EXISTS {name} CASCADE")


@pytest.fixture
def table(warehouse):
    return f"{warehouse.catalog_database}.cf_{ITEMS}"


def create(spark, table, definition):
    spark.sql(f"CREATE DATABASE {table.split('.')[0]}")
    spark.sql(f"CREATE TABLE {table} {definition}")


def rows(spark, table, *columns):
    return sorted(map(tuple, spark.table(table).select(*columns).collect()))


def check_matched_by_name(spark, output, warehouse, table):
    publish(spark, output, DAY_1, 1, warehouse=warehouse)
    publish(spark, output, DAY_2, 3, warehouse=warehouse)
    publish(spark, output, DAY_2, 2, warehouse=warehouse)
    assert rows(spark, table, "run_date", "user_id", "item_id", "rank", "note") == [
        ("2026-03-01", 0, 100, 1, None),
        ("2026-03-02", 0, 100, 1, None),
        ("2026-03-02", 1, 101, 1, None),
    ]


def test_a_rerun_replaces_its_date_in_a_new_table(spark, tmp_path, warehouse, table):
    settings = spark.sql("SET").collect()
    for day, users in [(DAY_1, 2), (DAY_2, 3), (DAY_2, 1)]:
        publish(spark, tmp_path, day, users, (ITEMS, layout.REJECTED_ROWS), warehouse=warehouse)
    assert rows(spark, table, "run_date", "user_id") == [(DAY_1, 0), (DAY_1, 1), (DAY_2, 0)]
    assert not spark.catalog.tableExists(table.replace(ITEMS, layout.REJECTED_ROWS))
    assert spark.sql("SET").collect() == settings

    with Publication(spark, str(tmp_path), DAY_2, warehouse=warehouse) as publication:
        publication.stage_table(ITEMS, recommendations(spark, 0), allow_empty=True)
        publication.commit({})
    assert rows(spark, table, "run_date", "user_id") == [(DAY_1, 0), (DAY_1, 1)]


def test_columns_are_matched_by_name_and_a_static_table_keeps_other_dates(
    spark, tmp_path, warehouse, table
):
    columns = "ITEM_ID bigint, note string, rank bigint, user_id bigint, run_date string"
    options = "OPTIONS (partitionOverwriteMode 'static')"
    create(spark, table, f"({columns}) USING parquet {options} PARTITIONED BY (run_date)")
    check_matched_by_name(spark, tmp_path, warehouse, table)


def test_a_table_over_the_output_folder_loses_no_file(spark, tmp_path, warehouse, table):
    columns = "user_id bigint, item_id bigint, rank int, run_date date"
    location = f"LOCATION '{tmp_path}/my out/{ITEMS}'"
    create(spark, table, f"({columns}) USING parquet PARTITIONED BY (run_date) {location}")
    for users in (3, 2):
        publish(spark, tmp_path / "my out", DAY_1, users, warehouse=warehouse)
    assert users_by_date(tmp_path / "my out") == {DAY_1: [0, 1]}
    assert rows(spark, table, "user_id") == [(0,), (1,)]


@pytest.fixture
def two_dates(spark, warehouse, table):
    """A table that asks for dynamic overwrites, with one row on each of two dates."""
    options = "OPTIONS (partitionOverwriteMode 'dynamic')"
    columns = "user_id bigint, run_date date"
    create(spark, table, f"({columns}) USING parquet {options} PARTITIONED BY (run_date)")
    spark.sql(f"INSERT INTO {table} VALUES (1, DATE '{DAY_1}'), (2, DATE '{DAY_2}')")
    return catalog_tables.table_name(*table.split("."))


def test_the_view_moves_and_dates_are_removed(spark, warehouse, table, two_dates):
    sink = CatalogSink(spark, warehouse, DAY_2)
    for day, user in [(DAY_1, 1), (DAY_2, 2)]:
        sink.point_latest([ITEMS, USERS], day)
        assert rows(spark, f"{table}_latest", "user_id", "run_date") == [(user, day)]
    sink.remove_dates([ITEMS, USERS], [DAY_1])
    assert rows(spark, table, "user_id") == [(2,)]
    assert [row[0] for row in spark.sql(f"SHOW PARTITIONS {table}").collect()] == [
        f"run_date={DAY_2}"
    ]

    spark.sql(f"DROP VIEW {table}_latest")
    spark.sql(f"CREATE VIEW {table}_latest AS SELECT 'theirs' AS owner")
    sink.point_latest([ITEMS], DAY_2)
    assert rows(spark, f"{table}_latest", "owner") == [("theirs",)]


def test_a_date_with_the_wrong_number_of_rows_is_an_error(spark, two_dates, monkeypatch):
    monkeypatch.setattr(catalog_tables, "_ATTEMPTS", 1)
    with pytest.raises(OutputError, match="has 3 rows for 2026-03-02 after 2 were written"):
        catalog_tables.replace_date(spark, two_dates, DAY_2, recommendations(spark, 3), rows=2)


def test_files_that_a_killed_write_left_do_not_join_the_date(spark, table, two_dates):
    folder = Path(urlsplit(spark.table(table).inputFiles()[0]).path).parents[1]
    task = folder / "_temporary/0/task_202603020000_0001_m_000000" / f"run_date={DAY_2}"
    shutil.copytree(folder / f"run_date={DAY_2}", task)
    catalog_tables.replace_date(spark, two_dates, DAY_2, recommendations(spark, 1), rows=1)
    assert rows(spark, table, "run_date", "user_id") == [(DAY_1, 1), (DAY_2, 0)]


@pytest.mark.parametrize(
    ("message", "exit_code"),
    [
        ("Unable to instantiate org.apache.hadoop.hive.ql.metadata.SessionHiveMetaStoreClient", 75),
        ("MetaException(message:Permission denied: user=loader)", 2),
    ],
)
def test_only_a_catalog_out_of_reach_says_try_again(message, exit_code):
    with pytest.raises(OutputError) as refusal, catalog_tables.catalog_errors("music"):
        raise AnalysisException(message)
    assert refusal.value.exit_code == exit_code


def test_a_table_by_key_keeps_its_lists(spark, warehouse):
    frame = spark.sql("SELECT 'a' AS user_id, array(named_struct('item_id', 7L, 'rank', 1)) items")
    table = catalog_tables.table_name(warehouse.catalog_database, f"{ITEMS}_by_key")
    catalog_tables.create_database(spark, warehouse.catalog_database)
    catalog_tables.create_table(spark, table, frame.schema)
    catalog_tables.check_table(spark, table, frame.schema)
    catalog_tables.replace_date(spark, table, DAY_1, frame, rows=1)
    assert catalog_tables.read_date(spark, table, DAY_1).collect() == frame.collect()


@pytest.mark.parametrize(
    ("id_type", "partitioning", "complaint"),
    [
        ("string", "PARTITIONED BY (run_date)", "user_id is bigint here and string there"),
        ("bigint", "", "not partitioned by run_date"),
    ],
)
def test_an_unfit_table_is_refused(
    spark, tmp_path, warehouse, table, id_type, partitioning, complaint
):
    columns = f"user_id {id_type}, item_id bigint, rank int, run_date date"
    create(spark, table, f"({columns}) USING parquet {partitioning}")
    with pytest.raises(OutputError, match=complaint):
        publish(spark, tmp_path, DAY_1, 1, warehouse=warehouse)
    assert snapshot(tmp_path) == {}


def test_a_failure_after_the_swap_leaves_the_date_incomplete(spark, tmp_path, warehouse, table):
    publish(spark, tmp_path, DAY_1, 3, warehouse=warehouse)
    with Publication(spark, str(tmp_path), DAY_1, warehouse=warehouse) as publication:
        publication.stage_table(ITEMS, recommendations(spark, 1))
        spark.sql(f"ALTER TABLE {table} RENAME TO {table}_aside")
        spark.sql(f"CREATE VIEW {table} AS SELECT * FROM {table}_aside")
        with pytest.raises(OutputError, match="no run record"):
            publication.commit({})
    assert users_by_date(tmp_path) == {DAY_1: [0]}
    assert not (tmp_path / layout.record_path(DAY_1)).exists()

    spark.sql(f"DROP VIEW {table}")
    publish(spark, tmp_path, DAY_1, 1, warehouse=warehouse)
    assert rows(spark, table, "user_id") == [(0,)]
    assert (tmp_path / layout.record_path(DAY_1)).exists()
