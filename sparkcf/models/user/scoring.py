"""User-based scores: a user's neighbour weights times the neighbours' values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from sparkcf.kernels.sparse import Csr, numbering, stacked
from sparkcf.kernels.top_k import Formula, Target, top_k
from sparkcf.kernels.weighting import normalised, row_scales
from sparkcf.matrix.blocks import TaskInput
from sparkcf.matrix.planning import popular_runs
from sparkcf.models.predicting import Predictions, WeightedMeans
from sparkcf.models.recommending import Lists, Request
from sparkcf.models.user.similarity import Neighbourhoods, UserVectors, among, training_blocks


@dataclass(frozen=True)
class UserScorer:
    vectors: UserVectors
    firsts: dict[int, int]
    block_size: int

    def weights(self, similarities: Csr) -> tuple[Csr, np.ndarray]:
        """Each neighbour's weight, and each user's divisor."""
        settings = self.vectors.settings
        nearest = similarities.head(settings.neighbours)
        strengths = np.abs(nearest.data_or_ones) ** settings.exponent
        averaged = settings.scoring == "average"
        divisors = nearest.reduce_rows(strengths) if averaged else np.ones(len(nearest))
        return nearest.with_data(np.copysign(strengths, nearest.data_or_ones)), divisors

    def lists(self, request: Request, task_input: TaskInput) -> Lists:
        found: Neighbourhoods = next(task_input.read())
        weights, divisors = self.weights(found.matrix)
        queries, chosen = _renumbered(weights)
        excluded, width = request.excluded(found.users), self.vectors.width
        targets = (
            Target(votes, items, np.ones(len(items)), excluded.relabelled(numbering(items, width)))
            for items, votes in self._blocks(
                task_input, chosen, request.permitted, self.vectors.votes
            )
        )
        top = top_k(queries, targets, Formula(scale=divisors, signed=True), request.n)
        return request.finished(found.users, top, excluded)

    def predictions(self, column_of: np.ndarray, task_input: TaskInput) -> Predictions:
        """Ratings are not weighted, and are normalised only to be put back on the user's scale."""
        found: Neighbourhoods = next(task_input.read())
        users, normalise = found.users, self.vectors.settings.normalise
        weights, chosen = _renumbered(self.weights(found.matrix)[0])
        strengths = weights.with_data(np.abs(weights.data_or_ones))
        means = WeightedMeans(users.test, column_of, self.vectors.width)
        everything = np.ones(self.vectors.width, bool)
        blocks = self._blocks(
            task_input, chosen, everything, lambda rows: normalised(rows, normalise)
        )
        for items, ratings in blocks:
            means.add(items, (weights, ratings), (strengths, ratings.with_data(None)))
        scales = row_scales(self.vectors.whole(users.plays, column_of), normalise)
        centres, units = map(users.test.spread, scales)
        return Predictions(users, centres + units * means.values)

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
