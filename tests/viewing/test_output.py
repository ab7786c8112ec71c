import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from sparkcf.errors import InputError
from sparkcf.publishing import layout
from sparkcf.publishing.records import choose_date
from sparkcf.viewing import tables
from sparkcf.viewing.output import OutputFolder
from sparkcf.viewing.show import show_item
from tests.viewing.published import DAY, DAY_BEFORE, publish, publish_evaluation


def test_the_latest_complete_date_is_the_default(out):
    publish(out, DAY_BEFORE)
    assert choose_date(OutputFolder(out), None) == DAY
    assert choose_date(OutputFolder(out), "2024-05-01") == DAY_BEFORE


def test_a_date_without_its_record_is_never_read(out):
    publish(out, DAY_BEFORE)
    publish_evaluation(out, DAY)
    (out / layout.record_path(DAY)).unlink()
    assert choose_date(OutputFolder(out), None) == DAY_BEFORE
    with pytest.raises(InputError, match=r"no complete run for 2024-05-02.*2024-05-01"):
        show_item(out, 1, DAY)


def test_a_uri_names_the_same_folder(tmp_path):
    out = publish(tmp_path / "my results")
    assert OutputFolder(out.as_uri()).dates() == [DAY]


def test_a_folder_without_runs_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no complete run"):
        show_item(tmp_path / "nowhere", 1)
    with pytest.raises(InputError, match="Cannot open"):
        show_item("unknown://somewhere", 1)


def test_a_newer_format_is_refused(tmp_path):
    publish(tmp_path, format_version=layout.FORMAT_VERSION + 1)
    with pytest.raises(InputError, match="Upgrade sparkcf"):
        show_item(tmp_path, 1)


@pytest.mark.parametrize(
    "path",
    [
        layout.record_path(DAY),
        f"{layout.partition(layout.ITEM_NEIGHBOURS, DAY)}/part-0.parquet",
        f"{layout.partition(layout.HISTORY, DAY)}/items.parquet",
    ],
)
def test_a_damaged_file_gets_a_clear_error(out, path):
    (out / path).write_text("half a fi")
    with pytest.raises(InputError, match="damaged"):
        show_item(out, 1)


def test_a_deleted_table_is_not_taken_for_an_empty_one(out):
    shutil.rmtree(out / layout.ITEM_NEIGHBOURS)
    with pytest.raises(InputError, match="files are gone"):
        show_item(out, 1)


def test_files_left_by_an_earlier_job_of_that_date_are_ignored(out):
    publish(out, tables={})
    with pytest.raises(InputError, match="no item_neighbours table"):
        show_item(out, 1)


def test_a_run_replaced_while_it_is_read_is_noticed(out):
    with pytest.raises(InputError, match="replaced"), OutputFolder(out).open_run():
        publish(out, finished_at="later")


@pytest.mark.parametrize("statistics", [True, False])
@pytest.mark.parametrize(
    "keys", [pa.array([-3, 0, 7, 2**53 + 1]), pa.array(["007", "7", "NA", "z", "Ö", "𝄞"])]
)
def test_lookup_finds_whole_lists_across_batches_and_row_groups(
    tmp_path, monkeypatch, keys, statistics
):
    monkeypatch.setattr(tables, "LOOKUP_BATCH_ROWS", 3)
    rows = [{"id": key, "rank": rank} for key in keys.to_pylist() for rank in range(5)]
    path = tmp_path / "part.parquet"
    pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=8, write_statistics=statistics)
    table = tables.StoredTable.at(fs.LocalFileSystem(), str(tmp_path))
    for key in keys.to_pylist():
        assert table.lookup("id", str(key), ["id", "rank"]) == [r for r in rows if r["id"] == key]
    for absent in ("07", "5", "x", str(10**30)):
        assert table.lookup("id", absent, ["rank"]) == []


@pytest.mark.parametrize(
    ("given", "integer", "text"),
    [(7, 7, "7"), ("7", 7, "7"), (7.0, 7, "7"), ("7.0", 7, "7.0"), ("007", None, "007")],
)
def test_an_id_is_matched_by_the_same_rule_as_in_a_job(given, integer, text):
    assert tables.stored_id(given, pa.int64()) == integer
    assert tables.stored_id(given, pa.string()) == text
