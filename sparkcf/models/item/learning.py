"""Learned neighbour weights, and the random walk that is mixed with them. No Spark is needed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from sparkcf.kernels.ridge import fit_weights, system_sizes
from sparkcf.kernels.selection import ranked
from sparkcf.kernels.similarity import Similarity
from sparkcf.kernels.sparse import Csr, stacked
from sparkcf.kernels.weighting import Corpus, weighted
from sparkcf.matrix.planning import runs_within
from sparkcf.models.item.comparison import Comparison
from sparkcf.models.item.rows import ItemRows
from sparkcf.settings.models import ItemSettings

LEAST_LISTENERS = 2
LEAST_CANDIDATES = 10  # under item.candidates_per_listener
WALK_NEIGHBOURS = 200  # kept for each played item

Slab = tuple[Csr, Csr]  # some users' inputs, by user and by item


def walk_comparison(corpus: Corpus) -> Comparison:
    """A step from a played item to one of its listeners, and on to one of that user's items."""
    return Comparison(Similarity("walk"), "binary", corpus)


@dataclass(frozen=True)
class Learner:
    """Fits each item's ridge regression on its candidates."""

    settings: ItemSettings
    corpus: Corpus
    mean_input: float  # inputs are divided by it, so that the ridge means the same on any data
    block_size: int

    def slab(self, plays: Csr) -> Slab:
        inputs = weighted(plays, self.settings.learned_weighting, self.corpus, "items")
        by_user = inputs.with_data(inputs.data_or_ones / self.mean_input)
        return by_user, by_user.transposed(len(self.corpus.listeners))

    def candidate_counts(self) -> np.ndarray:
        """How many candidates each item gets at most. A rare item cannot determine many weights."""
        listeners, per_listener = self.corpus.listeners, self.settings.candidates_per_listener
        counts = np.where(listeners >= LEAST_LISTENERS, self.settings.candidates, 0)
        if per_listener is None:
            return counts
        return np.minimum(counts, LEAST_CANDIDATES + (per_listener * listeners).astype(np.int64))

    def weights(self, candidates: ItemRows, slabs: Callable[[], Iterable[Slab]]) -> ItemRows:
        """`slabs` reads all training users. It is called once for each group of items that fits."""
        candidates = candidates.head(self.candidate_counts()[candidates.items])
        candidates = candidates.keep(candidates.matrix.lengths > 0)
        fitted = [
            fit_weights(
                candidates.items[group],
                candidates.matrix.between(group[0], group[-1] + 1),
                slabs(),
                len(self.corpus.listeners),
                self.settings.ridge,
                self.settings.ridge_growth,
            )
            for group in runs_within(system_sizes(candidates.matrix), 2 * self.block_size)
        ]
        return ItemRows(candidates.items, ranked(stacked(fitted), signed=True))
