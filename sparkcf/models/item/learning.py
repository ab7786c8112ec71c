"""Learned neighbour weights, and the random walk that is mixed with them. No Spark is needed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparkcf.kernels.ridge import fit_weights, system_sizes
from sparkcf.kernels.selection import ranked
from sparkcf.kernels.similarity import Similarity
from sparkcf.kernels.sparse import Csr, numbering, stacked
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

    @cached_property
    def by_popularity(self) -> np.ndarray:
        """The items, the most popular first. The regressions number them in this order."""
        return np.argsort(-self.corpus.listeners, kind="stable").astype(np.int32)

    def slab(self, plays: Csr) -> Slab:
        inputs = weighted(plays, self.settings.learned_weighting, self.corpus, "items")
        inputs, width = (
            inputs.with_data(inputs.data_or_ones / self.mean_input),
            len(self.by_popularity),
        )
        by_item = inputs.relabelled(numbering(self.by_popularity, width)).transposed(width)
        return by_item.transposed(len(plays)), by_item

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
        place_of = numbering(self.by_popularity, len(self.by_popularity))
        fitted = [
            fit_weights(
                place_of[candidates.items[group]],
                candidates.matrix.between(group[0], group[-1] + 1).relabelled(place_of),
                slabs(),
                len(self.corpus.listeners),
                self.settings.ridge,
                self.settings.ridge_growth,
            )
            for group in runs_within(system_sizes(candidates.matrix), 2 * self.block_size)
        ]
        return ItemRows(
            candidates.items, ranked(stacked(fitted).relabelled(self.by_popularity), signed=True)
        )
