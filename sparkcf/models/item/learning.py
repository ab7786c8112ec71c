"""Learned neighbour weights. Each task fits its own items, a bounded group at a time."""

from collections.abc import Iterator
from functools import lru_cache, partial
from math import fsum

import numpy as np

from sparkcf.kernels.ridge import fit_weights, system_sizes
from sparkcf.kernels.selection import ranked
from sparkcf.kernels.sparse import Csr, stacked
from sparkcf.kernels.sums import ColumnSums
from sparkcf.kernels.weighting import Corpus, weighted
from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import Block, Role, TaskInput
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.planning import runs_within
from sparkcf.models.item.similarity import NeighbourBlocks, Neighbours
from sparkcf.settings.models import ItemSettings

LEAST_LISTENERS = 2


def mean_input(plays: InteractionMatrix, weighting: str, corpus: Corpus) -> float:
    """Inputs are divided by their mean, so that the ridge means the same on any data."""

    def sums(task_input: TaskInput) -> ColumnSums:
        inputs = weighted(next(task_input.read()).plays, weighting, corpus, "items")
        return ColumnSums.of(inputs.indices, np.abs(inputs.data_or_ones), len(corpus.listeners))

    if weighting == "binary" or not plays.stats.nnz:
        return 1.0
    total = fsum(tasks.summed(plays.blocks, sums, plays.block_count).totals)
    return total / plays.stats.nnz or 1.0


def learned_weights(
    plays: InteractionMatrix,
    candidates: NeighbourBlocks,
    settings: ItemSettings,
    corpus: Corpus,
    mean: float,
) -> NeighbourBlocks:
    """The caller unpersists the result."""
    stats, tiling = plays.stats, plays.tiling
    slabs = runs_within(np.ones(plays.block_count), max(tiling.query_size // tiling.pivot_rows, 1))
    blocks = np.array(sorted(stats.block_heights))
    learn = partial(
        _learn, settings, corpus, mean, [blocks[slab] for slab in slabs], 2 * tiling.block_size
    )
    inputs = tasks.replicate(candidates.cached, plays.blocks, candidates.task_count)
    return NeighbourBlocks(tasks.persisted(tasks.map_blocks(inputs, learn)), candidates.task_count)


def _learn(
    settings: ItemSettings,
    corpus: Corpus,
    mean: float,
    slabs: list[np.ndarray],
    most_cells: int,
    task_input: TaskInput,
) -> Iterator[Block]:
    width = len(corpus.listeners)

    @lru_cache(maxsize=1)  # data that fits one slab is read once for all groups
    def slab(number: int) -> tuple[Csr, Csr]:
        plays = stacked([task_input.open(block, Role.TARGET).plays for block in slabs[number]])
        inputs = weighted(plays, settings.learned_weighting, corpus, "items")
        by_user = inputs.with_data(inputs.data_or_ones / mean)
        return by_user, by_user.transposed(width)

    candidates: Neighbours = next(task_input.read())
    learnable = corpus.listeners[candidates.items] >= LEAST_LISTENERS
    items = candidates.items[learnable]
    neighbours = candidates.matrix.keep_rows(learnable).head(settings.candidates)
    weights = [
        fit_weights(
            items[group],
            neighbours.between(group[0], group[-1] + 1),
            map(slab, range(len(slabs))),
            width,
            settings.ridge,
            settings.ridge_growth,
        )
        for group in runs_within(system_sizes(neighbours), most_cells)
    ]
    yield Block(
        task_input.task,
        Role.QUERY,
        task_input.task,
        Neighbours(items, ranked(stacked(weights), True)),
    )
