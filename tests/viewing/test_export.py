import csv
from pathlib import Path

import pytest
from click.testing import CliRunner

from sparkcf.cli import viewing
from sparkcf.errors import OutputError
from sparkcf.publishing import layout
from sparkcf.viewing import spreadsheet
from sparkcf.viewing.export import write_export
from sparkcf.viewing.matrices import Matrices
from sparkcf.viewing.output import OutputFolder
from tests.viewing.published import SCRIPT, publish, with_rows


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_lists_are_written_by_rank(tmp_path, caplog):
    out = publish(tmp_path / "out", histories=None)
    result = CliRunner().invoke(viewing.export, [str(out)], catch_exceptions=False)
    files = {Path(line).stem: Path(line) for line in result.stdout.splitlines()}
    assert sorted(files.values()) == sorted((out / "_exports" / "2024-05-02").glob("*.csv"))
    assert "output.history = false" in caplog.text

    assert read(files[layout.ITEM_NEIGHBOURS])[2:] == [
        ["Björk", "The Beatles", "", ""],
        ["'+44", "'7", "", ""],
        [f"'{SCRIPT}", "The Beatles", "", ""],
        ["Nirvana (id 5)", "'+44", "", ""],
        ["Nirvana (id 6)", "Björk", "", ""],
    ]
    assert read(files[layout.USER_NEIGHBOURS]) == [["user", "rank 1"], ["10", "20"], ["20", "10"]]
    assert files[layout.USER_RECOMMENDATIONS].read_bytes() == (
        b'\xef\xbb\xbf"user","rank 1"\n10,"\'+44"\n20,"Nirvana (id 6)"\n'
    )


def test_a_large_run_is_refused_before_anything_is_written(tmp_path):
    out = publish(tmp_path, items=[(i, None, 1) for i in range(4000)])
    with pytest.raises(OutputError, match="4,001 rows and 4,001 columns") as error:
        write_export(out)
    assert "item_neighbours/run_date=2024-05-02" in str(error.value)
    assert not (out / "_exports").exists()


def test_long_lists_are_refused_too(tmp_path, monkeypatch):
    monkeypatch.setattr(spreadsheet, "MAX_COLUMNS", 3)
    with pytest.raises(OutputError, match=r"item_neighbours\.csv would have 7 rows and 4 columns"):
        write_export(publish(tmp_path, histories=None))


def test_an_export_cannot_land_in_a_tables_folder(out):
    with pytest.raises(OutputError, match="inside a table's folder"):
        write_export(out, destination=out / layout.ITEM_NEIGHBOURS)


def test_a_new_export_of_a_date_leaves_no_stale_file(tmp_path):
    write_export(publish(tmp_path, histories=None))
    fewer = with_rows(layout.USER_NEIGHBOURS, [(10, 20, 0.5, 2, 1)])
    (written,) = write_export(publish(tmp_path, tables=fewer, histories=None))
    assert list(written.parent.glob("*.csv")) == [written]


def test_items_that_a_filter_removed_do_not_count_against_the_limit(tmp_path):
    out = publish(tmp_path, items=[(i, None, int(i in (5, 9))) for i in range(4000)])
    with OutputFolder(out).open_run() as run:
        matrices = Matrices.of(run)
    matrices.check_size()
    assert matrices.model_items["item_id"].to_pylist() == [5, 9]


def test_a_file_that_sparkcf_did_not_write_is_never_replaced(tmp_path):
    out, sheets = publish(tmp_path / "out", histories=None), tmp_path / "sheets"
    sheets.mkdir()
    (sheets / "user_neighbours.csv").write_text("mine")
    with pytest.raises(OutputError, match=r"user_neighbours\.csv is in the way"):
        write_export(out, destination=sheets)
    assert [path.read_text() for path in sheets.iterdir()] == ["mine"]


def test_an_edited_sheet_is_neither_replaced_nor_removed(tmp_path):
    edited, *_ = write_export(publish(tmp_path, histories=None))
    edited.write_bytes(edited.read_bytes() + b"my notes")
    with pytest.raises(OutputError, match="in the way"):
        write_export(tmp_path)
    fewer = with_rows(layout.USER_NEIGHBOURS, [(10, 20, 0.5, 2, 1)])
    write_export(publish(tmp_path, tables=fewer, histories=None))
    assert edited.read_bytes().endswith(b"my notes")


def test_an_item_that_the_dates_last_job_did_not_see_goes_by_its_id(tmp_path):
    tables = with_rows(layout.ITEM_NEIGHBOURS, [(1, 99, 0.5, 1, 1)])
    (sheet,) = write_export(publish(tmp_path, tables=tables, histories=None))
    assert read(sheet)[1] == ["The Beatles", "99"]


def test_a_model_of_order_has_no_matrices(tmp_path, caplog):
    written = write_export(publish(tmp_path, settings={"item": {"similarity": "sequence"}}))
    assert sorted(path.stem for path in written) == sorted(layout.RESULTS)
    assert "order of plays" in caplog.text
