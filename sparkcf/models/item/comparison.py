"""Finds the nearest neighbours of some items within one tile. Nothing here needs Spark."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparkcf.kernels.selection import Top
from sparkcf.kernels.sequences import play_positions
from sparkcf.kernels.similarity import Similarity
from sparkcf.kernels.sparse import Csr, narrow, numbering, one_per_row, stacked
from sparkcf.kernels.sums import ColumnSums
from sparkcf.kernels.top_k import Target, top_k
from sparkcf.kernels.weighting import Corpus, weighted
from sparkcf.matrix.planning import popular_runs
from sparkcf.models.catalogue import Catalogue, require_non_negative
from sparkcf.models.item.rows import ItemRows
from sparkcf.settings.models import ItemSettings


class Search(NamedTuple):
    """What is wanted of each item's neighbours."""

    k: int
    published: int  # how many of them are wanted with their support, for the neighbour table
    permitted: np.ndarray  # for each item, whether it may be published as a neighbour
    block_size: int


class Nearest(NamedTuple):
    scored: ItemRows  # whatever the deny and allow lists say, since those change no score
    publishable: ItemRows


@dataclass(frozen=True)
class Comparison:
    """How items are compared, with all that a task needs to know of the whole matrix."""

    similarity: Similarity
    weighting: str
    corpus: Corpus
    signed: bool = False  # whether entries may be negative

    @classmethod
    def of(cls, settings: ItemSettings, catalogue: Catalogue) -> "Comparison":
        require_non_negative(catalogue.lowest_value, "item.weighting", settings.weighting)
        signed = catalogue.lowest_value < 0 and settings.weighting == "raw"
        if signed:
            require_non_negative(catalogue.lowest_value, "item.similarity", settings.similarity)
        # Their divisors are not on the scale of a number of users, so shrink damps them instead.
        damped = settings.similarity in ("pearson", "rp3beta")
        similarity = Similarity(
            settings.similarity,
            shrink=0.0 if damped else settings.shrink,
            damping=settings.shrink if damped else 0.0,
            min_support=settings.min_support,
            asymmetry=settings.asymmetry,
            alpha=settings.alpha,
            beta=settings.beta,
            window=settings.order_window,
            decay=settings.order_decay,
        )
        return cls(similarity, settings.weighting, catalogue.corpus, signed)

    @property
    def has_absolute_noise(self) -> bool:
        """Whether a similarity is a sum of terms that can cancel."""
        return self.signed or self.similarity.name == "pearson"

    def entries(self, plays: Csr, times: np.ndarray | None = None) -> Csr:
        """The users' rows as the kernels take them."""
        if self.similarity.name == "sequence":
            return play_positions(plays.with_data(times), self.similarity.window)
        return self.similarity.entries(self._weighted(plays))

    def masses(self, plays: Csr) -> ColumnSums:
        """These users' part of each item's mass."""
        terms = self.similarity.mass_terms(self._weighted(plays))
        return ColumnSums.of(plays.indices, terms, len(self.corpus.listeners))

    def nearest(
        self,
        items: np.ndarray,
        targets: np.ndarray,
        rows: Callable[[], Iterable[Csr]],
        masses: np.ndarray,
        search: Search,
    ) -> Nearest:
        """The nearest of the `targets`, a mask over all items, for each of `items`.

        `rows` reads the entries of the users who played those items. It is called once for each
        block of targets, so that only one such block is in memory at a time.
        """
        width = len(masses)
        own, parts, received = numbering(items, width), [], np.zeros(width, np.int64)
        for part in rows():
            parts.append(part.relabelled(own))
            received += part.column_counts(width)
        queries = stacked(parts).transposed(len(items))
        del parts
        formula = self.similarity.formula(masses[items], queries.lengths, self.signed)

        def block(run: np.ndarray) -> Target:
            columns = numbering(run, width)
            matrix = stacked([part.relabelled(columns) for part in rows()])
            sizes = self.similarity.sizes(masses[run])
            return Target(matrix, run, sizes, excluded=one_per_row(columns[items]))

        def best_among(wanted: np.ndarray, so_far: Top | None = None) -> Top:
            runs = popular_runs(received, wanted & targets & (received > 0), search.block_size)
            return top_k(queries, map(block, runs), formula, search.k, so_far)

        # The permitted targets go first, so one pass gives the lists with and without the others.
        top = best_among(search.permitted)
        ranked = top.matrix()
        support = Csr(ranked.indptr, top.filled(top.support)).head(search.published).indices
        publishable = ItemRows(items, ranked.head(search.published), narrow(support))
        if (received[~search.permitted] > 0).any():
            ranked = best_among(~search.permitted, top.copy()).matrix()
        return Nearest(ItemRows(items, ranked), publishable)

    def nearest_in_memory(self, plays: Csr, k: int, block_size: int) -> ItemRows:
        """Every item's neighbours, for plays that one process can hold."""
        width, entries = len(self.corpus.listeners), self.entries(plays)
        everything = np.ones(width, bool)
        search, masses = Search(k, 0, everything, block_size), self.masses(plays).totals
        items = np.arange(width, dtype=np.int32)
        return self.nearest(items, everything, lambda: [entries], masses, search).scored

    def _weighted(self, plays: Csr) -> Csr:
        return weighted(plays, self.weighting, self.corpus, "items")
