"""`table:DATABASE` as the output. test_connect.py runs whole jobs this way, on Hive."""

import secrets

import pyarrow as pa
import pytest

from sparkcf.errors import OutputError, TryAgainError
from sparkcf.models.saving import find_saved, stage_model
from sparkcf.models.store import SavedModel
from sparkcf.publishing import catalog_output, catalog_tables, layout
from sparkcf.publishing.catalog_database import CatalogDatabase
from sparkcf.publishing.publication import Publication
from tests.publishing.helpers import DAY_1, DAY_2, DAY_3, ITEMS, USERS, publish, recommendations


@pytest.fixture
def database(spark):
    name = f"out_{secrets.token_hex(4)}"
    yield name
    spark.sql(f"DROP DATABASE IF EXISTS {name} CASCADE")


def rows(spark, table):
    return sorted(map(tuple, spark.table(table).select("run_date", "user_id").collect()))


def tables(spark, database):
    return {row.tableName for row in spark.sql(f"SHOW TABLES IN {database}").collect()}


def test_a_model_comes_back_from_the_catalog(spark, database, monkeypatch):
    monkeypatch.setattr(catalog_output, "_PIECE_BYTES", 100)
    items = pa.table({"item_id": ["007", "Björk"], "group": [None, 3]})
    saved = SavedModel({"family": "user"}, items, {"plays": recommendations(spark, 2)})
    with Publication(spark, f"table:{database}", DAY_1) as publication:
        stage_model(publication, saved, DAY_1)
        with pytest.raises(TryAgainError, match="Another run"):
            publish(spark, f"table:{database}", DAY_1, 1)
        publication.commit({})
    (found,) = find_saved(spark, f"table:{database}", None, None).values()
    assert (found.items, found.tables["plays"].count()) == (items, 2)
    own = ("runs", "written", "user_model", "user_model_plays")
    assert tables(spark, database) == {f"sparkcf_{name}" for name in own}


@pytest.mark.system
def test_reruns_backfills_and_expiry(spark, database):
    output = f"table:{database}"
    for day, users in [(DAY_2, 3), (DAY_2, 1), (DAY_1, 2)]:
        publish(spark, output, day, users)
    assert rows(spark, f"{database}.{ITEMS}") == [(DAY_1, 0), (DAY_1, 1), (DAY_2, 0)]
    publish(spark, output, DAY_1, 1, [USERS])
    assert rows(spark, f"{database}.{ITEMS}_latest") == [(DAY_2, 0)]
    assert rows(spark, f"{database}.{USERS}_latest") == [(DAY_1, 0)]

    publish(spark, output, DAY_3, 1, keep_dates=2)
    assert rows(spark, f"{database}.{ITEMS}") == [(DAY_2, 0), (DAY_3, 0)]
    assert rows(spark, f"{database}.{USERS}") == []
    assert CatalogDatabase(spark, output).dates() == [DAY_2, DAY_3]


@pytest.mark.system
def test_an_interrupted_commit_leaves_no_record_and_a_rerun_mends_it(spark, database, monkeypatch):
    output, replace_date = f"table:{database}", catalog_tables.replace_date
    publish(spark, output, DAY_1, 1)
    publish(spark, output, DAY_2, 2, [ITEMS, USERS])

    def mortal(spark, table, *more, **options):
        replace_date(spark, table, *more, **options)
        if ITEMS in table:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(catalog_tables, "replace_date", mortal)
        publish(spark, output, DAY_2, 3)
    assert CatalogDatabase(spark, output).dates() == [DAY_1]
    assert rows(spark, f"{database}.{ITEMS}_latest") == [(DAY_1, 0)]
    dead = f"sparkcf_staging_01234567_20260301_{ITEMS}"
    spark.sql(f"CREATE TABLE {database}.{dead} (x int) USING parquet")
    record = publish(spark, output, DAY_2, 1)
    assert rows(spark, f"{database}.{ITEMS}_latest") == [(DAY_2, 0)]
    assert {name: own["rows"] for name, own in record["tables"].items()} == {ITEMS: 1, USERS: 2}
    assert dead not in tables(spark, database)


def test_someones_rows_and_the_input_are_not_replaced(spark, database):
    table, output = f"{database}.{ITEMS}", f"table:{database}"
    spark.sql(f"CREATE DATABASE {database}")
    theirs = recommendations(spark, 1).selectExpr("*", f"DATE '{DAY_1}' run_date")
    theirs.write.partitionBy("run_date").saveAsTable(table)
    with (
        pytest.raises(OutputError, match="did not write the rows"),
        Publication(spark, output, DAY_1) as publication,
    ):
        publication.refuse_foreign([layout.HISTORY, ITEMS])
    with pytest.raises(OutputError, match="overlaps the input"):
        publish(spark, output, DAY_2, 1, inputs=[f"table:{table}"])
    assert tables(spark, database) == {ITEMS}
