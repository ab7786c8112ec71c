"""Each user's nearest neighbours among the training users."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sparkcf.kernels.sparse import Csr, narrow, one_per_row
from sparkcf.kernels.top_k import Target, top_k
from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import Block, Role, TaskInput
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.rows import row_runs, schema, spark_type
from sparkcf.matrix.user_block import UserBlock, concatenated
from sparkcf.models.catalogue import require_non_negative
from sparkcf.models.ranking import top_neighbours
from sparkcf.models.user.vectors import UserVectors
from sparkcf.reading.ids import positions

# Most users share an item with most others, so the accumulator must stay in the core's own cache.
USERS_PER_TILE = 16_384


@dataclass(frozen=True)
class Neighbourhoods:
    """A block of users with their nearest training users."""

    users: UserBlock
    matrix: Csr  # in order of rank; a column is a position among all training users
    support: np.ndarray
    neighbour_ids: pa.Array  # of the distinct columns, ascending


@dataclass(frozen=True)
class NeighbourhoodBlocks:
    """One block of Neighbourhoods for each task."""

    cached: DataFrame
    task_count: int


def similar_users(
    training: InteractionMatrix,
    history: InteractionMatrix,
    vectors: UserVectors,
    column_of: np.ndarray,
    k: int,
) -> NeighbourhoodBlocks:
    """The k nearest training users of each wanted user of `history`. The caller frees them."""
    lowest = history.stats.lowest_value
    require_non_negative(lowest, "user.weighting", vectors.settings.weighting, vectors.liked_from)
    k = min(k, training.stats.users)
    pairs = float(history.stats.listeners @ vectors.corpus.listeners[column_of])
    wanted_share = history.stats.counts["wanted_entries"] / max(history.stats.nnz, 1)
    task_count = history.query_tasks(k, pairs * wanted_share)
    queries = history.split_among_tasks(
        task_count, work_per_item=vectors.corpus.listeners[column_of]
    )
    find = partial(_find, vectors, column_of, training.stats.first_positions(), k)
    found = tasks.map_blocks(tasks.replicate(queries, training.blocks, task_count), find)
    return NeighbourhoodBlocks(tasks.persisted(found), task_count)


def _find(
    vectors: UserVectors,
    column_of: np.ndarray,
    firsts: dict[int, int],
    k: int,
    task_input: TaskInput,
) -> Iterator[Block]:
    users = concatenated(list(task_input.read()))
    queries, masses = vectors.compared(vectors.whole(users.plays, column_of))
    similarity = vectors.similarity

    def targets() -> Iterator[Target]:
        for first, block in training_blocks(task_input, firsts):
            entries, block_masses = vectors.compared(block.plays)
            own_row = positions(users.ids, block.ids)
            for start in range(0, len(block), USERS_PER_TILE):
                stop = min(start + USERS_PER_TILE, len(block))
                yield Target(
                    entries.between(start, stop).transposed(vectors.width + 1),
                    first + np.arange(start, stop),
                    similarity.sizes(block_masses[start:stop]),
                    one_per_row(np.where(own_row < stop, own_row - start, -1)),
                )

    top = top_k(queries, targets(), similarity.formula(masses, queries.lengths, True), k)
    matrix = top.matrix()
    chosen = np.unique(matrix.indices)
    ids = [
        block.ids.filter(among(chosen, first, len(block)))
        for first, block in training_blocks(task_input, firsts)
    ]
    found = Neighbourhoods(
        users, matrix, narrow(top.filled(top.support)), pa.concat_arrays(ids or [users.ids[:0]])
    )
    yield Block(task_input.task, Role.QUERY, task_input.task, found)


def training_blocks(
    task_input: TaskInput, firsts: dict[int, int]
) -> Iterator[tuple[int, UserBlock]]:
    """Each block with the position of its first user."""
    return (
        (firsts[part], task_input.open(part, Role.TARGET)) for part in task_input.parts(Role.TARGET)
    )


def among(chosen: np.ndarray, first: int, height: int) -> np.ndarray:
    """For each user of a block, whether its position is in the sorted array `chosen`."""
    wanted = np.zeros(height, bool)
    wanted[chosen[slice(*np.searchsorted(chosen, [first, first + height]))] - first] = True
    return wanted


def neighbour_table(
    blocks: NeighbourhoodBlocks, training: InteractionMatrix, history: InteractionMatrix, k: int
) -> DataFrame:
    """The neighbour table: the tasks' candidates, ranked and cut to k by the window."""
    columns = schema(
        user_id=spark_type(history.user_type),
        neighbour_id=spark_type(training.user_type),
        similarity="double",
        support="int",
    )
    candidates = tasks.map_rows(blocks.cached, partial(_candidate_rows, k), columns)
    rows = history.stats.counts["wanted_users"] * min(k, training.stats.users)
    return top_neighbours(candidates, k, True, history.tiling, rows)


def _candidate_rows(k: int, task_input: TaskInput) -> Iterator[pa.RecordBatch]:
    for block in task_input.read():
        neighbours = np.unique(block.matrix.indices, return_inverse=True)[1]
        for rows, span, part in row_runs(block.matrix):
            batch = pa.record_batch(
                {
                    "user_id": block.users.ids.take(rows),
                    "neighbour_id": block.neighbour_ids.take(neighbours[span]),
                    "similarity": part.data_or_ones,
                    "support": block.support[span].astype(np.int32),
                }
            )
            yield batch.filter(part.places() < k)
