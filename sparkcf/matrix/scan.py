"""The one pass over an input's rows: decode, check, and pack them into chunks."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TypeVar
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_type

from sparkcf.errors import InputError
from sparkcf.kernels.sparse import narrow
from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import SCHEMA, Block, Role, packed
from sparkcf.matrix.planning import batched
from sparkcf.reading.files import explanation
from sparkcf.reading.ids import first_non_integer
from sparkcf.reading.source import Source
from sparkcf.reading.tally import Tally
from sparkcf.runtime.overrides import overridden

Key = TypeVar("Key")

SAMPLED_ROWS = 1024
# Under any other limit, Spark 4 weighs its batch after every row, which doubles the scan's work.
_NO_BYTE_LIMIT = {"spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1)}
_UNREADABLE = re.compile("FAILED_READ_FILE|while reading file|Unexpected end of input stream")


@dataclass(frozen=True)
class Chunk:
    """Rows in the order read, with ids as codes into the chunk's own dictionaries."""

    user_ids: pa.Array
    item_ids: pa.Array
    users: np.ndarray
    items: np.ndarray
    values: np.ndarray
    times: np.ndarray | None


@dataclass(frozen=True)
class Contents:
    """What the driver needs to know of the chunks to plan the pivot."""

    item_ids: pa.Array
    sampled_users: pa.Array
    rows_per_sample: np.ndarray
    textual_user: str | None  # an id that is no integer

    def __add__(self, other: "Contents") -> "Contents":
        return Contents(
            pc.unique(pa.chunked_array([self.item_ids, other.item_ids])),
            pa.concat_arrays([self.sampled_users, other.sampled_users]),
            np.concatenate([self.rows_per_sample, other.rows_per_sample]),
            other.textual_user if self.textual_user is None else self.textual_user,
        )


@dataclass(frozen=True)
class Findings:
    tally: Tally
    contents: Contents | None

    def __add__(self, other: "Findings") -> "Findings":
        both = self.contents + other.contents if self.contents and other.contents else None
        return Findings(self.tally + other.tally, both or self.contents or other.contents)


@dataclass(frozen=True)
class Scan:
    source: Source
    chunks: DataFrame
    tally: Tally
    contents: Contents

    @property
    def user_type(self) -> pa.DataType:
        integral = self.source.ids_from_text and self.contents.textual_user is None
        return pa.int64() if integral else self.contents.sampled_users.type

    @property
    def item_type(self) -> pa.DataType:
        ids = self.contents.item_ids
        integral = self.source.ids_from_text and first_non_integer(ids) is None
        return pa.int64() if integral else ids.type


def scanned(source: Source, chunk_rows: int) -> Scan:
    """Raises InputError where the rows are bad. The caller unpersists `chunks`."""
    work = partial(_scan, source.decode, chunk_rows, uuid4())
    limits = _NO_BYTE_LIMIT if source.small_rows else {}
    with overridden(source.frame.sparkSession, limits), ExitStack() as on_failure:
        chunks = tasks.persisted(source.frame.mapInArrow(lambda rows: packed(work(rows)), SCHEMA))
        on_failure.callback(chunks.unpersist)
        try:
            found = tasks.total_of_persisted(chunks) or Findings(Tally(), None)
        except Exception as error:
            if _UNREADABLE.search(str(error)):
                cause = explanation(str(error))
                raise InputError(f"{source.name} {cause}. Is it cut short?") from None
            raise
        source.check(found.tally)
        on_failure.pop_all()
    no_items, no_users = (
        pa.array([], to_arrow_type(t)) for t in (source.item_type, source.user_type)
    )
    return Scan(
        source,
        chunks,
        found.tally,
        found.contents or Contents(no_items, no_users, np.empty(0), None),
    )


@contextmanager
def all_scanned(inputs: Mapping[Key, Source | Scan], chunk_rows: int) -> Iterator[dict[Key, Scan]]:
    """Scans the inputs that are not scans yet, and frees those afterwards."""
    with ExitStack() as cleanup:
        scans = {}
        for key, given in inputs.items():
            scans[key] = given if isinstance(given, Scan) else scanned(given, chunk_rows)
            if scans[key] is not given:
                cleanup.callback(scans[key].chunks.unpersist)
        yield scans


def _scan(
    decode: Callable[[Iterable[pa.RecordBatch], Tally], Iterator[pa.RecordBatch]],
    chunk_rows: int,
    identity: object,  # the same path may hold other rows by now, so never share a cached scan
    batches: Iterable[pa.RecordBatch],
) -> Iterator[Block]:
    context = TaskContext.get()
    first_part = (context.partitionId() if context else 0) << 24
    tally, findings = Tally(), Findings(Tally(), None)
    decoded = filter(len, decode(batches, tally))
    for number, rows in enumerate(batched(decoded, len, chunk_rows)):
        chunk = _encoded(pa.Table.from_batches(rows))
        findings += Findings(Tally(), _contents(chunk))
        yield Block(0, Role.QUERY, first_part + number, chunk)
    yield Block(0, Role.SUMMARY, first_part, Findings(tally, findings.contents))


def _encoded(rows: pa.Table) -> Chunk:
    users = rows["user_id"].dictionary_encode().combine_chunks()
    items = rows["item_id"].dictionary_encode().combine_chunks()
    return Chunk(
        users.dictionary,
        items.dictionary,
        narrow(users.indices.to_numpy()),
        # One past the dictionary stands for a user without plays.
        narrow(items.indices.fill_null(len(items.dictionary)).to_numpy()),
        narrow(rows["value"].to_numpy()),
        rows["time"].to_numpy() if "time" in rows.column_names else None,
    )


def _contents(chunk: Chunk) -> Contents:
    count = min(len(chunk.users), SAMPLED_ROWS)
    sample = np.random.default_rng(0).choice(chunk.users, count, replace=False, shuffle=False)
    return Contents(
        chunk.item_ids,
        chunk.user_ids.take(sample.astype(np.int64)),
        np.full(count, len(chunk.users) / count),
        first_non_integer(chunk.user_ids) if chunk.user_ids.type == pa.string() else None,
    )
