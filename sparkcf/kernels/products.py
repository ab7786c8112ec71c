"""Sparse products, one query row at a time, into a dense accumulator."""

from typing import NamedTuple

import numpy as np

from sparkcf.kernels.jit import inlined, kernel, prefetch, unsigned
from sparkcf.kernels.selection import Pool, Top, entry_bar, merge, put, settle_if_full
from sparkcf.kernels.sparse import Csr, CsrArrays

LOOK_AHEAD = 4


class Ratio(NamedTuple):
    """The one form of every similarity but Pearson, for a query q and a target t.

    With n shared features, it is dot / (scale[q] * size[t] + offset[q] - overlap * dot), times
    n / (n + damping).
    """

    scale: np.ndarray
    offset: np.ndarray
    size: np.ndarray
    overlap: float
    damping: float
    min_support: int  # the least n
    floor: float  # the least score


@kernel
def accumulate(
    queries: CsrArrays,
    row: int,
    target: CsrArrays,
    sums: np.ndarray | None,
    counts: np.ndarray,
    touched: np.ndarray,
) -> int:
    """For one query, count the features shared with each target, and add up their products.

    Returns how many targets it listed in `touched`, or -1 where it is cheaper to visit them all.
    """
    values = target.data
    features, starts, columns = queries.indices, target.indptr, target.indices
    first, last = queries.indptr[row], queries.indptr[row + 1]
    listed = 0
    for entry in range(first, last):
        # Target rows lie anywhere in memory, so ask for the next ones early.
        final = len(features) - 1
        prefetch(starts, features[unsigned(min(entry + 2 * LOOK_AHEAD, final))])
        coming = starts[unsigned(features[unsigned(min(entry + LOOK_AHEAD, final))])]
        for line in range(4):
            prefetch(columns, coming + 16 * line)
            if sums is not None:
                prefetch(values, coming + 16 * line)
                prefetch(values, coming + 16 * line + 8)

        feature = features[unsigned(entry)]
        begin, end = starts[unsigned(feature)], starts[unsigned(feature + 1)]
        if sums is not None:
            weight = queries.data[unsigned(entry)]
        if listed >= 0 and 2 * (listed + end - begin) > len(counts):
            listed = -1
        if listed < 0:
            for at in range(unsigned(begin), unsigned(end)):
                counts[np.uint32(columns[at])] += 1
                if sums is not None:
                    sums[np.uint32(columns[at])] += weight * values[at]
        else:
            for at in range(unsigned(begin), unsigned(end)):
                column = np.uint32(columns[at])
                count = counts[column]
                touched[unsigned(listed)] = column
                listed += count == 0
                counts[column] = count + 1
                if sums is not None:
                    sums[column] += weight * values[at]
    return listed


@inlined
def clear(totals: np.ndarray, touched: np.ndarray, listed: int) -> None:
    if listed < 0:
        for column in range(len(totals)):
            totals[column] = 0
    for place in range(listed):
        totals[np.uint32(touched[place])] = 0


@inlined
def exclude(excluded: CsrArrays, row: int, totals: np.ndarray) -> None:
    for entry in range(excluded.indptr[row], excluded.indptr[row + 1]):
        totals[np.uint32(excluded.indices[entry])] = 0


@inlined
def offer_ratios(
    row: int,
    listed: int,
    labels: np.ndarray,
    ratio: Ratio,
    sums: np.ndarray | None,
    counts: np.ndarray,
    touched: np.ndarray,
    pool: Pool,
    top: Top,
) -> None:
    """Turn one query's sums into similarities and offer them to `top`. Leaves the sums at zero."""
    sizes, overlap, damping = ratio.size, ratio.overlap, ratio.damping
    scale, offset = ratio.scale[row], ratio.offset[row]
    bar, waiting = entry_bar(top, row, ratio.floor), 0
    for place in range(listed if listed >= 0 else len(labels)):
        column = np.uint32(touched[place] if listed >= 0 else place)
        support, counts[column] = counts[column], 0
        dot = float(support)
        if sums is not None:
            dot, sums[column] = sums[column], 0.0
        divisor = scale * sizes[column] + offset - overlap * dot
        if dot >= bar * divisor and divisor > 0 and support >= ratio.min_support:
            score = dot / divisor
            if damping:
                score *= support / (support + damping)
            put(pool, waiting, labels[column], score, support)
            waiting, bar = settle_if_full(pool, waiting + 1, top, row, bar)
    if waiting:
        merge(pool, waiting, top, row)


@kernel
def top_ratios(
    queries: CsrArrays,
    target: CsrArrays,
    labels: np.ndarray,
    excluded: CsrArrays,
    ratio: Ratio,
    sums: np.ndarray | None,
    counts: np.ndarray,
    touched: np.ndarray,
    pool: Pool,
    top: Top,
) -> None:
    """Offer each query's similarities to `top`. Binary data needs no `sums`, only the counts."""
    for row in range(len(queries.indptr) - 1):
        listed = accumulate(queries, row, target, sums, counts, touched)
        exclude(excluded, row, counts)
        offer_ratios(row, listed, labels, ratio, sums, counts, touched, pool, top)


def products_at(queries: Csr, target: Csr, width: int, wanted: Csr) -> np.ndarray:
    """The entries of queries times target that `wanted` lists."""
    result = np.empty(wanted.nnz)
    scratch = np.zeros(width), *np.zeros((2, width), np.int32)
    _sample(
        CsrArrays.of(queries), CsrArrays.of(target), CsrArrays.of(wanted, False), *scratch, result
    )
    return result


@kernel
def _sample(
    queries: CsrArrays,
    target: CsrArrays,
    wanted: CsrArrays,
    sums: np.ndarray,
    counts: np.ndarray,
    touched: np.ndarray,
    result: np.ndarray,
) -> None:
    for row in range(len(queries.indptr) - 1):
        if wanted.indptr[row] < wanted.indptr[row + 1]:
            listed = accumulate(queries, row, target, sums, counts, touched)
            for entry in range(wanted.indptr[row], wanted.indptr[row + 1]):
                result[entry] = sums[np.uint32(wanted.indices[entry])]
            clear(sums, touched, listed)
            clear(counts, touched, listed)
