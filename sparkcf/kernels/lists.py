"""Finishes recommendation lists: the reason for each item, and popularity backfill."""

import numpy as np

from sparkcf.kernels.jit import kernel, prefetch, unsigned
from sparkcf.kernels.products import CsrArrays
from sparkcf.kernels.selection import NOISE, Top
from sparkcf.kernels.sparse import Csr


def find_reasons(
    history: Csr, top: Top, weights: Csr, row_of_item: np.ndarray, reasons: np.ndarray
) -> None:
    """Note the played item that adds most, for the listed items that `weights` has a row for.

    Rows of `weights` are in order of rank, and of equal contributions the first wins.
    """
    played = np.zeros(len(row_of_item))
    _find_reasons(CsrArrays.of(history), top, CsrArrays.of(weights), row_of_item, played, reasons)


@kernel
def _find_reasons(
    history: CsrArrays,
    top: Top,
    weights: CsrArrays,
    row_of_item: np.ndarray,
    played: np.ndarray,
    reasons: np.ndarray,
) -> None:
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


def backfill(top: Top, popular: np.ndarray, excluded: Csr, width: int) -> None:
    """Fill short lists from `popular`, in its order. The score of a filler is NaN."""
    if (top.found < top.labels.shape[1]).any():
        _backfill(top, popular, CsrArrays.of(excluded, False), np.full(width, -1, np.int64))


@kernel
def _backfill(top: Top, popular: np.ndarray, excluded: CsrArrays, barred_for: np.ndarray) -> None:
    n = top.labels.shape[1]
    for user in range(len(top.found)):
        if top.found[user] == n:
            continue
        for entry in range(excluded.indptr[user], excluded.indptr[user + 1]):
            barred_for[excluded.indices[entry]] = user
        for place in range(top.found[user]):
            barred_for[top.labels[user, place]] = user
        for item in popular:
            if barred_for[item] != user:
                top.labels[user, top.found[user]], top.scores[user, top.found[user]] = item, np.nan
                top.found[user] += 1
                if top.found[user] == n:
                    break
