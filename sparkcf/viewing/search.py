"""The items and neighbours that the report's search box looks through."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from sparkcf.viewing.item_index import ItemIndex
from sparkcf.viewing.tables import StoredTable

MOST_ITEMS = 50_000  # about 7 MB of page
NEIGHBOURS_SHOWN = 10
LONGEST_NAME = 200


def search_index(table: StoredTable, items: ItemIndex) -> dict[str, Any]:
    """Every item, or past MOST_ITEMS the most popular, in columns that search.js reads.

    Items are in order of popularity. `neighbours` holds positions in `names`, which goes on after
    the searchable items with those that are only someone's neighbour.
    """
    listeners = items.table["listeners"].to_numpy()
    rows = np.argsort(-listeners, kind="stable")[:MOST_ITEMS]
    ids = [str(item_id) for item_id in items.ids.take(rows).to_pylist()]
    positions = {item_id: position for position, item_id in enumerate(ids)}
    neighbours: list[list[int]] = [[] for _ in ids]
    similarities: list[list[float]] = [[] for _ in ids]
    for batch in table.batches(["item_id", "neighbour_id", "similarity", "rank"]):
        top = batch.filter(pc.less_equal(batch["rank"], NEIGHBOURS_SHOWN))
        top = top.filter(np.isin(items.rows_of(top["item_id"]).fill_null(-1), rows))
        for item, neighbour, similarity, _ in zip(*top.to_pydict().values(), strict=True):
            position = positions[str(item)]
            neighbours[position].append(positions.setdefault(str(neighbour), len(positions)))
            similarities[position].append(float(f"{similarity:.2g}"))
    name_of = dict(zip(map(str, items.ids.to_pylist()), items.names, strict=True))
    return {
        "total": len(items),
        "ids": ids,
        "names": [name_of.get(item_id, item_id)[:LONGEST_NAME] for item_id in positions],
        "listeners": listeners[rows].tolist(),
        "neighbours": neighbours,
        "similarities": similarities,
    }
