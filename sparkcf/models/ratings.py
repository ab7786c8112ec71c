"""What the models know of the rating scale: which ratings are likes, and the bias baseline."""

from dataclasses import dataclass

import numpy as np

from sparkcf.kernels.sparse import Csr

# A bias is a mean over its ratings and so many more that equal the baseline (Koren 2010).
ITEM_DAMPING, USER_DAMPING = 5.0, 5.0


def liked(plays: Csr, liked_from: float | None) -> np.ndarray:
    """For each entry, whether it is evidence. Every count is, and a rating from `liked_from` up."""
    return plays.data_or_ones >= (-np.inf if liked_from is None else liked_from)


def only_liked(plays: Csr, liked_from: float | None) -> Csr:
    return plays if liked_from is None else plays.keep(liked(plays, liked_from))


@dataclass(frozen=True)
class Baseline:
    """Predicts a rating as the overall mean, plus the item's bias, plus the user's."""

    counts: np.ndarray  # each item's number of ratings
    totals: np.ndarray  # their sum
    scale: tuple[float, float]  # the lowest and the highest rating

    def item_means(self) -> np.ndarray:
        """Each item's damped mean. One more entry, the overall mean, stands for unknown items."""
        mean = self.totals.sum() / max(self.counts.sum(), 1)
        return np.append((self.totals + ITEM_DAMPING * mean) / (self.counts + ITEM_DAMPING), mean)

    def user_biases(self, ratings: Csr) -> np.ndarray:
        deviations = ratings.data_or_ones - self.item_means()[ratings.indices]
        return ratings.reduce_rows(deviations) / (ratings.lengths + USER_DAMPING)

    def at(self, ratings: Csr, pairs: Csr) -> np.ndarray:
        """The baseline for each entry of `pairs`, whose users have given these ratings."""
        return self.item_means()[pairs.indices] + pairs.spread(self.user_biases(ratings))

    def residuals(self, ratings: Csr) -> Csr:
        return ratings.with_data(ratings.data_or_ones - self.at(ratings, ratings))
