import json
import statistics
from datetime import UTC, datetime, timedelta

import pytest

import sparkcf
from sparkcf.settings.job import Settings
from sparkcf.settings.loading import chosen_settings
from sparkcf.settings.validation import validated
from tests import reference
from tests.tables import frame, published, write_csv

ROWS = reference.random_rows(8, values=(1, 2, 3, 4, 5))


def test_nothing_is_fitted_or_filtered_on_test_rows(spark, tmp_path):
    """The test rows would change the top items, and the scores, if they were seen."""
    held = reference.random_rows(9, users=35, values=(1, 5)) + [
        (u, 133, 5.0) for u in range(0, 60, 3)
    ]
    record = sparkcf.evaluate(
        spark,
        write_csv(tmp_path / "train.csv", [*ROWS, (0, 0, "five")]),
        tmp_path / "out",
        test=write_csv(tmp_path / "test.csv", held),
        models="item",
        settings={
            "input.kind": "ratings",
            "filter.top_items": 12,
            "input.max_bad_rows": 1,
            "evaluate.cutoffs": [3],
        },
    )
    everything, test = reference.merged(ROWS, "ratings"), reference.merged(held, "ratings")
    top = reference.best(
        {i: sum(own.values()) for i, own in reference.flipped(everything).items()}, 12
    )
    train = {u: {i: v for i, v in own.items() if i in top} for u, own in everything.items()}
    history = {user: everything.get(user, {}) for user in test}
    good = {u: {i for i, v in own.items() if v >= 3} - set(history[u]) for u, own in test.items()}
    found = {(row["model"], row["metric"]): row["value"] for row in record["results"]}
    likes = reference.likes(train, 3)
    for model, (scores, counted) in {
        "item": (reference.item_scores(likes, reference.likes(history, 3)), likes),
        "popular": ({user: {} for user in test}, train),
    }.items():
        lists = {row[:2] for row in reference.recommendation_rows(scores, counted, history, n=3)}
        recalls = [statistics.mean((u, i) in lists for i in own) for u, own in good.items() if own]
        assert found[model, "recall"] == pytest.approx(statistics.mean(recalls))
    assert record["relevant_from"] == 3  # the middle of the scale
    for model in ("item", "baseline"):
        assert 0 < found[model, "mae"] <= found[model, "rmse"]

    (stored,) = tmp_path.glob("out/_runs/*/[!_]*")
    assert (stored.name, json.loads(stored.read_text())) == ("evaluation.json", record)
    rows = published(tmp_path / "out", "evaluation", ["model", "metric", "value"])
    assert {row[:2]: row[2] for row in rows} == found
    ((rejected,),) = published(tmp_path / "out", "evaluation_rejected_rows", ["row"])
    assert "five" in rejected
    assert not (tmp_path / "out/rejected_rows").exists()


def test_users_without_history_and_other_lists(spark):
    """Users 1 and 2 have a history, and user 9 has none."""
    train = frame(spark, [(1, "a"), (1, "b"), (2, "a"), (3, "a"), (3, "b"), (3, "c")])
    test = frame(spark, [(1, "c"), (1, "a"), (2, "b"), (9, "a")])
    nested = spark.sql(
        "SELECT 1 AS who, array(named_struct('what', 'a', 'rating', 0.9), "
        "named_struct('what', 'new', 'rating', 0.8), named_struct('what', 'c', 'rating', 0.7)) recs"
    )
    flat = frame(spark, [(2.0, "a", 9), (2.0, "c", 1), (2.0, "b", 5)], ["user", "item", "score"])
    record = sparkcf.evaluate(
        spark,
        train,
        test=test,
        models="item",
        compare="textbook",
        lists={"als": nested, "flat": flat},
        settings={"evaluate.cutoffs": [2]},
    )
    found = {(row["model"], row["metric"]): row["value"] for row in record["results"]}
    groups = ("mrr", "mrr_with_history", "mrr_without_history")
    assert {name: [found[name, own] for own in groups] for name in record["contenders"]} == {
        "popular": [1, 1, 1],
        "item": [1, 1, 1],
        "item (textbook)": [pytest.approx(2 / 3), 1, 0],  # no backfill
        "als": [pytest.approx(0.5 / 3), 0.25, 0],  # c is second once the seen a is removed
        "flat": [pytest.approx(1 / 3), 0.5, 0],
    }
    assert found["als", "coverage"] == pytest.approx(1 / 3)
    assert record["test_users"] == {"with_history": 2, "without_history": 1}
    assert [name for name, own in record["contenders"].items() if own["own_settings"]] == ["item"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"lists": {"als": "x"}}, "has not seen"), ({"lists": {"item": "x"}, "test": "t"}, "named")],
)
def test_lists_that_cannot_be_compared_are_refused(options, message):
    with pytest.raises(sparkcf.SettingsError, match=message):
        sparkcf.evaluate(None, "plays.csv", **options)


