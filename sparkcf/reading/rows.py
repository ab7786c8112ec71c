"""Checks rows on the executors, and turns the good ones into user_id, item_id, value and time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkcf.reading.chunks import Chunk, Splitter, is_text, mask
from sparkcf.reading.id_cells import IdReader
from sparkcf.reading.numerals import AMBIGUOUS, read_numbers
from sparkcf.reading.tally import BadRow, Tally
from sparkcf.reading.times import Clock

_TOTALS = ("total", "totals", "grand total")


class Verdicts:
    """The first thing wrong with each row of a chunk."""

    def __init__(self, chunk: Chunk) -> None:
        self.chunk = chunk
        self.good = np.ones(len(chunk), bool)
        self.bad_rows = list(chunk.malformed)

    def reject(self, failing: np.ndarray, reason: str) -> None:
        if failing.any():
            rows = np.flatnonzero(failing & self.good)
            self.good[rows] = False
            self.bad_rows += [BadRow(reason, text) for text in self.chunk.show(rows)]

    def checked_ids(self, cells: pa.Array, read: IdReader, role: str) -> pa.Array:
        ids = read(cells)
        if ids.null_count:
            if not is_text(cells):
                inexact = mask(ids.is_null()) & ~mask(cells.is_null(nan_is_null=True))
                self.reject(inexact, f"the {role} id is not an exact 64-bit integer")
            self.reject(mask(ids.is_null()), f"no {role} id")
        return ids


@dataclass(frozen=True)
class ValueRules:
    is_counts: bool
    decimal: str | None

    def value_faults(
        self, cells: pa.Array, values: np.ndarray, empty: np.ndarray
    ) -> Iterator[tuple[np.ndarray, str]]:
        unreadable = ~np.isfinite(values) & ~empty
        if is_text(cells) and unreadable.any():
            doubtful = unreadable & mask(pc.match_substring_regex(cells, AMBIGUOUS))
            yield doubtful, "a decimal mark or a thousands mark (set input.decimal)"
        yield unreadable, "the value is not a finite number"
        if self.is_counts:
            yield values < 0, "a negative count (for ratings, set input.kind)"


@dataclass(frozen=True)
class LongRows:
    """Columns come as user, item, value, time, without those that the input lacks."""

    rules: ValueRules
    user: IdReader
    item: IdReader | None
    has_value: bool
    clock: Clock | None

    def __call__(self, verdicts: Verdicts) -> tuple[pa.RecordBatch, int]:
        cells, count = iter(verdicts.chunk.columns), len(verdicts.chunk)
        users = verdicts.checked_ids(next(cells), self.user, "user")
        if self.item:
            items = verdicts.checked_ids(next(cells), self.item, "item")
        else:
            items = pa.nulls(count, pa.string())
        values = self._values(next(cells), verdicts) if self.has_value else np.ones(count)
        columns = {"user_id": users, "item_id": items, "value": values}
        keep = verdicts.good
        if self.clock:
            seconds = self.clock.seconds(next(cells))
            reason = "no time that can be read (see input.time_format)"
            verdicts.reject(~np.isfinite(seconds), reason)
            columns |= {"value": self.clock.decayed(values, seconds), "time": seconds}
            keep = verdicts.good & self.clock.in_period(seconds)
        batch = pa.RecordBatch.from_pydict(columns)
        batch = batch if keep.all() else batch.filter(keep)
        return batch, int(np.count_nonzero(verdicts.good)) - len(batch)

    def _values(self, cells: pa.Array, verdicts: Verdicts) -> np.ndarray:
        values, empty = read_numbers(cells, self.rules.decimal)
        verdicts.reject(empty, "the value is missing or not a number")
        for failing, reason in self.rules.value_faults(cells, values, empty):
            verdicts.reject(failing, reason)
        return values


@dataclass(frozen=True)
class WideRows:
    """Columns come as the user and then one for each item."""

    rules: ValueRules
    user: IdReader
    items: tuple[str, ...]

    def __call__(self, verdicts: Verdicts) -> tuple[pa.RecordBatch, int]:
        first, *others = verdicts.chunk.columns
        users = verdicts.checked_ids(first, self.user, "user")
        if self.user.from_text:
            is_total = pc.is_in(pc.ascii_lower(users), pa.array(_TOTALS))
            verdicts.reject(mask(is_total), "a row of totals")
        if not is_text(others[0]):
            others = [column.cast(pa.float64(), safe=False) for column in others]
        cells = pa.concat_arrays(others)
        values, empty = read_numbers(cells, self.rules.decimal)
        shape = (len(self.items), len(users))
        for failing, reason in self.rules.value_faults(cells, values, empty):
            by_item = failing.reshape(shape)
            for n in np.flatnonzero(by_item.any(axis=1)):
                verdicts.reject(by_item[n], f"{reason} in the column {self.items[n]!r}")

        played = ~empty & (values != 0) if self.rules.is_counts else ~empty
        played = played.reshape(shape) & verdicts.good
        item, row = np.nonzero(played)
        idle = np.flatnonzero(verdicts.good & ~played.any(axis=0))
        items = pa.array(self.items, pa.string()).take(item)
        columns = {
            "user_id": users.take(np.concatenate([row, idle])),
            "item_id": pa.concat_arrays([items, pa.nulls(len(idle), pa.string())]),
            "value": np.concatenate([values.reshape(shape)[item, row], np.zeros(len(idle))]),
        }
        return pa.RecordBatch.from_pydict(columns), 0


@dataclass(frozen=True)
class Decoder:
    split: Splitter
    convert: LongRows | WideRows  # gives the good rows, and how many more it filtered out

    def __call__(self, batches: Iterable[pa.RecordBatch], tally: Tally) -> Iterator[pa.RecordBatch]:
        for chunk in self.split(batches):
            verdicts = Verdicts(chunk)
            good, filtered = self.convert(verdicts) if len(chunk) else (None, 0)
            tally.read += len(chunk) + len(chunk.malformed)
            tally.filtered += filtered
            tally.reject(verdicts.bad_rows)
            tally.fault = tally.fault or chunk.fault
            if good is not None and len(good):
                yield good

    def bad_rows(self, batches: Iterable[pa.RecordBatch]) -> Iterator[list[BadRow]]:
        for chunk in self.split(batches):
            verdicts = Verdicts(chunk)
            if len(chunk):
                self.convert(verdicts)
            yield verdicts.bad_rows + ([chunk.fault] if chunk.fault else [])
