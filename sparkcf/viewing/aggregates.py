"""The report's figures, each from a streaming pass that keeps nothing the size of a table."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from sparkcf.viewing.item_index import ItemIndex
from sparkcf.viewing.tables import StoredTable

BINS = 40
TAIL_POINTS = 200


@dataclass(frozen=True)
class Histogram:
    edges: np.ndarray
    counts: np.ndarray
    mean: float
    logarithmic: bool


@dataclass(frozen=True)
class LongTail:
    ranks: np.ndarray
    listeners: np.ndarray  # of the items at those ranks
    played_items: int
    single_listener_share: float
    head_items: int  # the fewest items that make up half of all entries


@dataclass(frozen=True)
class ListSummary:
    rows: int
    users: int
    backfilled_rows: int
    backfilled_users: int  # with nothing from the model
    items_recommended: int  # by the model, leaving out backfill


def bin_edges(low: float, high: float, mean: float) -> tuple[np.ndarray, bool]:
    """Even bins, on a log scale where a long tail would crowd nearly all into the first few."""
    if 0 < low < high / 10 and mean - low < (high - low) / 12:
        return np.geomspace(low, high, BINS + 1), True
    if np.isclose(low, high):
        low, high = low - 0.5, high + 0.5
    return np.linspace(low, high, BINS + 1), False


def column_histogram(table: StoredTable, column: str) -> Histogram | None:
    """None where the column has no values."""

    def chunks() -> Iterator[np.ndarray]:
        arrays = (batch[column].drop_null() for batch in table.batches([column]))
        return (array.to_numpy().astype(np.float64, copy=False) for array in arrays if len(array))

    parts = np.array([(c.min(), c.max(), c.sum(), len(c)) for c in chunks()])
    if not len(parts):
        return None
    mean = parts[:, 2].sum() / parts[:, 3].sum()
    edges, logarithmic = bin_edges(parts[:, 0].min(), parts[:, 1].max(), mean)
    counts = np.zeros(BINS, np.int64)
    for chunk in chunks():
        counts += np.histogram(chunk, edges)[0]
    return Histogram(edges, counts, mean, logarithmic)


def length_histogram(users_by_length: list[list[int]]) -> Histogram | None:
    if not users_by_length:
        return None
    lengths, users = np.array(users_by_length).T
    mean = np.average(lengths, weights=users)
    low, high = lengths.min(), lengths.max()
    edges, logarithmic = bin_edges(low, high + 1, mean)
    # Lengths are whole numbers: bins that split them unevenly would draw a comb.
    if logarithmic:
        edges = np.unique(edges.round())
    else:
        width = (high - low) // (2 * BINS) + 1
        edges = np.arange(low, high + width + 1, width)
    counts = np.histogram(lengths, edges, weights=users)[0]
    return Histogram(edges - 0.5, counts, float(mean), logarithmic)


def long_tail(items: ItemIndex) -> LongTail | None:
    listeners = items.table["listeners"].to_numpy()
    listeners = np.sort(listeners[listeners > 0])[::-1]
    if not len(listeners):
        return None
    ranks = np.unique(np.geomspace(1, len(listeners), TAIL_POINTS).round().astype(np.int64))
    return LongTail(
        ranks,
        listeners[ranks - 1],
        played_items=len(listeners),
        single_listener_share=float(np.mean(listeners == 1)),
        head_items=int(np.searchsorted(listeners.cumsum(), listeners.sum() / 2)) + 1,
    )


def summarise_lists(table: StoredTable, items: ItemIndex) -> ListSummary:
    totals = np.zeros(4, np.int64)
    recommended = np.zeros(len(items), bool)
    for batch in table.batches(["item_id", "rank", "source"]):
        first = batch["rank"].to_numpy() == 1
        popular = pc.equal(batch["source"], "popular").to_numpy(zero_copy_only=False)
        # Backfill comes after the model's rows, so at rank 1 it means the model gave none.
        totals += (len(batch), first.sum(), popular.sum(), (first & popular).sum())
        from_model = batch["item_id"].filter(~popular).unique()
        recommended[items.rows_of(from_model).drop_null().to_numpy()] = True
    rows, users, backfilled_rows, backfilled_users = totals.tolist()
    return ListSummary(rows, users, backfilled_rows, backfilled_users, int(recommended.sum()))
