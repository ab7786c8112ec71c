"""Faults that other recommenders have had, in both models."""

import random

import pytest
from chispa import assert_df_equality

from sparkcf import (
    InputError,
    ItemKNN,
    ItemModel,
    OutputError,
    SettingsError,
    UserKNN,
    read_interactions,
)
from sparkcf.cli.synthetic import Shape, generate
from tests import reference
from tests.tables import LIST_COLUMNS, assert_rows, frame, write_csv

both_models = pytest.mark.parametrize("knn", [ItemKNN, UserKNN])
ROWS = reference.random_rows(6, values=(0.1, 0.2, 0.7, 3.3, 11.0))


@pytest.fixture(scope="module", params=[ItemKNN, UserKNN])
def fitted(request, spark):
    """A model, its plays, and every user's whole list."""
    plays = frame(spark, ROWS)
    with request.param(neighbours=5, weighting="log").fit(plays) as model:
        yield model, plays, model.recommend(plays, n=50).collect()


def test_lists_hold_each_unseen_item_once_and_nothing_else(fitted):
    train = reference.merged(ROWS)
    unseen = [(u, i) for u in train for i in reference.flipped(train) if i not in train[u]]
    assert sorted((row.user_id, row.item_id) for row in fitted[2]) == sorted(unseen)


def test_a_short_list_is_a_prefix_of_a_long_one(fitted):
    model, plays, everything = fitted
    assert sorted(model.recommend(plays, n=2).collect()) == sorted(
        r for r in everything if r.rank <= 2
    )


def test_one_user_alone_gets_the_rows_of_the_full_run(fitted):
    model, plays, everything = fitted
    last = max(row.user_id for row in everything)
    alone = model.recommend(plays.where(plays.user_id == last), n=50).collect()
    assert alone == [row for row in everything if row.user_id == last]


def test_order_partitions_and_block_size_change_no_bit(spark, fitted):
    model, _, everything = fitted
    knn = ItemKNN if model.family == "item" else UserKNN
    shuffled = frame(spark, random.Random(0).sample(ROWS, len(ROWS))).repartition(7)
    with knn(neighbours=5, weighting="log", block_size=100).fit(shuffled) as other:
        assert_df_equality(other.neighbours, model.neighbours, ignore_row_order=True)
        assert sorted(other.recommend(shuffled.coalesce(1), n=50).collect()) == sorted(everything)


def test_rules_apply_before_the_cut_and_to_backfill(spark, fitted):
    model, plays, everything = fitted
    first = [row for row in everything if row.rank == 1]
    deny, allow = [first[0].item_id, 12345], list(range(0, 120, 7))
    blocked = [(row.user_id, row.item_id) for row in first[1:]]
    users = [row.user_id for row in first[:10]]
    rows = model.recommend(
        plays, n=2, deny=deny, allow=allow, blocks=frame(spark, blocked), users=[*users, 777]
    ).collect()

    for user in users:
        free = [
            (row.item_id, row.score)
            for row in everything
            if row.user_id == user
            and row.item_id in set(allow) - set(deny)
            and (user, row.item_id) not in blocked
        ]
        assert [(row.item_id, row.score) for row in rows if row.user_id == user] == free[:2]
    newcomer = [row for row in rows if row.user_id not in users]
    assert [(row.user_id, row.source) for row in newcomer] == [(777, "popular")] * 2
    assert {row.item_id for row in newcomer} <= set(allow) - set(deny)


def test_seen_items_can_be_allowed(fitted):
    model, plays, _ = fitted
    train = reference.merged(ROWS)
    rows = model.recommend(plays, n=50, allow_seen=True).collect()
    assert len(rows) == len(train) * len(reference.flipped(train))


def test_a_breakdown_adds_up_to_its_score(fitted):
    model, plays, everything = fitted
    row = next(row for row in everything if row.rank == 1 and row.source == "model")
    parts = model.explain(plays, row.user_id, row.item_id).collect()
    assert sum(part.contribution for part in parts) == pytest.approx(row.score)
    assert parts[0][0] == row.asDict().get("because_item_id", parts[0][0])


