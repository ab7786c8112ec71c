"""User-based scores: a user's neighbour weights times the neighbours' values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from sparkcf.kernels.scores import Candidates, top_scores
from sparkcf.kernels.sparse import Csr, numbering, stacked
from sparkcf.matrix.blocks import TaskInput
from sparkcf.matrix.planning import popular_runs
from sparkcf.models.pairs import PairProducts, PairValues, RatingPredictor
from sparkcf.models.ratings import Baseline
from sparkcf.models.rules import ListRequest, Lists
from sparkcf.models.user.similarity import Neighbourhoods, among, training_blocks
from sparkcf.models.user.vectors import UserVectors


@dataclass(frozen=True)
class UserScorer:
    """Turns a task's neighbourhoods and the training plays into scores."""

    vectors: UserVectors
    firsts: dict[int, int]  # for each training block, the position of its first user
    block_size: int

    def weights(self, similarities: Csr) -> tuple[Csr, np.ndarray]:
        """Each neighbour's weight, and each user's divisor."""
        settings = self.vectors.settings
        nearest = similarities.head(settings.neighbours)
        strengths = np.abs(nearest.data_or_ones) ** settings.exponent
        averaged = settings.scoring == "average"
        divisors = nearest.reduce_rows(strengths) if averaged else np.ones(len(nearest))
        return nearest.with_data(np.copysign(strengths, nearest.data_or_ones)), divisors

    def lists(self, request: ListRequest, task_input: TaskInput) -> Lists:
        found: Neighbourhoods = next(task_input.read())
        weights, divisors = self.weights(found.matrix)
        queries, chosen = _renumbered(weights)
        blocks = self._blocks(task_input, chosen, request.permitted, self.vectors.votes)
        candidates = (Candidates.of(votes, items, np.ones(len(items))) for items, votes in blocks)
        screen = request.screen(found.users)
        top = top_scores(queries, candidates, screen, request.n, signed=True, scales=divisors)
        return request.finished(found.users, top, screen)

    def scores(self, column_of: np.ndarray, task_input: TaskInput) -> PairValues:
        """The score of each pair in the users' test matrix."""
        found: Neighbourhoods = next(task_input.read())
        weights, divisors = self.weights(found.matrix)
        shares = weights.data_or_ones / weights.spread(np.where(divisors > 0, divisors, 1))
        queries, chosen = _renumbered(weights.with_data(shares))
        products = PairProducts(found.users.test, column_of, self.vectors.width)
        everything = np.ones(self.vectors.width, bool)
        for items, votes in self._blocks(task_input, chosen, everything, self.vectors.votes):
            products.fill(items, queries, votes)
        return products.scores(found.users)

    def predictions(
        self, column_of: np.ndarray, baseline: Baseline, task_input: TaskInput
    ) -> PairValues:
        """The predicted rating of each pair in the users' test matrix."""
        found: Neighbourhoods = next(task_input.read())
        weights, chosen = _renumbered(self.weights(found.matrix)[0])
        predictor = RatingPredictor(found.users, column_of, baseline)
        everything = np.ones(self.vectors.width, bool)
        for items, residuals in self._blocks(task_input, chosen, everything, baseline.residuals):
            predictor.add_by_users(items, weights, residuals)
        return predictor.predictions()

    def _blocks(
        self,
        task_input: TaskInput,
        chosen: np.ndarray,
        permitted: np.ndarray,
        values: Callable[[Csr], Csr],
    ) -> Iterator[tuple[np.ndarray, Csr]]:
        """The chosen users' values, for one run of items at a time."""
        for run in popular_runs(self.vectors.corpus.listeners[:-1], permitted, self.block_size):
            columns = numbering(run, len(permitted))
            parts = [
                values(block.plays.keep_rows(among(chosen, first, len(block)))).relabelled(columns)
                for first, block in training_blocks(task_input, self.firsts)
            ]
            yield run, stacked(parts)


def _renumbered(weights: Csr) -> tuple[Csr, np.ndarray]:
    """Columns as positions among this task's neighbours alone, and who those are."""
    chosen, columns = np.unique(weights.indices, return_inverse=True)
    return Csr(weights.indptr, columns.astype(np.int32), weights.data), chosen
