"""What a pass over an input found. Executors count, and only the driver raises."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkcf.reading.ids import first_non_integer
from sparkcf.reading.status import BAD, FILTERED, NOT_ROWS, Status

MOST_EVENT_TYPES = 50
# Days begin on a quarter of an hour in every time zone, so executors need no zone.
QUARTER_HOUR = 900
# Boolean columns that a batch may have. `untimed` rows have a time that cannot be read, and the
# others a time more than a day before or after the date of their folder.
FLAGS = ("untimed", "before_folder", "after_folder")
_ROUNDED_BY_SPREADSHEET = r"^\d([.,]\d+)?[eE]\+\d\d$"


@dataclass
class Tally:
    """Counts of rows by status, and the evidence that settles id types and checks guesses."""

    statuses: Counter[int] = field(default_factory=Counter)
    flags: Counter[str] = field(default_factory=Counter)
    quarter_hours: Counter[int] = field(default_factory=Counter)  # used rows, in a time window
    events: set[str] = field(default_factory=set)
    files: set[tuple[int, bool]] = field(default_factory=set)  # a file's key; a header or a row?
    # Example ids by (role, sort), where the sort is "any", "text" or "rounded".
    ids: dict[tuple[str, str], object] = field(default_factory=dict)

    @property
    def read(self) -> int:
        return sum(count for status, count in self.statuses.items() if status not in NOT_ROWS)

    @property
    def used(self) -> int:
        return self.statuses[Status.GOOD]

    @property
    def filtered(self) -> int:
        return sum(self.statuses[status] for status in FILTERED)

    @property
    def rejected(self) -> int:
        return sum(self.statuses[status] for status in BAD)

    @property
    def files_without_header(self) -> set[int]:
        return {key for key, _ in self.files if (key, True) not in self.files}

    def count(self, batch: pa.RecordBatch, by_time: bool = False) -> pa.RecordBatch:
        """Count a batch of `Rows.scanned`, and return the rows that go on to the matrix."""
        names, statuses = batch.schema.names, batch["status"].to_numpy()
        all_good = not statuses.any()
        self.statuses.update(dict(enumerate(np.bincount(statuses).tolist())))
        self.flags.update({flag: batch[flag].true_count for flag in FLAGS if flag in names})
        if "file_key" in names:
            keys, is_header = batch["file_key"].to_numpy(), statuses == Status.HEADER
            for header, lines in ((True, is_header), (False, statuses != Status.BLANK)):
                self.files |= {(key, header) for key in np.unique(keys[lines]).tolist()}
        if by_time:
            quarters = batch["time"].filter(statuses == Status.GOOD).to_numpy() // QUARTER_HOUR
            found, counts = np.unique(quarters.astype(np.int64), return_counts=True)
            self.quarter_hours.update(dict(zip(found.tolist(), counts.tolist(), strict=True)))
        if "event" in names:
            self.events = _first(self.events | set(batch["event"].unique().drop_null().to_pylist()))
        return batch if all_good else batch.filter(statuses <= Status.FURTHER_CELL)

    def note_ids(self, role: str, ids: pa.Array) -> None:
        """Look at distinct ids of the rows that `count` returned."""
        found = {"any": pc.min(ids).as_py()}
        if not pa.types.is_integer(ids.type):
            found["text"] = first_non_integer(ids)
        if found.get("text") is not None:
            rounded = ids.filter(pc.match_substring_regex(ids, _ROUNDED_BY_SPREADSHEET))
            found["rounded"] = pc.min(rounded).as_py()
        examples = {(role, sort): id_ for sort, id_ in found.items() if id_ is not None}
        self.ids = _least(self.ids, examples)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.statuses + other.statuses,
            self.flags + other.flags,
            self.quarter_hours + other.quarter_hours,
            _first(self.events | other.events),
            self.files | other.files,
            _least(self.ids, other.ids),
        )


def _first(events: set[str]) -> set[str]:
    return set(sorted(events)[:MOST_EVENT_TYPES])


def _least(*examples: dict[tuple[str, str], object]) -> dict[tuple[str, str], object]:
    """The smallest of each, so that no message depends on the order in which tasks end."""
    keys = {key for own in examples for key in own}
    return {key: min((own[key] for own in examples if key in own), key=str) for key in keys}
