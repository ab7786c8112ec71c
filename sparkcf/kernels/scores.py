"""The best scores of each user, skipping the candidates that provably cannot be among them.

Adding up the bounds of a user's pieces takes a fraction of the work of adding up their entries,
and only the stripes whose bound reaches the bar are then scored.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sparkcf.kernels.jit import inlined, kernel, prefetch, unsigned
from sparkcf.kernels.pieces import STRIPE, Pieces
from sparkcf.kernels.screen import Screen, admits, mark_user, merge_within_groups
from sparkcf.kernels.selection import LEAST_POSITIVE, Pool, Top, entry_bar, put
from sparkcf.kernels.sparse import Csr, CsrArrays, indptr_of

# Shares of the highest bound. The most promising stripes go first, and raise the bar for the rest.
ROUNDS = (1.0, 0.8, 0.5, 0.0)
AHEAD = 6  # pieces to prefetch
STRIDE = 32  # sums to compare with the bar at once

SLOT = np.dtype([("first", "u4"), ("last", "u4"), ("weight", "f8")], align=True)


class Candidates(NamedTuple):
    """A block of candidate items, laid out for scoring."""

    pieces: Pieces
    labels: np.ndarray  # each candidate's column in the model
    sizes: np.ndarray  # each candidate's part of the divisor, padded to whole stripes

    @classmethod
    def of(cls, weights: Csr, labels: np.ndarray, sizes: np.ndarray) -> "Candidates":
        """`weights` is features by candidates."""
        sizes = np.append(sizes, np.ones(STRIPE - len(sizes) % STRIPE))
        return cls(Pieces.of(weights, sizes), labels.astype(np.int32), sizes)


class Queues(NamedTuple):
    """For one query, the pieces that it has in each stripe."""

    starts: np.ndarray  # by stripe, as are the next two
    ends: np.ndarray
    bounds: np.ndarray
    reached: np.ndarray
    slots: np.ndarray

    @classmethod
    def of(cls, pieces: Pieces) -> "Queues":
        starts = indptr_of(pieces.per_stripe).astype(np.uint32)
        slots = np.empty(starts[-1] + AHEAD, SLOT)
        return cls(starts, starts.copy(), np.zeros(len(starts)), np.empty_like(starts), slots)


class Workspace(NamedTuple):
    """The scratch arrays for scoring one block of candidates. Each user leaves them clean."""

    queues: Queues
    sums: np.ndarray  # of one stripe
    reaching: np.ndarray  # the places in that stripe whose sum reaches the bar
    pool: Pool

    @classmethod
    def of(cls, candidates: Candidates, top: Top) -> "Workspace":
        stripe = np.zeros(STRIPE), np.empty(STRIPE + 1, np.uint32)
        return cls(Queues.of(candidates.pieces), *stripe, Pool.serving(top))


@kernel
def _find_homes(queries: CsrArrays, pieces: Pieces, votes: np.ndarray, homes: np.ndarray) -> None:
    """A guess at the stripe where each query has most of its work."""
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
    """Sort the user's pieces into their stripes' queues. Returns how many stripes have any."""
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
            stripe = head.stripe
            end = ends[stripe]
            reached[unsigned(count)] = stripe
            count += end == queues.starts[stripe]
            bounds[stripe] += abs(weight) * head.bound
            slot, ends[stripe] = slots[end], end + 1
            slot.first, slot.last = head.first, heads[piece + unsigned(1)].first
            slot.weight = weight
    return count


@inlined
def _add_stripe(stripe: int, pieces: Pieces, queues: Queues, sums: np.ndarray) -> None:
    """Add the user's pieces in one stripe to `sums`."""
    places, values, slots = pieces.places, pieces.values, queues.slots
    for at in range(unsigned(queues.starts[stripe]), unsigned(queues.ends[stripe])):
        coming = slots[at + unsigned(AHEAD)].first
        prefetch(values, coming)
        prefetch(values, coming + 8)
        prefetch(places, coming)
        first, last, weight = slots[at].first, slots[at].last, slots[at].weight
        if last - first == STRIPE:
            for place in range(STRIPE):
                sums[place] += weight * values[unsigned(first + place)]
        else:
            for entry in range(unsigned(first), unsigned(last)):
                sums[places[entry]] += weight * values[entry]


