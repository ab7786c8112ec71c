"""All four tables against the brute-force reference, through Spark, in one tile and in many."""

import random
from collections import defaultdict

import pytest

from sparkcf import InputError, ItemKNN, UserKNN
from tests import reference
from tests.tables import LIST_COLUMNS, assert_rows, frame

MANY_TILES = {"block_size": 100}
MIXED = {"scoring": "learned", "learned_weighting": "balanced", "min_support": 2, "ridge": 3.0}
MIXED |= {"candidates_per_listener": 0.3, "walk": 0.4, "popularity_offset": 10}
RATINGS = (-2, -1, 0, 1, 2.5, 3)


@pytest.mark.parametrize(
    ("kind", "engine", "options"),
    [
        ("counts", {}, {}),
        ("counts", MANY_TILES, {"neighbours": 4, "weighting": "bm25", "shrink": 2.0}),
        ("counts", {}, {"similarity": "rp3beta", "weighting": "log", "alpha": 0.8, "shrink": 1.0}),
        ("ratings", {}, {"weighting": "raw", "scoring": "sum", "min_support": 2}),
        ("counts", MANY_TILES, {"scoring": "learned", "candidates": 8, "ridge": 2.0, "shrink": 5}),
        ("counts", {}, MIXED),
    ],
)
def test_item_tables(spark, kind, engine, options):
    values = {"values": RATINGS} if kind == "ratings" else {}
    rows, new_rows = reference.random_rows(1, **values), reference.random_rows(2, 40, 24, **values)
    train, history = reference.merged(rows, kind), reference.merged(new_rows, kind)
    evidence = history
    if kind == "ratings":  # from the middle of the scale up
        train, evidence = reference.likes(train, 0.5), reference.likes(history, 0.5)
    with ItemKNN(**options, **engine).fit(frame(spark, rows), kind) as model:
        expected = reference.item_neighbours(train, **options)
        assert_rows(model.neighbours, reference.neighbour_rows(expected))
        scores = reference.item_scores(train, evidence, **options)
        assert_rows(
            model.recommend(frame(spark, new_rows), n=12).select(LIST_COLUMNS),
            reference.recommendation_rows(scores, train, history, n=12),
        )


@pytest.mark.parametrize(
    ("kind", "engine", "options"),
    [
        ("counts", {}, {}),
        ("counts", MANY_TILES, {"neighbours": 6, "shrink": 0.0, "positive_only": False}),
        ("counts", {}, {"similarity": "cosine", "weighting": "tfidf", "exponent": 2.0}),
        ("ratings", {}, {"normalise": "center", "scoring": "average", "positive_only": False}),
    ],
)
def test_user_tables(spark, kind, engine, options):
    values = {"values": RATINGS} if kind == "ratings" else {}
    rows, new_rows = reference.random_rows(3, **values), reference.random_rows(4, 40, 24, **values)
    train, history = reference.merged(rows, kind), reference.merged(new_rows, kind)
    with UserKNN(**options, **engine).fit(frame(spark, rows), kind) as model:
        known = frame(spark, new_rows)
        expected = reference.user_neighbours(train, history, **options)
        assert_rows(model.neighbours_of(known), reference.neighbour_rows(expected))
        scores = reference.user_scores(train, history, **options)
        assert_rows(
            model.recommend(known, n=12),
            reference.recommendation_rows(scores, train, history, n=12),
        )


