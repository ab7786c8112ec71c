"""What only Spark can show: formats, folders, types, and the pass on the executors."""

import gzip
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc
from pyspark.sql import types as T

from sparkcf.errors import InputError
from sparkcf.reading import files
from sparkcf.reading.lookups import read_item_ids, read_names
from sparkcf.reading.opening import open_pairs, open_source, open_users, source_of
from sparkcf.settings.input import InputSettings
from tests.reading.helpers import RUN_DATE, read_on_executors

BIG = 2**53 + 1
TABLE = pa.table({"userID": pa.array([1, 2], pa.int32()), "artist.id": [BIG, 7], "weight": [3, 4]})
ROWS = [(1, BIG, 3), (2, 7, 4)]


def opened(spark, location, **values):
    return open_source(spark, location, InputSettings(**values), RUN_DATE)


def read(spark, location, **values):
    return read_on_executors(opened(spark, location, **values))


def written(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / next(iter(contents))


@contextmanager
def session_settings(spark, values):
    for key, value in values.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key in values:
            spark.conf.unset(key)


@pytest.mark.parametrize(
    ("name", "write"),
    [("a.parquet", pq.write_table), ("000000_0", pq.write_table), ("000001_0", orc.write_table)],
)
def test_columnar_files_keep_their_id_types(spark, tmp_path, name, write):
    write(TABLE, tmp_path / name)
    source = opened(spark, tmp_path)
    assert (source.user_type, source.item_type) == (T.IntegerType(), T.LongType())
    assert not source.ids_from_text
    assert read_on_executors(source).rows == ROWS


def test_a_partition_column_can_be_the_time(spark, tmp_path):
    for day in ("2024-01-01", "2024-03-30"):
        (tmp_path / f"date={day}").mkdir()
        pq.write_table(TABLE, tmp_path / f"date={day}" / "a.parquet")
    tally = read(spark, tmp_path, window_days=7).tally
    assert (tally.used, tally.filtered) == (2, 2)


def test_parquet_files_are_matched_by_name_and_a_bad_row_names_its_file(spark, tmp_path):
    pq.write_table(TABLE.drop_columns("weight"), tmp_path / "a b.parquet")
    pq.write_table(TABLE.select([2, 1, 0]), tmp_path / "c.parquet")
    with pytest.raises(
        InputError, match=r"(?s)2 of 4 rows.*a b\.parquet: .*userID=1, .*weight=null"
    ):
        read(spark, tmp_path)


def test_a_wide_parquet_file_from_pandas(spark, tmp_path):
    cells = {"a.b": [1, 0], "c`d": [None, 2.5], "e": [False, False]}
    pd.DataFrame(cells, index=["ann", "bob"]).to_parquet(tmp_path / "wide.parquet")
    assert read(spark, tmp_path).rows == [("ann", "a.b", 1), ("bob", "c`d", 2.5)]


def test_a_catalog_table(spark):
    spark.sql("SELECT 1 AS user, 'a' AS item").createOrReplaceTempView("reading_plays")
    try:
        assert read(spark, "table:reading_plays").rows == [(1, "a", 1)]
    finally:
        spark.catalog.dropTempView("reading_plays")
    with pytest.raises(InputError, match="not in Spark's catalog"):
        opened(spark, "table:reading_plays")


def test_json_lines(spark, tmp_path):
    lines = [
        b'{"user": "007", "item": %d, "plays": 2.5, "tags": [1]}' % BIG,
        b"",
        b'{"plays": "3", "item": "Bj\xc3\xb6rk", "user": 7}',
        *[b'{"user": 8, "item": 1, "plays": 1}'] * 200,
        b'{"user": 9, "item": "Bj\xf6rk", "plays": 1}',
        b'{"user": 9, "item": 1',
        b'{"user": 9, "plays": 1}',
    ]
    result = read(spark, written(tmp_path, {"a.jsonl": b"\n".join(lines)}), max_bad_rows=3)
    assert result.rows[:2] == [("007", str(BIG), 2.5), ("7", "Björk", 3)]
    assert (result.tally.used, result.tally.rejected) == (202, 3)


def test_a_folder_with_gzip_subfolders_and_rejected_rows(spark, tmp_path):
    contents = {
        "a.csv": "\ufeffuser,item,value\r\n1,a,1\r\n2,a,-2\r\n",
        "may/b c.csv.gz": gzip.compress(b"user,item,value\n3,b,3\n4\n"),
        "empty.csv": "",
        "_SUCCESS": "",
    }
    written(tmp_path, contents)
    source = opened(spark, tmp_path, max_bad_rows=2)
    assert read_on_executors(source).rows == [("1", "a", 1), ("3", "b", 3)]
    assert sorted((bad.file, bad.row) for bad in source.rejected_rows().collect()) == [
        (f"{tmp_path}/a.csv", "2,a,-2"),
        (f"{tmp_path}/may/b c.csv.gz", "4"),
    ]


def test_a_glob_whose_files_differ_names_the_odd_one(spark, tmp_path):
    written(tmp_path, {"a.csv": "user,item\n1,2\n3,4\n", "b.csv": "item,user\n1,2\n", "c.txt": "x"})
    with pytest.raises(InputError, match=r"b\.csv: its header differs"):
        read(spark, f"{tmp_path}/*.csv")


def test_a_file_that_spark_cuts_into_pieces_loses_no_row(spark, tmp_path):
    lines = "".join(f"{n},a,{n}\r" for n in range(1000))
    path = written(tmp_path, {"a.csv": "Title\ruser,item,value\r" + lines})
    with session_settings(spark, {"spark.sql.files.maxPartitionBytes": "4000"}):
        source = opened(spark, path)
        assert source.frame.rdd.getNumPartitions() == 3
        assert sorted(row[2] for row in read_on_executors(source).rows) == list(range(1000))


def test_a_file_with_line_breaks_in_fields_is_not_cut(spark, tmp_path):
    path = written(tmp_path, {"a.csv": "user,item\r\n" + '1,"a\r\nb\r\nc"\r\n' * 100})
    with session_settings(spark, {"spark.sql.files.maxPartitionBytes": "500"}):
        assert read(spark, path).rows == [("1", "a\nb\nc", 1)] * 100


def test_utf_16_needs_its_setting_and_has_a_size_limit(spark, tmp_path, monkeypatch):
    path = written(tmp_path, {"a.txt": "user\titem\r\n1\tBjörk\r\n".encode("utf-16")})
    with pytest.raises(InputError, match=r"input\.encoding.*utf-16"):
        opened(spark, path)
    assert read(spark, path, encoding="utf-16").rows == [("1", "Björk", 1)]
    monkeypatch.setattr(files, "LARGEST_WHOLE_FILE", 10)
    with pytest.raises(InputError, match=r"a\.txt is larger than"):
        opened(spark, path, encoding="utf-16")


def test_more_columns_than_spark_can_read(spark, tmp_path):
    count = 21_000
    header = "".join(f",band {n}" for n in range(count))
    path = written(tmp_path, {"a.csv": f"{header}\nann{',' * count}3\nbob{',0' * count}\n"})
    assert read(spark, path).rows == [("ann", "band 20999", 3), ("bob", None, 0)]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"_SUCCESS": ""}, "holds no files"),
        ({"a.csv": "\n\n"}, "has no rows"),
        ({"a.xlsx": b"PK\x03\x04\xff"}, "a workbook or a zip"),
        ({"a.json": '[\n  {\n    "user": 1\n  }\n]'}, "not JSON Lines"),
        ({"a.json": '{"user": {"id": 1}, "item": 2}'}, "'user' has the type struct"),
        ({"a.parquet": "x", "b.csv": "y"}, "several formats"),
        ({"a.parquet": "not really a Parquet file"}, r"cannot be read: .*a\.parquet"),
        ({"a.csv.gz": "user,item\n1,2\n"}, "cannot be read: .*gzip"),
    ],
)
def test_a_file_that_cannot_be_opened_gets_one_line(spark, tmp_path, contents, message):
    written(tmp_path, contents)
    with pytest.raises(InputError, match=message) as caught:
        opened(spark, tmp_path)
    assert "\n" not in str(caught.value)


