"""The Spark stages that fit learned weights."""

from collections.abc import Iterator
from functools import lru_cache, partial
from math import fsum

import numpy as np

from sparkcf.kernels.sparse import stacked
from sparkcf.kernels.sums import ColumnSums
from sparkcf.kernels.weighting import Corpus, weighted
from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import Block, Role, TaskInput
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.planning import runs_within
from sparkcf.models.item.learning import Learner, Slab
from sparkcf.models.item.row_blocks import RowBlocks


def mean_input(plays: InteractionMatrix, weighting: str, corpus: Corpus) -> float:
    """The mean size of the weighted plays."""

    def sums(task_input: TaskInput) -> ColumnSums:
        inputs = weighted(next(task_input.read()).plays, weighting, corpus, "items")
        return ColumnSums.of(inputs.indices, np.abs(inputs.data_or_ones), len(corpus.listeners))

    if weighting == "binary" or not plays.stats.nnz:
        return 1.0
    total = fsum(tasks.summed(plays.blocks, sums, plays.block_count).totals)
    return total / plays.stats.nnz or 1.0


def learned_weights(plays: InteractionMatrix, candidates: RowBlocks, learner: Learner) -> RowBlocks:
    """Each task fits the items whose candidates it holds, and is sent all the plays for that."""
    tiling, block_numbers = plays.tiling, np.array(sorted(plays.stats.block_heights))
    runs = runs_within(np.ones(plays.block_count), max(tiling.query_size // tiling.pivot_rows, 1))
    learn = partial(_learn, learner, [block_numbers[run] for run in runs])
    inputs = tasks.replicate(candidates.blocks, plays.blocks, candidates.task_count)
    return RowBlocks(tasks.map_blocks(inputs, learn), candidates.task_count)


def _learn(learner: Learner, slabs: list[np.ndarray], task_input: TaskInput) -> Iterator[Block]:
    @lru_cache(maxsize=1)  # data that fits one slab is read once for all groups of items
    def slab(number: int) -> Slab:
        blocks = (task_input.open(block, Role.TARGET) for block in slabs[number])
        return learner.slab(stacked([users.plays for users in blocks]))

    weights = learner.weights(next(task_input.read()), lambda: map(slab, range(len(slabs))))
    yield Block(task_input.task, Role.QUERY, task_input.task, weights)