@pytest.mark.parametrize("knn", [ItemKNN, UserKNN])
def test_ratings_and_scores_of_given_pairs(spark, knn):
    rows = reference.random_rows(5, values=(1, 1, 2, 3, 4, 5, 5))
    train = reference.merged(rows, "ratings")
    likes, baseline = reference.likes(train, 3), reference.baseline(train)
    pairs = [(user, item) for user in [*sorted(train)[:12], 999] for item in (0, 14, 70, 126, 5)]
    if knn is ItemKNN:
        near = reference.item_neighbours(likes, neighbours=3)
        scores, known = reference.item_scores(likes, likes, neighbours=3), reference.flipped(likes)
    else:
        near = reference.user_neighbours(train, train, neighbours=3)
        scores, known = reference.user_scores(train, train, neighbours=3), reference.flipped(train)

    def predicted(user, item):
        own = near.get(item if knn is ItemKNN else user, [])
        asked = [(s / own[0][1], *((user, n) if knn is ItemKNN else (n, item))) for n, s, _ in own]
        rated = [(w, train[u][i] - baseline(u, i)) for w, u, i in asked if i in train.get(u, {})]
        residual = sum(w * e for w, e in rated) / (sum(w for w, _ in rated) + 10)
        return min(max(baseline(user, item) + residual, 1.0), 5.0)

    def score(user, item):
        return float(scores[user].get(item, 0)) if user in train and item in known else None

    plays, wanted = frame(spark, rows), frame(spark, pairs)
    with knn(neighbours=3, block_size=256).fit(plays, "ratings") as model:
        assert_rows(model.predict(plays, wanted), [(*pair, predicted(*pair)) for pair in pairs])
        assert_rows(model.score(plays, wanted), [(*pair, score(*pair)) for pair in pairs])


@pytest.mark.parametrize("engine", [{}, MANY_TILES])
def test_next_goes_by_order_and_never_orders_equal_times(spark, engine):
    rng = random.Random(8)
    rows = [(u, i, 1.0, 1_700_000_000 + rng.randrange(6)) for u, i, _ in reference.random_rows(8)]
    rows += [(500, item, 1.0, 1_700_000_000) for item in range(0, 70, 7)]  # a bulk import
    times = defaultdict(dict)
    for user, item, _, time in sorted(rows, key=lambda row: row[3]):
        times[user][item] = time
    followers = reference.played_next(times, neighbours=5, shrink=20, window=4, decay=0.8)
    scores = reference.recent_scores(followers, times, window=4, recency=0.7)

    plays = frame(spark, rows, ("user_id", "item_id", "value", "timestamp"))
    with ItemKNN("next", neighbours=5, order_window=4, **engine).fit(plays) as model:
        assert_rows(model.neighbours, reference.neighbour_rows(followers))
        assert_rows(
            model.recommend(plays, n=6).select(LIST_COLUMNS),
            reference.recommendation_rows(scores, times, times, n=6),
        )


def test_next_says_that_it_needs_times(spark):
    with pytest.raises(InputError, match="time"):
        ItemKNN("next").fit(frame(spark, [(1, 2, 1.0)]))


@pytest.mark.parametrize("knn", [ItemKNN, UserKNN])
def test_groups_and_segments_are_the_same_as_filtering_the_whole_ranking(spark, knn):
    rows, rng = reference.random_rows(9, items=40, rows=320), random.Random(9)
    train = reference.merged(rows)
    items = sorted(reference.flipped(train))
    groups = {item: rng.choice("abcd") for item in items[3:]}
    of_item = {item: rng.sample("xyz", rng.choice([0, 1, 1, 2, 3])) for item in items}
    of_user = {user: rng.sample("wxyz", rng.choice([0, 1, 1, 2])) for user in train}
    scores = (reference.item_scores if knn is ItemKNN else reference.user_scores)(
        train, train, neighbours=3
    )
    expected = reference.recommendation_rows(
        scores, train, train, 7, True, lambda u, i: not {*of_user[u]} & {*of_item[i]}, groups, 2
    )
    assert {row[4] for row in expected} == {"model", "popular"}

    def segments(key, own):
        return frame(spark, [(k, name) for k in own for name in own[k]], (key, "segment"))

    with knn(neighbours=3, block_size=400).fit(plays := frame(spark, rows)) as model:
        lists = model.recommend(
            plays,
            n=7,
            groups=frame(spark, groups.items(), ("item_id", "group")),
            max_per_group=2,
            user_segments=segments("user_id", of_user),
            item_segments=segments("item_id", of_item),
        )
        assert_rows(lists.select(LIST_COLUMNS), expected)
