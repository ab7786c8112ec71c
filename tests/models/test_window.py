"""The window that merges the candidates of several tasks."""

import numpy as np
import pytest

from sparkcf import ItemKNN
from sparkcf.matrix.planning import Tiling
from sparkcf.models.item import similarity
from sparkcf.models.item.tiles import TilePlan
from sparkcf.models.ranking import top_neighbours
from tests import reference
from tests.tables import LIST_COLUMNS, assert_rows, frame


def test_candidates_from_several_partitions_merge_and_noise_is_a_tie(spark):
    step = 0.1234567890125  # rounding to 12 digits would part the two values beside it
    similarities = {"e": 0.9, "d": step + 1e-15, "c": step - 1e-15, "b": step - 1e-9, "a": 0.01}
    rows = [(key, other, s, 1) for key in (1, 2) for other, s in similarities.items()]
    candidates = frame(spark, rows, ("item_id", "neighbour_id", "similarity", "support"))
    ranked = top_neighbours(candidates.repartition(5), 4, False, Tiling(2, 100), len(rows))
    assert [(row.item_id, row.neighbour_id, row.rank) for row in ranked.collect()] == [
        (key, other, rank) for key in (1, 2) for rank, other in enumerate("ecdb", 1)
    ]


def test_a_popular_items_targets_are_split_and_merged_exactly(spark, capsys, monkeypatch):
    monkeypatch.setattr(similarity, "WORK_PER_NEIGHBOUR", 0)  # or tiny data would not be split
    rows = reference.random_rows(10, users=60, items=60, rows=130, values=(1,))
    rows += [(user, 1000, 1.0) for user in reference.merged(rows)]
    train = reference.merged(rows)
    with ItemKNN(neighbours=4, block_size=60).fit(plays := frame(spark, rows)) as model:
        assert model.neighbour_table.func.__self__.plan.is_split
        model.neighbours.explain()
        assert "row_number()" in capsys.readouterr().out
        expected = reference.item_neighbours(train, neighbours=4)
        assert_rows(model.neighbours, reference.neighbour_rows(expected))
        scores = reference.item_scores(train, train, neighbours=4)
        assert_rows(
            model.recommend(plays, n=5, allow_seen=True).select(LIST_COLUMNS),
            reference.recommendation_rows(scores, train, dict.fromkeys(train, ()), n=5),
        )


@pytest.mark.parametrize("tasks", [1, 2, 7, 600])
def test_tiles_cover_every_pair_once_and_none_is_a_straggler(tasks):
    listeners = np.append(70_000, 30_000 // np.arange(1, 40_000) ** 0.7).astype(np.int64)
    work = listeners * 40.0
    plan = TilePlan.of(work, listeners, tasks)
    covered, loads = np.zeros(len(work)), []
    for tile in plan.tiles:
        share = listeners[plan.targets(tile)].sum() / listeners.sum()
        covered[plan.items(tile)] += share
        loads.append(work[plan.items(tile)].sum() * share)
    assert np.allclose(covered[listeners > 0], 1)
    assert max(loads) < 2 * np.mean(loads)
    assert tasks <= len(plan.tiles) + 1 <= 1.1 * tasks + 2
