"""sparkcf removes only what it wrote, whether it replaces a date or lets one expire."""

import itertools
import shutil
from pathlib import Path

import pytest

from sparkcf.errors import OutputError
from sparkcf.publishing import layout
from sparkcf.publishing.arrow_folder import ArrowFolder
from sparkcf.publishing.file_system import FileSystem
from sparkcf.publishing.publication import Publication
from tests.publishing.helpers import (
    DAY_1,
    DAY_2,
    DAY_3,
    ITEMS,
    latest,
    publish,
    publish_files,
    snapshot,
    users_by_date,
)

RELEASED = Path(__file__).parents[1] / "releases/0.1.0/accurate"
RELEASED_DAY = DAY_1.replace(month=1)
SPARKS_NAME = "part-00000-9a6e2333-3e6a-4f57-a6b5-5c57ff61e5c6-c000.snappy.parquet"


def put(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")
    return path


def dates_left(output):
    return layout.partition_dates({path.name for path in output.rglob("run_date=*")})


def test_names_that_only_resemble_ours_stay(spark, tmp_path):
    names = ("_staging.csv", "_staging.orders/a", "_staging.orders.2024.01.csv", "_lock.a.1.b.txt")
    theirs = [put(tmp_path / name) for name in names]
    publish_files(spark, tmp_path, DAY_1)
    assert all(path.exists() for path in theirs)


@pytest.mark.parametrize(
    ("date_is_ours", "theirs"),
    [
        (False, f"first/run_date={DAY_1}/{SPARKS_NAME}"),
        (False, f"first/run_date={DAY_1}"),
        (False, "_latest.json"),
        (False, layout.record_path(DAY_1)),
        (True, f"first/run_date={DAY_1}/notes/.hidden"),
        (True, f"rejected_rows/run_date={DAY_1}/{SPARKS_NAME}"),
    ],
)
def test_someones_file_in_the_way_is_refused(spark, tmp_path, date_is_ours, theirs):
    if date_is_ours:
        publish_files(spark, tmp_path, DAY_1)
    put(tmp_path / theirs)
    before = snapshot(tmp_path)
    with (
        pytest.raises(OutputError, match=f"{theirs}.* Move it away"),
        Publication(spark, str(tmp_path), DAY_1) as publication,
    ):
        publication.stage_saved("first", {"file": b""}, {})
        publication.drop(layout.REJECTED_ROWS)
        publication.commit({})
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("{")])
def test_a_date_that_lost_its_record_can_be_run_again(spark, tmp_path, damage):
    publish_files(spark, tmp_path, DAY_1, "old")
    damage(tmp_path / layout.record_path(DAY_1))
    publish_files(spark, tmp_path, DAY_1, "new")
    assert (tmp_path / f"first/run_date={DAY_1}/same-name").read_text() == "new"


def test_a_date_of_release_0_1_0_is_replaced_in_part_and_later_expires(spark, tmp_path):
    output = shutil.copytree(RELEASED, tmp_path / "out")
    record = publish(spark, output, RELEASED_DAY, 2)
    assert users_by_date(output) == {RELEASED_DAY: [0, 1]}
    earlier = record["earlier_runs"][record["saved"]["_models/user"]["run_id"]]
    assert (set(record["tables"]), earlier["package_version"]) == (set(layout.RESULTS), "0.1.0")
    untouched = shutil.copytree(RELEASED, tmp_path / "untouched")
    for folder in (output, untouched):
        publish_files(spark, folder, DAY_1, keep_dates=1)
        assert dates_left(folder) == [DAY_1]


def test_old_dates_expire_but_not_a_backfill_or_a_running_date(spark, tmp_path):
    publish_files(spark, tmp_path, DAY_2, keep_dates=1)
    with Publication(spark, str(tmp_path), DAY_2):
        publish_files(spark, tmp_path, DAY_3, keep_dates=1)
    assert dates_left(tmp_path) == [DAY_2, DAY_3]
    publish_files(spark, tmp_path, DAY_1, keep_dates=1)
    assert (dates_left(tmp_path), latest(tmp_path)) == ([DAY_1, DAY_3], DAY_3)


def test_someones_files_do_not_expire(spark, tmp_path):
    publish_files(spark, tmp_path, DAY_1)
    theirs = {put(tmp_path / name / f"run_date={DAY_1}/notes") for name in ("first", ITEMS)}
    publish_files(spark, tmp_path, DAY_2, keep_dates=1)
    assert set(tmp_path.glob(f"*/run_date={DAY_1}/*")) == theirs


def test_an_interrupted_removal_shows_no_half_date_and_is_finished(spark, tmp_path, monkeypatch):
    delete = FileSystem.delete
    for step in itertools.count():
        output, calls = tmp_path / str(step), itertools.count()

        def mortal(storage, path, calls=calls, step=step):
            if f"run_date={DAY_1}" in path and next(calls) == step:
                raise KeyboardInterrupt
            delete(storage, path)

        publish_files(spark, output, DAY_1)
        with monkeypatch.context() as patch:
            patch.setattr(FileSystem, "delete", mortal)
            try:
                publish_files(spark, output, DAY_2, keep_dates=1)
                break
            except KeyboardInterrupt:
                files = list(output.glob(f"[!_]*/run_date={DAY_1}/*"))
        assert DAY_1 not in ArrowFolder(output).dates() or len(files) == 4
        publish_files(spark, output, DAY_2, keep_dates=1)
        assert dates_left(output) == [DAY_2]
    assert step > 4
