from collections import Counter
from datetime import UTC, datetime

import pytest

import sparkcf
from tests.tables import frame

# Each user plays item i on day i + 1 of January, and item 0 again at the end of the month.
EVENTS = [(user, item, item + 1) for user in range(40) for item in range(user % 10 + 1)]
EVENTS += [(user, 0, 31) for user in range(40)]
PAIRS = {event[:2] for event in EVENTS}


@pytest.fixture(scope="module")
def plays(spark):
    rows = [(user, item, datetime(2026, 1, day, tzinfo=UTC)) for user, item, day in EVENTS]
    return frame(spark, rows, ["user_id", "item_id", "time"])


def sides(plays, names=("train", "test"), **options):
    split = sparkcf.split(plays, **options)
    found = [{row[:2] for row in getattr(split, name).collect()} for name in names]
    split.unpersist()
    return found


def test_a_fraction_is_disjoint_complete_and_independent_of_partitioning(plays):
    train, test = sides(plays.coalesce(1), fraction=0.3, seed=5)
    assert sides(plays.repartition(7), fraction=0.3, seed=5, block_size=200) == [train, test]
    assert (train | test, train & test) == (PAIRS, set())
    held = Counter(user for user, _ in test)
    assert [held[user] for user in range(10)] == [0, 1, 1, 1, 2, 2, 2, 2, 3, 3]
    assert sides(plays, ["test"], fraction=0.3, seed=6) != [test]


def test_folds_hold_out_each_pair_once(plays):
    first, second = (sides(plays, ["test"], split="kfold", folds=2, fold=n)[0] for n in (0, 1))
    assert (first | second, first & second) == (PAIRS, set())


def test_the_last_items_are_those_played_last(plays):
    (test,) = sides(plays, ["test"], split="last", last=2)
    assert {item for user, item in test if user == 9} == {0, 9}
    assert not any(user == 0 for user, _ in test)


def test_equal_times_are_not_held_out_by_id(spark):
    rows = [(user, item, 1.7e9 + (item > 0) * 1e-3) for user in range(120) for item in range(4)]
    split = sparkcf.split(frame(spark, rows, ["user_id", "item_id", "time"]), split="last")
    assert split.train.columns == split.test.columns == ["user_id", "item_id", "value", "time"]
    held = Counter(row.item_id for row in split.test.collect())
    split.unpersist()
    assert set(held) == {1, 2, 3}
    assert min(held.values()) > 25


def test_by_time_training_sees_no_later_row(plays):
    split = sparkcf.split(plays, split="time", test_from="2026-01-04")
    for side, later in ((split.train, False), (split.test, True)):
        found = side.selectExpr("user_id", "item_id", "value", "unix_seconds(time)").collect()
        assert sorted(found) == sorted(
            (user, item, 1, datetime(2026, 1, day, tzinfo=UTC).timestamp())
            for user, item, day in EVENTS
            if (day >= 4) == later
        )
    split.unpersist()


def test_a_pair_whose_events_cancel_stays_seen(spark):
    events = frame(spark, [(1, "a", 2), (1, "a", -3), (1, "b", 1), (1, "c", 1)])
    split = sparkcf.split(events, "events", fraction=0.5)
    assert sorted(row.value for row in split.train.collect()) == [0, 1]
    split.unpersist()


def test_given_n_trains_on_no_test_user(plays):
    train, known, test = sides(
        plays, ["train", "known", "test"], split="given", given=2, fraction=0.4
    )
    tested = {user for user, _ in test}
    assert tested
    assert not tested & {user for user, _ in train}
    assert {sum(user == own for own, _ in known) for user in tested} == {2}
    assert known | test == PAIRS


def test_a_split_by_time_needs_times(plays):
    with pytest.raises(sparkcf.InputError, match="needs a time column"):
        sparkcf.split(plays.drop("time"), split="last")
