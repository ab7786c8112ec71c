"""Every similarity and every score of a small item model, by the same kernels, without Spark."""

import numpy as np
import pyarrow as pa

from sparkcf.kernels.screen import Screen
from sparkcf.kernels.sparse import Csr, empty
from sparkcf.models.catalogue import Catalogue
from sparkcf.models.item.comparison import Comparison
from sparkcf.models.item.rows import stored_weights
from sparkcf.models.item.scoring import CandidateBlock, ItemScorer
from sparkcf.models.packing import unpack_rows
from sparkcf.models.ratings import only_liked
from sparkcf.models.store import SavedModel
from sparkcf.settings.job import EngineSettings

BLOCK_SIZE = EngineSettings().block_size


class DenseModel:
    """A saved item model with a run's stored histories: `users`, and the `items` they refer to.

    Rows of users follow `users`. Rows and columns of items are the model's items with listeners.
    """

    def __init__(self, saved: SavedModel[pa.Table], users: pa.Table, items: pa.Table) -> None:
        self._saved = saved
        self._catalogue = Catalogue.restored(saved.items, saved.description)
        self._scorer = ItemScorer.restored(self._catalogue, saved.description)
        self._column_of = self._catalogue.columns_of(items["item_id"].combine_chunks())
        self._plays = Csr(*unpack_rows(users["items"], users["values"]))
        self._fitted = np.flatnonzero(self._catalogue.listeners)

    def similarities(self) -> np.ndarray | None:
        """Items by items. None unless these users' plays are what the model was fitted on."""
        settings, catalogue = self._scorer.settings, self._catalogue
        plays = self._plays
        if settings.fits_on_likes:
            plays = only_liked(plays, catalogue.liked_from)
        plays = plays.relabelled(self._column_of)
        if not np.array_equal(plays.column_counts(len(catalogue)), catalogue.listeners):
            return None
        comparison = Comparison.of(settings, catalogue)
        found = comparison.nearest_in_memory(plays, len(self._fitted), BLOCK_SIZE)
        matrix = self._dense(found.matrix.take(self._fitted))
        np.fill_diagonal(matrix, 1)
        return matrix

    def scores(self) -> np.ndarray:
        """Users by items, with 0 where the score is not above it."""
        weights = stored_weights(self._saved.tables["weights"], self._catalogue.ids)
        inputs = self._scorer.inputs(self._plays, self._column_of)
        screen = Screen.without_rules(len(self._catalogue), empty(len(inputs)))
        blocks = [CandidateBlock(weights, self._scorer)]
        return self._dense(self._scorer.best(inputs, blocks, screen, len(self._fitted)).matrix())

    def _dense(self, matrix: Csr) -> np.ndarray:
        dense = np.zeros((len(matrix), len(self._fitted)))
        dense[matrix.row_numbers(), self._fitted.searchsorted(matrix.indices)] = matrix.data_or_ones
        return dense
