"""Rows of an item-by-item matrix: similarities, or the weights that scores are made of."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sparkcf.kernels.selection import ranked
from sparkcf.kernels.sparse import Csr, grouped, numbering, stacked
from sparkcf.models.packing import unpack_rows
from sparkcf.reading.ids import positions


@dataclass(frozen=True)
class ItemRows:
    """Some items' rows. Unless a function says otherwise, each row is in order of rank."""

    items: np.ndarray  # each row's item, as a column of the model
    matrix: Csr
    support: np.ndarray | None = None  # for each entry; only published neighbours have it

    def head(self, count: int | np.ndarray) -> "ItemRows":
        return ItemRows(self.items, self.matrix.head(count))

    def keep(self, wanted: np.ndarray) -> "ItemRows":
        """The rows for which `wanted` is true."""
        return ItemRows(self.items[wanted], self.matrix.keep_rows(wanted))

    def scaled(self, factor: float) -> "ItemRows":
        return ItemRows(self.items, self.matrix.with_data(self.matrix.data_or_ones * factor))

    def transposed(self, width: int) -> "ItemRows":
        """The same entries with a row for each column that has any, not in order of rank."""
        turned = self.matrix.transposed(width).relabelled(self.items)
        return ItemRows(np.arange(width, dtype=np.int32), turned).keep(turned.lengths > 0)


def together(parts: list[ItemRows]) -> ItemRows:
    """The rows of several parts, one after another."""
    items = np.concatenate([np.empty(0, np.int32), *(part.items for part in parts)])
    return ItemRows(items, stacked([part.matrix for part in parts]))


def added_up(parts: list[ItemRows], width: int) -> ItemRows:
    """The sum of parts that may share items and entries, with each row in order of rank."""
    whole = together(parts)
    items = np.unique(whole.items)
    rows = whole.matrix.spread(numbering(items, width)[whole.items])
    matrix = grouped(whole.matrix.indices, width, rows, whole.matrix.data_or_ones)
    matrix = matrix.transposed(len(items))  # now sorted by column, so repeats are side by side
    is_first = matrix.places() == 0
    is_first[1:] |= matrix.indices[1:] != matrix.indices[:-1]
    sums = np.add.reduceat(matrix.data_or_ones, np.flatnonzero(is_first))
    summed = matrix.keep(is_first).with_data(sums)
    return ItemRows(items, ranked(summed, signed=bool(sums.min(initial=0) < 0)))


def stored_weights(table: pa.Table, item_ids: pa.Array) -> ItemRows:
    """A saved model's weights, or any of their rows, as they are stored."""
    table = table.combine_chunks()
    items = positions(table["item_id"].combine_chunks(), item_ids)
    if "neighbours" in table.column_names:
        return ItemRows(items, Csr(*unpack_rows(table["neighbours"], table["weights"])))
    # Format version 1 has a row for each weight, and calls plain weights similarities.
    weights = table["weight" if "weight" in table.column_names else "similarity"]
    neighbours = positions(table["neighbour_id"].combine_chunks(), item_ids)
    entries = Csr(np.arange(len(items) + 1), neighbours, np.array(weights, float))
    return added_up([ItemRows(items, entries)], len(item_ids))
