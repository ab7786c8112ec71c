"""What a model knows about the items. A model's columns are positions in `ids`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sparkcf.errors import InputError
from sparkcf.kernels.weighting import Corpus
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.reading.ids import positions, taken


@dataclass(frozen=True)
class Catalogue:
    ids: pa.Array
    corpus: Corpus
    lowest_value: float
    # After filter.top_items the other items do not exist, even for a user's mean and deviation.
    closed: bool = False
    liked_from: float | None = None  # for ratings

    @classmethod
    def of(cls, plays: InteractionMatrix, closed: bool = False) -> "Catalogue":
        stats = plays.stats
        corpus = Corpus(stats.listeners, stats.values.totals, stats.users)
        return cls(plays.item_ids, corpus, min(stats.lowest_value, 0.0), closed)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def listeners(self) -> np.ndarray:
        return self.corpus.listeners

    def columns_of(self, item_ids: pa.Array) -> np.ndarray:
        """Each item's column, or -1 where the model was not fitted on it."""
        columns = positions(item_ids, self.ids)
        return np.where(np.append(self.listeners, 0)[columns] > 0, columns, np.int32(-1))


def names_of(ids: pa.Array, names: pa.Table | None) -> pa.Array | None:
    """A name or null for each id."""
    if names is None:
        return None
    return taken(names["name"].combine_chunks(), positions(ids, names["item_id"].combine_chunks()))


def require_non_negative(lowest_value: float, setting: str, choice: str) -> None:
    if lowest_value < 0 and choice in ("log", "share", "tfidf", "bm25", "rp3beta"):
        raise InputError(
            f"{setting} = {choice} needs values of zero or more, and the data has "
            f"{lowest_value:g}. Choose another, or shift the ratings to start at zero."
        )


def item_table(
    ids: pa.Array, names: pa.Array | None, listeners: np.ndarray, totals: np.ndarray
) -> pa.Table:
    """The items as they are stored with a model or with the histories."""
    names = pa.nulls(len(ids), pa.string()) if names is None else names
    return pa.table({"item_id": ids, "name": names, "listeners": listeners, "total": totals})


def catalogue_from(items: pa.Table, description: dict[str, Any]) -> Catalogue:
    corpus = Corpus(items["listeners"].to_numpy(), items["total"].to_numpy(), description["users"])
    ids = items["item_id"].combine_chunks()
    return Catalogue(ids, corpus, description["lowest_value"], description["closed"])
