"""Stages the recommendation tables, and what `show` needs beside them."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkcf.errors import OutputError
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.models.base import Model
from sparkcf.models.catalogue import Catalogue, item_table, names_of
from sparkcf.models.history import history_table
from sparkcf.models.ranking import ROWS_PER_FILE
from sparkcf.models.rules import Rules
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
    """Stage the user neighbours, the recommendations, the histories and the rejected rows."""
    rows = {}
    for model in models:
        if isinstance(model, UserModel):
            with job.stages.timed("user neighbours"):
                neighbours = model.neighbour_table(history, job.settings.output.neighbours)
                stage_ranked(
                    job, publication, layout.USER_NEIGHBOURS, neighbours, not neighbours_only
                )
        if neighbours_only:
            continue
        with job.stages.timed(f"{model.family}-based recommendations"):
            table = model.recommendation_table(history, rules, names_of(model.catalogue.ids, names))
            name = RECOMMENDATIONS[model.family]
            rows[name] = stage_ranked(job, publication, name, table, allow_empty=True)
    if rows and not any(rows.values()):
        raise OutputError(
            "No user got a recommendation, so nothing was published. Check the input, and loosen "
            "the filters, thresholds and rules, or turn recommend.backfill on."
        )
    with job.stages.timed("histories"):
        _stage_history(job, publication, models[0].catalogue, history, names)
    job.stage_rejected_rows(publication)


def stage_ranked(
    job: Job, publication: Publication, name: str, table: DataFrame, allow_empty: bool
) -> int:
    """Stage a table of ranked lists and, if wanted, its one row a key. Returns its rows."""
    rows = publication.stage_table(name, table, allow_empty)
    if not rows:
        warning = f"{name} is empty: the model found nothing in this data."
        if name not in RECOMMENDATIONS.values():
            warning += " Its recommendations are only backfill, the most popular items."
        log.warning("%s", warning)
        job.record.setdefault("warnings", []).append(warning)
    if job.settings.output.one_row_per_key:
        by_key = _one_row_per_key(publication.staged_rows(name), rows)
        publication.stage_table(name + layout.BY_KEY, by_key, allow_empty=True)
    return rows


def _one_row_per_key(table: DataFrame, rows: int) -> DataFrame:
    """The key, and its list as an array of structs in order of rank."""
    key, *others = table.columns
    of_key = [name for name in others if key == "item_id" and name == "item_name"]
    entry = F.struct("rank", *(name for name in others if name not in ("rank", *of_key)))
    column = "neighbours" if "neighbour_id" in others else "recommendations"
    return (
        table.repartition(rows // ROWS_PER_FILE + 1, key)
        .groupBy(key, *of_key)
        .agg(F.sort_array(F.collect_list(entry)).alias(column))
        .sortWithinPartitions(key)
    )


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
    listeners, totals = (
        np.append(numbers, 0)[in_model]
        for numbers in (catalogue.baseline.counts, catalogue.baseline.totals)
    )
    users = history_table(history, positions(history.item_ids, ids))
    items = item_table(ids, names_of(ids, names), listeners, totals)
    publication.stage_history(items, users if job.settings.output.history else None)
