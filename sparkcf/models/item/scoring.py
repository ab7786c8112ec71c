"""Item-based scores: a user's plays times each candidate's neighbour weights."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sparkcf.kernels.lists import find_reasons
from sparkcf.kernels.pieces import clustered
from sparkcf.kernels.selection import Top
from sparkcf.kernels.sparse import Csr, numbering
from sparkcf.kernels.top_k import Formula, Target, top_k
from sparkcf.kernels.weighting import Corpus, weighted
from sparkcf.matrix.blocks import Role, TaskInput
from sparkcf.matrix.planning import batched
from sparkcf.matrix.user_block import concatenated
from sparkcf.models.item.similarity import Neighbours, together
from sparkcf.models.predicting import Predictions, WeightedMeans
from sparkcf.models.recommending import Lists, Request
from sparkcf.settings.models import ItemSettings


@dataclass(frozen=True)
class ItemScorer:
    settings: ItemSettings
    corpus: Corpus
    mean_input: float  # 1 unless the weights are learned
    block_size: int

    @property
    def learned(self) -> bool:
        return self.settings.scoring == "learned"

    @property
    def k(self) -> int:
        return self.settings.candidates if self.learned else self.settings.neighbours

    def inputs(self, plays: Csr, column_of: np.ndarray) -> Csr:
        known = plays.relabelled(column_of)
        inputs = weighted(known, self.settings.scoring_weighting, self.corpus, "items")
        return inputs.with_data(inputs.data_or_ones / self.mean_input) if self.learned else inputs

    def divisors(self, block: Neighbours) -> np.ndarray:
        if self.learned:
            return self.corpus.listeners[block.items] ** self.settings.popularity_penalty
        if self.settings.scoring == "average":
            return block.matrix.reduce_rows(block.matrix.data_or_ones)
        return np.ones(len(block.items))

    def best(self, inputs: Csr, blocks: Iterable[Neighbours], excluded: Csr, n: int) -> Top:
        width = len(self.corpus.listeners)

        def target(block: Neighbours) -> Target:
            order = clustered(block.matrix, width)
            items, weights = block.items[order], block.matrix.transposed(width, order)
            barred = excluded.relabelled(numbering(items, width))
            return Target(weights, items, self.divisors(block)[order], barred)

        signed = self.learned or (inputs.data is not None and inputs.data.min(initial=0) < 0)
        return top_k(inputs, map(target, blocks), Formula(signed=bool(signed)), n)

    def lists(self, request: Request, task_input: TaskInput) -> Lists:
        users = concatenated(list(task_input.read()))
        inputs, excluded = self.inputs(users.plays, request.column_of), request.excluded(users)
        top = self.best(inputs, self._blocks(task_input, request.permitted), excluded, request.n)
        reasons = np.full(top.labels.shape, -1, np.int32)
        for block in self._blocks(task_input, request.permitted):
            row_of_item = numbering(block.items, len(request.permitted))
            find_reasons(inputs, top, block.matrix, row_of_item, reasons)
        return request.finished(users, top, excluded, reasons)

    def predictions(self, column_of: np.ndarray, task_input: TaskInput) -> Predictions:
        users = concatenated(list(task_input.read()))
        ratings, width = users.plays.relabelled(column_of), len(self.corpus.listeners)
        means = WeightedMeans(users.test, column_of, width)
        for block in self._blocks(task_input, np.ones(width, bool)):
            # A negative learned weight would take the mean off the rating scale.
            weights = block.matrix.keep(block.matrix.data_or_ones > 0).transposed(width)
            means.add(block.items, (ratings, weights), (ratings.with_data(None), weights))
        return Predictions(users, means.values)

    def _blocks(self, task_input: TaskInput, permitted: np.ndarray) -> Iterator[Neighbours]:
        def candidates(block: Neighbours) -> Neighbours:
            wanted = permitted[block.items]
            return Neighbours(block.items[wanted], block.matrix.keep_rows(wanted).head(self.k))

        arrived = map(candidates, task_input.read(Role.TARGET))
        return map(together, batched(arrived, lambda block: block.matrix.nnz, self.block_size))
