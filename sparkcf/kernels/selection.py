"""Keeps each row's k best. The order of every list in sparkcf is decided here.

Order is by score descending, then label ascending, and scores within floating-point noise of each
other are ties. Rounding would not do: two equal scores can fall either side of a rounding step.
"""

from typing import NamedTuple

import numpy as np

from sparkcf.kernels.jit import inlined, kernel, unsigned
from sparkcf.kernels.sparse import Csr, indptr_of

NOISE = 1e-12
# Buckets are at least 2**24 floats wide, so a tie spans two of them at most.
FINEST_BUCKET = 24


class Top(NamedTuple):
    """The best found so far for each query: k places a row, of which `found` are filled."""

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

    def matrix(self) -> Csr:
        return Csr(indptr_of(self.found), self.filled(self.labels), self.filled(self.scores))


class Pool(NamedTuple):
    """Candidates that wait to be merged into one row of a Top, and room to sort them."""

    labels: np.ndarray
    scores: np.ndarray
    support: np.ndarray
    buckets: np.ndarray
    order: np.ndarray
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


@kernel
def merge(pool: Pool, waiting: int, top: Top, row: int) -> None:
    """Merge the waiting candidates into a row.

    A counting sort on the scores' bits leaves them nearly in order, without the mispredicted
    branches that make a heap slow. An insertion sort then applies the exact rule.
    """
    labels, scores, support, buckets, order, histogram, _ = pool
    top_labels, top_scores, top_support, found, noise = top
    k = top_labels.shape[1]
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
        # Up to the bucket after the k-th best's, which may hold its ties.
        if bucket == 0 or histogram[unsigned(bucket - 1)] < k:
            contenders = before
    for at in range(count):
        order[unsigned(histogram[unsigned(buckets[at])])] = at
        histogram[unsigned(buckets[at])] += 1

    kept = 0
    for position in range(contenders):
        at = unsigned(order[position])
        label, score = labels[at], scores[at]
        margin = tolerance(score, noise)
        place = kept
        while place > 0:
            ahead = unsigned(order[unsigned(place - 1)])
            lead = scores[ahead] - score
            if (lead > margin) | ((lead >= -margin) & (labels[ahead] < label)):
                break
            order[unsigned(place)] = ahead
            place -= 1
        order[unsigned(place)] = at
        kept = min(kept + 1, k)
    for place in range(kept):
        at = unsigned(order[place])
        top_labels[row, place], top_scores[row, place] = labels[at], scores[at]
        top_support[row, place] = support[at]
    found[row] = kept


@inlined
def settle_if_full(pool: Pool, waiting: int, top: Top, row: int, bar: float) -> tuple[int, float]:
    """The number of candidates that wait afterwards, and the bar."""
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
