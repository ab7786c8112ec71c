"""The best scores of each user, skipping the candidates that provably cannot be among them.

Adding up the bounds of a user's pieces takes a fraction of the work of adding up their entries,
and only the segments whose bound reaches the bar are then scored.
"""

from typing import NamedTuple

import numpy as np

from sparkcf.kernels.jit import inlined, kernel, prefetch, unsigned
from sparkcf.kernels.pieces import SEGMENT, Pieces
from sparkcf.kernels.products import CsrArrays
from sparkcf.kernels.selection import Pool, Top, entry_bar, merge, put, settle_if_full
from sparkcf.kernels.sparse import Csr, indptr_of

# Shares of the highest bound. The most promising segments go first, and raise the bar for the rest.
ROUNDS = (1.0, 0.8, 0.5, 0.0)
AHEAD = 6  # pieces to prefetch
STRIDE = 32  # sums to compare with the bar at once

SLOT = np.dtype([("first", "u4"), ("last", "u4"), ("weight", "f8")], align=True)


class Queues(NamedTuple):
    """For one query, the pieces that it has in each segment."""

    starts: np.ndarray  # by segment, as are the next two
    ends: np.ndarray
    bounds: np.ndarray
    reached: np.ndarray
    slots: np.ndarray

    @classmethod
    def of(cls, pieces: Pieces) -> "Queues":
        starts = indptr_of(pieces.per_segment).astype(np.uint32)
        slots = np.empty(starts[-1] + AHEAD, SLOT)
        return cls(starts, starts.copy(), np.zeros(len(starts)), np.empty_like(starts), slots)


@kernel
def _find_homes(queries: CsrArrays, pieces: Pieces, votes: np.ndarray, homes: np.ndarray) -> None:
    """A guess at the segment where each query has most of its work."""
    for row in range(len(homes)):
        features, most = queries.indices[queries.indptr[row] : queries.indptr[row + 1]], 0.0
        for feature in features:
            home = pieces.homes[feature]
            votes[home] += 1
            if votes[home] > most:
                most, homes[row] = votes[home], home
        for feature in features:
            votes[pieces.homes[feature]] = 0


@inlined
def _queue(queries: CsrArrays, row: int, pieces: Pieces, queues: Queues) -> int:
    """Returns the number of segments reached."""
    starts, heads = pieces.starts, pieces.heads
    _, ends, bounds, reached, slots = queues
    first, last, count = queries.indptr[row], queries.indptr[row + 1], 0
    for entry in range(first, last):
        prefetch(starts, queries.indices[unsigned(entry)])
    for entry in range(first, last):
        coming = starts[np.uint32(queries.indices[unsigned(min(entry + 3, last - 1))])]
        for line in range(4):
            prefetch(heads, coming + 5 * line)
        feature, weight = queries.indices[unsigned(entry)], queries.data[unsigned(entry)]
        for piece in range(unsigned(starts[feature]), unsigned(starts[feature + 1])):
            head = heads[piece]
            segment = head.segment
            end = ends[segment]
            reached[unsigned(count)] = segment
            count += end == queues.starts[segment]
            bounds[segment] += abs(weight) * head.bound
            slot, ends[segment] = slots[end], end + 1
            slot.first, slot.last = head.first, heads[piece + unsigned(1)].first
            slot.weight = weight
    return count


@inlined
def _add_segment(segment: int, pieces: Pieces, queues: Queues, sums: np.ndarray) -> None:
    places, values, slots = pieces.places, pieces.values, queues.slots
    for at in range(unsigned(queues.starts[segment]), unsigned(queues.ends[segment])):
        coming = slots[at + unsigned(AHEAD)].first
        prefetch(values, coming)
        prefetch(values, coming + 8)
        prefetch(places, coming)
        first, last, weight = slots[at].first, slots[at].last, slots[at].weight
        if last - first == SEGMENT:
            for place in range(SEGMENT):
                sums[place] += weight * values[unsigned(first + place)]
        else:
            for entry in range(unsigned(first), unsigned(last)):
                sums[places[entry]] += weight * values[entry]


def top_scores(
    queries: CsrArrays,
    target: Csr,
    labels: np.ndarray,
    excluded: CsrArrays,
    scales: np.ndarray,
    sizes: np.ndarray,
    floor: float,
    top: Top,
) -> None:
    """Offer each query's dot / (scale * size) to `top`. `floor` must be above zero."""
    sizes = np.append(sizes, np.ones(SEGMENT - len(sizes) % SEGMENT))  # whole segments
    pieces = Pieces.of(target, sizes)
    queues = Queues.of(pieces)
    homes = np.zeros(len(scales), np.uint32)
    _find_homes(queries, pieces, queues.bounds, homes)
    # Like users one after another find their pieces still in cache.
    order = np.argsort(homes)
    scratch = queues, np.zeros(SEGMENT), np.full(len(labels), -1, np.int32), Pool.serving(top)
    _offer(order, queries, pieces, labels, excluded, scales, sizes, floor, *scratch, top)


@kernel
def _offer(
    order: np.ndarray,
    queries: CsrArrays,
    pieces: Pieces,
    labels: np.ndarray,
    excluded: CsrArrays,
    scales: np.ndarray,
    sizes: np.ndarray,
    floor: float,
    queues: Queues,
    sums: np.ndarray,
    barred_for: np.ndarray,
    pool: Pool,
    top: Top,
) -> None:
    bounds, reached = queues.bounds, queues.reached
    for row in order:
        count, scale = _queue(queries, row, pieces, queues), scales[row]
        for entry in range(excluded.indptr[row], excluded.indptr[row + 1]):
            barred_for[np.uint32(excluded.indices[entry])] = row
        highest = 0.0
        for place in range(count):
            highest = max(highest, bounds[reached[place]])

        bar = entry_bar(top, row, floor)
        for share in ROUNDS:
            for place in range(count):
                segment = reached[place]
                if bounds[segment] > 0 and bounds[segment] >= max(share * highest, bar * scale):
                    _add_segment(segment, pieces, queues, sums)
                    first, bounds[segment] = segment * SEGMENT, 0.0
                    _offer_sums(sums, first, labels, barred_for, scale, sizes, bar, pool, top, row)
                    bar = entry_bar(top, row, floor)
        for place in range(count):
            segment = reached[place]
            bounds[segment], queues.ends[segment] = 0.0, queues.starts[segment]


@kernel
def _offer_sums(
    sums: np.ndarray,
    first: int,
    labels: np.ndarray,
    barred_for: np.ndarray,
    scale: float,
    sizes: np.ndarray,
    bar: float,
    pool: Pool,
    top: Top,
    row: int,
) -> None:
    """One segment's sums, from the target `first` on. Leaves them at zero."""
    waiting = 0
    for start in range(0, SEGMENT, STRIDE):
        reaching = 0
        for step in range(STRIDE):
            divisor = scale * sizes[unsigned(first + start + step)]
            reaching += sums[unsigned(start + step)] >= bar * divisor
        if not reaching:
            continue
        for offset in range(start, start + STRIDE):
            column, dot = unsigned(first + offset), sums[unsigned(offset)]
            divisor = scale * sizes[column]
            # The zeros past the last target must not get as far as `barred_for`.
            if dot >= bar * divisor and dot > 0 and divisor > 0 and barred_for[column] != row:
                put(pool, waiting, labels[column], dot / divisor, 0)
                waiting, bar = settle_if_full(pool, waiting + 1, top, row, bar)
    if waiting:
        merge(pool, waiting, top, row)
    for offset in range(SEGMENT):
        sums[offset] = 0.0
