"""Every similarity and every score of a small item model, by the same kernels, without Spark."""

from typing import Any

import numpy as np
import pyarrow as pa

from sparkcf.kernels.sparse import Csr, empty, grouped
from sparkcf.models.catalogue import catalogue_from
from sparkcf.models.history import unpacked
from sparkcf.models.item.scoring import ItemScorer
from sparkcf.models.item.similarity import Comparison, Neighbours
from sparkcf.reading.ids import positions
from sparkcf.settings.job import EngineSettings
from sparkcf.settings.models import ItemSettings
from sparkcf.settings.validation import validated

BLOCK_SIZE = EngineSettings().block_size


class DenseModel:
    """`users` and `items` are a run's stored history. Results follow `users` and `model_items`.

    `description` and `model_items` are the item model's model.json and items.parquet.
    """

    def __init__(
        self, description: dict[str, Any], model_items: pa.Table, users: pa.Table, items: pa.Table
    ) -> None:
        self._description = description
        self._settings = validated(ItemSettings, description["settings"])
        self._catalogue = catalogue_from(model_items, description)
        self._column_of = self._catalogue.columns_of(items["item_id"].combine_chunks())
        self._plays = unpacked(users)

    def similarities(self) -> np.ndarray | None:
        """Items by items. None unless these users' plays are what the model was fitted on."""
        width, plays = len(self._catalogue), self._plays.relabelled(self._column_of)
        if not np.array_equal(plays.column_counts(width), self._catalogue.listeners):
            return None
        comparison = Comparison.of(self._settings, self._catalogue)
        items, entries = np.arange(width), comparison.entries(plays)
        masses = comparison.masses(plays).totals
        found = comparison.nearest(items, lambda: [entries], masses, items >= 0, BLOCK_SIZE, width)
        matrix = self._dense(found.matrix)
        matrix[items, items] = 1
        return matrix

    def scores(self, weights: pa.Table) -> np.ndarray:
        """UserBlock by items, with 0 where the score is not above it.

        `weights` is the table at description["weights"]["path"], relative to the model's folder.
        """
        catalogue, width = self._catalogue, len(self._catalogue)
        items, neighbours = (
            positions(weights[name].combine_chunks(), catalogue.ids)
            for name in ("item_id", "neighbour_id")
        )
        values = np.array(weights["weight" if "weight" in weights.column_names else "similarity"])
        block = Neighbours(np.arange(width), grouped(items, width, neighbours, values))
        mean = self._description["mean_input"]
        scorer = ItemScorer(self._settings, catalogue.corpus, mean, BLOCK_SIZE)
        inputs = scorer.inputs(self._plays, self._column_of)
        top = scorer.best(inputs, [block], empty(len(inputs)), width)
        return self._dense(top.matrix())

    def _dense(self, matrix: Csr) -> np.ndarray:
        dense = np.zeros((len(matrix), len(self._catalogue)))
        dense[matrix.row_numbers(), matrix.indices] = matrix.data_or_ones
        return dense
