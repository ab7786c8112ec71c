"""Bounded samples of ranked lists: how they changed, and neighbours to browse."""

from collections import defaultdict
from dataclasses import dataclass
from math import ceil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkcf.viewing.item_index import ItemIndex
from sparkcf.viewing.tables import StoredTable

COMPARED_ROWS = 500_000
POPULAR_ITEMS = 300
TAIL_ITEMS = 200
NEIGHBOURS_SHOWN = 10


@dataclass(frozen=True)
class Change:
    sampled: bool
    lists: int  # looked at, of the current run
    new_lists: int  # of those, absent from the earlier run
    kept: np.ndarray  # for each of the others, the share of its entries that it had before
    same_first: int


@dataclass(frozen=True)
class SampledItem:
    name: str
    item_id: str
    listeners: int
    neighbours: list[tuple[str, float]]


def compare_lists(
    current: StoredTable, earlier: StoredTable, key: str, entry: str, rows: int
) -> Change:
    """`rows` is the size of `current`. Past COMPARED_ROWS, evenly spaced lists stand for all."""
    step = max(ceil(rows / COMPARED_ROWS), 1)
    keys: list[str] = []
    seen = 0
    for batch in current.batches([key, "rank"]):
        heads = batch[key].filter(pc.equal(batch["rank"], 1))
        keys += heads[-seen % step :: step].cast(pa.string()).to_pylist()
        seen += len(heads)

    now, before = (_lists(table, key, entry, keys) for table in (current, earlier))
    pairs = [(entries, before[owner]) for owner, entries in now.items() if owner in before]
    return Change(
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


def sample_neighbours(table: StoredTable, items: ItemIndex) -> list[SampledItem]:
    """The most popular items, then others evenly spaced down the long tail."""
    listeners = items.table["listeners"].to_numpy()
    by_popularity = np.argsort(-listeners, kind="stable")[: np.count_nonzero(listeners)]
    head, tail = np.split(by_popularity, [POPULAR_ITEMS])
    rows = np.concatenate([head, tail[:: max(ceil(len(tail) / TAIL_ITEMS), 1)]])

    wanted = items.ids.take(rows)
    neighbours = defaultdict(list)
    for batch in table.batches(["item_id", "neighbour_id", "similarity", "rank"]):
        top = batch.filter(pc.less_equal(batch["rank"], NEIGHBOURS_SHOWN))
        for row in top.filter(pc.is_in(top["item_id"].cast(wanted.type), wanted)).to_pylist():
            name = items.name_of(row["neighbour_id"])
            neighbours[str(row["item_id"])].append((name, row["similarity"]))
    return [
        SampledItem(items.name_at(row), item_id, int(listeners[row]), neighbours[item_id])
        for row, item_id in zip(rows.tolist(), map(str, wanted.to_pylist()), strict=True)
    ]
