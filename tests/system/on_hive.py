"""Cases for Hive's own table formats. test_hive.py runs them in a session that has its catalog."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from sparkcf.publishing import catalog_tables
from tests.publishing.helpers import DAY_1, DAY_2, recommendations
from tests.publishing.test_catalog import check_matched_by_name, create, rows
from tests.publishing.test_catalog import table as table
from tests.publishing.test_catalog import warehouse as warehouse


@pytest.mark.parametrize("stored_as", ["PARQUET", "TEXTFILE"])
def test_columns_of_a_hive_table_are_matched_by_name(spark, tmp_path, warehouse, table, stored_as):
    assert spark.conf.get("spark.sql.catalogImplementation") == "hive"
    columns = "item_id bigint, note string, rank int, user_id bigint"
    create(spark, table, f"({columns}) PARTITIONED BY (run_date string) STORED AS {stored_as}")
    check_matched_by_name(spark, tmp_path, warehouse, table)
    name = catalog_tables.table_name(*table.split("."))
    catalog_tables.replace_date(spark, name, DAY_2, recommendations(spark, 0), rows=0)
    assert rows(spark, table, "run_date") == [(str(DAY_1),)]


def test_several_dates_are_written_at_once(spark, warehouse, table):
    name = catalog_tables.table_name(*table.split("."))
    days = [DAY_1 + timedelta(days) for days in range(3)]

    def write(day):
        frame = recommendations(spark, day.day)
        catalog_tables.create_database(spark, warehouse.catalog_database)
        catalog_tables.create_table(spark, name, frame.schema)
        catalog_tables.replace_date(spark, name, day, frame, rows=day.day)

    with ThreadPoolExecutor(len(days)) as threads:
        list(threads.map(write, days))
    expected = [(day, user) for day in days for user in range(day.day)]
    assert rows(spark, table, "run_date", "user_id") == expected
