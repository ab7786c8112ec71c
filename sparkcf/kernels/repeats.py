"""Merges repeated (user, item) rows into one entry."""

from typing import NamedTuple

import numpy as np

from sparkcf.kernels.sparse import Csr


class Merged(NamedTuple):
    plays: Csr
    times: np.ndarray | None  # of each entry's latest row
    repeats: np.ndarray | None  # rows behind each entry; None where that is always one


def merge_repeats(rows: Csr, times: np.ndarray | None, ratings: bool) -> Merged:
    """Counts add up. Of ratings the latest wins, and equally late ones give their mean.

    Each row of `rows` must be sorted by column.
    """
    opens = np.ones(rows.nnz, bool)
    np.not_equal(rows.indices[1:], rows.indices[:-1], out=opens[1:])
    opens[rows.indptr[:-1][rows.lengths > 0]] = True
    if opens.all():
        return Merged(rows, times, None)

    firsts = np.flatnonzero(opens)
    repeats = np.diff(firsts, append=rows.nnz)
    values, counted = rows.data_or_ones, repeats
    latest = None if times is None else np.maximum.reduceat(times, firsts)
    if ratings and latest is not None:
        is_latest = times == np.repeat(latest, repeats)
        values, counted = values * is_latest, np.add.reduceat(is_latest, firsts, dtype=np.int64)
    if (values != np.rint(values)).any():
        # Sums of fractions depend on their order, which must not be the input's.
        shared = np.flatnonzero(np.repeat(repeats > 1, repeats))
        values = values.copy()
        values[shared] = values[shared][np.lexsort((values[shared], np.cumsum(opens)[shared]))]
    totals = np.add.reduceat(values, firsts)
    starts = np.searchsorted(firsts, rows.indptr)
    merged = Csr(starts, rows.indices[firsts], totals / counted if ratings else totals)
    return Merged(merged, latest, repeats)
