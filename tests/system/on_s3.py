"""Cases for an output on S3. test_s3.py runs them in a session that can reach a MinIO server."""

import itertools
import json
import os
from pathlib import PurePosixPath

import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from sparkcf.errors import TryAgainError
from sparkcf.publishing import layout
from sparkcf.publishing.hadoop_folder import HadoopFolder
from sparkcf.publishing.publication import Publication
from sparkcf.publishing.recovery import recover
from tests.publishing.helpers import DAY_1, DAY_2, ITEMS, USERS, publish
from tests.system.test_kills import was_killed

BUCKET = "music"
TABLES = (ITEMS, USERS)


@pytest.fixture(scope="module")
def s3():
    # Everything is named, so that the library looks nowhere else for a region or a key.
    store = fs.S3FileSystem(
        endpoint_override=os.environ["AWS_ENDPOINT_URL"],
        region=os.environ["AWS_REGION"],
        access_key=os.environ["AWS_ACCESS_KEY_ID"],
        secret_key=os.environ["AWS_SECRET_ACCESS_KEY"],
        allow_bucket_creation=True,
    )
    store.create_dir(BUCKET)
    return fs.SubTreeFileSystem(BUCKET, store)


def sizes(s3, folder):
    listed = s3.get_file_info(fs.FileSelector(folder, recursive=True, allow_not_found=True))
    return {info.path: info.size for info in listed if info.is_file}


def users(s3, output, table, day):
    files = list(sizes(s3, f"{output}/{layout.partition(table, day)}"))
    return sorted(pq.read_table(files, filesystem=s3)["user_id"].to_pylist()) if files else []


def lists(s3, output, day):
    table = pq.read_table(f"{output}/{layout.partition(ITEMS, day)}", filesystem=s3)
    return table.sort_by([("user_id", "ascending"), ("rank", "ascending")]).to_pylist()


def read_json(s3, path):
    with s3.open_input_stream(path) as file:
        return json.loads(file.read())


def bytes_moved(spark):
    """The bytes uploaded and the bytes copied inside the store, as the connector counts them."""
    bucket = spark._jvm.org.apache.hadoop.fs.Path(f"s3a://{BUCKET}/")
    counters = bucket.getFileSystem(spark._jsc.hadoopConfiguration()).getStorageStatistics()
    return counters.getLong("object_put_bytes"), counters.getLong("files_copied_bytes")


def test_a_run_a_rerun_and_their_readers(spark, s3, plays, command, tmp_path):
    output = f"s3a://{BUCKET}/out"
    run = ["run", "--input", plays, "--output", output, "--run-date", DAY_1]
    for length in (5, 3):
        before = bytes_moved(spark)
        assert command(*run, "--set", f"recommend.n={length}").code == 0
        stored = sum(sizes(s3, "out").values())
        uploaded, copied = (
            now - then for now, then in zip(bytes_moved(spark), before, strict=True)
        )
        assert 1 <= uploaded / stored < 1.1
        assert copied / stored < 2.1
        assert len(lists(s3, "out", DAY_1)) == 600 * length
    assert read_json(s3, "out/_latest.json")["run_date"] == str(DAY_1)
    assert not [path for path in sizes(s3, "out") if "_staging" in path or "_lock" in path]

    again = ["--input", plays, "--output", f"s3a://{BUCKET}/again", "--run-date", DAY_2]
    assert command("recommend", "--model", output, *again).code == 0
    assert lists(s3, "again", DAY_2) == lists(s3, "out", DAY_1)

    first = lists(s3, "out", DAY_1)[0]
    shown = command("show", output, "--user", first["user_id"])
    assert shown.code == 0 and str(first["item_id"]) in shown.out
    assert command("report", output, "--output", tmp_path / "report.html").code == 0
    assert str(DAY_1) in (tmp_path / "report.html").read_text("utf-8")


def test_a_date_is_locked_and_other_dates_are_not(spark, s3):
    output = f"s3a://{BUCKET}/locked"
    with Publication(spark, output, DAY_1):
        with pytest.raises(TryAgainError, match="Another run"):
            publish(spark, output, DAY_1, 1)
        publish(spark, output, DAY_2, 2)
    assert users(s3, "locked", ITEMS, DAY_2) == [0, 1]
    assert not [path for path in sizes(s3, "locked") if "_lock" in path]


def test_a_kill_after_each_move_of_the_swap(spark, s3):
    output, record = f"s3a://{BUCKET}/killed", f"killed/{layout.record_path(DAY_2)}"
    publish(spark, output, DAY_1, 1, TABLES)
    publish(spark, output, DAY_2, 2, TABLES)
    half_copied = 0
    for move in itertools.count(1):
        count = 2 + move
        if not was_killed(spark, f"journal.{move}.json", "publish", output, count):
            break
        files = sizes(s3, "killed")
        if record in files:
            assert read_json(s3, record)["users"] == count
        else:
            half_copied += start_the_next_copy(s3, files)
        recover(HadoopFolder(spark, output))
        assert read_json(s3, record)["users"] == count
        for table in TABLES:
            assert users(s3, "killed", table, DAY_1) == [0]
            assert users(s3, "killed", table, DAY_2) == list(range(count))
    assert move >= 6 and half_copied == len(TABLES)
    assert not [path for path in sizes(s3, "killed") if "_staging" in path or "_lock" in path]


def start_the_next_copy(s3, files):
    """Leave what a JVM that died inside a rename would: one file of a folder in both places."""
    for table in TABLES:
        target = f"killed/{layout.partition(table, DAY_2)}"
        staged = [path for path in files if f"/new.{table}/" in path and path.endswith(".parquet")]
        if staged and not any(path.startswith(target) for path in files):
            s3.copy_file(staged[0], f"{target}/{PurePosixPath(staged[0]).name}")
            return 1
    return 0