@inlined
def _find_reaching(
    sums: np.ndarray, sizes: np.ndarray, first: int, bar: float, reaching: np.ndarray
) -> int:
    """List the places in a stripe whose sum reaches the bar, by a scan of all of them."""
    count = 0
    for start in range(0, STRIPE, STRIDE):
        any_here = 0
        for step in range(STRIDE):
            any_here += sums[unsigned(start + step)] >= bar * sizes[unsigned(first + start + step)]
        for place in range(start, start + STRIDE if any_here else start):
            reaching[unsigned(count)] = place
            count += sums[unsigned(place)] >= bar * sizes[unsigned(first + place)]
    return count


@kernel
def offer_scores(
    order: np.ndarray,
    queries: CsrArrays,
    scales: np.ndarray,
    candidates: Candidates,
    screen: Screen,
    workspace: Workspace,
    top: Top,
) -> None:
    """Merge one block's candidates into the lists of the users in `order`."""
    queues, sums, reaching, pool = workspace
    floor = max(top.noise, LEAST_POSITIVE)
    pieces, labels, sizes = candidates
    bounds, reached = queues.bounds, queues.reached
    for user in order:
        count, scale = _queue(queries, user, pieces, queues), scales[user]
        mark_user(screen, user, True)
        highest = 0.0
        for place in range(count):
            highest = max(highest, bounds[reached[place]])

        bar, waiting = entry_bar(top, user, floor), 0
        for share in ROUNDS:
            for place in range(count):
                stripe = reached[place]
                if bounds[stripe] == 0 or bounds[stripe] < max(share * highest, bar * scale):
                    continue
                _add_stripe(stripe, pieces, queues, sums)
                first, bounds[stripe] = stripe * STRIPE, 0.0
                for hit in range(_find_reaching(sums, sizes, first, bar * scale, reaching)):
                    column, dot = unsigned(first + reaching[hit]), sums[reaching[hit]]
                    divisor = scale * sizes[column]
                    # The padding after the last candidate has no label, and its sums are zero.
                    is_score = dot > 0 and divisor > 0 and dot >= bar * divisor
                    if is_score and admits(screen, labels[column]):
                        put(pool, waiting, labels[column], dot / divisor, 0)
                        waiting += 1
                        if waiting == pool.capacity:
                            merge_within_groups(pool, waiting, top, user, screen)
                            bar, waiting = entry_bar(top, user, floor), 0
                for offset in range(STRIPE):
                    sums[offset] = 0.0
                # A merge raises the bar, but takes time in proportion to the list's length.
                if waiting > top.found[user] // 4:
                    merge_within_groups(pool, waiting, top, user, screen)
                    bar, waiting = entry_bar(top, user, floor), 0
        if waiting:
            merge_within_groups(pool, waiting, top, user, screen)
        mark_user(screen, user, False)
        for place in range(count):
            stripe = reached[place]
            bounds[stripe], queues.ends[stripe] = 0.0, queues.starts[stripe]


def top_scores(
    queries: Csr,
    blocks: Iterable[Candidates],
    screen: Screen,
    n: int,
    signed: bool,
    scales: np.ndarray | None = None,
) -> Top:
    """Each user's n best scores above zero, where a score is dot / (scale * size).

    `signed` says that terms of either sign can cancel, which leaves noise around zero.
    """
    top, rows = Top.nothing(len(queries), n, signed), CsrArrays.of(queries)
    scales = np.ones(len(queries)) if scales is None else scales
    for block in blocks:
        workspace, homes = Workspace.of(block, top), np.zeros(len(queries), np.uint32)
        _find_homes(rows, block.pieces, workspace.queues.bounds, homes)
        # Like users one after another find their pieces still in cache.
        offer_scores(homes.argsort(), rows, scales, block, screen, workspace, top)
        del block, workspace  # or they would stay in memory while the next block is built
    return top
