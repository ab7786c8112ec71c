"""What a model knows about the items. A model's columns are positions in `ids`."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from sparkcf.errors import InputError
from sparkcf.kernels.weighting import Corpus
from sparkcf.models.ratings import Baseline
from sparkcf.reading.ids import positions, taken

if TYPE_CHECKING:  # `Recommender` uses this module, and must not import pyspark
    from sparkcf.matrix.interactions import InteractionMatrix


@dataclass(frozen=True)
class Catalogue:
    ids: pa.Array  # sorted
    corpus: Corpus  # of the plays that the model was fitted on
    lowest_value: float  # of those plays, or zero if none is negative
    baseline: Baseline  # of all ratings, dislikes included
    # After filter.top_items the other items do not exist, even for a user's mean and deviation.
    closed: bool = False
    liked_from: float | None = None  # None for counts

    @classmethod
    def of(
        cls, plays: "InteractionMatrix", closed: bool = False, liked_from: float | None = None
    ) -> "Catalogue":
        stats = plays.stats
        corpus = Corpus(stats.listeners, stats.values.totals, stats.users)
        scale = (stats.lowest_value, stats.highest_value) if stats.nnz else (0.0, 0.0)
        baseline = Baseline(corpus.listeners, corpus.totals, scale)
        return cls(plays.item_ids, corpus, min(scale[0], 0.0), baseline, closed, liked_from)

    def of_likes(self, likes: "InteractionMatrix") -> "Catalogue":
        """The catalogue of a model that is fitted on these liked ratings alone."""
        return replace(self.of(likes, self.closed, self.liked_from), baseline=self.baseline)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def listeners(self) -> np.ndarray:
        return self.corpus.listeners

    def columns_of(self, item_ids: pa.Array) -> np.ndarray:
        """Each item's column, or -1 where the model was not fitted on it."""
        columns = positions(item_ids, self.ids)
        return np.where(np.append(self.listeners, 0)[columns] > 0, columns, np.int32(-1))

    def stored(self, names: pa.Array | None) -> tuple[pa.Table, dict[str, Any]]:
        """A saved model's items, and this catalogue's part of its description."""
        items = item_table(self.ids, names, self.listeners, self.corpus.totals)
        if self.liked_from is not None:
            items = items.append_column("ratings", [self.baseline.counts])
            items = items.append_column("rating_total", [self.baseline.totals])
        # What a model of format version 1 lacks is infinite here, and JSON has no infinity.
        of_ratings: dict[str, Any] = {
            "liked_from": self.liked_from,
            "scale": list(self.baseline.scale),
        }
        return items, {
            "users": self.corpus.users,
            "lowest_value": self.lowest_value,
            "closed": self.closed,
        } | {
            key: value
            for key, value in of_ratings.items()
            if value is None or np.isfinite(value).all()
        }

    @classmethod
    def restored(cls, items: pa.Table, description: dict[str, Any]) -> "Catalogue":
        """The reverse of `stored`. Format version 1 has no scale, and every rating is a like."""

        def column(*names: str) -> np.ndarray:
            return next(items[name].to_numpy() for name in names if name in items.column_names)

        scale = tuple(description.get("scale", (-np.inf, np.inf)))
        return cls(
            items["item_id"].combine_chunks(),
            Corpus(column("listeners"), column("total"), description["users"]),
            description["lowest_value"],
            Baseline(column("ratings", "listeners"), column("rating_total", "total"), scale),
            description["closed"],
            description.get("liked_from", -np.inf if description["kind"] == "ratings" else None),
        )


def names_of(ids: pa.Array, names: pa.Table | None) -> pa.Array | None:
    """A name or null for each id."""
    if names is None:
        return None
    return taken(names["name"].combine_chunks(), positions(ids, names["item_id"].combine_chunks()))


def item_table(
    ids: pa.Array, names: pa.Array | None, listeners: np.ndarray, totals: np.ndarray
) -> pa.Table:
    """The items as they are stored with a model or with the histories."""
    names = pa.nulls(len(ids), pa.string()) if names is None else names
    return pa.table({"item_id": ids, "name": names, "listeners": listeners, "total": totals})


def require_non_negative(
    lowest_value: float, setting: str, choice: str, liked_from: float | None = None
) -> None:
    """Refuse negative values for a method that takes roots or logarithms of them.

    With `liked_from`, the method never sees the values below it.
    """
    if liked_from is not None:
        lowest_value = max(lowest_value, liked_from)
    if lowest_value < 0 and choice in ("log", "share", "balanced", "tfidf", "bm25", "rp3beta"):
        raise InputError(
            f"{setting} = {choice} needs values of zero or more, and the data has "
            f"{lowest_value:g}. Choose another, or shift the ratings to start at zero."
        )
