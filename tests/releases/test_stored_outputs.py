"""What release 0.1.0 stored still opens, gives its own rows back, and takes a new date."""

import csv
import shutil
from pathlib import Path

import pytest

import sparkcf
from sparkcf import ItemModel, UserModel, read_interactions
from tests.tables import LIST_COLUMNS, assert_rows, published

RELEASE = Path(__file__).parent / "0.1.0"
PLAYS, ARTISTS = RELEASE / "plays.csv", RELEASE / "artists.csv"
NEIGHBOUR_COLUMNS = ["neighbour_id", "similarity", "support", "rank"]
MODELS = {"item": ItemModel, "user": UserModel}


@pytest.fixture(params=["defaults", "accurate"])
def stored(request, tmp_path):
    return shutil.copytree(RELEASE / request.param, tmp_path / "out")


def assert_model_gives_the_stored_rows(spark, family, folder, output):
    with MODELS[family].load(spark, folder) as model:
        lists = model.recommend(read_interactions(spark, PLAYS), n=5).select(LIST_COLUMNS)
        assert_rows(lists, published(output, f"{family}_based_recommendations", LIST_COLUMNS))
        columns = [f"{family}_id", *NEIGHBOUR_COLUMNS]
        assert_rows(model.neighbours, published(output, f"{family}_neighbours", columns))


def test_recommend_gives_the_stored_rows(spark, stored, tmp_path):
    sparkcf.recommend(spark, stored, PLAYS, tmp_path / "again")
    for table in ("item_based_recommendations", "user_based_recommendations", "user_neighbours"):
        assert_rows(published(tmp_path / "again", table), published(stored, table))


@pytest.mark.parametrize("family", MODELS)
def test_a_runs_model_loads(spark, stored, family):
    assert_model_gives_the_stored_rows(spark, family, stored, stored)


@pytest.mark.parametrize("family", MODELS)
def test_a_model_saved_alone_loads(spark, family):
    folder = RELEASE / f"saved-{family}-model"
    assert_model_gives_the_stored_rows(spark, family, folder, RELEASE / "defaults")


def test_show_report_and_export_read_it(command, stored):
    neighbours = published(stored, "item_neighbours", ["item_id", "rank", "neighbour_name"])
    nearest = next(name for item, rank, name in neighbours if (item, rank) == (108, 1))
    assert nearest in command("show", stored, "--item", "Band 108").out
    lists = published(stored, "item_based_recommendations", ["user_id", "rank", "item_name"])
    first_users = [name for user, _, name in lists if user == 1]
    shown = command("show", stored, "--user", 1).out
    assert all(name in shown for name in first_users)

    assert nearest in Path(command("report", stored).out.strip()).read_text("utf-8")

    sheets = {Path(line).stem: Path(line) for line in command("export", stored).out.splitlines()}
    assert len(sheets) == 6
    rows = csv.reader(sheets["item_based_recommendations"].read_text("utf-8-sig").splitlines())
    assert ["1", *first_users] in list(rows)


def test_a_new_date_is_added_beside_it(spark, command, stored):
    before = {path: path.read_bytes() for path in stored.rglob("*.*")}
    sparkcf.run(spark, PLAYS, stored, items=ARTISTS, run_date="2026-01-02")
    assert {path: path.read_bytes() for path in before} == before
    both = spark.read.parquet(str(stored / "item_based_recommendations"))
    assert {str(row.run_date) for row in both.collect()} == {"2026-01-01", "2026-01-02"}
    assert "2026-01-01" in Path(command("report", stored).out.strip()).read_text("utf-8")
