"""Finds each item's nearest neighbours on Spark, as a join of sparse vectors.

A task computes one tile. It is sent only the users who played one of the tile's items, and of
their plays only the tile's items and targets.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import Block, Role, TaskInput
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.planning import Tiling
from sparkcf.matrix.rows import row_runs, schema, spark_type
from sparkcf.models.item.comparison import Comparison, Search
from sparkcf.models.item.row_blocks import RowBlocks, gather
from sparkcf.models.item.tiles import TilePlan
from sparkcf.models.ranking import top_neighbours

# Keeping a neighbour costs about as much as this many multiplications.
WORK_PER_NEIGHBOUR = 20


@dataclass(frozen=True)
class SimilarItems:
    """What the tiles found, persisted. Each task leaves both parts of its `Nearest`."""

    cached: DataFrame
    plan: TilePlan
    tiling: Tiling
    k: int
    rows: np.ndarray  # for each item, about how many neighbours it has
    signed: bool

    def scored(self, k: int | None = None) -> RowBlocks:
        """Each item's first k neighbours as one whole row, for scoring."""
        found = RowBlocks(tasks.as_queries(self.cached, Role.TARGET), len(self.plan.tiles))
        k = min(k or self.k, self.k)
        if self.plan.is_split:
            found = gather([found], self.rows, self.tiling)
        elif k == self.k:
            return found
        return found.changed(lambda rows: rows.head(k))

    def table(self, k: int, item_ids: pa.Array, names: pa.Array | None = None) -> DataFrame:
        """The neighbour table: the tiles' candidates, ranked and cut to k by the window."""
        item = spark_type(item_ids)
        columns = schema(item_id=item, neighbour_id=item, similarity="double", support="int")
        if names is not None:
            columns.add("item_name", "string").add("neighbour_name", "string")
        to_rows = partial(_candidate_rows, item_ids, names, columns.names)
        candidates = tasks.map_rows(tasks.only(self.cached, Role.QUERY), to_rows, columns)
        rows = int(np.minimum(self.rows, k).sum())
        return top_neighbours(candidates, k, self.signed, self.tiling, rows)


def similar_items(
    plays: InteractionMatrix,
    comparison: Comparison,
    k: int,
    published: int = 0,
    permitted: np.ndarray | None = None,
) -> SimilarItems:
    """Each item's k nearest, and its first `published` permitted ones. The caller frees them."""
    stats, tiling, similarity = plays.stats, plays.tiling, comparison.similarity
    k = max(min(k, stats.items), 1)
    pairs = stats.pairs
    if similarity.name == "sequence":
        pairs = np.minimum(pairs, 2 * similarity.window * stats.listeners)
    rows = np.minimum(pairs, k)
    work = pairs + WORK_PER_NEIGHBOUR * rows
    task_count = tiling.tasks(max(stats.nnz, int(rows.sum())), tiling.query_size, work.sum())
    plan = TilePlan.of(work, stats.listeners, task_count)

    masses = stats.listeners.astype(float)
    if comparison.weighting != "binary" and stats.nnz:
        masses = tasks.summed(plays.blocks, partial(_masses, comparison), plays.block_count).totals

    permitted = np.ones(len(masses), bool) if permitted is None else permitted
    search = Search(k, published, permitted, tiling.block_size)
    listeners = tasks.map_blocks(plays.blocks, partial(_send_listeners, comparison, plan))
    tiles = tasks.shuffle_to_tasks(listeners, len(plan.tiles))
    found = tasks.map_blocks(tiles, partial(_find, comparison, plan, masses, search))
    return SimilarItems(
        tasks.persisted(found), plan, tiling, k, rows, comparison.has_absolute_noise
    )


def _masses(comparison: Comparison, task_input: TaskInput) -> object:
    return comparison.masses(next(task_input.read()).plays)


def _send_listeners(
    comparison: Comparison, plan: TilePlan, task_input: TaskInput
) -> Iterator[Block]:
    for users in task_input.read():
        entries = comparison.entries(users.plays, users.times)
        by_group = entries.with_data(None).relabelled(plan.group_of).transposed(plan.group_count)
        for task, tile in enumerate(plan.tiles):
            is_listener = np.zeros(len(entries), bool)
            is_listener[by_group.between(tile.group, tile.group + 1).indices] = True
            rows = entries.keep_rows(is_listener)
            if tile.target_range is not None:
                needed = plan.targets(tile) | (plan.group_of == tile.group)
                rows = rows.keep(needed[rows.indices])
            if rows.nnz:
                yield Block(task, Role.QUERY, task_input.task, rows)


def _find(
    comparison: Comparison,
    plan: TilePlan,
    masses: np.ndarray,
    search: Search,
    task_input: TaskInput,
) -> Iterator[Block]:
    task = task_input.task
    tile = plan.tiles[task]
    items, targets = plan.items(tile), plan.targets(tile)
    nearest = comparison.nearest(items, targets, task_input.read, masses, search)
    yield Block(task, Role.TARGET, task, nearest.scored)
    yield Block(task, Role.QUERY, task, nearest.publishable)


def _candidate_rows(
    item_ids: pa.Array, names: pa.Array | None, columns: list[str], task_input: TaskInput
) -> Iterator[pa.RecordBatch]:
    for block in task_input.read():
        for rows, span, part in row_runs(block.matrix):
            items, neighbours = block.items[rows], part.indices
            arrays = [item_ids.take(items), item_ids.take(neighbours), part.data_or_ones]
            arrays.append(block.support[span].astype(np.int32))
            if names is not None:
                arrays += [names.take(items), names.take(neighbours)]
            yield pa.record_batch(arrays, names=columns)
