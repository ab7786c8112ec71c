import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

from sparkcf import __version__
from sparkcf.errors import OutputError
from sparkcf.publishing import layout
from sparkcf.publishing.hadoop_folder import HadoopFolder
from sparkcf.publishing.locations import literal
from sparkcf.publishing.publication import Publication
from sparkcf.publishing.records import run_of
from tests.publishing.helpers import (
    DAY_1,
    DAY_2,
    ITEMS,
    USERS,
    latest,
    publish,
    publish_files,
    recommendations,
    snapshot,
    users_by_date,
)


def test_a_rerun_replaces_its_date_and_leaves_the_others(spark, tmp_path):
    out = tmp_path / "Björk's 100% {out}"
    publish(spark, out, DAY_1, 3)
    day_1 = snapshot(out / layout.partition(ITEMS, DAY_1))
    publish(spark, out, DAY_2, 5, tables=(ITEMS, USERS))
    publish(spark, out, DAY_2, 2)

    assert snapshot(out / layout.partition(ITEMS, DAY_1)) == day_1
    assert users_by_date(out) == {DAY_1: [0, 1, 2], DAY_2: [0, 1]}
    assert users_by_date(out, USERS) == {DAY_2: [0, 1, 2, 3, 4]}
    assert len(pd.read_parquet(out / ITEMS)) == 5
    assert spark.read.parquet(literal(str(out / ITEMS))).count() == 5
    assert HadoopFolder(spark, str(out)).dates() == [DAY_1, DAY_2]
    assert {path.suffix for path in out.rglob("*") if path.is_file()} == {".parquet", ".json"}
    assert sorted(path.name for path in out.iterdir()) == ["_latest.json", "_runs", ITEMS, USERS]


def test_the_record_adds_versions_counts_and_its_own_stage(spark, tmp_path):
    with Publication(spark, str(tmp_path), DAY_1) as publication:
        assert publication.stage_table(ITEMS, recommendations(spark, 3)) == 3
        returned = publication.commit({"input": 7, "stages": [{"name": "fit", "seconds": 1}]})

    record = json.loads((tmp_path / layout.record_path(DAY_1)).read_text())
    assert record == returned
    assert record["format_version"] == layout.FORMAT_VERSION
    assert (record["package_version"], record["spark_version"]) == (__version__, spark.version)
    assert (record["run_date"], record["input"]) == ("2026-03-01", 7)
    assert record["tables"] == {ITEMS: {"rows": 3, "files": 2, "run_id": record["run_id"]}}
    assert [stage["name"] for stage in record["stages"]] == ["fit", "publishing"]


def test_the_write_is_the_only_spark_job(spark, tmp_path):
    publish(spark, tmp_path, DAY_1, 3)
    spark.sparkContext.setJobGroup("second date", "")
    try:
        publish(spark, tmp_path, DAY_2, 3)
    finally:
        spark.sparkContext.setLocalProperty("spark.jobGroup.id", None)
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
    assert len(spark.sparkContext.statusTracker().getJobIdsForGroup("second date")) == 1


def test_folders_and_drops_join_the_swap(spark, tmp_path):
    publish(spark, tmp_path, DAY_1, 3, tables=[layout.REJECTED_ROWS])
    with Publication(spark, str(tmp_path), DAY_1) as publication:
        publication.stage_saved("_models/item", {"m": b"model"}, {})
        publication.drop(layout.REJECTED_ROWS)
        publication.drop("never_there")
        publication.commit({})
    assert (tmp_path / "_models/item/run_date=2026-03-01/m").read_bytes() == b"model"
    assert users_by_date(tmp_path, layout.REJECTED_ROWS) == {}


def test_the_record_says_which_run_made_what(spark, tmp_path):
    publish_files(spark, tmp_path, DAY_1, "replaced", ["a"])
    publish_files(spark, tmp_path, DAY_1, "first", ["a", "b"])
    record = publish_files(spark, tmp_path, DAY_1, "second", ["b"])
    assert {name: run_of(record, name)["version"] for name in record["saved"]} == {
        "a": "first",
        "b": "second",
    }
    assert len(record["earlier_runs"]) == 1


def test_a_table_by_key_goes_when_its_result_is_made_without_it(spark, tmp_path):
    twin = ITEMS + layout.BY_KEY
    nested = recommendations(spark, 2).selectExpr("user_id", "array(struct(item_id, rank)) items")
    for day in (DAY_1, DAY_2):
        with Publication(spark, str(tmp_path), day) as publication, ThreadPoolExecutor() as pool:
            frames = [recommendations(spark, 2), nested]
            assert list(pool.map(publication.stage_table, [ITEMS, twin], frames)) == [2, 2]
            publication.commit({})
    assert list(publish(spark, tmp_path, DAY_2, 1)["tables"]) == [ITEMS]
    assert users_by_date(tmp_path, twin) == {DAY_1: [0, 1]}


