"""Stages the recommendation tables, and what `show` needs beside them."""

import numpy as np
import pyarrow as pa

from sparkcf.errors import OutputError
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.models.base import Model
from sparkcf.models.catalogue import Catalogue, item_table, names_of
from sparkcf.models.history import history_table
from sparkcf.models.recommending import Rules
from sparkcf.models.user.model import UserModel
from sparkcf.pipeline.job import Job
from sparkcf.publishing import layout
from sparkcf.publishing.publication import Publication
from sparkcf.reading.ids import distinct, positions
from sparkcf.runtime.progress import log

RECOMMENDATIONS = {"item": layout.ITEM_RECOMMENDATIONS, "user": layout.USER_RECOMMENDATIONS}


def stage_results(
    job: Job,
    publication: Publication,
    models: list[Model],
    history: InteractionMatrix,
    rules: Rules,
    names: pa.Table | None,
    neighbours_only: bool = False,
) -> None:
    """One model's empty table is published with a warning, but not a result that is all empty."""
    rows = {}
    for model in models:
        if isinstance(model, UserModel):
            with job.stages.timed("user neighbours"):
                neighbours = model.neighbour_table(history)
                publication.stage_table(layout.USER_NEIGHBOURS, neighbours, not neighbours_only)
        if neighbours_only:
            continue
        with job.stages.timed(f"{model.family}-based recommendations"):
            table = model.recommendation_table(history, rules, names_of(model.catalogue.ids, names))
            name = RECOMMENDATIONS[model.family]
            rows[name] = publication.stage_table(name, table, allow_empty=True)
    if rows and not any(rows.values()):
        raise OutputError(
            "No user got a recommendation, so nothing was published. Check the input, and loosen "
            "the filters, thresholds and rules, or turn recommend.backfill on."
        )
    for name in (name for name, count in rows.items() if not count):
        log.warning("%s is empty: that model has no score above zero on this data.", name)
    with job.stages.timed("histories"):
        _stage_history(job, publication, models[0].catalogue, history, names)
    job.stage_rejected_rows(publication)


def _stage_history(
    job: Job,
    publication: Publication,
    catalogue: Catalogue,
    history: InteractionMatrix,
    names: pa.Table | None,
) -> None:
    """Its items are the model's and the history's together, so `show` can name any of them."""
    both = [catalogue.ids, history.item_ids]
    kind = max((part.type for part in both), key=lambda t: (t == pa.string(), t == pa.int64()))
    ids = distinct([part.cast(kind) for part in both])
    in_model = positions(ids, catalogue.ids)
    listeners, totals = (np.append(numbers, 0)[in_model] for numbers in catalogue.corpus[:2])
    users = history_table(history, positions(history.item_ids, ids))
    items = item_table(ids, names_of(ids, names), listeners, totals)
    publication.stage_history(items, users if job.settings.output.history else None)
