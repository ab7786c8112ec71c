"""Formats, folders and column types."""

import gzip
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from sparkcf.errors import InputError
from sparkcf.reading import lines as line_reader
from sparkcf.reading.arguments import open_frame
from sparkcf.reading.lookups import read_item_ids, read_names
from sparkcf.reading.opening import open_pairs, open_users, source_of
from sparkcf.settings.input import InputSettings
from tests.reading.helpers import passed, read, written

# Each case is a Spark job or two, and there are many.
pytestmark = [pytest.mark.system, pytest.mark.usefixtures("spark")]

BIG = 2**53 + 1
TABLE = pa.table({"userID": pa.array([1, 2], pa.int32()), "artist.id": [BIG, 7], "weight": [3, 4]})
ROWS = [(1, BIG, 3), (2, 7, 4)]


@pytest.mark.parametrize(
    ("name", "write"),
    [("a.parquet", pq.write_table), ("000000_0", pq.write_table), ("000001_0", orc.write_table)],
)
def test_columnar_files_keep_their_id_types(spark, tmp_path, name, write):
    write(TABLE, tmp_path / name)
    result = read(tmp_path)
    assert [result.source.id_type(role) for role in ("user", "item")] == [pa.int32(), pa.int64()]
    assert result.rows == ROWS


def test_parquet_files_are_matched_by_name_and_a_bad_row_names_its_file(spark, tmp_path):
    pq.write_table(TABLE.drop_columns("weight"), tmp_path / "a b.parquet")
    pq.write_table(TABLE.select([2, 1, 0]), tmp_path / "c.parquet")
    with pytest.raises(
        InputError, match=r"(?s)2 of 4 rows.*a b\.parquet: .*userID=1, .*weight=null"
    ):
        read(tmp_path)


def test_a_wide_parquet_file_from_pandas(spark, tmp_path):
    cells = {"a.b": [1, 0], "c`d": [None, 2.5], "e": [False, False]}
    pd.DataFrame(cells, index=["ann", "bob"]).to_parquet(tmp_path / "wide.parquet")
    assert read(tmp_path).rows == [("ann", "a.b", 1), ("bob", "c`d", 2.5)]


def test_a_catalog_table(spark):
    spark.sql("SELECT 1 AS user, 'a' AS item").createOrReplaceTempView("reading_plays")
    try:
        assert read("table:reading_plays").rows == [(1, "a", 1)]
    finally:
        spark.catalog.dropTempView("reading_plays")
    with pytest.raises(InputError, match="not in Spark's catalog"):
        read("table:reading_plays")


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
    result = read(written(tmp_path, {"a.jsonl": b"\n".join(lines)}), max_bad_rows=3)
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
    result = read(tmp_path, max_bad_rows=2)
    assert result.rows == [("1", "a", 1), ("3", "b", 3)]
    assert sorted((bad.file, bad.row) for bad in result.source.rejected_rows().collect()) == [
        (f"{tmp_path}/a.csv", "2,a,-2"),
        (f"{tmp_path}/may/b c.csv.gz", "4"),
    ]


def test_a_glob_whose_files_differ_names_the_odd_one(spark, tmp_path):
    written(tmp_path, {"a.csv": "user,item\n1,2\n3,4\n", "b.csv": "who,what\n1,2\n", "c.txt": "x"})
    with pytest.raises(InputError, match=r"b\.csv: its header differs"):
        read(f"{tmp_path}/*.csv")


def test_a_file_that_spark_cuts_into_pieces_loses_no_row(tmp_path, session_settings):
    lines = "".join(f"{n},a,{n}\r" for n in range(1000))
    path = written(tmp_path, {"a.csv": "Title\ruser,item,value\r" + lines})
    session_settings({"spark.sql.files.maxPartitionBytes": "4000"})
    result = read(path)
    assert result.source.parts[0].frame.rdd.getNumPartitions() == 3
    assert sorted(row[2] for row in result.rows) == list(range(1000))


def test_utf_16_needs_its_setting_and_has_a_size_limit(spark, tmp_path, monkeypatch):
    path = written(tmp_path, {"a.txt": "user\titem\r\n1\tBjörk\r\n".encode("utf-16")})
    with pytest.raises(InputError, match=r"input\.encoding.*utf-16"):
        read(path)
    assert read(path, encoding="utf-16").rows == [("1", "Björk", 1)]
    monkeypatch.setattr(line_reader, "LARGEST_WHOLE_FILE", 10)
    with pytest.raises(InputError, match=r"a\.txt is larger than"):
        read(path, encoding="utf-16")


def test_more_columns_than_spark_can_read(spark, tmp_path):
    count = 21_000
    header = "".join(f",band {n}" for n in range(count))
    path = written(tmp_path, {"a.csv": f"{header}\nann{',' * count}3\nbob{',0' * count}\n"})
    assert read(path).rows == [("ann", "band 20999", 3), ("bob", None, 0)]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"_SUCCESS": ""}, "holds no files"),
        ({"a.csv": "\n\n"}, "has no rows"),
        ({"a.xlsx": b"PK\x03\x04\xff"}, "a workbook or a zip"),
        ({"a.json": '[\n  {\n    "user": 1\n  }\n]'}, "not JSON Lines"),
        ({"a.json": '{"user": {"key": 1}, "item": 2}'}, "'user' has the type struct.*user.key"),
        ({"a.json": '{"user":' * 5000 + "1" + "}" * 5000}, "nested more than 100 deep"),
        ({"a.json": b"[" + b'{"user":1},' * 1_600_000 + b"{}]"}, "a line of 16 MiB"),
        ({"a.parquet": "x", "b.csv": "y"}, "several formats"),
        ({"a.parquet": "not really a Parquet file"}, r"cannot be read: .*a\.parquet"),
        ({"a.csv.gz": "user,item\n1,2\n"}, "cannot be read: .*gzip"),
    ],
)
def test_a_file_that_cannot_be_opened_gets_one_line(spark, tmp_path, contents, message):
    written(tmp_path, contents)
    with pytest.raises(InputError, match=message) as caught:
        read(tmp_path)
    assert "\n" not in str(caught.value)


