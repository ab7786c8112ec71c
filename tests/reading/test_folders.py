"""Paths, folders and partitions."""

from datetime import date, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sparkcf.errors import InputError
from tests.reading.helpers import read, written

pytestmark = pytest.mark.usefixtures("spark")
CSV = "user,item\n1,2\n"


def parquet(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"user": [1], "item": [2]} | columns), path)


def test_a_path_that_exists_means_itself(tmp_path):
    files = {"in[1].csv": CSV, "in1.csv": "user,item\n3,4\n", "at/10:00.csv": "user,item\n5,6\n"}
    written(tmp_path, files | {"at/[1] 10:00/a.csv": CSV})
    assert read(tmp_path / "at/[1] 10:00/a.csv").rows == [("1", "2", 1)]
    assert read(tmp_path / "in[1].csv").rows == [("1", "2", 1)]
    assert read(tmp_path / "in[0-9].csv").rows == [("3", "4", 1)]
    assert read(tmp_path / "at/10:00.csv").rows == [("5", "6", 1)]


def test_partition_values_are_ids_as_they_are_written(tmp_path):
    for item in ("007", "7"):
        (tmp_path / f"item_id={item}").mkdir()
        pq.write_table(pa.table({"user": [1]}), tmp_path / f"item_id={item}/a.parquet")
    assert read(tmp_path).rows == [(1, "007", 1), (1, "7", 1)]


@pytest.mark.parametrize(
    ("marker", "location", "kind"),
    [
        ("data/_delta_log/0.json", "data", "Delta"),
        ("data/_delta_log/0.json", "data/day=1", "Delta"),
        ("data/_delta_log/0.json", "data/*/*.parquet", "Delta"),
        ("metadata/v1.metadata.json", "data", "Iceberg"),
        ("metadata/v1.metadata.json", ".", "Iceberg"),
    ],
)
def test_the_files_of_a_table_format_are_refused(tmp_path, marker, location, kind):
    parquet(tmp_path / "data/day=1/a.parquet")
    written(tmp_path, {marker: "{}"})
    with pytest.raises(InputError, match=f"{kind} table.*table:DATABASE"):
        read(tmp_path / location)


@pytest.mark.parametrize("flaw", ["b.parquet", "day=2/_temporary/0", "link.parquet"])
def test_a_folder_that_is_not_whole_is_refused(tmp_path, flaw):
    parquet(tmp_path / "day=1/a.parquet")
    if flaw == "link.parquet":
        (tmp_path / "day=1" / flaw).symlink_to(tmp_path / "nothing")
    else:
        written(tmp_path / "day=1" if flaw == "b.parquet" else tmp_path, {flaw: ""})
    with pytest.raises(InputError, match=flaw.partition("/")[0]):
        read(tmp_path)


@pytest.fixture
def march(tmp_path):
    """A folder for each day, with a file that cannot be read in an old one."""
    for day in range(20, 32):
        parquet(tmp_path / f"dt=2024-03-{day}/a.parquet", ts=[datetime(2024, 3, day, 12)])
    written(tmp_path, {"dt=2024-03-01/a.parquet": "broken"})
    return tmp_path


def test_a_window_opens_no_folder_far_outside_it(march):
    result = read(march, window_days=3, run_date=date(2024, 3, 27))
    assert (result.tally.used, result.tally.read) == (3, 5)
    assert result.source.rows_by_day() == {f"2024-03-{day}": 1 for day in (25, 26, 27)}
    assert read(march, window_days=3, time="dt").tally.read == 3


def test_a_filter_opens_no_folder_that_it_rules_out(march):
    assert read(f"{march}/dt=*", where="dt >= '2024-03-30' AND user = 1").tally.read == 2


def test_folders_that_are_not_of_their_rows_dates_are_all_read(tmp_path):
    for day in (1, 25):
        path = tmp_path / f"signup_date=2024-03-{day:02}/a.parquet"
        parquet(path, ts=[datetime(2024, 3, 30)])
    assert read(tmp_path, window_days=7).tally.used == 2


def test_text_in_folders_by_year_month_and_day(tmp_path):
    files = {f"year=2024/month=03/day={day:02}/a.csv": CSV for day in (30, 31)}
    written(tmp_path, files | {"year=2023/month=03/day=31/a.csv": "another,header\n"})
    assert read(tmp_path, window_days=1).tally.used == 1


def test_a_window_skips_the_partitions_of_a_catalog_table(spark, march):
    spark.sql(
        "CREATE TABLE reading_march (user long, item long, ts timestamp_ntz, dt string) "
        f"USING parquet PARTITIONED BY (dt) LOCATION '{march}'"
    )
    try:
        spark.catalog.recoverPartitions("reading_march")
        result = read("table:reading_march", since=date(2024, 3, 31) - timedelta(2))
        assert (result.tally.used, result.tally.read) == (3, 4)
    finally:
        spark.sql("DROP TABLE reading_march")
