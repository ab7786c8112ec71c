"""Applies the `filter.*` settings.

A filter removes plays altogether. A cap removes them only from what the model is fitted on.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sparkcf.kernels.selection import ranks
from sparkcf.kernels.sparse import Csr
from sparkcf.matrix import tasks
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.user_block import UserBlock
from sparkcf.settings.job import FilterSettings


@dataclass(frozen=True)
class Filtered:
    """The plays to fit on and the plays to recommend from, after the filters and caps."""

    training: InteractionMatrix
    history: InteractionMatrix  # with what the caps took, so that it still counts as seen
    rows_removed: dict[str, int]  # by setting
    items: int  # after top_items, even those whose listeners were all filtered out
    made: list[InteractionMatrix]  # each step's result, to be freed

    def unpersist(self) -> None:
        for plays in self.made:
            plays.unpersist()


def filtered(plays: InteractionMatrix, settings: FilterSettings) -> Filtered:
    """Apply the filters and then the caps, each in one Spark job. The caller frees the result."""
    steps, removed = [plays], {}

    def apply(name: str, change: partial[UserBlock]) -> InteractionMatrix:
        steps.append(steps[-1].changed(change))
        before, after = (step.stats.counts["rows"] for step in steps[-2:])
        removed[f"filter.{name}"] = before - after
        return steps[-1]

    history = plays
    if settings.top_items:
        history = apply("top_items", partial(_keep_items, _top_items(plays, settings.top_items)))
    items = history.stats.items
    if settings.min_user_items:
        long_enough = apply("min_user_items", partial(_keep_users, settings.min_user_items))
        # A user who was asked for by name gets results from whatever history there is.
        history = history if plays.users_listed else long_enough
    if settings.max_user_items:
        apply("max_user_items", partial(_cap_users, settings.max_user_items))
    if settings.max_item_listeners:
        apply("max_item_listeners", _item_cap(steps[-1], settings.max_item_listeners))
    return Filtered(steps[-1], history, removed, items, steps[1:])


def _top_items(plays: InteractionMatrix, count: int) -> np.ndarray:
    heard = np.flatnonzero(plays.stats.listeners).astype(np.int32)
    totals = Csr(np.array([0, len(heard)]), heard, plays.stats.values.totals[heard])
    chosen = np.zeros(len(plays.item_ids), bool)
    chosen[heard] = ranks(totals, plays.stats.lowest_value < 0) < count
    return chosen


def _keep_items(chosen: np.ndarray, block: int, users: UserBlock) -> UserBlock:
    return users.keep_plays(chosen[users.plays.indices])


def _keep_users(least: int, block: int, users: UserBlock) -> UserBlock:
    enough = users.plays.lengths >= least
    return replace(users.keep_plays(users.plays.spread(enough)), wanted=users.wanted & enough)


def _cap_users(most: int, block: int, users: UserBlock) -> UserBlock:
    return users.keep_plays(ranks(users.plays) < most)


def _item_cap(plays: InteractionMatrix, most: int) -> partial[UserBlock]:
    """The change that keeps `most` evenly spaced listeners of each item.

    For that, each block must know how many of the item's listeners the earlier blocks have.
    """
    listeners = plays.stats.listeners
    heavy, width = np.flatnonzero(listeners > most), len(listeners)
    counts = tasks.summed(
        plays.blocks,
        lambda task_input: [
            (task_input.task, next(task_input.read()).plays.column_counts(width)[heavy])
        ],
        plays.block_count,
    )
    earlier, running = {}, np.zeros(len(heavy), np.int64)
    for block, own in sorted(counts or [], key=lambda pair: pair[0]):
        earlier[block], running = running, running + own
    return partial(_cap_items, most, listeners, heavy, earlier)


def _cap_items(
    most: int,
    listeners: np.ndarray,
    heavy: np.ndarray,
    earlier: dict[int, np.ndarray],
    block: int,
    users: UserBlock,
) -> UserBlock:
    by_item = users.plays.with_data(None).transposed(len(listeners))
    places = by_item.with_data(by_item.places().astype(float)).transposed(len(users)).data_or_ones
    before = np.zeros(len(listeners), np.int64)
    before[heavy] = earlier[block]
    columns = users.plays.indices
    place, among = before[columns] + places.astype(np.int64), listeners[columns]
    return users.keep_plays((place + 1) * most // among > place * most // among)
