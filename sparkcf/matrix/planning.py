"""How much goes into one block, and how many tasks share a step."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import ceil
from typing import TypeVar

import numpy as np

Part = TypeVar("Part")

# A task costs about a tenth of a second to start and leaves a file, so it should have work to do.
WORK_WORTH_A_TASK = 8e7  # multiplications
WORK_PER_ENTRY = 50  # reading, sorting and writing an entry takes as long as so many of them
# A small job may still use a laptop's few cores.
FEW_TASKS, ENTRIES_WORTH_A_CORE = 8, 50_000


@dataclass(frozen=True)
class Tiling:
    """The limits within which work is cut: the cores to use, and the entries a task may hold."""

    cores: int
    block_size: int

    @property
    def pivot_rows(self) -> int:
        """The rows in one block of the pivot. Small blocks sort quicker, and raw rows are large."""
        return min(self.query_size, 2**22)

    @property
    def query_size(self) -> int:
        """The entries of one task's queries. It holds them, their results and one target block."""
        return self.block_size // 2

    def tasks(self, entries: int, most_per_task: int, work: float = 0) -> int:
        """How many tasks share a step: enough to fit in memory, and as many cores as it is worth.

        `work` is the step's number of multiplications, where that outweighs moving its entries.
        """
        needed = max(ceil(entries / most_per_task), 1)
        if needed > self.cores:
            return ceil(needed / self.cores) * self.cores  # whole waves
        worthwhile = max(
            ceil(max(work, entries * WORK_PER_ENTRY) / WORK_WORTH_A_TASK),
            min(FEW_TASKS, ceil(entries / ENTRIES_WORTH_A_CORE)),
        )
        return max(needed, min(self.cores, worthwhile))


def even_edges(work: np.ndarray, parts: int) -> np.ndarray:
    """Edges that cut a sequence into `parts` runs of about equal work. Some may be empty."""
    middles = np.cumsum(work, dtype=float) - work / 2
    inner = np.searchsorted(middles, work.sum() * np.arange(1, parts) / parts)
    return np.concatenate([[0], inner, [len(work)]]).astype(np.int64)


def runs_within(sizes: np.ndarray, limit: int) -> list[np.ndarray]:
    """Positions, cut into runs whose sizes add up to about `limit` at most."""
    edges = even_edges(sizes, max(ceil(sizes.sum() / limit), 1))
    return [run for run in np.split(np.arange(len(sizes)), edges[1:-1]) if len(run)]


def popular_runs(listeners: np.ndarray, wanted: np.ndarray, limit: int) -> list[np.ndarray]:
    """The wanted items, cut into runs of about `limit` entries, the most popular first.

    With popular items side by side, the sums that are updated most often stay in the CPU's cache.
    """
    items = np.argsort(-listeners, kind="stable").astype(np.int32)
    items = items[wanted[items]]
    return [items[run] for run in runs_within(listeners[items], limit)]


def assign_tasks(work: np.ndarray, tasks: int) -> np.ndarray:
    """A task for each row, so that tasks get equal work.

    The rows are shuffled first, so that errors in the estimate of work fall evenly too.
    """
    order = np.random.default_rng(0).permutation(len(work))
    task_of = np.empty(len(work), np.int32)
    task_of[order] = np.repeat(np.arange(tasks), np.diff(even_edges(work[order], tasks)))
    return task_of


def batched(
    blocks: Iterable[Part], size: Callable[[Part], int], limit: int
) -> Iterator[list[Part]]:
    """Consecutive blocks whose sizes add up to `limit` at most, or a larger one alone."""
    batch: list[Part] = []
    held = 0
    for block in blocks:
        if batch and held + size(block) > limit:
            yield batch
            batch, held = [], 0
        batch.append(block)
        held += size(block)
    if batch:
        yield batch
