import numpy as np
import pytest

from sparkcf.publishing import layout
from sparkcf.viewing import aggregates, list_changes, search
from sparkcf.viewing.item_index import ItemIndex
from sparkcf.viewing.output import OutputFolder
from tests.viewing.published import DAY_BEFORE, publish, with_rows

LISTS = layout.ITEM_RECOMMENDATIONS


def run_of(out, day=None):
    with OutputFolder(out).open_run(day) as run:
        return run


def lists(by_user):
    rows = [
        (user, item, 1.0, rank, "model", 1)
        for user, items in by_user.items()
        for rank, item in enumerate(items, start=1)
    ]
    return with_rows(LISTS, rows)


def change(out, before, now):
    publish(out, DAY_BEFORE, tables=lists(before))
    run = run_of(publish(out, tables=lists(now)))
    earlier = run_of(out, DAY_BEFORE).table(LISTS)
    rows = run.record["tables"][LISTS]["rows"]
    return list_changes.compare_lists(run.table(LISTS), earlier, "user_id", "item_id", rows)


def test_coverage_and_backfill(out):
    run = run_of(out)
    assert aggregates.summarise_lists(run.table(LISTS), ItemIndex(run)) == aggregates.ListSummary(
        rows=5, users=3, backfilled_rows=2, backfilled_users=1, items_recommended=2
    )


def test_a_histogram_counts_every_score_and_no_backfill(out):
    scores = aggregates.column_histogram(run_of(out).table(LISTS), "score")
    assert scores.mean == pytest.approx(0.6)
    assert scores.counts.tolist() == np.histogram([0.9, 0.7, 0.2], aggregates.BINS)[0].tolist()


def test_equal_values_have_a_histogram(out):
    values = aggregates.column_histogram(run_of(out).table(layout.USER_NEIGHBOURS), "similarity")
    assert values.counts.max() == 2
    assert values.edges[0] < 0.625 < values.edges[-1]


@pytest.mark.parametrize(
    ("pairs", "logarithmic"),
    [([[50, 9]], False), ([[0, 3], [4, 6]], False), ([[1, 5], [30, 9000], [100_000, 1]], True)],
)
def test_history_lengths_lose_no_user(pairs, logarithmic):
    lengths = aggregates.length_histogram(pairs)
    assert lengths.counts.sum() == sum(users for _, users in pairs)
    assert lengths.logarithmic == logarithmic


def test_the_long_tail(out):
    tail = aggregates.long_tail(ItemIndex(run_of(out)))
    assert tail.listeners.tolist() == [40, 30, 12, 8, 7, 1, 1, 1]
    assert (tail.head_items, tail.single_listener_share) == (2, 3 / 8)


def test_change_since_the_earlier_run(tmp_path):
    before = {1: [1, 2], 2: [1, 2], 3: [1, 2], 9: [1]}
    found = change(tmp_path, before, {1: [1, 2], 2: [2, 3], 3: [4, 5], 4: [1]})
    assert (found.sampled, found.lists, found.new_lists, found.same_first) == (False, 4, 1, 1)
    assert sorted(found.kept) == [0, 0.5, 1]


def test_change_survives_ids_turning_into_strings(tmp_path):
    found = change(tmp_path, {7: [1, 2]}, {"007": [3], "7": [1, 2]})
    assert (found.new_lists, found.kept.tolist()) == (1, [1])


def test_change_of_a_large_table_comes_from_a_bounded_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(list_changes, "COMPARED_ROWS", 20)
    users = range(50)
    found = change(tmp_path, dict.fromkeys(users, (1, 2)), dict.fromkeys(users, (1, 3)))
    assert (found.sampled, found.kept.tolist()) == (True, [0.5] * 10)


def test_past_its_cap_the_search_has_the_most_popular_items(out, monkeypatch):
    monkeypatch.setattr(search, "MOST_ITEMS", 3)
    monkeypatch.setattr(search, "NEIGHBOURS_SHOWN", 1)
    run = run_of(out)
    assert search.search_index(run.table(layout.ITEM_NEIGHBOURS), ItemIndex(run)) == {
        "total": 8,
        "ids": ["1", "2", "3"],
        "names": ["The Beatles", "Björk", "+44", "7"],
        "listeners": [40, 30, 12],
        "neighbours": [[1], [0], [3]],
        "similarities": [[0.75], [0.75], [0.25]],
    }