def test_a_missing_file(spark, tmp_path):
    with pytest.raises(InputError, match=r"nothing\.csv does not exist"):
        read(tmp_path / "nothing.csv")


def test_times_do_not_depend_on_the_session_zone(tmp_path, session_settings):
    noon = datetime(2024, 3, 1, 12)
    times = {"zoned": [noon.replace(tzinfo=UTC)], "naive": [noon], "day": [date(2024, 3, 1)]}
    pq.write_table(pa.table({"user": [1], "item": [2], **times}), tmp_path / "a.parquet")
    session_settings({"spark.sql.session.timeZone": "Asia/Tokyo"})
    seconds = [read(tmp_path, time=name, keep_time=True).rows[0][3] for name in times]
    assert seconds == [1709294400, 1709294400, 1709251200]


def test_a_dataframe_with_decimal_and_float_ids(spark):
    schema = "user_id decimal(38,0), item_id double, value string"
    source = source_of(spark.createDataFrame([(Decimal(BIG), 7.0, "2")], schema))
    result = passed(source)
    assert [result.source.id_type(role) for role in ("user", "item")] == [pa.int64()] * 2
    assert result.rows == [(str(BIG), 7, 2)]
    bad = [
        (Decimal(1), 2.0**53, "1"),
        (Decimal(1), 7.5, "1"),
        (None, 1.0, "1"),
        (Decimal(1), 1.0, "x"),
    ]
    with pytest.raises(
        InputError, match=r"(?s)4 of 4 rows.*no user id.*item_id=7\.5.*Mend or remove"
    ):
        passed(source_of(spark.createDataFrame(bad, schema)))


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
    assert passed(open_pairs(spark, tmp_path / "pairs")).rows == [("1", "5", 1)]
    users = passed(open_users(spark, tmp_path / "users")).rows
    assert users == [("7", None, 1), ("ann", None, 1)]
    assert passed(open_pairs(spark, tmp_path / "empty")).rows == []
    assert read_item_ids(spark, tmp_path / "users").to_pylist() == ["ann", "7"]
    assert read_item_ids(spark, tmp_path / "empty").to_pylist() == []


def test_names_from_parquet_json_and_another_encoding(spark, tmp_path):
    pq.write_table(pa.table({"id": [1, 1, None], "title": ["b", "a", "c"]}), tmp_path / "a.parquet")
    written(tmp_path, {"a.json": '{"id": 1, "name": "a"}', "a.csv": b"id,name\n1,Bj\xf6rk\n"})

    def names(name, **values):
        return read_names(spark, tmp_path / name, InputSettings(**values)).to_pylist()

    assert names("a.parquet") == [{"item_id": 1, "name": "a"}]
    assert names("a.json") == [{"item_id": 1, "name": "a"}]
    assert names("a.csv", names_encoding="cp1252") == [{"item_id": "1", "name": "Björk"}]
    with pytest.raises(InputError, match=r"input\.names_encoding"):
        names("a.csv")


def test_the_real_files(spark, real_data):
    assert read(real_data / "lastfm-2k/user_artists.dat").tally.used == 92_834
    rows = read(real_data / "lastfm-germany").rows
    assert sum(row[2] for row in rows) == 15_189
    assert sum(row[1] is None for row in rows) == 31
    names = read_names(spark, real_data / "lastfm-2k/artists.dat", InputSettings())
    assert len(names) == 17_632
    assert {"+44", "-OZ-"} <= set(names["name"].to_pylist())


def test_a_gzip_file_that_is_cut_short_gets_a_short_message(tmp_path):
    text = "user,item\n" + "".join(f"{n},{n * 7919 % 1009}\n" for n in range(100_000))
    with pytest.raises(InputError, match=r"plays\.csv\.gz cannot be read") as error:
        read(written(tmp_path, {"plays.csv.gz": gzip.compress(text.encode())[:-5000]}))
    assert len(str(error.value)) < 700


def test_any_input_opens_as_a_frame_under_its_own_names(spark, tmp_path):
    written(tmp_path, {"a.csv": 'who,rank\n"a,b",1\n', "b.json": '{"who": "c", "rank": "2"}'})
    frame = open_frame(spark, [tmp_path / "a.csv", tmp_path / "b.json"])
    assert [row.asDict() for row in frame.collect()] == [
        {"who": "a,b", "rank": "1"},
        {"who": "c", "rank": "2"},
    ]


def test_executors_need_no_library_of_the_driver():
    code = "import sys, sparkcf.matrix.scan; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"clevercsv", "click", "pooch", "pydantic", "rich"} & set(loaded)