def test_a_backfill_does_not_move_the_latest_date(spark, tmp_path):
    publish_files(spark, tmp_path, DAY_2)
    publish_files(spark, tmp_path, DAY_1)
    assert latest(tmp_path) == DAY_2


def test_dates_published_at_once_must_fit_each_other(spark, tmp_path):
    with Publication(spark, str(tmp_path), DAY_1) as slower:
        slower.stage_table(ITEMS, recommendations(spark, 1, "string"))
        publish(spark, tmp_path, DAY_2, 1)
        with pytest.raises(OutputError, match="user_id is string here"):
            slower.commit({})
        assert slower.published_id_types() == {"user_id": "bigint", "item_id": "bigint"}


def test_an_evaluation_does_not_complete_a_date(spark, tmp_path):
    with Publication(spark, str(tmp_path), DAY_1) as publication:
        publication.stage_table(layout.EVALUATION, recommendations(spark, 0), allow_empty=True)
        publication.commit({}, evaluation=True)
    assert (tmp_path / layout.record_path(DAY_1, evaluation=True)).exists()
    assert HadoopFolder(spark, str(tmp_path)).dates() == []


def test_leaving_without_a_commit_leaves_no_folder(spark, tmp_path):
    with Publication(spark, str(tmp_path / "out"), DAY_1) as publication:
        publication.stage_table(ITEMS, recommendations(spark, 3))
    assert snapshot(tmp_path) == {}


def test_an_empty_table_is_refused(spark, tmp_path):
    publish(spark, tmp_path, DAY_1, 3)
    before = snapshot(tmp_path)
    with pytest.raises(OutputError, match=f"{ITEMS} came out empty"):
        publish(spark, tmp_path, DAY_1, 0)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("columns", "complaint"),
    [
        (
            ["cast(boom AS string) user_id", "item_id", "rank"],
            "user_id is string here.*user_type=long",
        ),
        (["boom user_id", "item_id"], "rank is missing here and int there"),
        (["boom user_id", "item_id", "rank", "'x' name"], "name is string here and missing"),
    ],
)
def test_another_schema_is_refused_before_it_is_computed(spark, tmp_path, columns, complaint):
    publish(spark, tmp_path, DAY_1, 3)
    before = snapshot(tmp_path)
    failing = recommendations(spark, 3).selectExpr("*", "if(user_id < 0, 0L, raise_error('')) boom")
    with (
        pytest.raises(OutputError, match=complaint),
        Publication(spark, str(tmp_path), DAY_2) as publication,
    ):
        publication.stage_table(ITEMS, failing.selectExpr(*columns))
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("data", "data"),
        ("data", "data/out"),
        ("data/plays.csv", "data/"),
        ("data/*", "data/out"),
        ("data/*/*/*/*.parquet", "data/out"),
        ("{data,more}/day", "more/day/out"),
        ("link/plays.csv", "other/../data"),
    ],
)
def test_overlap_with_the_input_is_refused(spark, tmp_path, source, output):
    (tmp_path / "data").mkdir()
    (tmp_path / "link").symlink_to("data")
    with pytest.raises(OutputError, match="overlaps the input"):
        publish(spark, f"{tmp_path}/{output}", DAY_1, 3, inputs=[f"file://{tmp_path}/{source}"])
    assert set(snapshot(tmp_path)) == {"data", "link"}


@pytest.mark.parametrize(
    "source", ["data/out.csv", "data/*.csv", "data/output", "data/*/plays.csv", "data/[o]ut"]
)
def test_an_input_beside_the_output_is_fine(spark, tmp_path, source):
    (tmp_path / "data/[o]ut").mkdir(parents=True)
    with Publication(spark, f"{tmp_path}/data/out", DAY_1, [f"{tmp_path}/{source}"]):
        assert Path(tmp_path, "data/out").is_dir()


@pytest.mark.parametrize("output", ["{}/file", "{}/file/out", "nowhere://bucket/out"])
def test_an_output_that_cannot_be_a_folder_is_named(spark, tmp_path, output):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(OutputError, match="Cannot publish to"):
        publish(spark, output.format(tmp_path), DAY_1, 3)
    assert snapshot(tmp_path) == {"file": b"mine"}


def test_a_file_system_other_than_the_local_one(spark, tmp_path):
    mount = "fs.viewfs.mounttable.publishing.link./lake"
    spark.conf.set(mount, tmp_path.as_uri())
    try:
        for day, users in [(DAY_1, 3), (DAY_2, 3), (DAY_2, 1)]:
            publish(spark, "viewfs://publishing/lake/out", day, users)
        assert HadoopFolder(spark, "viewfs://publishing/lake/out").dates() == [DAY_1, DAY_2]
    finally:
        spark.conf.unset(mount)
    assert sorted(pd.read_parquet(tmp_path / "out" / ITEMS).user_id) == [0, 0, 1, 2]
