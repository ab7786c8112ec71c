"""Computes scores and predicted ratings for given (user, item) pairs."""

from typing import NamedTuple

import numpy as np

from sparkcf.kernels.products import products_at
from sparkcf.kernels.sparse import Csr, numbering
from sparkcf.matrix.user_block import UserBlock
from sparkcf.models.ratings import Baseline

# Residuals are mostly noise, so their mean is taken as if so many more of the nearest neighbour
# had a residual of zero.
NEIGHBOUR_DAMPING = 10.0


class PairValues(NamedTuple):
    """One value for each entry of `users.test`, which holds the pairs."""

    users: UserBlock
    values: np.ndarray  # scores or predicted ratings; NaN for none
    baseline: np.ndarray | None = None  # beside predicted ratings


class PairProducts:
    """Matrix products at the wanted pairs alone, filled in one block of items at a time."""

    def __init__(self, wanted: Csr, column_of: np.ndarray, width: int) -> None:
        self.values = np.zeros(wanted.nnz)
        self._wanted, self._column_of, self._width = wanted, column_of, width

    def fill(self, items: np.ndarray, left: Csr, right: Csr) -> None:
        """The product of `left` and `right` has a row for each user and a column for each item."""
        local = np.append(numbering(items, self._width), -1)[self._column_of]
        here = self._wanted.relabelled(local)
        self.values[local[self._wanted.indices] >= 0] = products_at(left, right, len(items), here)

    def scores(self, users: UserBlock) -> PairValues:
        """The products as scores, with none for an unknown item or a user without history."""
        known = self._column_of[self._wanted.indices] >= 0
        known &= self._wanted.spread(users.plays.lengths > 0)
        return PairValues(users, np.where(known, self.values, np.nan))


class RatingPredictor:
    """Predicts the baseline plus the damped, weighted mean of the neighbours' residuals."""

    def __init__(self, users: UserBlock, column_of: np.ndarray, baseline: Baseline) -> None:
        width = len(baseline.counts)
        self.ratings = users.plays.relabelled(column_of)
        self._users, self._baseline = users, baseline
        self._pairs = users.test.relabelled(np.where(column_of < 0, width, column_of))
        self._sums, self._weights = (PairProducts(users.test, column_of, width) for _ in range(2))

    def add_by_items(self, items: np.ndarray, residuals: Csr, weights: Csr) -> None:
        """The item model: the users' own residuals, and a row of weights for each of `items`."""
        by_rated_item = _relative(weights).transposed(len(self._baseline.counts))
        self._sums.fill(items, residuals, by_rated_item)
        self._weights.fill(items, residuals.with_data(None), by_rated_item)

    def add_by_users(self, items: np.ndarray, weights: Csr, residuals: Csr) -> None:
        """The user model: a row of weights for each user, and the neighbours' residuals."""
        weights = _relative(weights)
        self._sums.fill(items, weights, residuals)
        strengths = weights.with_data(np.abs(weights.data_or_ones))
        self._weights.fill(items, strengths, residuals.with_data(None))

    def predictions(self) -> PairValues:
        baseline, scale = self._baseline.at(self.ratings, self._pairs), self._baseline.scale
        predicted = baseline + self._sums.values / (self._weights.values + NEIGHBOUR_DAMPING)
        return PairValues(self._users, predicted.clip(*scale), baseline.clip(*scale))


def _relative(weights: Csr) -> Csr:
    """Each weight as a share of its row's largest, so that one damping suits any similarity."""
    largest = weights.reduce_rows(np.abs(weights.data_or_ones), np.maximum)
    return weights.with_data(
        weights.data_or_ones / weights.spread(np.where(largest > 0, largest, 1))
    )
