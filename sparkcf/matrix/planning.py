"""How much goes into one block, and how many tasks share a step."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import ceil
from typing import TypeVar

import numpy as np

Block = TypeVar("Block")

# Below this many entries, another task costs more to start than it saves.
WORTH_A_TASK = 50_000


@dataclass(frozen=True)
class Tiling:
    cores: int
    block_size: int

    @property
    def pivot_rows(self) -> int:
        """Raw rows are sorted in small blocks, which is quicker and takes more bytes a row."""
        return min(self.query_size, 2**22)

    @property
    def query_size(self) -> int:
        """A task holds its queries and their results beside one target block."""
        return self.block_size // 2

    def tasks(self, entries: int, most_per_task: int) -> int:
        """Enough to fit in memory and to use every core, in whole waves."""
        needed = max(ceil(entries / most_per_task), 1)
        if needed > self.cores:
            return ceil(needed / self.cores) * self.cores
        return max(needed, min(self.cores, ceil(entries / WORTH_A_TASK)))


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
    """The wanted items in blocks. Popular ones side by side keep the busy sums in cache."""
    items = np.argsort(-listeners, kind="stable").astype(np.int32)
    items = items[wanted[items]]
    return [items[run] for run in runs_within(listeners[items], limit)]


def assign_tasks(work: np.ndarray, tasks: int) -> np.ndarray:
    """A task for each row. Rows are mixed first, so errors in the estimate fall evenly too."""
    order = np.random.default_rng(0).permutation(len(work))
    task_of = np.empty(len(work), np.int32)
    task_of[order] = np.repeat(np.arange(tasks), np.diff(even_edges(work[order], tasks)))
    return task_of


def batched(
    blocks: Iterable[Block], size: Callable[[Block], int], limit: int
) -> Iterator[list[Block]]:
    """Consecutive blocks whose sizes add up to `limit` at most, or a larger one alone."""
    batch: list[Block] = []
    held = 0
    for block in blocks:
        if batch and held + size(block) > limit:
            yield batch
            batch, held = [], 0
        batch.append(block)
        held += size(block)
    if batch:
        yield batch
