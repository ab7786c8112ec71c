"""The one pass over an input's rows, which counts them and packs the good ones into chunks."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import TypeVar
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext
from pyspark.sql import DataFrame

from sparkcf.kernels.sparse import narrow
from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import SCHEMA, Block, Role, packed
from sparkcf.matrix.planning import batched
from sparkcf.reading.rows import Rows
from sparkcf.reading.source import Source
from sparkcf.reading.tally import Tally
from sparkcf.runtime.overrides import overridden

Key = TypeVar("Key")

SAMPLED_ROWS = 1024
_USUAL_ROW_BYTES = 64  # a chunk of rows with longer ids has fewer of them
# Under any other limit, Spark 4 weighs its batch after every row, which doubles the scan's work.
_NO_BYTE_LIMIT = {"spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1)}
# The JVM never compiles a longer method, so Spark does better to generate several short ones.
_SHORT_METHODS = {"spark.sql.codegen.hugeMethodLimit": "8000"}


@dataclass(frozen=True)
class Chunk:
    """Rows in the order in which they were read. Each id is a position in the chunk's own ids."""

    user_ids: pa.Array
    item_ids: pa.Array
    users: np.ndarray
    items: np.ndarray  # one past the last item stands for a user without plays
    values: np.ndarray
    times: np.ndarray | None


@dataclass(frozen=True)
class Contents:
    """What the driver needs to know of the chunks to plan the pivot."""

    item_ids: pa.Array
    sampled_users: pa.Array
    rows_per_sample: np.ndarray
    smallest: tuple[float, str]  # the least size of a value that is not zero, and its item

    def __add__(self, other: "Contents") -> "Contents":
        return Contents(
            pc.unique(pa.chunked_array([self.item_ids, other.item_ids])),
            pa.concat_arrays([self.sampled_users, other.sampled_users]),
            np.concatenate([self.rows_per_sample, other.rows_per_sample]),
            min(self.smallest, other.smallest),
        )


@dataclass(frozen=True)
class Findings:
    """The summary of one or more tasks. `contents` is None if they had no good row."""

    tally: Tally
    contents: Contents | None

    def __add__(self, other: "Findings") -> "Findings":
        both = self.contents + other.contents if self.contents and other.contents else None
        return Findings(self.tally + other.tally, both or self.contents or other.contents)


@dataclass(frozen=True)
class Scan:
    """A checked input, whose chunks are kept on the executors."""

    source: Source
    chunks: list[DataFrame]  # one for each part of the source
    contents: Contents


@contextmanager
def all_scanned(sources: Mapping[Key, Source], chunk_rows: int) -> Iterator[dict[Key, Scan]]:
    """Scan the sources, and free their chunks afterwards. Raises InputError for bad rows."""
    with ExitStack() as cleanup:
        yield {key: _scanned(source, chunk_rows, cleanup) for key, source in sources.items()}


def _scanned(source: Source, chunk_rows: int, cleanup: ExitStack) -> Scan:
    chunks: dict[int, DataFrame] = {}
    findings: dict[int, Findings] = {}

    def run_pass(number: int, rows: Rows) -> Tally:
        work = partial(_scan, chunk_rows, source.settings.has_window, number, uuid4())
        frame = rows.scanned(source.scanned_types)
        limits = _SHORT_METHODS | (_NO_BYTE_LIMIT if source.small_rows else {})
        with overridden(frame.sparkSession, limits):
            blocks = frame.mapInArrow(lambda batches: packed(work(batches)), SCHEMA)
            chunks[number] = tasks.persisted(blocks)
            cleanup.callback(chunks[number].unpersist)
            findings[number] = tasks.total_of_persisted(chunks[number]) or Findings(Tally(), None)
        return findings[number].tally

    checked = source.checked(run_pass)
    no_items, no_users = (pa.array([], checked.id_type(role)) for role in ("item", "user"))
    nothing = Contents(no_items, no_users, np.empty(0), (np.inf, ""))
    return Scan(checked, list(chunks.values()), reduce(add, findings.values()).contents or nothing)


def _scan(
    chunk_rows: int,
    by_time: bool,
    input_number: int,
    identity: object,  # the same path may hold other rows by now, so never share a cached scan
    batches: Iterable[pa.RecordBatch],
) -> Iterator[Block]:
    context = TaskContext.get()
    first_part = (input_number << 44) + ((context.partitionId() if context else 0) << 20)
    tally, findings = Tally(), Findings(Tally(), None)
    good = filter(len, (_with_users(tally.count(batch, by_time)) for batch in batches))
    for number, rows in enumerate(batched(good, _size, chunk_rows)):
        chunk = _encoded(pa.Table.from_batches(rows))
        tally.note_ids("user", chunk.user_ids)
        tally.note_ids("item", chunk.item_ids)
        findings += Findings(Tally(), _contents(chunk))
        yield Block(0, Role.QUERY, first_part + number, chunk)
    yield Block(0, Role.SUMMARY, first_part, Findings(tally, findings.contents))


def _with_users(batch: pa.RecordBatch) -> pa.RecordBatch:
    """A transposed table has a row without a user for an item that nobody has played."""
    return batch.filter(batch["user_id"].is_valid()) if batch["user_id"].null_count else batch


def _size(batch: pa.RecordBatch) -> int:
    return max(len(batch), batch.nbytes // _USUAL_ROW_BYTES)


def _encoded(rows: pa.Table) -> Chunk:
    users = rows["user_id"].dictionary_encode().combine_chunks()
    items = rows["item_id"].dictionary_encode().combine_chunks()
    return Chunk(
        users.dictionary,
        items.dictionary,
        narrow(users.indices.to_numpy()),
        narrow(items.indices.fill_null(len(items.dictionary)).to_numpy()),
        narrow(rows["value"].to_numpy()),
        rows["time"].to_numpy() if "time" in rows.column_names else None,
    )


def _contents(chunk: Chunk) -> Contents:
    count = min(len(chunk.users), SAMPLED_ROWS)
    sample = np.random.default_rng(0).choice(chunk.users, count, replace=False, shuffle=False)
    smallest = (np.inf, "")
    if chunk.values.dtype == np.float64:  # `narrow` has made any other type of ordinary values
        sizes = np.where(chunk.values == 0, np.inf, np.abs(chunk.values))
        if np.isfinite(sizes[row := sizes.argmin()]):
            smallest = (float(sizes[row]), str(chunk.item_ids[int(chunk.items[row])].as_py()))
    return Contents(
        chunk.item_ids,
        chunk.user_ids.take(sample.astype(np.int64)),
        np.full(count, len(chunk.users) / count),
        smallest,
    )
