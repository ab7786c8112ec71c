import json
from pathlib import Path

import pandas as pd
import pytest

from sparkcf import __version__
from sparkcf.errors import OutputError
from sparkcf.publishing import layout
from sparkcf.publishing.file_system import FileSystem
from sparkcf.publishing.publication import Publication
from sparkcf.publishing.records import complete_dates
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


def test_a_rerun_replaces_its_date_and_leaves_the_others(spark, tmp_path):
    out = tmp_path / "Björk's 100% out"
    publish(spark, out, DAY_1, 3)
    day_1 = snapshot(out / layout.partition(ITEMS, DAY_1))
    publish(spark, out, DAY_2, 5, tables=(ITEMS, USERS))
    publish(spark, out, DAY_2, 2)

    assert snapshot(out / layout.partition(ITEMS, DAY_1)) == day_1
    assert users_by_date(out) == {DAY_1: [0, 1, 2], DAY_2: [0, 1]}
    assert users_by_date(out, USERS) == {DAY_2: [0, 1, 2, 3, 4]}
    assert len(pd.read_parquet(out / ITEMS)) == spark.read.parquet(str(out / ITEMS)).count() == 5
    assert complete_dates(FileSystem(spark), str(out)) == [DAY_1, DAY_2]
    assert {path.suffix for path in out.rglob("*") if path.is_file()} == {".parquet", ".json"}
    assert sorted(path.name for path in out.iterdir()) == ["_runs", ITEMS, USERS]


def test_the_record_adds_versions_counts_and_its_own_stage(spark, tmp_path):
    with Publication(spark, str(tmp_path), DAY_1) as publication:
        assert publication.stage_table(ITEMS, recommendations(spark, 3)) == 3
        assert len(pd.read_parquet(publication.staged(ITEMS).removeprefix("file:"))) == 3
        returned = publication.commit({"input": 7, "stages": [{"name": "fit", "seconds": 1}]})

    record = json.loads((tmp_path / layout.record_path(DAY_1)).read_text())
    assert record == returned
    assert record["format_version"] == layout.FORMAT_VERSION
    assert (record["package_version"], record["spark_version"]) == (__version__, spark.version)
    assert (record["run_date"], record["input"]) == ("2026-03-01", 7)
    assert record["tables"] == {ITEMS: {"rows": 3, "files": 2}}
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
        publication.storage.write_bytes(publication.stage_folder("_models/item") + "/m", b"model")
        publication.drop(layout.REJECTED_ROWS)
        publication.drop("never_there")
        publication.commit({})
    assert (tmp_path / "_models/item/run_date=2026-03-01/m").read_bytes() == b"model"
    assert users_by_date(tmp_path, layout.REJECTED_ROWS) == {}


def test_an_evaluation_does_not_complete_a_date(spark, tmp_path):
    with Publication(spark, str(tmp_path), DAY_1) as publication:
        publication.stage_table(layout.EVALUATION, recommendations(spark, 0), allow_empty=True)
        publication.commit({}, evaluation=True)
    assert (tmp_path / layout.record_path(DAY_1, evaluation=True)).exists()
    assert complete_dates(FileSystem(spark), str(tmp_path)) == []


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
        (["cast(boom AS string) user_id", "item_id", "rank"], "user_id is string here and bigint"),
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


@pytest.mark.parametrize("source", ["data/out.csv", "data/*.csv", "data/output"])
def test_an_input_beside_the_output_is_fine(spark, tmp_path, source):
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
        assert complete_dates(FileSystem(spark), "viewfs://publishing/lake/out") == [DAY_1, DAY_2]
    finally:
        spark.conf.unset(mount)
    assert sorted(pd.read_parquet(tmp_path / "out" / ITEMS).user_id) == [0, 0, 1, 2]
