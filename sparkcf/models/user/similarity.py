"""Each user's nearest neighbours among the training users."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sparkcf.kernels.similarity import Similarity
from sparkcf.kernels.sparse import Csr, narrow, one_per_row
from sparkcf.kernels.top_k import Target, top_k
from sparkcf.kernels.weighting import Corpus, normalised, weighted
from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import Block, Role, TaskInput
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.rows import row_runs, schema, spark_type
from sparkcf.matrix.tasks import map_rows
from sparkcf.matrix.user_block import UserBlock, concatenated
from sparkcf.models.catalogue import Catalogue, require_non_negative
from sparkcf.reading.ids import positions
from sparkcf.settings.models import UserSettings

# Most users share an item with most others, so the accumulator must stay in the core's own cache.
USERS_PER_TILE = 16_384


@dataclass(frozen=True)
class Neighbourhoods:
    users: UserBlock
    matrix: Csr  # in order of rank; a column is a position among all training users
    support: np.ndarray
    neighbour_ids: pa.Array  # of the distinct columns, ascending


@dataclass(frozen=True)
class UserVectors:
    """How a user's plays become a vector."""

    settings: UserSettings
    corpus: Corpus  # with one more item, which stands for all that the model does not know
    closed: bool

    @classmethod
    def of(cls, settings: UserSettings, catalogue: Catalogue) -> "UserVectors":
        require_non_negative(catalogue.lowest_value, "user.weighting", settings.weighting)
        listeners, totals, users = catalogue.corpus
        corpus = Corpus(np.append(listeners, 0), np.append(totals, 0), users)
        return cls(settings, corpus, catalogue.closed)

    @property
    def width(self) -> int:
        return len(self.corpus.listeners) - 1

    @property
    def similarity(self) -> Similarity:
        own = self.settings
        return Similarity(
            own.similarity,
            damping=own.shrink,
            min_support=own.min_overlap,
            asymmetry=own.asymmetry,
            positive_only=own.positive_only,
        )

    def whole(self, plays: Csr, column_of: np.ndarray) -> Csr:
        """Unknown items still count towards a user's mean, deviation and norm."""
        unknown = -1 if self.closed else self.width
        return plays.relabelled(np.where(column_of < 0, unknown, column_of))

    def votes(self, plays: Csr) -> Csr:
        return normalised(self._weighted(plays), self.settings.normalise)

    def compared(self, plays: Csr) -> tuple[Csr, np.ndarray]:
        """Entries and masses. Normalising cannot change a correlation, but would add noise."""
        pearson = self.settings.similarity == "pearson"
        vectors = self._weighted(plays) if pearson else self.votes(plays)
        entries = self.similarity.entries(vectors)
        return entries, vectors.reduce_rows(self.similarity.mass_terms(vectors))

    def _weighted(self, plays: Csr) -> Csr:
        return weighted(plays, self.settings.weighting, self.corpus, "users")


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
    """The caller unpersists the result."""
    require_non_negative(history.stats.lowest_value, "user.weighting", vectors.settings.weighting)
    k = min(k, training.stats.users)
    task_count = history.query_tasks(k)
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
    blocks: NeighbourhoodBlocks, training: InteractionMatrix, history: InteractionMatrix
) -> DataFrame:
    columns = schema(
        user_id=spark_type(history.user_type),
        neighbour_id=spark_type(training.user_type),
        similarity="double",
        support="int",
        rank="int",
    )
    return map_rows(blocks.cached, _rows, columns)


def _rows(task_input: TaskInput) -> Iterator[pa.RecordBatch]:
    for block in task_input.read():
        neighbours = np.unique(block.matrix.indices, return_inverse=True)[1]
        for rows, span, part in row_runs(block.matrix):
            yield pa.record_batch(
                {
                    "user_id": block.users.ids.take(rows),
                    "neighbour_id": block.neighbour_ids.take(neighbours[span]),
                    "similarity": part.data_or_ones,
                    "support": block.support[span].astype(np.int32),
                    "rank": (part.places() + 1).astype(np.int32),
                }
            )