def test_a_missing_file(spark, tmp_path):
    with pytest.raises(InputError, match=r"nothing\.csv does not exist"):
        opened(spark, tmp_path / "nothing.csv")


def test_times_do_not_depend_on_the_session_zone(spark, tmp_path):
    noon = datetime(2024, 3, 1, 12)
    times = {"zoned": [noon.replace(tzinfo=UTC)], "naive": [noon], "day": [date(2024, 3, 1)]}
    pq.write_table(pa.table({"user": [1], "item": [2], **times}), tmp_path / "a.parquet")
    with session_settings(spark, {"spark.sql.session.timeZone": "Asia/Tokyo"}):
        seconds = [read(spark, tmp_path, time=name).rows[0][3] for name in times]
    assert seconds == [1709294400, 1709294400, 1709251200]


def test_a_dataframe_with_decimal_and_float_ids(spark):
    schema = "user_id decimal(38,0), item_id double, value string"
    source = source_of(spark.createDataFrame([(Decimal(BIG), 7.0, "2")], schema))
    assert (source.user_type, source.item_type) == (T.LongType(), T.LongType())
    assert read_on_executors(source).rows == [(BIG, 7, 2)]
    bad = [
        (Decimal(2**63), 7.0, "1"),
        (Decimal(1), 7.5, "1"),
        (None, 1.0, "1"),
        (Decimal(1), 1.0, "x"),
    ]
    with pytest.raises(
        InputError, match=r"(?s)4 of 4 rows.*no user id.*item_id=7\.5.*Mend or remove"
    ):
        read_on_executors(source_of(spark.createDataFrame(bad, schema)))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("1 AS who, 2 AS item_id", "Name it user_id"),
        ("array(1) AS user_id, 2 AS item_id", "array<int>, but ids are"),
        ("1 AS user_id, 2 AS item_id, current_date() AS value", "date, but values are"),
    ],
)
def test_a_dataframe_with_the_wrong_columns(spark, columns, message):
    with pytest.raises(InputError, match=message):
        source_of(spark.sql(f"SELECT {columns}"))


