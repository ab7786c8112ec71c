"""Keeps each row's k best. The order of every list in sparkcf is decided here.

Order is by score descending, then label ascending, and scores within floating-point noise of each
other are ties. Rounding would not do: two equal scores can fall either side of a rounding step.
"""

from typing import NamedTuple

import numpy as np

from sparkcf.kernels.jit import inlined, kernel, unsigned
from sparkcf.kernels.sparse import Csr, indptr_of

NOISE = 1e-12
# Above zero, yet far enough from it that multiplying by it neither underflows nor slows the CPU.
LEAST_POSITIVE = 1e-150
# Buckets are at least 2**24 floats wide, so a tie spans two of them at most.
FINEST_BUCKET = 24
# Runs of this length are sorted by insertion, and then merged.
RUN = 64


class Top(NamedTuple):
    """The best targets found so far for each query: k places a row, `found` of them filled."""

    labels: np.ndarray
    scores: np.ndarray
    support: np.ndarray
    found: np.ndarray
    noise: float  # absolute, for scores that are sums of either sign; relative noise always counts

    @classmethod
    def nothing(cls, rows: int, k: int, signed: bool) -> "Top":
        shape = (rows, max(k, 1))
        return cls(
            np.empty(shape, np.int32),
            np.empty(shape),
            np.empty(shape, np.int32),
            np.zeros(rows, np.int64),
            NOISE if signed else 0.0,
        )

    def filled(self, per_place: np.ndarray) -> np.ndarray:
        """The filled places of a rows-by-k array, row after row."""
        if (self.found == per_place.shape[1]).all():
            return per_place.ravel()
        return per_place[np.arange(per_place.shape[1]) < self.found[:, None]]

    def copy(self) -> "Top":
        return Top(
            self.labels.copy(),
            self.scores.copy(),
            self.support.copy(),
            self.found.copy(),
            self.noise,
        )

    def matrix(self) -> Csr:
        return Csr(indptr_of(self.found), self.filled(self.labels), self.filled(self.scores))


class Pool(NamedTuple):
    """Candidates that wait to be merged into one row of a Top, and room to sort them."""

    labels: np.ndarray
    scores: np.ndarray
    support: np.ndarray
    buckets: np.ndarray
    order: np.ndarray
    spare: np.ndarray
    histogram: np.ndarray
    capacity: int

    @classmethod
    def serving(cls, top: Top) -> "Pool":
        k = top.labels.shape[1]
        capacity = 2 * k + 16
        size = capacity + k
        return cls(
            np.empty(size, np.int32),
            np.empty(size),
            np.empty(size, np.int32),
            np.empty(size, np.int64),
            np.empty(size, np.int32),
            np.empty(size, np.int32),
            np.empty(2 * size + 2, np.int32),
            capacity,
        )


@inlined
def tolerance(score: float, noise: float) -> float:
    return noise + NOISE * abs(score)


@inlined
def entry_bar(top: Top, row: int, floor: float) -> float:
    """The least score that could still enter a row."""
    k = top.labels.shape[1]
    last = top.scores[row, k - 1]
    return max(floor, last - tolerance(last, top.noise)) if top.found[row] == k else floor


@inlined
def put(pool: Pool, place: int, label: int, score: float, support: int) -> None:
    pool.labels[unsigned(place)] = label
    pool.scores[unsigned(place)] = score
    pool.support[unsigned(place)] = support


@inlined
def _precedes(pool: Pool, first: int, second: int, noise: float) -> bool:
    """The order of every list."""
    score = pool.scores[unsigned(second)]
    lead, margin = pool.scores[unsigned(first)] - score, tolerance(score, noise)
    lower_label = pool.labels[unsigned(first)] < pool.labels[unsigned(second)]
    return (lead > margin) | ((lead >= -margin) & lower_label)


@inlined
def _sort(pool: Pool, count: int, noise: float) -> None:
    """Sort the first entries of `pool.order`: at once if nearly in order, and in n log n if not."""
    order, spare = pool.order, pool.spare
    for position in range(count):
        at, place = order[position], position
        while place % RUN and not _precedes(pool, order[unsigned(place - 1)], at, noise):
            order[unsigned(place)] = order[unsigned(place - 1)]
            place -= 1
        order[unsigned(place)] = at
    width = RUN
    while width < count:
        for middle in range(width, count, 2 * width):
            if _precedes(pool, order[middle - 1], order[middle], noise):
                continue
            left, right, end = middle - width, middle, min(middle + width, count)
            for place in range(left, middle):
                spare[place] = order[place]
            while left < middle:
                place = left + right - middle
                if right == end or _precedes(pool, spare[left], order[right], noise):
                    order[place], left = spare[left], left + 1
                else:
                    order[place], right = order[right], right + 1
        width *= 2


