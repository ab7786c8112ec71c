"""Finishes recommendation lists: the reason for each item, and popularity backfill."""

from typing import NamedTuple

import numpy as np

from sparkcf.kernels.jit import kernel, prefetch, unsigned
from sparkcf.kernels.screen import Screen, free_group_places, mark_user, take_group_place
from sparkcf.kernels.selection import NOISE, Top
from sparkcf.kernels.sparse import CsrArrays


@kernel
def find_reasons(
    history: CsrArrays,
    top: Top,
    weights: CsrArrays,
    row_of_item: np.ndarray,
    played: np.ndarray,
    reasons: np.ndarray,
) -> None:
    """Note the played item that adds most, for the listed items that `weights` has a row for.

    Rows of `weights` are in order of rank, and of equal contributions the first wins. `played` is
    scratch: a zero for each item.
    """
    for user in range(len(history.indptr) - 1):
        for place in range(top.found[user]):
            first = weights.indptr[max(row_of_item[top.labels[user, place]], 0)]
            prefetch(weights.indices, first)
            prefetch(weights.data, first)
        lowest = highest = 0.0
        for entry in range(history.indptr[user], history.indptr[user + 1]):
            value = history.data[unsigned(entry)]
            played[np.uint32(history.indices[unsigned(entry)])] = value
            lowest, highest = min(lowest, value), max(highest, value)
        for place in range(top.found[user]):
            row = row_of_item[top.labels[user, place]]
            if row < 0:
                continue
            to_beat = 0.0
            for at in range(unsigned(weights.indptr[row]), unsigned(weights.indptr[row + 1])):
                weight = weights.data[at]
                if lowest == 0 and weight * highest <= to_beat:
                    break  # the weights only fall from here
                contribution = weight * played[np.uint32(weights.indices[at])]
                if contribution > to_beat:
                    reasons[user, place] = weights.indices[at]
                    to_beat = contribution * (1 + NOISE)
        for entry in range(history.indptr[user], history.indptr[user + 1]):
            played[np.uint32(history.indices[unsigned(entry)])] = 0.0


class Fillers(NamedTuple):
    """The items that fill short lists."""

    items: np.ndarray  # the most popular first
    by_segment: CsrArrays  # each segment's positions in `items`, ascending


@kernel
def backfill(top: Top, fillers: Fillers, screen: Screen) -> None:
    """Fill short lists with the most popular items that the rules allow. Their score is NaN."""
    cursors = screen.cursors
    n, queues, segments = top.labels.shape[1], fillers.by_segment, screen.user_segments
    for user in range(len(top.found)):
        if top.found[user] == n:
            continue
        own_segments = segments.indices[segments.indptr[user] : segments.indptr[user + 1]]
        for segment in own_segments:
            cursors[segment] = queues.indptr[segment]
        mark_user(screen, user, True)
        for place in range(top.found[user]):
            screen.is_excluded[top.labels[user, place]] = True
            take_group_place(screen, top.labels[user, place])

        while top.found[user] < n:
            # The most popular of the items at the heads of the user's segments.
            position, source = len(fillers.items), -1
            for segment in own_segments:
                cursor = cursors[segment]
                if cursor < queues.indptr[segment + 1] and queues.indices[cursor] < position:
                    position, source = queues.indices[cursor], segment
            if source < 0:
                break
            cursors[source] += 1
            item = fillers.items[position]
            if not screen.is_excluded[item] and take_group_place(screen, item):
                screen.is_excluded[item] = True
                top.labels[user, top.found[user]], top.scores[user, top.found[user]] = item, np.nan
                top.found[user] += 1

        for place in range(top.found[user]):
            screen.is_excluded[top.labels[user, place]] = False
        free_group_places(screen, top, user)
        mark_user(screen, user, False)