def test_a_saved_model_gives_the_same_rows(spark, fitted, tmp_path):
    model, plays, everything = fitted
    model.save(tmp_path / "model")
    assert {path.suffix for path in tmp_path.rglob("*.*")} == {".json", ".parquet"}
    with type(model).load(spark, tmp_path / "model") as loaded:
        assert sorted(loaded.recommend(plays, n=50).collect()) == sorted(everything)
        assert_df_equality(
            loaded.neighbours, model.neighbours, ignore_row_order=True, ignore_nullable=True
        )


def test_the_reason_is_the_played_item_that_adds_most(spark):
    train, plays = reference.merged(ROWS), frame(spark, ROWS)
    near = reference.item_neighbours(train, neighbours=5, weighting="raw")
    with ItemKNN(neighbours=5, weighting="raw").fit(plays) as model:
        rows = model.recommend(plays, n=20).collect()
    assert {row.source for row in rows} == {"model", "popular"}
    for row in rows:
        own = train[row.user_id]
        parts = {j: own[j] * s for j, s, _ in near[row.item_id] if j in own}
        assert row.because_item_id == next(iter(reference.best(parts, 1)), None)


def test_cosine_counts_all_listeners_and_each_repeated_row_once(spark):
    rows = [(user, "A") for user in (1, 2, 3, 4)] + [(1, "B")] * 3
    with ItemKNN().fit(frame(spark, rows)) as model:
        assert_rows(model.neighbours, [("A", "B", 0.5, 1, 1), ("B", "A", 0.5, 1, 1)])
    with ItemKNN(weighting="raw", scoring="sum").fit(plays := frame(spark, rows)) as model:
        assert_rows(model.explain(plays, 1, "A"), [("B", 3.0, 0.5, 1.5)])


