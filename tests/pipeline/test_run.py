"""`run` and `recommend` from files to published tables."""

import json
from collections import Counter

import pyarrow.parquet as pq
import pytest

import sparkcf
from sparkcf import InputError, ItemModel, OutputError, SettingsError
from tests import reference
from tests.tables import LIST_COLUMNS, assert_rows, published, write_csv

ROWS = reference.random_rows(7)
TRAIN = reference.merged(ROWS)
TABLES = ("item_based_recommendations", "user_based_recommendations", "user_neighbours")
NEIGHBOUR_COLUMNS = ["item_id", "neighbour_id", "similarity", "support", "rank"]
DENIED, BLOCKED = [0, 21], [(-9, 14), (-6, 7), (0, 35)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    names = [(item, f"artist {item}") for item in range(0, 100, 7)]
    return {
        "plays": write_csv(folder / "plays.csv", [*ROWS, (3, 7, "oops")]),
        "names": write_csv(folder / "names.csv", [*names, names[1]], ["id", "name"]),
        "deny": write_csv(folder / "deny.csv", [[item] for item in DENIED], ["item"]),
        "blocks": write_csv(folder / "blocks.csv", BLOCKED, ["user", "item"]),
        "users": write_csv(folder / "users.csv", [[0], [1000]], ["user"]),
    }


@pytest.fixture(scope="module")
def ruled(spark, files, tmp_path_factory):
    output = tmp_path_factory.mktemp("ruled")
    settings = {"recommend.deny": files["deny"], "recommend.blocks": files["blocks"]}
    settings |= {"recommend.n": 4, "item.neighbours": 3, "input.max_bad_rows": 1}
    cached = set(spark.sparkContext._jsc.getPersistentRDDs().keys())
    sparkcf.run(
        spark,
        files["plays"],
        output,
        items=files["names"],
        run_date="2026-03-01",
        settings=settings,
    )
    assert set(spark.sparkContext._jsc.getPersistentRDDs().keys()) <= cached
    return output


def test_rules_choose_among_unchanged_scores(ruled):
    def barred(user, item):
        return item in DENIED or (user, item) in BLOCKED

    for table, scores in (
        ("item_based_recommendations", reference.item_scores(TRAIN, TRAIN, neighbours=3)),
        ("user_based_recommendations", reference.user_scores(TRAIN, TRAIN)),
    ):
        expected = reference.recommendation_rows(scores, TRAIN, TRAIN, n=4, barred=barred)
        assert_rows(published(ruled, table, LIST_COLUMNS), expected)


def test_a_denied_item_is_no_neighbour_and_lists_stay_full(ruled):
    permitted = set(reference.flipped(TRAIN)) - set(DENIED)
    expected = reference.item_neighbours(TRAIN, neighbours=3, permitted=permitted)
    rows = published(ruled, "item_neighbours", NEIGHBOUR_COLUMNS)
    assert_rows(rows, reference.neighbour_rows(expected))


def test_names_are_added_where_known(ruled):
    for table, prefix in (("item_neighbours", "neighbour"), (TABLES[0], "because_item")):
        for item, name in published(ruled, table, [f"{prefix}_id", f"{prefix}_name"]):
            assert name == (f"artist {item}" if item is not None and item < 100 else None)


def test_files_are_sorted_and_spark_reads_them(spark, ruled):
    for table in (*TABLES, "item_neighbours"):
        (file,) = (ruled / table).glob("*/*")
        rows = pq.read_table(file, partitioning=None)
        assert rows == rows.sort_by([(rows.column_names[0], "ascending"), ("rank", "ascending")])
    read_back = spark.read.parquet(str(ruled / TABLES[0])).drop("run_date").collect()
    assert sorted(map(tuple, read_back), key=repr) == published(ruled, TABLES[0])


def test_the_record_accounts_for_every_row(ruled):
    record = json.loads((ruled / "_runs/run_date=2026-03-01/run.json").read_text())
    counts = [record["input"][f"rows_{kind}"] for kind in ("read", "used", "filtered", "rejected")]
    zeros = sum(1 for row in ROWS if not row[2])
    assert counts == [len(ROWS) + 1, len(ROWS) - zeros, zeros, 1]
    assert record["settings"]["item"]["neighbours"] == 3
    assert "oops" in published(ruled, "rejected_rows", ["row"])[0][0]


def test_saved_models_give_the_runs_own_rows(spark, files, ruled, tmp_path):
    sparkcf.recommend(spark, ruled, files["plays"], tmp_path)
    for table in TABLES:
        assert published(tmp_path, table) == published(ruled, table)


def test_target_users_without_history_are_backfilled(spark, files, ruled, tmp_path):
    settings = {"recommend.users": files["users"]}
    sparkcf.recommend(spark, ruled, files["plays"], tmp_path, models="item", settings=settings)
    rows = published(tmp_path, TABLES[0])
    assert [row for row in rows if row[0] == 0] == [
        r for r in published(ruled, TABLES[0]) if r[0] == 0
    ]
    assert Counter((row[0], row[4]) for row in rows if row[0]) == {(1000, "popular"): 4}


def test_loading_names_what_is_missing_or_cannot_change(spark, files, ruled, tmp_path):
    with pytest.raises(InputError, match=r"no complete run for 2026-03-02.*2026-03-01"):
        ItemModel.load(spark, ruled, "2026-03-02")
    with pytest.raises(SettingsError, match="fitted with 3"):
        sparkcf.recommend(spark, ruled, files["plays"], tmp_path, settings={"item.neighbours": 9})
    with pytest.raises(OutputError, match="overlaps"):
        sparkcf.recommend(spark, ruled, files["plays"], ruled)


def test_filters_narrow_the_data_and_caps_only_the_fit(spark, tmp_path):
    totals = {item: sum(own.values()) for item, own in reference.flipped(TRAIN).items()}
    top = reference.best(totals, 12)
    history = {u: {i: v for i, v in own.items() if i in top} for u, own in TRAIN.items()}
    history = {user: own for user, own in history.items() if len(own) >= 3}
    capped = {user: {i: own[i] for i in reference.best(own, 4)} for user, own in history.items()}
    for item, listeners in reference.flipped(capped).items():
        for place, user in enumerate(sorted(listeners)):
            if (place + 1) * 6 // len(listeners) == place * 6 // len(listeners):
                del capped[user][item]
    assert max(map(len, reference.flipped(capped).values())) == 6

    limits = {"top_items": 12, "min_user_items": 3, "max_user_items": 4, "max_item_listeners": 6}
    settings = {"filter": limits, "engine.block_size": 200, "item.scoring": "learned"}
    plays, output = write_csv(tmp_path / "plays.csv", ROWS), tmp_path / "out"
    counts = sparkcf.run(spark, plays, output, models="item", settings=settings)["input"]
    scores = reference.item_scores(capped, history, scoring="learned")
    expected = reference.recommendation_rows(scores, capped, history)
    assert_rows(published(output, TABLES[0], LIST_COLUMNS), expected)
    used = sum(1 for user, item, _ in ROWS if item in capped.get(user, ()) and _)
    assert (counts["rows_used"], counts["rows_filtered"]) == (used, len(ROWS) - used)

    sparkcf.recommend(spark, output, plays, tmp_path / "again")
    again = [row for row in published(tmp_path / "again", TABLES[0]) if row[0] in history]
    assert again == published(output, TABLES[0])


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [(0, InputError, "no plays left"), (1, OutputError, "No user got")],
)
def test_an_empty_result_is_refused(spark, tmp_path, value, error, message):
    plays = write_csv(tmp_path / "plays.csv", [(1, "a", value), (1, "b", value)])
    with pytest.raises(error, match=message):
        sparkcf.run(spark, plays, tmp_path / "out", models="item")
    assert not (tmp_path / "out").exists()


def test_a_dataframe_of_ratings_stays_ratings(spark, tmp_path):
    path = write_csv(tmp_path / "ratings.csv", reference.random_rows(7, values=(1, 2, 4, 5)))
    ratings = sparkcf.read_interactions(spark, path, kind="ratings")
    record = sparkcf.run(spark, ratings, tmp_path / "out", models="item", neighbours_only=True)
    assert (record["settings"]["input"]["kind"], record["liked_from"]) == ("ratings", 3)
