import html
import json
import re
import shutil
import sys
from datetime import UTC, date, datetime

import pytest
from click.testing import CliRunner

from sparkcf.cli import viewing
from sparkcf.errors import InputError, OutputError, SetupError
from sparkcf.publishing import layout
from sparkcf.viewing.report import write_report
from tests.viewing.published import DAY, DAY_BEFORE, publish, publish_evaluation, with_rows

ONE_TABLE = with_rows(layout.ITEM_NEIGHBOURS, [(1, 2, 0.5, 1, 1)])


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


def test_no_secret_of_an_old_record_is_shown(tmp_path):
    for day, secret in ((DAY_BEFORE, "hunter1"), (DAY, "hunter2")):
        address = f"s3a://key:{secret}@bucket/plays"
        settings = {
            "item": {"shrink": 12},
            "input": {"password": secret},
            "recommend": {"deny": address},
            "warehouse": {"jdbc_url": f"jdbc:db://host/db?passwd={secret}"},
        }
        publish(tmp_path, day, tables=ONE_TABLE, settings=settings)
        path = tmp_path / layout.record_path(day)
        path.write_text(path.read_text().replace("plays.csv", address))
    publish_evaluation(tmp_path, input={"location": address}, test={"location": [address]})
    page = write_report(tmp_path)
    assert "hunter" not in page.read_text("utf-8")
    assert "item.shrink 12" in words(page)
    assert "warehouse.jdbc_url not shown" in words(page)
    assert "run on s3a://bucket/plays" in words(page)


def test_a_night_like_the_last_is_healthy(tmp_path):
    checks = [{"name": "max_drop", "status": "passed", "summary": "The rows held up."}]
    publish(tmp_path, DAY_BEFORE, tables=ONE_TABLE)
    # A setting that the older release did not have is at its default, so it has not changed.
    settings = {"item": {"neighbours": 3}, "recommend": {"n": 2}, "check": {"max_drop": 0.5}}
    now = datetime.now(UTC).isoformat()
    publish(tmp_path, tables=ONE_TABLE, checks=checks, settings=settings, finished_at=now)
    text = words(write_report(tmp_path))
    assert "Published and healthy" in text
    assert "check.max_drop passed The rows held up." in text
    assert "Rows used 104 104" in text
    assert "Settings that changed None." in text


def test_a_bad_night_opens_with_what_is_wrong(tmp_path):
    settings = {"item": {"neighbours": 9, "shrink": 5}, "recommend": {"n": 2}}
    other = with_rows(layout.ITEM_NEIGHBOURS, [(1, 3, 0.5, 1, 1)])
    publish(publish(tmp_path, DAY_BEFORE), tables=other, settings=settings, warnings=["No model."])
    path = tmp_path / layout.record_path(DAY)
    path.write_text(path.read_text().replace('"rows_used": 104', '"rows_used": 52'))
    opening = words(write_report(tmp_path)).partition("Change since")[0]
    for said in (
        "Published, but worth a look",
        "days before this page was written",
        "Rows used fell by 50%, from 104 to 52.",
        "The table user_neighbours is missing.",
        "Item neighbours: 100% of the entries were replaced.",
        "No model.",
        "2 settings changed.",
        "item.neighbours 9 3 item.shrink 5 0.0",
        "recorded no checks",
    ):
        assert said in opening


def test_each_table_goes_by_the_settings_of_the_job_that_made_it(tmp_path):
    publish(tmp_path, DAY_BEFORE, tables=ONE_TABLE)
    first = json.loads((tmp_path / layout.record_path(DAY_BEFORE)).read_text())
    publish(tmp_path, tables=ONE_TABLE, settings={"item": {"neighbours": 77}})
    path = tmp_path / layout.record_path(DAY)
    record = json.loads(path.read_text()) | {"run_id": "b", "earlier_runs": {"a": first}}
    record["tables"][layout.ITEM_NEIGHBOURS]["run_id"] = "a"
    path.write_text(json.dumps(record | {"saved": {layout.HISTORY: {"run_id": "b"}}}))
    text = words(write_report(tmp_path))
    assert "Settings that changed None." in text
    assert "item.neighbours 3" in text
    assert "Job 2 of 2" in text


def test_the_published_model_is_marked_and_the_groups_of_users_are_apart(tmp_path):
    more = [
        ("item (accurate)", "ndcg", 10, 0.3, None, None, 45),
        ("item (accurate)", "ndcg_without_history", 10, 0.01, None, None, 30),
    ]
    models = {"item": {"neighbours": 10}, "item (accurate)": {"neighbours": 3}}
    users = {"with_history": 15, "without_history": 30}
    publish(tmp_path, tables=ONE_TABLE)
    publish_evaluation(tmp_path, more=more, models=models, test_users=users)
    text = words(write_report(tmp_path))
    assert "All 45 test users popular item user item (accurate) (published) nDCG@10" in text
    assert re.search(r"without history \(30\) [a-z() ]+ nDCG@10 0.0100", text)
    assert "nDCG. How near the top" in text


def test_only_a_report_is_replaced_by_a_report(bare, tmp_path):
    assert write_report(bare) == write_report(bare)
    (tmp_path / "index.html").write_text("my site")
    with pytest.raises(OutputError, match="in the way"):
        write_report(bare, destination=tmp_path / "index.html")
    assert (tmp_path / "index.html").read_text() == "my site"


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
    with pytest.raises(SetupError, match=r"needs matplotlib.*pip install matplotlib"):
        write_report(out)