def test_side_tables(spark, tmp_path):
    written(tmp_path, {"pairs": "item,user,value\n5,1,-9\n", "users": "ann\n7\n", "empty": ""})
    assert read_on_executors(open_pairs(spark, tmp_path / "pairs")).rows == [("1", "5", 1)]
    users = read_on_executors(open_users(spark, tmp_path / "users")).rows
    assert users == [("7", None, 1), ("ann", None, 1)]
    assert read_on_executors(open_pairs(spark, tmp_path / "empty")).rows == []
    assert read_item_ids(spark, tmp_path / "users").to_pylist() == ["ann", "7"]
    assert read_item_ids(spark, tmp_path / "empty").to_pylist() == []


def test_names_from_parquet_json_and_another_encoding(spark, tmp_path):
    pq.write_table(pa.table({"id": [1, 1, None], "title": ["b", "a", "c"]}), tmp_path / "a.parquet")
    written(tmp_path, {"a.json": '{"id": 1, "name": "a"}', "a.csv": b"id,name\n1,Bj\xf6rk\n"})

    def names(name, **values):
        return read_names(spark, tmp_path / name, InputSettings(**values)).to_pylist()

    assert names("a.parquet") == [{"item_id": 1, "name": "a"}]
    assert names("a.json") == [{"item_id": "1", "name": "a"}]
    assert names("a.csv", names_encoding="cp1252") == [{"item_id": "1", "name": "Björk"}]
    with pytest.raises(InputError, match=r"input\.names_encoding"):
        names("a.csv")


def test_the_real_files(spark, real_data):
    assert read(spark, real_data / "lastfm-2k/user_artists.dat").tally.used == 92_834
    rows = read(spark, real_data / "lastfm-germany").rows
    assert sum(row[2] for row in rows) == 15_189
    assert sum(row[1] is None for row in rows) == 31
    names = read_names(spark, real_data / "lastfm-2k/artists.dat", InputSettings())
    assert len(names) == 17_632
    assert {"+44", "-OZ-"} <= set(names["name"].to_pylist())


def test_executors_need_no_library_of_the_driver():
    code = "import sys, sparkcf.reading; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"clevercsv", "click", "pooch", "pydantic", "rich"} & set(loaded)
