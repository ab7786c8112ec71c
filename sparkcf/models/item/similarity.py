"""Each item's nearest neighbours.

Items are dealt to tasks by estimated work. A task is sent only the users who played one of its
items, so the shuffle stays linear in the plays however many tasks there are.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sparkcf.kernels.similarity import Similarity
from sparkcf.kernels.sparse import Csr, narrow, numbering, one_per_row, stacked
from sparkcf.kernels.sums import ColumnSums
from sparkcf.kernels.top_k import Target, top_k
from sparkcf.kernels.weighting import Corpus, weighted
from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import Block, Role, TaskInput
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.planning import assign_tasks, popular_runs
from sparkcf.matrix.rows import row_runs, schema, spark_type
from sparkcf.matrix.tasks import map_rows
from sparkcf.models.catalogue import Catalogue, require_non_negative
from sparkcf.settings.models import ItemSettings

# Keeping a neighbour costs about as much as this many multiplications.
WORK_PER_NEIGHBOUR = 20


@dataclass(frozen=True)
class Neighbours:
    """Some items' rows of similarities or weights, each in order of rank."""

    items: np.ndarray
    matrix: Csr
    support: np.ndarray | None = None


def together(blocks: list[Neighbours]) -> Neighbours:
    items = np.concatenate([block.items for block in blocks])
    return Neighbours(items, stacked([block.matrix for block in blocks]))


@dataclass(frozen=True)
class NeighbourBlocks:
    """One block of Neighbours for each task."""

    cached: DataFrame
    task_count: int


def item_similarity(settings: ItemSettings) -> Similarity:
    # Their divisors are not on the scale of a number of users, so shrink damps them instead.
    damped = settings.similarity in ("pearson", "rp3beta")
    return Similarity(
        settings.similarity,
        shrink=0.0 if damped else settings.shrink,
        damping=settings.shrink if damped else 0.0,
        min_support=settings.min_support,
        asymmetry=settings.asymmetry,
        alpha=settings.alpha,
        beta=settings.beta,
    )


@dataclass(frozen=True)
class Comparison:
    """How items are compared, with all that a task needs to know of the other blocks."""

    similarity: Similarity
    weighting: str
    corpus: Corpus
    signed: bool

    @classmethod
    def of(cls, settings: ItemSettings, catalogue: Catalogue) -> "Comparison":
        require_non_negative(catalogue.lowest_value, "item.weighting", settings.weighting)
        signed = catalogue.lowest_value < 0 and settings.weighting == "raw"
        if signed:
            require_non_negative(catalogue.lowest_value, "item.similarity", settings.similarity)
        return cls(item_similarity(settings), settings.weighting, catalogue.corpus, signed)

    def entries(self, plays: Csr) -> Csr:
        return self.similarity.entries(self._weighted(plays))

    def masses(self, plays: Csr) -> ColumnSums:
        terms = self.similarity.mass_terms(self._weighted(plays))
        return ColumnSums.of(plays.indices, terms, len(self.corpus.listeners))

    def nearest(
        self,
        items: np.ndarray,
        rows: Callable[[], Iterable[Csr]],
        masses: np.ndarray,
        eligible: np.ndarray,
        block_size: int,
        k: int,
    ) -> Neighbours:
        """`rows` reads the entries of every listener of `items`, and is called once a block."""

        width = len(masses)

        def target(run: np.ndarray) -> Target:
            columns = numbering(run, width)
            block = stacked([part.relabelled(columns) for part in rows()])
            return Target(
                block, run, self.similarity.sizes(masses[run]), one_per_row(columns[items])
            )

        # Target blocks are cut by what this task was sent, which at scale is a sliver of the plays.
        own, parts, sent = numbering(items, width), [], np.zeros(width, np.int64)
        for part in rows():
            parts.append(part.relabelled(own))
            sent += part.column_counts(width)
        queries = stacked(parts).transposed(len(items))
        del parts
        target_runs = popular_runs(sent, eligible & (sent > 0), block_size)
        formula = self.similarity.formula(masses[items], queries.lengths, self.signed)
        top = top_k(queries, map(target, target_runs), formula, k)
        return Neighbours(items, top.matrix(), narrow(top.filled(top.support)))

    def _weighted(self, plays: Csr) -> Csr:
        return weighted(plays, self.weighting, self.corpus, "items")


