import html
import re
import shutil
import sys
from datetime import date

import pytest
from click.testing import CliRunner

from sparkcf.cli import viewing
from sparkcf.errors import InputError, OutputError, SetupError
from sparkcf.publishing import layout
from sparkcf.viewing.report import write_report
from tests.viewing.published import DAY, DAY_BEFORE, publish, publish_evaluation, with_rows


def words(path):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", path.read_text("utf-8"))).split())


@pytest.fixture
def bare(tmp_path):
    """A run without tables, whose report has few charts to draw."""
    return publish(tmp_path / "out", tables={})


def test_the_command_writes_the_figures_and_prints_the_path(out):
    rows = [(10, 4, 0.9, 1, "model", 1), (10, 6, 0.8, 2, "model", 1), (20, 1, 0.7, 1, "model", 3)]
    publish(out, DAY_BEFORE, tables=with_rows(layout.ITEM_RECOMMENDATIONS, rows))
    result = CliRunner().invoke(viewing.report, [str(out)], catch_exceptions=False)
    path = out / "_reports" / "2024-05-02.html"
    assert result.stdout == f"{path}\n"
    text = words(path)
    assert "of the matrix is filled 25.0%" in text
    assert "Item-based lists 3 5 2 25.0% 40.0% 1" in text
    assert "Change since 2024-05-01" in text
    assert "Item-based lists 3 33.3% 75.0% 0.0% 50.0%" in text
    assert "9.0 s in all" in text


def test_a_cleared_out_earlier_run_does_not_stop_the_report(tmp_path):
    tables = with_rows(layout.USER_NEIGHBOURS, [(10, 20, 0.5, 2, 1)])
    publish(publish(tmp_path, tables=tables), DAY_BEFORE, tables=tables)
    shutil.rmtree(tmp_path / layout.partition(layout.USER_NEIGHBOURS, DAY_BEFORE))
    assert "no table in common" in words(write_report(tmp_path))


def test_the_latest_evaluation_not_after_the_run_is_used(bare):
    publish_evaluation(bare, date(2024, 4, 1), ndcg=0.11)
    publish_evaluation(bare, DAY_BEFORE, ndcg=0.22)
    publish_evaluation(bare, date(2024, 6, 1), ndcg=0.33)
    text = words(write_report(bare))
    assert "evaluation of 2024-05-01, which is not this run's date" in text
    assert "nDCG@10 0.0800 [0.0700, 0.0900] 0.2200 [0.2100, 0.2300]" in text


def test_a_later_evaluation_in_another_folder_is_used(bare, tmp_path):
    other = publish_evaluation(tmp_path / "other", date(2024, 6, 1))
    assert "evaluation of 2024-06-01" in words(write_report(bare, evaluation=other))
    with pytest.raises(InputError, match="holds no complete evaluation"):
        write_report(bare, evaluation=tmp_path / "nowhere")


def test_an_evaluation_alone_gives_a_report(tmp_path):
    text = words(write_report(publish_evaluation(tmp_path)))
    assert "Evaluation of 2024-05-02" in text
    assert "RMSE 0.9000" in text


def test_settings_that_can_hold_accounts_are_left_out(tmp_path):
    settings = {"item": {"shrink": 12}, "input": {"password": "hunter2"}}
    text = words(write_report(publish(tmp_path, tables={}, settings=settings)))
    assert "item.shrink 12" in text
    assert "hunter2" not in text


@pytest.mark.parametrize(
    "inside",
    [layout.ITEM_NEIGHBOURS, layout.partition(layout.RUNS, DAY), "../x/run_date=2024-01-01"],
)
def test_a_report_cannot_land_in_a_tables_folder(out, inside):
    with pytest.raises(OutputError, match="inside a table's folder"):
        write_report(out, destination=out / inside / "report.html")


def test_a_place_that_cannot_be_written_gets_a_clear_error(bare, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OutputError, match="Cannot write"):
        write_report(bare, destination=tmp_path / "file" / "report.html")


def test_a_missing_extra_says_how_to_install_it(out, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(SetupError, match=r"needs matplotlib.*pip install 'sparkcf\[report\]'"):
        write_report(out)
