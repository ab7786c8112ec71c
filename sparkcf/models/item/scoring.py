"""Item-based scores: a user's plays times each candidate's weights. Nothing here needs Spark."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from sparkcf.kernels.lists import find_reasons
from sparkcf.kernels.pieces import clustered
from sparkcf.kernels.scores import Candidates, top_scores
from sparkcf.kernels.screen import Screen
from sparkcf.kernels.selection import Top
from sparkcf.kernels.sequences import recency_weights
from sparkcf.kernels.sparse import Csr, CsrArrays, numbering
from sparkcf.kernels.weighting import Corpus, weighted
from sparkcf.matrix.user_block import UserBlock
from sparkcf.models.catalogue import Catalogue
from sparkcf.models.item.rows import ItemRows
from sparkcf.models.pairs import PairProducts, PairValues, RatingPredictor
from sparkcf.models.ratings import Baseline, liked, only_liked
from sparkcf.models.rules import ListRequest, Lists
from sparkcf.settings.models import ItemSettings
from sparkcf.settings.validation import validated


@dataclass(frozen=True)
class CandidateBlock:
    """The weights of some candidates. Each form of them is built when it is first needed."""

    weights: ItemRows
    scorer: "ItemScorer"

    @cached_property
    def layout(self) -> Candidates:
        rows, width = self.weights, self.scorer.width
        order = clustered(rows.matrix, width)
        by_played_item = rows.matrix.transposed(width, order)
        return Candidates.of(by_played_item, rows.items[order], self.scorer.divisors(rows)[order])

    @cached_property
    def row_of_item(self) -> np.ndarray:
        return numbering(self.weights.items, self.scorer.width)


@dataclass(frozen=True)
class ItemScorer:
    """Turns histories and weights into scores, for the batch job and for `Recommender` alike."""

    settings: ItemSettings
    corpus: Corpus
    mean_input: float  # 1 unless the weights are learned
    liked_from: float | None

    @classmethod
    def restored(cls, catalogue: Catalogue, description: dict[str, Any]) -> "ItemScorer":
        """The scorer of a saved model."""
        settings = validated(ItemSettings, description["settings"] | description.get("chosen", {}))
        return cls(settings, catalogue.corpus, description["mean_input"], catalogue.liked_from)

    @property
    def width(self) -> int:
        return len(self.corpus.listeners)

    @property
    def learned(self) -> bool:
        return self.settings.scoring == "learned"

    @property
    def signed(self) -> bool:
        """Whether a score can have terms of either sign."""
        negative_likes = self.liked_from is not None and self.liked_from < 0
        return self.learned or (negative_likes and self.settings.weighting == "raw")

    def inputs(self, plays: Csr, column_of: np.ndarray, times: np.ndarray | None = None) -> Csr:
        """The evidence in each history: its liked items that the model knows, weighted."""
        settings = self.settings
        if settings.uses_order:
            moments = plays.with_data(times).keep(liked(plays, self.liked_from))
            known = moments.relabelled(column_of)
            return recency_weights(known, settings.recency, settings.order_window)
        known = only_liked(plays, self.liked_from).relabelled(column_of)
        inputs = weighted(known, settings.scoring_weighting, self.corpus, "items")
        return inputs.with_data(inputs.data_or_ones / self.mean_input) if self.learned else inputs

    def popularity_divisors(self, items: np.ndarray) -> np.ndarray:
        listeners = self.corpus.listeners[items] + self.settings.popularity_offset
        return listeners ** float(self.settings.popularity_penalty)

    def divisors(self, rows: ItemRows) -> np.ndarray:
        """What each candidate's sum is divided by."""
        if self.learned:
            return self.popularity_divisors(rows.items)
        if self.settings.scoring == "average":
            return rows.matrix.reduce_rows(rows.matrix.data_or_ones)
        return np.ones(len(rows.items))

    def best(self, inputs: Csr, blocks: Iterable[CandidateBlock], screen: Screen, n: int) -> Top:
        layouts = map(attrgetter("layout"), blocks)
        return top_scores(inputs, layouts, screen, n, self.signed)

    def lists(
        self, request: ListRequest, users: UserBlock, blocks: Callable[[], Iterable[CandidateBlock]]
    ) -> Lists:
        """`blocks` gives the permitted candidates: once for the scores, once for their reasons."""
        inputs = self.inputs(users.plays, request.column_of, users.times)
        screen = request.screen(users)
        top = self.best(inputs, blocks(), screen, request.n)
        reasons = np.full(top.labels.shape, -1, np.int32)
        rows, played = CsrArrays.of(inputs), np.zeros(self.width)
        for block in blocks():
            weights = CsrArrays.of(block.weights.matrix)
            find_reasons(rows, top, weights, block.row_of_item, played, reasons)
        return request.finished(users, top, screen, reasons)

    def scores(
        self, column_of: np.ndarray, users: UserBlock, weights: Iterable[ItemRows]
    ) -> PairValues:
        """The score of each pair in `users.test`."""
        inputs = self.inputs(users.plays, column_of, users.times)
        products = PairProducts(users.test, column_of, self.width)
        for rows in weights:
            shares = rows.matrix.data_or_ones / rows.matrix.spread(self.divisors(rows))
            products.fill(rows.items, inputs, rows.matrix.with_data(shares).transposed(self.width))
        return products.scores(users)

    def predictions(
        self,
        column_of: np.ndarray,
        baseline: Baseline,
        users: UserBlock,
        weights: Iterable[ItemRows],
    ) -> PairValues:
        """The predicted rating of each pair in `users.test`."""
        predictor = RatingPredictor(users, column_of, baseline)
        residuals = baseline.residuals(predictor.ratings)
        for rows in weights:
            # A negative learned weight corrects for other neighbours, and means nothing alone.
            positive = rows.matrix.keep(rows.matrix.data_or_ones > 0)
            predictor.add_by_items(rows.items, residuals, positive)
        return predictor.predictions()
