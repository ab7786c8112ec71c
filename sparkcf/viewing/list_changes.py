"""How much the ranked lists of a table changed from one date to another."""

from collections import defaultdict
from dataclasses import dataclass
from math import ceil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkcf.viewing.tables import StoredTable

COMPARED_ROWS = 500_000


@dataclass(frozen=True)
class ListChange:
    sampled: bool
    lists: int  # looked at, of the current run
    new_lists: int  # of those, absent from the earlier run
    kept: np.ndarray  # for each of the others, the share of its entries that it had before
    same_first: int

    @property
    def replaced(self) -> float:
        """The mean share of a list's entries that are new."""
        return float(1 - self.kept.mean()) if len(self.kept) else 0.0


def compare_lists(
    current: StoredTable, earlier: StoredTable, key: str, entry: str, rows: int
) -> ListChange:
    """Compare the lists, or evenly spaced ones if `current` has more `rows` than COMPARED_ROWS."""
    step = max(ceil(rows / COMPARED_ROWS), 1)
    keys: list[str] = []
    seen = 0
    for batch in current.batches([key, "rank"]):
        heads = batch[key].filter(pc.equal(batch["rank"], 1))
        keys += heads[-seen % step :: step].cast(pa.string()).to_pylist()
        seen += len(heads)

    now, before = (_lists(table, key, entry, keys) for table in (current, earlier))
    pairs = [(entries, before[owner]) for owner, entries in now.items() if owner in before]
    return ListChange(
        sampled=step > 1,
        lists=len(now),
        new_lists=len(now) - len(pairs),
        kept=np.array([len(set(new) & set(old)) / len(new) for new, old in pairs]),
        same_first=sum(new[0] == old[0] for new, old in pairs),
    )


def _lists(table: StoredTable, key: str, entry: str, keys: list[str]) -> dict[str, list[str]]:
    # Compared as text: one id such as `007` turns a whole column from integers into strings.
    wanted = pa.array(keys, pa.string())
    lists = defaultdict(list)
    for batch in table.batches([key, entry]):
        present = batch[key].unique()
        chosen = present.filter(pc.is_in(present.cast(pa.string()), wanted))
        found = batch.filter(pc.is_in(batch[key], chosen))
        columns = (found[name].cast(pa.string()).to_pylist() for name in (key, entry))
        for owner, value in zip(*columns, strict=True):
            lists[owner].append(value)
    return lists
