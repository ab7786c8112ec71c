"""Whole jobs on one output: a model belongs to the run that made it, and bad nights stay out."""

import shutil

import pytest

import sparkcf
from sparkcf import CheckError, InputError, OutputError
from sparkcf.publishing import layout
from sparkcf.publishing.records import run_of
from tests import reference
from tests.publishing.helpers import DAY_1, DAY_2, ITEMS, USERS, latest, snapshot
from tests.system.results import record
from tests.tables import published, write_csv

ROWS = reference.random_rows(7, values=(1, 2, 3, 5, 40))
DENIED = [0, 21]


@pytest.fixture(scope="module")
def plays(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("plays") / "plays.csv", ROWS)


@pytest.fixture(scope="module")
def two_runs(spark, plays, tmp_path_factory):
    """One date, with a run for each model. Only the item model's has rules."""
    output = tmp_path_factory.mktemp("two_runs")
    denied = [[item] for item in DENIED]
    deny = write_csv(tmp_path_factory.mktemp("rules") / "deny.csv", denied, ["item"])
    rules = {"recommend.deny": deny, "recommend.n": 5, "output.keep_dates": 1}
    sparkcf.run(spark, plays, output, models="item", run_date=DAY_1, settings=rules)
    sparkcf.run(spark, plays, output, models="user", run_date=DAY_1)
    return output


def test_the_record_says_which_run_made_each_table_and_model(two_runs):
    both = record(two_runs, DAY_1)
    assert set(both["tables"]) == set(layout.RESULTS)
    names = (ITEMS, "_models/item", USERS, "_models/user")
    assert [run_of(both, name)["settings"]["recommend"]["n"] for name in names] == [5, 5, 20, 20]
    assert [check["name"] for check in both["checks"]] == ["min_rows", "max_drop", "last_day"]


def test_each_model_is_scored_under_its_own_runs_settings(spark, plays, two_runs, tmp_path):
    scored = sparkcf.recommend(spark, two_runs, plays, tmp_path)
    for table in (ITEMS, USERS):
        assert published(tmp_path, table) == published(two_runs, table)
    assert not {item for (item,) in published(tmp_path, ITEMS, ["item_id"])} & set(DENIED)
    assert scored["scored_apart"]["user"]["settings"]["recommend"]["n"] == 20
    assert scored["settings"]["output"]["keep_dates"] is None


def test_recommend_does_not_replace_a_runs_tables(spark, plays, two_runs, tmp_path):
    output = shutil.copytree(two_runs, tmp_path / "out")
    with pytest.raises(OutputError, match="`sparkcf run` made for 2026-03-01"):
        sparkcf.recommend(spark, two_runs, plays, output, models="user", run_date=DAY_1)
    assert snapshot(output) == snapshot(two_runs)


def test_a_night_that_lost_its_input_changes_nothing(spark, two_runs, tmp_path):
    before, few = snapshot(two_runs), write_csv(tmp_path / "few.csv", ROWS[:20])
    with pytest.raises(CheckError, match=f"20 rows, against {len(ROWS):,} on {DAY_1}"):
        sparkcf.run(spark, few, two_runs, run_date=DAY_2)
    assert (snapshot(two_runs), latest(two_runs)) == (before, DAY_1)


def test_a_text_id_after_integer_ids_is_named(spark, two_runs, tmp_path):
    plays = write_csv(tmp_path / "plays.csv", [*ROWS, ("guest", 7, 1)])
    with pytest.raises(InputError, match=r"'guest'.*input\.user_type"):
        sparkcf.run(spark, plays, two_runs, run_date=DAY_2)


def test_a_day_of_digits_fits_an_output_of_text_ids(spark, plays, tmp_path):
    options = {"models": "item", "neighbours_only": True}
    frame = spark.createDataFrame([*ROWS, (1, "gift", 1.0)], "user long, item string, count double")
    sparkcf.run(spark, frame, tmp_path, run_date=DAY_1, **options)
    sparkcf.run(spark, [plays], tmp_path, run_date=DAY_2, **options)
    both = spark.read.parquet(str(tmp_path / layout.ITEM_NEIGHBOURS))
    assert both.where("item_id = '7'").select("run_date").distinct().count() == 2


def test_a_window_whose_last_day_is_missing_is_refused(spark, tmp_path):
    rows = [(*row, f"{DAY_1} 12:00:00") for row in ROWS]
    plays = write_csv(tmp_path / "plays.csv", rows, ["user", "item", "count", "time"])
    window = {"input.window_days": 7}
    with pytest.raises(CheckError, match=f"{DAY_2}, has 0 rows.*{DAY_1}, with {len(ROWS):,}"):
        sparkcf.run(spark, plays, tmp_path / "out", run_date=DAY_2, settings=window)
    assert not (tmp_path / "out").exists()
