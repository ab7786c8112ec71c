"""Fits the models of a run, and stages the item neighbours."""

import pyarrow as pa

from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.models.base import Model
from sparkcf.models.catalogue import names_of
from sparkcf.models.fitter import Fitter
from sparkcf.models.rules import Rules
from sparkcf.models.work import check_item_work, check_user_work
from sparkcf.pipeline.job import Job
from sparkcf.pipeline.results import stage_ranked
from sparkcf.publishing import layout
from sparkcf.publishing.publication import Publication
from sparkcf.runtime.progress import log


def fit_models(
    job: Job,
    publication: Publication,
    families: list[str],
    training: InteractionMatrix,
    scored: InteractionMatrix,
    rules: Rules,
    names: pa.Table | None,
    neighbours_only: bool,
) -> list[Model]:
    """The fitted models, the item model first. `scored` holds the users to recommend for."""
    settings, fitter = job.settings, Fitter(training, job.settings)
    job.on_exit(fitter.unpersist)
    if "item" in families and not settings.item.uses_order:
        check_item_work(training, settings.engine.max_pairs)
    if fitter.catalogue.liked_from is not None:
        job.record["liked_from"] = fitter.catalogue.liked_from

    fitted: list[Model] = []
    if "user" in families:  # first, since it computes nothing yet and may refuse its settings
        check_user_work(fitter.catalogue, scored, settings.engine.max_pairs)
        fitted.append(fitter.user_model(settings.user))
        fitted[0].rules = rules
    if "item" in families:
        if settings.input.half_life_days and settings.item.scoring_weighting == "binary":
            log.warning("Time decay has no effect while item.weighting is binary. Try log.")
        with job.stages.timed("item neighbours"):
            model = fitter.item_model(settings.item, rules)
            table = model.neighbour_table(names_of(model.catalogue.ids, names))
            stage_ranked(job, publication, layout.ITEM_NEIGHBOURS, table, not neighbours_only)
        if model.chosen:
            job.record["chosen"] = {f"item.{key}": value for key, value in model.chosen.items()}
        if model.scorer.learned:
            with job.stages.timed("learned weights"):
                model.weights.blocks.count()
        fitted.insert(0, model)
    return fitted
