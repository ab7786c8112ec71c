"""Fits the models of a run, and stages the item neighbours."""

import pyarrow as pa
from pyspark.sql import DataFrame

from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.models.base import Model
from sparkcf.models.catalogue import Catalogue, names_of
from sparkcf.models.item.model import ItemModel, fit_items
from sparkcf.models.item.similarity import Comparison, neighbour_table, similar_items
from sparkcf.models.recommending import Rules
from sparkcf.models.user.model import UserModel
from sparkcf.models.work import check_work
from sparkcf.pipeline.job import Job
from sparkcf.publishing import layout
from sparkcf.publishing.publication import Publication
from sparkcf.runtime.progress import log
from sparkcf.settings.job import Settings


def fit_models(
    job: Job,
    publication: Publication,
    families: list[str],
    training: InteractionMatrix,
    scored: InteractionMatrix,
    catalogue: Catalogue,
    rules: Rules,
    names: pa.Table | None,
    neighbours_only: bool,
) -> list[Model]:
    chosen = job.settings
    check_work(families, training, catalogue, scored, chosen.engine.max_pairs)
    fitted: list[Model] = []
    kind, engine = chosen.input.kind, chosen.engine
    if "user" in families:
        fitted.append(UserModel(training, catalogue, chosen.user, kind, engine))
        job.on_exit(fitted[0].unpersist)
    if "item" in families:
        _warn_of_idle_decay(chosen)
        with job.stages.timed("item neighbours"):
            model = fit_items(training, catalogue, chosen.item, kind, engine)
            job.on_exit(model.unpersist)
            table = _item_neighbours(job, model, training, rules, names)
            publication.stage_table(layout.ITEM_NEIGHBOURS, table, allow_empty=not neighbours_only)
        fitted.insert(0, model)
        if model.scorer.learned:
            with job.stages.timed("learned weights"):
                model.weights.cached.count()
    return fitted


def _warn_of_idle_decay(settings: Settings) -> None:
    if settings.input.half_life_days and settings.item.scoring_weighting == "binary":
        log.warning("Time decay has no effect while item.weighting is binary. Try log.")


def _item_neighbours(
    job: Job, model: ItemModel, training: InteractionMatrix, rules: Rules, names: pa.Table | None
) -> DataFrame:
    """Rules choose the published neighbours, but a denied item that was played still scores."""
    catalogue, k = model.catalogue, model.settings.neighbours
    item_names = names_of(catalogue.ids, names)
    if not rules.restrict_items:
        return model.neighbour_table(item_names)
    comparison = Comparison.of(model.settings, catalogue)
    permitted = similar_items(training, comparison, k, rules.permitted(catalogue))
    job.on_exit(permitted.cached.unpersist)
    return neighbour_table(permitted, k, catalogue.ids, item_names)