@kernel
def sort_with_row(pool: Pool, waiting: int, top: Top, row: int, needed: int) -> int:
    """Add a row's entries to the waiting candidates, and put the best in `pool.order`.

    Returns how many are in order: all of them, or at least the `needed` best. A counting sort on
    the scores' bits leaves them nearly in order, without the mispredicted branches that make a
    heap slow. A comparison sort then applies the exact rule.
    """
    labels, scores, support, buckets, order, _, histogram, _ = pool
    top_labels, top_scores, top_support, found, noise = top
    count = waiting + found[row]
    for place in range(found[row]):
        at = unsigned(waiting + place)
        labels[at], scores[at] = top_labels[row, place], top_scores[row, place]
        support[at] = top_support[row, place]

    lowest = highest = scores[0]
    for at in range(count):
        lowest, highest = min(lowest, scores[at]), max(highest, scores[at])
    # Bits order positive floats only, and near zero they would resolve the noise.
    lift = noise * 1e9 - 2 * min(lowest, 0.0)
    best_bits = np.float64(highest + lift).view(np.int64)
    spread = best_bits - np.float64(lowest + lift).view(np.int64)
    shift = FINEST_BUCKET
    while spread >> shift >= 2 * count:
        shift += 1
    used = (spread >> shift) + 1
    for bucket in range(used):
        histogram[bucket] = 0
    for at in range(count):
        buckets[at] = (best_bits - np.float64(scores[at] + lift).view(np.int64)) >> shift
        histogram[unsigned(buckets[at])] += 1
    before, contenders = 0, 0
    for bucket in range(used):
        size = histogram[bucket]
        histogram[bucket] = before
        before += size
        # Up to the bucket after that of the last one needed, which may hold its ties.
        if bucket == 0 or histogram[unsigned(bucket - 1)] < needed:
            contenders = before
    for at in range(count):
        order[unsigned(histogram[unsigned(buckets[at])])] = at
        histogram[unsigned(buckets[at])] += 1

    _sort(pool, contenders, noise)
    return contenders


@inlined
def place_in_row(pool: Pool, at: int, top: Top, row: int, place: int) -> None:
    top.labels[row, place] = pool.labels[unsigned(at)]
    top.scores[row, place] = pool.scores[unsigned(at)]
    top.support[row, place] = pool.support[unsigned(at)]


@kernel
def merge(pool: Pool, waiting: int, top: Top, row: int) -> None:
    """Merge the waiting candidates into a row."""
    k = top.labels.shape[1]
    top.found[row] = min(sort_with_row(pool, waiting, top, row, k), k)
    for place in range(top.found[row]):
        place_in_row(pool, pool.order[place], top, row, place)


@inlined
def settle_if_full(pool: Pool, waiting: int, top: Top, row: int, bar: float) -> tuple[int, float]:
    """Merge a full pool into its row. Returns how many candidates still wait, and the new bar."""
    if waiting == pool.capacity:
        merge(pool, waiting, top, row)
        waiting, bar = 0, entry_bar(top, row, bar)
    return waiting, bar


def ranks(matrix: Csr, signed: bool = False) -> np.ndarray:
    """Each entry's rank in its row, from 0, by the order of all lists."""
    top = Top.nothing(1, int(matrix.lengths.max(initial=0)), signed)
    result = np.empty(matrix.nnz, np.int64)
    _rank(matrix.indptr, matrix.indices, matrix.data_or_ones, Pool.serving(top), top, result)
    return result


def ranked(matrix: Csr, signed: bool) -> Csr:
    """The same matrix with each row in order of rank."""
    places = matrix.spread(matrix.indptr[:-1]) + ranks(matrix, signed)
    columns, values = np.empty_like(matrix.indices), np.empty(matrix.nnz)
    columns[places], values[places] = matrix.indices, matrix.data_or_ones
    return Csr(matrix.indptr, columns, values)


@kernel
def _rank(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    pool: Pool,
    top: Top,
    result: np.ndarray,
) -> None:
    only_row = np.int64(0)
    for row in range(len(starts) - 1):
        first, length = starts[row], starts[row + 1] - starts[row]
        if length:
            for place in range(length):
                put(pool, place, columns[first + place], values[first + place], place)
            top.found[0] = 0
            merge(pool, length, top, only_row)
            for rank in range(length):
                result[first + top.support[0, rank]] = rank
