"""The export's two complete matrices, over the items of a run's item model."""

from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import normpath

import numpy as np
import pyarrow as pa

from sparkcf.models.packing import ITEM
from sparkcf.publishing import layout
from sparkcf.runtime.progress import log
from sparkcf.viewing import spreadsheet
from sparkcf.viewing.item_index import ItemIndex
from sparkcf.viewing.output import Run
from sparkcf.viewing.tables import StoredTable

SIMILARITY = "item_similarity"
SCORES = "item_based_scores"


@dataclass(frozen=True)
class Matrices:
    run: Run
    model_folder: str
    model_items: pa.Table
    histories: StoredTable

    @classmethod
    def of(cls, run: Run) -> "Matrices | None":
        """None, with a warning, where the run lacks what they are computed from."""
        histories = run.histories()
        if run.table(layout.ITEM_NEIGHBOURS) is None:
            reason = "this run fitted no item model"
        elif histories is None:
            reason = "this run kept no histories (output.history = false)"
        else:
            folder = layout.partition(f"{layout.MODELS}/item", run.day)
            items = run.read(f"{folder}/{layout.ITEMS_FILE}")
            # Items that a filter removed are still listed, with no listeners.
            return cls(run, folder, items.filter(items["listeners"].to_numpy() > 0), histories)
        log.warning("%s.csv and %s.csv are left out: %s.", SIMILARITY, SCORES, reason)
        return None

    def check_size(self) -> None:
        width = len(self.model_items)
        spreadsheet.check_size(f"{SIMILARITY}.csv", width, width)
        spreadsheet.check_size(f"{SCORES}.csv", self.histories.count_rows(), width)

    def sheets(self, items: ItemIndex, labels: pa.Array) -> Iterator[tuple[str, pa.Table]]:
        """`labels` has one cell for each of `items`, which include those outside the model."""
        from sparkcf.models.item.dense import (
            DenseModel,  # slow to import, so only past the size check
        )

        log.info("Computing every similarity and score ...")
        users = self.histories.read().sort_by("user_id")
        description = self.run.folder.read_json(f"{self.model_folder}/{layout.MODEL_FILE}")
        model = DenseModel(description, self.model_items, users, items.table)
        rows = items.rows_of(self.model_items["item_id"].combine_chunks()).to_numpy()
        labels = labels.take(rows)
        headers = labels.cast(pa.string()).to_pylist()

        similarity = model.similarities()
        if similarity is None:
            log.warning(
                "%s.csv is left out: the stored histories are not the plays that the model was "
                "fitted on. Run without --history, recommend.users and filter.max_* to get it.",
                SIMILARITY,
            )
        else:
            yield SIMILARITY, pa.table([labels, *similarity.T], names=["item", *headers])

        weights = normpath(f"{self.model_folder}/{description['weights']['path']}")
        scores = model.scores(self.run.read(weights))
        histories = (np.frombuffer(history, ITEM) for history in users["items"].to_pylist())
        played = np.array([np.isin(rows, history) for history in histories])
        user_cells = spreadsheet.id_cells(users["user_id"].to_pylist())
        columns = (pa.array(s, mask=seen) for s, seen in zip(scores.T, played.T, strict=True))
        yield SCORES, pa.table([user_cells, *columns], names=["user", *headers])
