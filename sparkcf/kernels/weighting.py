"""From a user's values to the entries of the vectors that are compared."""

from math import fsum
from typing import Literal, NamedTuple

import numpy as np

from sparkcf.kernels.sparse import Csr

BM25_SATURATION = 1.2
BM25_LENGTH_EFFECT = 0.75


class Corpus(NamedTuple):
    """What tf-idf and BM25 know about the training data."""

    listeners: np.ndarray
    totals: np.ndarray
    users: int


def weighted(
    plays: Csr, weighting: str, corpus: Corpus | None, compared: Literal["items", "users"]
) -> Csr:
    """The plays under a weighting. For tf-idf and BM25 the `compared` vectors are the documents."""
    if weighting in ("binary", "raw"):
        return plays.with_data(None if weighting == "binary" else plays.data)
    values = plays.data_or_ones
    if weighting == "log":
        return plays.with_data(np.log1p(values))
    if weighting in ("share", "balanced"):
        totals = plays.reduce_rows(values)
        if weighting == "balanced":
            totals /= np.sqrt(np.maximum(plays.lengths, 1))
        return plays.with_data((values / plays.spread(np.where(totals > 0, totals, 1))) ** 0.25)

    assert corpus is not None
    if compared == "items":
        documents, holding = int((corpus.listeners > 0).sum()), plays.spread(plays.lengths)
        length = corpus.totals[plays.indices]
    else:
        documents, holding = corpus.users, corpus.listeners[plays.indices]
        length = plays.spread(plays.reduce_rows(values))
    # Lucene's form, which stays above zero for a feature that every document has.
    rarity = np.log1p((np.maximum(documents - holding, 0) + 0.5) / (holding + 0.5))
    if weighting == "tfidf":
        return plays.with_data(np.log1p(values) * rarity)
    relative_length = length * documents / (fsum(corpus.totals) or 1)
    damping = BM25_SATURATION * (1 - BM25_LENGTH_EFFECT + BM25_LENGTH_EFFECT * relative_length)
    return plays.with_data(values * (BM25_SATURATION + 1) / (values + damping) * rarity)


def row_scales(matrix: Csr, normalise: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's centre and unit. A constant row is centred exactly, and its z unit is zero."""
    if normalise == "none":
        return np.zeros(len(matrix)), np.ones(len(matrix))
    values, lengths = matrix.data_or_ones, matrix.lengths
    lowest = matrix.reduce_rows(values, np.minimum)
    centres = lowest + matrix.reduce_rows(values - matrix.spread(lowest)) / np.maximum(lengths, 1)
    if normalise == "center":
        return centres, np.ones(len(matrix))
    squares = matrix.reduce_rows((values - matrix.spread(centres)) ** 2)
    return centres, np.sqrt(squares / np.maximum(lengths - 1, 1))


def normalised(matrix: Csr, normalise: str) -> Csr:
    if normalise == "none":
        return matrix
    centres, units = row_scales(matrix, normalise)
    deviations = matrix.data_or_ones - matrix.spread(centres)
    return matrix.with_data(deviations / matrix.spread(np.where(units > 0, units, 1)))