def similar_items(
    plays: InteractionMatrix, comparison: Comparison, k: int, permitted: np.ndarray | None = None
) -> NeighbourBlocks:
    """The caller unpersists the result."""
    stats, tiling = plays.stats, plays.tiling
    heard = stats.listeners > 0
    k = min(k, stats.items)
    results = np.minimum(stats.pairs, k)
    task_count = tiling.tasks(max(stats.nnz, int(results.sum())), tiling.query_size)
    task_of = np.where(
        heard, assign_tasks(stats.pairs + WORK_PER_NEIGHBOUR * results, task_count), -1
    )

    masses = stats.listeners.astype(float)
    if comparison.weighting != "binary" and stats.nnz:
        masses = tasks.summed(
            plays.blocks,
            lambda task_input: comparison.masses(next(task_input.read()).plays),
            plays.block_count,
        ).totals

    eligible = heard if permitted is None else permitted
    listeners = tasks.map_blocks(plays.blocks, partial(_send, comparison, task_of, task_count))
    find = partial(_find, comparison, task_of, masses, eligible, tiling.block_size, k)
    found = tasks.map_blocks(tasks.shuffle_to_tasks(listeners, task_count), find)
    return NeighbourBlocks(tasks.persisted(found), task_count)


def _send(
    comparison: Comparison, task_of: np.ndarray, task_count: int, task_input: TaskInput
) -> Iterator[Block]:
    for users in task_input.read():
        entries = comparison.entries(users.plays)
        touching = entries.with_data(None).relabelled(task_of).transposed(task_count)
        for task in np.flatnonzero(touching.lengths).tolist():
            wanted = np.zeros(len(entries), bool)
            wanted[touching.between(task, task + 1).indices] = True
            yield Block(task, Role.QUERY, task_input.task, entries.keep_rows(wanted))


def _find(
    comparison: Comparison,
    task_of: np.ndarray,
    masses: np.ndarray,
    eligible: np.ndarray,
    block_size: int,
    k: int,
    task_input: TaskInput,
) -> Iterator[Block]:
    items = np.flatnonzero(task_of == task_input.task).astype(np.int32)
    found = comparison.nearest(items, task_input.read, masses, eligible, block_size, k)
    yield Block(task_input.task, Role.QUERY, task_input.task, found)


def neighbour_table(
    blocks: NeighbourBlocks,
    k: int,
    item_ids: pa.Array,
    names: pa.Array | None = None,
    measure: str = "similarity",
) -> DataFrame:
    """The first k of each row. With another measure than similarity, three columns alone."""
    item = spark_type(item_ids)
    columns: dict[str, Any] = {"item_id": item, "neighbour_id": item, measure: "double"}
    if measure == "similarity":
        columns |= {"support": "int", "rank": "int"}
    if names is not None:
        columns |= {"item_name": "string", "neighbour_name": "string"}

    def rows_of(task_input: TaskInput) -> Iterator[pa.RecordBatch]:
        for block in task_input.read():
            for rows, span, part in row_runs(block.matrix):
                items, ranks = block.items[rows], (part.places() + 1).astype(np.int32)
                arrays = [item_ids.take(items), item_ids.take(part.indices), part.data_or_ones]
                if measure == "similarity":
                    arrays += [block.support[span].astype(np.int32), ranks]
                if names is not None:
                    arrays += [names.take(items), names.take(part.indices)]
                batch = pa.record_batch(arrays, names=list(columns))
                yield batch if ranks.max() <= k else batch.filter(ranks <= k)

    return map_rows(blocks.cached, rows_of, schema(**columns))