@both_models
def test_twins_get_each_other_and_separate_pairs_never_meet(spark, knn):
    """1,000 pairs of identical users, each pair with two items that nobody else has."""
    rows = [(user, user // 2 * 2 + item, item + 1.0) for user in range(2000) for item in (0, 1)]
    with knn(neighbours=1, shrink=0, max_pairs=8000).fit(frame(spark, rows)) as model:
        assert_rows(model.neighbours, [(own, own ^ 1, 1.0, 2, 1) for own in range(2000)])


@both_models
def test_users_without_usable_history_are_backfilled(spark, knn):
    rows = [(1, "a", 0.0), (1, "b", 0.0), (2, "a", 3.0), (2, "b", 3.0), (3, "c", 1.0)]
    with knn().fit(plays := frame(spark, rows)) as model:
        lists = {1: "abc", 2: "c", 3: "ab"}
        assert_rows(
            model.recommend(plays).select(LIST_COLUMNS),
            [(u, i, None, r, "popular") for u in lists for r, i in enumerate(lists[u], 1)],
        )


def test_ids_come_back_exactly(spark, tmp_path):
    texts, large = ["007", "7", "NA", "Björk"], [2**53 + 1, 2**53]
    path = write_csv(tmp_path / "a.csv", [(user, item, 1) for user in large for item in texts])
    with ItemKNN().fit(plays := read_interactions(spark, path)) as model:
        assert plays.dtypes == [("user_id", "bigint"), ("item_id", "string"), ("value", "double")]
        rows = model.recommend(plays, allow_seen=True).collect()
    assert [row[:2] for row in rows] == [(u, i) for u in sorted(large) for i in sorted(texts)]


def test_a_second_data_set_at_the_same_path_and_the_session_are_untouched(spark, tmp_path):
    def state():
        cached = set(spark.sparkContext._jsc.getPersistentRDDs().keys())
        return sorted(spark.sql("SET").collect()), spark.catalog.listTables(), cached

    settings, tables, cached = state()
    models = []
    for items in ("ab", "xy"):
        path = write_csv(tmp_path / "plays.csv", [(1, item, 1) for item in items])
        models.append(ItemKNN().fit(read_interactions(spark, path).select("*")))
        assert {row.item_id for row in models[-1].neighbours.collect()} == set(items)
    for model in models:
        model.unpersist()
    assert state()[:2] == (settings, tables)
    assert state()[2] <= cached


def test_too_much_work_is_refused_with_its_cause(spark):
    bot = [("bot", item) for item in range(500)]
    plays = frame(spark, bot + [(f"u{user}", 42) for user in range(400)])
    with pytest.raises(InputError, match=r"(?s)user 'bot' \(500 items\).*filter.max_user_items"):
        ItemKNN(max_pairs=1e5).fit(plays)
    refused = pytest.raises(InputError, match=r"(?s)item 42 \(401 listeners.*max_item_listeners")
    with UserKNN(max_pairs=1e5).fit(plays) as model, refused:
        model.recommend(plays)


def test_a_misspelt_option_gets_a_suggestion():
    with pytest.raises(SettingsError, match="Did you mean neighbours"):
        ItemKNN(neighbors=5)


def test_a_dislike_is_seen_but_is_no_reason(spark):
    rows = reference.random_rows(11, values=(1, 2, 3, 4, 5))
    ratings, plays = reference.merged(rows, "ratings"), frame(spark, rows)
    with ItemKNN(liked_from=4).fit(plays, "ratings") as model:
        lists = model.recommend(plays).collect()
    assert min(ratings[row.user_id][row.because_item_id] for row in lists if row.score) == 4
    assert not [row for row in lists if row.item_id in ratings[row.user_id]]


@pytest.mark.parametrize("similarity", ["jaccard", "cosine", "pearson"])
def test_data_of_all_ones_gives_real_lists_or_says_why_not(spark, caplog, similarity):
    pairs = {row[:2] for row in ROWS}
    with UserKNN(similarity=similarity).fit(plays := frame(spark, sorted(pairs))) as model:
        lists = model.recommend(plays, n=3, backfill=False).collect()
    assert ("Set user.similarity to cosine" in caplog.text) == (similarity == "pearson")
    ones = reference.merged((*pair, 1.0) for pair in pairs)
    scores = reference.user_scores(ones, ones, similarity=similarity, normalise="none")
    assert_rows(lists, reference.recommendation_rows(scores, ones, ones, n=3, backfill=False))


def test_own_column_names_caps_and_saving_over_a_model(spark, tmp_path):
    plays = frame(spark, ROWS, ("who", "what", "spins"))
    capped = {
        u: {i: own[i] for i in reference.best(own, 4)} for u, own in reference.merged(ROWS).items()
    }
    scores = reference.item_scores(capped, reference.merged(ROWS))
    expected = reference.recommendation_rows(scores, capped, reference.merged(ROWS), backfill=False)
    knn = ItemKNN(preset="textbook", max_user_items=4)
    with knn.fit(plays, user="who", item="what", value="spins") as model:
        model.save(tmp_path / "model")
        with pytest.raises(OutputError, match="exists"):
            model.save(tmp_path / "model")
        model.save(tmp_path / "model", overwrite=True)
    with ItemModel.load(spark, tmp_path / "model") as loaded:
        assert_rows(loaded.recommend(plays).select(LIST_COLUMNS), expected)


def test_a_cap_beyond_any_data_is_refused_by_name():
    with pytest.raises(SettingsError, match="max_item_listeners"):
        UserKNN(max_item_listeners=10**30)


def test_accurate_chooses_the_same_for_any_partitioning_and_can_be_pinned(spark):
    table = generate(Shape(users=400, items=150, draws=14, groups=5), seed=3)
    plays = frame(spark, zip(*table.to_pydict().values(), strict=True))
    with ItemKNN("accurate").fit(plays) as model:
        chosen, lists = model.chosen, model.recommend(plays, n=3).collect()
    assert chosen.keys() == {"walk", "popularity_penalty"} and set(chosen.values()) != {0.2}
    with ItemKNN("accurate", block_size=5000).fit(plays.repartition(3)) as model:
        assert model.chosen == chosen
    with ItemKNN("accurate", **chosen).fit(plays) as pinned:
        assert pinned.chosen == {}
        assert_rows(pinned.recommend(plays, n=3), lists)
