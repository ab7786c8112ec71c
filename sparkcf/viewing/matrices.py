"""The export's two complete matrices, over the items of a run's item model."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sparkcf.models.packing import ITEM
from sparkcf.models.store import open_model
from sparkcf.publishing import layout
from sparkcf.publishing.records import Record
from sparkcf.runtime.progress import log
from sparkcf.viewing import spreadsheet
from sparkcf.viewing.item_index import ItemIndex
from sparkcf.viewing.output import Run
from sparkcf.viewing.run_settings import section_of
from sparkcf.viewing.tables import StoredTable

SIMILARITY = "item_similarity"
SCORES = "item_based_scores"


@dataclass(frozen=True)
class Matrices:
    """Every item's similarity to every other, and every user's score for every item."""

    run: Run
    model_items: pa.Table
    histories: StoredTable

    @classmethod
    def of(cls, run: Run) -> "Matrices | None":
        """The run's matrices, or None and a warning if it lacks what they are computed from."""
        histories = run.histories()
        model = layout.MODEL_OF["item"]
        if model not in run.record["saved"] or layout.ITEM_NEIGHBOURS not in run.record["tables"]:
            reason = "this run fitted no item model"
        elif section_of(run.maker_of(model)["settings"], "item")["similarity"] == "sequence":
            reason = "this model uses the order of plays, which the stored histories lack"
        elif histories is None:
            reason = "this run kept no histories (output.history = false)"
        elif _plays_of(run.maker_of(model)) != _plays_of(run.maker_of(layout.HISTORY)):
            reason = "the stored histories are those of a later job that had other input"
        else:
            items = run.read(f"{layout.partition(model, run.day)}/{layout.ITEMS_FILE}")
            # Items that a filter removed are still listed, with no listeners.
            return cls(run, items.filter(items["listeners"].to_numpy() > 0), histories)
        log.warning("%s.csv and %s.csv are left out: %s.", SIMILARITY, SCORES, reason)
        return None

    def check_size(self) -> None:
        width = len(self.model_items)
        spreadsheet.check_size(f"{SIMILARITY}.csv", width, width)
        spreadsheet.check_size(f"{SCORES}.csv", self.histories.count_rows(), width)

    def sheets(self, items: ItemIndex, labels: pa.Array) -> Iterator[tuple[str, pa.Table]]:
        """Each matrix by name. `labels` has a cell for each of `items`, in the model or not."""
        from sparkcf.models.item.dense import DenseModel  # slow, so only past the size check

        log.info("Computing every similarity and score ...")
        users = self.histories.read().sort_by("user_id")
        saved = open_model(self.run.folder.address, "item", self.run.day)
        model = DenseModel(saved, users, items.table)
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

        scores = model.scores()
        histories = (np.frombuffer(history, ITEM) for history in users["items"].to_pylist())
        played = np.array([np.isin(rows, history) for history in histories])
        user_cells = spreadsheet.id_cells(users["user_id"].to_pylist())
        columns = (pa.array(s, mask=seen) for s, seen in zip(scores.T, played.T, strict=True))
        yield SCORES, pa.table([user_cells, *columns], names=["user", *headers])


def _plays_of(job: Record) -> list[object]:
    """What tells whether two jobs read the same plays."""
    counts = [job["input"][key] for key in ("location", "rows_used", "users", "items", "entries")]
    return [
        *counts,
        job.get("history"),
        *(section_of(job["settings"], s) for s in ("input", "filter")),
    ]
