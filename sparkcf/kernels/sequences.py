"""The order of plays: which items follow which, and which a user played last.

A user's items are numbered in order of time. Items that share a time share the mean of their
numbers, so equal times are never ordered by id.
"""

from typing import NamedTuple

import numpy as np

from sparkcf.kernels.jit import kernel, prefetch, unsigned
from sparkcf.kernels.products import LOOK_AHEAD, Ratio, exclude, offer_ratios
from sparkcf.kernels.selection import Pool, Top
from sparkcf.kernels.sparse import Csr, CsrArrays, grouped

BACKWARD_SHARE = 0.5  # an item played before counts half as much as one played after


class Timeline(NamedTuple):
    """Each user's items in order of time, with two numbers for each entry."""

    items: Csr
    earlier: np.ndarray  # how many of the user's items have an earlier time
    together: np.ndarray  # how many have the same time, this one included

    @classmethod
    def of(cls, times: Csr) -> "Timeline":
        """`times` is users by items, and holds the time of each play."""
        order = times.data_or_ones.argsort()
        rows = times.row_numbers()[order]
        items = grouped(rows, len(times), times.indices[order], times.data_or_ones[order])
        moments, places = items.data_or_ones, items.places()
        is_first = places == 0
        is_first[1:] |= moments[1:] != moments[:-1]
        firsts = np.flatnonzero(is_first)
        sizes = np.diff(firsts, append=items.nnz)
        return cls(items.with_data(None), places[firsts].repeat(sizes), sizes.repeat(sizes))


def play_positions(times: Csr, window: int) -> Csr:
    """Each user's items in order of time, with twice their position, which is a whole number.

    More than `window` items at one time are a bulk import and no sequence, so they are left out.
    That also keeps the work linear in the plays.
    """
    items, earlier, together = Timeline.of(times)
    return items.with_data(2.0 * earlier + together - 1).keep(together <= window)


def recency_weights(times: Csr, recency: float, window: int) -> Csr:
    """Each user's latest `window` items, where the r-th latest weighs recency^(r - 1).

    Items that share a time share the mean of their weights.
    """
    items, earlier, together = Timeline.of(times)
    later = items.spread(items.lengths) - earlier - together
    is_recent = later < window
    later, together = later[is_recent], together[is_recent]
    mean = (1 - recency**together) / ((1 - recency) * together)
    recent = items.keep(is_recent).with_data(recency**later * mean)
    # In order of column, so that a score's terms are added in one order whatever the input's.
    order = np.lexsort((recent.indices, recent.row_numbers()))
    return Csr(recent.indptr, recent.indices[order], recent.data_or_ones[order])


def step_weights(window: int, decay: float) -> np.ndarray:
    """What an item adds at each half step, from `window` steps before to `window` after."""
    distances = np.arange(-2 * window, 2 * window + 1) / 2
    weights = decay ** (np.maximum(np.abs(distances), 1) - 1)
    # At the same time either order is as likely.
    return weights * np.interp(np.sign(distances), [-1, 1], [BACKWARD_SHARE, 1])


@kernel
def top_followers(
    queries: CsrArrays,
    target: CsrArrays,
    labels: np.ndarray,
    excluded: CsrArrays,
    ratio: Ratio,
    steps: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
    touched: np.ndarray,
    pool: Pool,
    top: Top,
) -> None:
    """Offer to `top` the items played near each query item. Both sides hold `play_positions`."""
    reach, final = len(steps) // 2, len(queries.indices) - 1
    for row in range(len(queries.indptr) - 1):
        listed = 0
        for entry in range(queries.indptr[row], queries.indptr[row + 1]):
            prefetch(target.indptr, queries.indices[min(entry + 2 * LOOK_AHEAD, final)])
            coming = target.indptr[queries.indices[min(entry + LOOK_AHEAD, final)]]
            for line in range(4):
                prefetch(target.indices, coming + 16 * line)
                prefetch(target.data, coming + 16 * line)
                prefetch(target.data, coming + 16 * line + 8)

            user, lowest = queries.indices[entry], queries.data[entry] - reach
            first, end = target.indptr[user], target.indptr[user + 1]
            unsearched = end - first
            while unsearched > 8:  # a binary search, down to a few entries before the window
                half = unsearched // 2
                first += half if target.data[unsigned(first + half)] < lowest else 0
                unsearched -= half
            for at in range(unsigned(first), unsigned(end)):
                step = np.int64(target.data[at] - lowest)
                if step >= len(steps):
                    break
                if step >= 0:
                    column = np.uint32(target.indices[at])
                    touched[unsigned(listed)] = column
                    listed += counts[column] == 0
                    counts[column] += 1
                    sums[column] += steps[unsigned(step)]
        exclude(excluded, row, counts)
        offer_ratios(row, listed, labels, ratio, sums, counts, touched, pool, top)