def test_tune_writes_a_recipe_that_scores_as_it_said(spark, tmp_path, monkeypatch):
    ticks = iter(range(1000))  # a clock that makes every trial take as long
    monkeypatch.setattr("sparkcf.pipeline.tuning.monotonic", lambda: next(ticks))
    plays, recipe = write_csv(tmp_path / "plays.csv", ROWS), tmp_path / "best.toml"
    settings = {"tune.seconds": 13, "recommend.backfill": False}
    settings["warehouse.jdbc_url"] = "jdbc:postgresql://localhost/shop?apiKey=hunter2"
    found = sparkcf.tune(spark, plays, recipe, models="item", settings=settings)
    assert len(found["trials"]) == 5
    best = max(found["trials"], key=lambda trial: trial["score"])
    assert best["low"] <= found["best"]["item"] <= best["score"]
    assert "95% interval" in recipe.read_text()
    assert "hunter2" not in recipe.read_text() + repr(found)
    assert not validated(Settings, chosen_settings(recipe)).recommend.backfill
    results = sparkcf.evaluate(spark, plays, models="item", config=recipe)["results"]
    again = [
        r["value"]
        for r in results
        if (r["model"], r["metric"], r["cutoff"]) == ("item", "ndcg", 10)
    ]
    assert again == [pytest.approx(found["best"]["item"])]


def test_tune_minimises_rmse_and_counts_rejected_rows(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("sparkcf.pipeline.tuning.monotonic", iter(range(1000)).__next__)
    plays = write_csv(tmp_path / "plays.csv", [*ROWS, (0, 0, "five")])
    settings = {"tune": {"seconds": 7, "metric": "rmse"}, "input.max_bad_rows": 1}
    with pytest.raises(sparkcf.SettingsError, match="needs ratings"):
        sparkcf.tune(spark, plays, settings=settings)
    found = sparkcf.tune(spark, plays, models="user", settings=settings | {"input.kind": "ratings"})
    best = min(found["trials"], key=lambda trial: trial["score"])
    assert len(found["trials"]) == 2
    assert 1 < best["score"] <= found["best"]["user"] <= best["high"]
    assert found["input"]["rows_rejected"] == 1
    assert "1 of 261 input rows" in found["summary"][-1]


def test_split_frames_keep_their_kind_and_a_window_spares_the_test_rows(spark):
    day = datetime(2026, 1, 1, tzinfo=UTC)
    rows = [(*row, day + timedelta(n % 10)) for n, row in enumerate(ROWS)]
    plays = frame(spark, rows, ["user_id", "item_id", "value", "time"])
    parts = sparkcf.split(plays, "ratings", split="time", test_from="2026-01-08")
    record = sparkcf.evaluate(
        spark,
        parts.train,
        test=parts.test,
        models="item",
        preset="next",
        run_date="2026-01-07",
        settings={"input.window_days": 7},
    )
    parts.unpersist()
    assert record["settings"]["input"]["kind"] == "ratings"
    assert record["test"]["rows_used"] == len({row[:2] for row in rows if row[3].day >= 8})
