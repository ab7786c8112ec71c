"""How blocks of arrays travel between tasks, as rows of an ordinary DataFrame.

A block is pickled and cut into fragments of 8 KB, one a row, each with the task that it is for.
Small rows keep Arrow's batches and the JVM's heap modest whatever the size of a block. Blocks live
only within a job: nothing that is published is a pickle.
"""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import groupby, pairwise
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

SCHEMA = "task int, kind int, part long, offset long, data binary"
FRAGMENT_BYTES = 8192
BATCH_BYTES = 512 * FRAGMENT_BYTES
# A large array travels beside the pickle, which saves a copy at each end. The nth has the offsets
# from n * ARRAY_STRIDE on.
LARGE_ARRAY_BYTES = 1 << 20
ARRAY_STRIDE = 1 << 40


class Role(IntEnum):
    """What a block is for."""

    QUERY = 0  # the rows that a task computes results for
    TARGET = 1  # what it compares them with
    SUMMARY = 2  # statistics, to be added up on the driver


class Block(NamedTuple):
    """Any Python object, addressed to a task."""

    task: int
    kind: Role
    part: int  # unique within a task and kind; blocks are read in its order
    content: Any


def packed(blocks: Iterable[Block]) -> Iterator[pa.RecordBatch]:
    """The blocks as rows of SCHEMA."""
    for task, kind, part, content in blocks:
        for first, piece in _pieces(content):
            edges = np.append(np.arange(0, len(piece), FRAGMENT_BYTES), len(piece))
            count, offsets = len(edges) - 1, pa.py_buffer(edges.astype(np.int32))
            yield pa.record_batch(
                {
                    "task": np.full(count, task, np.int32),
                    "kind": np.full(count, kind, np.int32),
                    "part": np.full(count, part, np.int64),
                    "offset": edges[:-1] + first,
                    "data": pa.Array.from_buffers(pa.binary(), count, [None, offsets, piece]),
                }
            )


def _pieces(content: Any) -> Iterator[tuple[int, pa.Buffer]]:
    """A batch's worth of bytes at a time, with its offset."""
    arrays = []

    def stays_inside(array: pickle.PickleBuffer) -> bool:
        if array.raw().nbytes < LARGE_ARRAY_BYTES:
            return True
        arrays.append(array.raw())
        return False

    pickled = pickle.dumps(content, protocol=5, buffer_callback=stays_inside)
    for number, data in enumerate(map(pa.py_buffer, [pickled, *arrays])):
        for first in range(0, len(data), BATCH_BYTES):
            yield number * ARRAY_STRIDE + first, data[first : first + BATCH_BYTES]


class Extent(NamedTuple):
    """A stretch of a block's bytes, and where it lies in the spool file."""

    offset: int
    spooled_at: int
    size: int


@dataclass(frozen=True)
class TaskInput:
    """One task's blocks. They wait on disk, so only those being read take memory."""

    task: int
    spool: IO[bytes]
    extents: dict[tuple[int, int], list[Extent]]

    def parts(self, kind: Role = Role.QUERY) -> list[int]:
        return sorted(part for held, part in self.extents if held == kind)

    def open(self, part: int, kind: Role = Role.QUERY) -> Any:
        groups = groupby(sorted(self.extents[kind, part]), lambda own: own.offset // ARRAY_STRIDE)
        pickled, *arrays = (self._bytes(list(extents)) for _, extents in groups)
        return pickle.loads(pickled, buffers=arrays)

    def read(self, kind: Role = Role.QUERY) -> Iterator[Any]:
        return (self.open(part, kind) for part in self.parts(kind))

    def _bytes(self, extents: list[Extent]) -> memoryview:
        data = np.empty(sum(extent.size for extent in extents), np.uint8).data
        for offset, spooled_at, size in extents:
            first = offset % ARRAY_STRIDE
            self.spool.seek(spooled_at)
            self.spool.readinto(data[first : first + size])  # type: ignore[attr-defined]
        return data


def received(frames: Iterable[pd.DataFrame], spool: IO[bytes]) -> list[TaskInput]:
    """Write the fragments, which may come in any order, to `spool`, and sort them by task."""
    tasks: dict[int, dict[tuple[int, int], list[Extent]]] = defaultdict(lambda: defaultdict(list))
    for frame in filter(len, frames):
        keys = frame[["task", "kind", "part", "offset"]].to_numpy(np.int64)
        follows = (np.diff(keys, axis=0) == (0, 0, 0, FRAGMENT_BYTES)).all(axis=1)
        edges = [0, *(np.flatnonzero(~follows) + 1), len(keys)]
        fragments = frame["data"].to_numpy()
        for first, last in pairwise(edges):
            task, kind, part, offset = keys[first].tolist()
            spooled_at = spool.tell()
            spool.writelines(fragments[first:last])
            tasks[task][kind, part].append(Extent(offset, spooled_at, spool.tell() - spooled_at))
    return [TaskInput(task, spool, dict(tasks[task])) for task in sorted(tasks)]
