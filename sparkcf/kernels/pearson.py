"""Pearson correlation over the features that both sides have (R's pairwise `cor`)."""

from typing import NamedTuple

import numpy as np

from sparkcf.kernels.jit import inlined, kernel, unsigned
from sparkcf.kernels.products import accumulate, clear, exclude
from sparkcf.kernels.selection import NOISE, Pool, Top, entry_bar, merge, put, settle_if_full
from sparkcf.kernels.sparse import CsrArrays

# Moments are taken about a pair's first values, so a constant side gives exactly zero variance.
FIRST_X, FIRST_Y, SUM_X, SUM_Y, SUM_XX, SUM_YY, SUM_XY = range(7)
MOMENTS = 8  # a cache line
ANY_OVERLAP = 2**31


@inlined
def _least_overlap(bar: float, shrink: float) -> int:
    """The fewest shared features with which a pair could reach the bar, since r is at most 1."""
    return int(np.ceil(min(bar * shrink / (1 - bar), 1e9) - 1e-6)) if 0 < bar < 1 else 0


class Scratch(NamedTuple):
    counts: np.ndarray  # by target, as is the next
    slots: np.ndarray
    touched: np.ndarray
    hits: np.ndarray
    owners: np.ndarray  # by slot, as is the next
    moments: np.ndarray

    @classmethod
    def of(cls, width: int) -> "Scratch":
        return cls(
            np.zeros(width, np.int32),
            np.full(width, -1, np.int32),
            np.empty(width, np.int32),
            np.empty(width + 1, np.int64),
            np.empty(width, np.int32),
            np.empty((width, MOMENTS)),
        )


@kernel
def _promising_overlap(counts: np.ndarray, least: int, pairs: int) -> int:
    """About the greatest overlap that this many pairs still have."""
    while True:
        higher, reaching = least + least // 4 + 1, 0
        for column in range(len(counts)):
            reaching += counts[column] >= np.int32(higher)
        if reaching < pairs:
            return least
        least = higher


@kernel
def _take_moments(
    queries: CsrArrays, row: int, target: CsrArrays, least: int, beyond: int, scratch: Scratch
) -> int:
    """Add up the moments of the pairs with an overlap in range(least, beyond), and count them."""
    counts, slots, _, hits, owners, moments = scratch
    columns, pairs = target.indices, 0
    for entry in range(queries.indptr[row], queries.indptr[row + 1]):
        feature, x = queries.indices[entry], queries.data[entry]
        found = 0
        for at in range(unsigned(target.indptr[feature]), unsigned(target.indptr[feature + 1])):
            hits[unsigned(found)] = at
            found += unsigned(counts[np.uint32(columns[at])] - least) < unsigned(beyond - least)
        for hit in range(found):
            column = np.uint32(columns[unsigned(hits[hit])])
            y = target.data[unsigned(hits[hit])]
            if slots[column] < 0:
                slots[column], owners[pairs] = pairs, column
                moments[pairs, FIRST_X], moments[pairs, FIRST_Y] = x, y
                for moment in range(SUM_X, MOMENTS):
                    moments[pairs, moment] = 0.0
                pairs += 1
                continue
            slot = np.uint32(slots[column])
            dx, dy = x - moments[slot, FIRST_X], y - moments[slot, FIRST_Y]
            moments[slot, SUM_X] += dx
            moments[slot, SUM_Y] += dy
            moments[slot, SUM_XX] += dx * dx
            moments[slot, SUM_YY] += dy * dy
            moments[slot, SUM_XY] += dx * dy
    return pairs


@inlined
def _correlation(moments: np.ndarray, pair: int, n: int) -> float:
    """Pearson's r from a pair's moments, or NaN where a side is constant."""
    sum_x, sum_y = moments[pair, SUM_X], moments[pair, SUM_Y]
    spread_x = n * moments[pair, SUM_XX] - sum_x * sum_x
    spread_y = n * moments[pair, SUM_YY] - sum_y * sum_y
    # Sums such as 0.1 + 0.2 and 0.3 differ by noise, which is no variance either.
    varies_x = spread_x > (NOISE * moments[pair, FIRST_X]) ** 2
    if not (varies_x and spread_y > (NOISE * moments[pair, FIRST_Y]) ** 2):
        return np.nan
    covariance = n * moments[pair, SUM_XY] - sum_x * sum_y
    return min(max(covariance / (np.sqrt(spread_x) * np.sqrt(spread_y)), -1.0), 1.0)


@kernel
def top_correlations(
    queries: CsrArrays,
    target: CsrArrays,
    labels: np.ndarray,
    excluded: CsrArrays,
    shrink: float,
    min_support: int,
    floor: float,
    scratch: Scratch,
    pool: Pool,
    top: Top,
) -> None:
    """Offer each query's shrunk correlations to `top`.

    Overlaps are counted first, which is cheap, and moments are taken only of the pairs whose
    overlap is large enough to enter the list.
    """
    counts, k = scratch.counts, top.labels.shape[1]
    for row in range(len(queries.indptr) - 1):
        listed = accumulate(queries, row, target, None, counts, scratch.touched)
        exclude(excluded, row, counts)
        bar, beyond = entry_bar(top, row, floor), ANY_OVERLAP
        while True:
            least = max(min_support, 2, _least_overlap(bar, shrink))
            if least >= beyond:
                break
            # With no bar yet, the greatest overlaps go first and set one for the rest.
            if shrink and listed < 0 and top.found[row] < k and beyond == ANY_OVERLAP:
                least = _promising_overlap(counts, least, 4 * k)
            pairs, waiting = _take_moments(queries, row, target, least, beyond, scratch), 0
            for pair in range(pairs):
                column = np.uint32(scratch.owners[pair])
                n, scratch.slots[column] = counts[column], -1
                score = _correlation(scratch.moments, pair, n) * (n / (n + shrink))
                if score >= bar:
                    put(pool, waiting, labels[column], score, n)
                    waiting, bar = settle_if_full(pool, waiting + 1, top, row, bar)
            if waiting:
                merge(pool, waiting, top, row)
            bar, beyond = entry_bar(top, row, floor), least
        clear(counts, scratch.touched, listed)
