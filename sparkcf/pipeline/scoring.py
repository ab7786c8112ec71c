"""The `recommend` job: recommends with saved models, without fitting again."""

from collections.abc import Iterable, Mapping
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from sparkcf.errors import OutputError, SettingsError
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.models.base import Model
from sparkcf.models.item.model import ItemModel
from sparkcf.models.saving import find_saved
from sparkcf.models.store import SavedModel
from sparkcf.models.user.model import UserModel
from sparkcf.models.work import check_user_work
from sparkcf.pipeline.fitting import Input
from sparkcf.pipeline.frame_kind import with_kind_of
from sparkcf.pipeline.job import Job
from sparkcf.pipeline.results import stage_results
from sparkcf.pipeline.rules import read_rules
from sparkcf.publishing import layout
from sparkcf.publishing.locations import as_location
from sparkcf.publishing.publication import Publication
from sparkcf.runtime.progress import log
from sparkcf.settings.job import Settings
from sparkcf.settings.loading import as_json, chosen_settings, model_families
from sparkcf.settings.validation import flattened, validated

Saved = SavedModel[DataFrame]

# The users to score differ from one day to the next, so these checks run only when asked for.
_CHECKS_OFF = {"check.max_drop": 1, "check.last_day": False}


def recommend(
    spark: SparkSession,
    model: str | Path,
    input: Input,
    output: str | Path,
    *,
    models: str | Iterable[str] | None = None,
    model_date: date | str | None = None,
    items: str | Path | None = None,
    run_date: date | str | None = None,
    preset: str | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """`sparkcf recommend` in the caller's session. Returns the record.

    Each model is scored under the settings of the run that fitted it, and those given now.
    """
    given = with_kind_of(input, chosen_settings(config, preset, settings))
    saved = find_saved(
        spark, as_location(model, "model"), model_families(models) if models else None, model_date
    )
    by_run = [
        list(own) for _, own in groupby(saved.values(), lambda m: m.description.get("run_id"))
    ]
    chosen = [_merged(own, given) for own in by_run]
    if len(by_run) > 1:
        log.info("Two runs fitted these models, so each is scored under its own run's settings")
    with Job(spark, "recommend", chosen[0], run_date) as job:
        rules = [location for own in chosen[1:] for location in job.under(own).rule_locations()]
        publication = job.publishing(output, [model, input, items, rules])
        _refuse_fitted_date(job, publication, output)
        if any(own.description["text_users"] for own in saved.values()):
            job.inputs.published_id_types["user"] = "string"
        parts = [job, *map(job.under, chosen[1:])]
        for part, own in zip(parts, by_run, strict=True):
            loaded = _loaded(part, own)
            with part.stages.timed("reading"):
                names = part.inputs.names(items) or _saved_names(own[0])
                history = _history(part, own, loaded, input)
                if part is job:
                    job.check_input(publication, saved)
                own_rules = read_rules(part, loaded[0].catalogue.ids, items, own[0])
            if isinstance(loaded[-1], UserModel):
                check_user_work(loaded[-1].catalogue, history, part.settings.engine.max_pairs)
            stage_results(part, publication, loaded, history, own_rules, names)
            if part is not job:
                job.record["scored_apart"] = {fitted.family: part.record for fitted in loaded}
        folders = {family: own.description["location"] for family, own in saved.items()}
        return publication.commit(job.record | {"models": list(folders), "loaded": folders})


def _merged(saved: list[Saved], given: dict[str, Any]) -> Settings:
    """The settings of one run's models, under those given now. What was fitted cannot change."""
    inherited = saved[0].description["job"]
    fitted = {"input.kind": saved[0].description["kind"]}
    fitted |= {
        key: inherited[key] for key in ("input.kind", "input.liked_from") if key in inherited
    }
    for own in saved:
        fitted |= flattened({own.description["family"]: own.description["settings"]})
    settings = validated(Settings, _CHECKS_OFF | inherited | fitted | given)
    now = flattened(as_json(settings))
    for key, value in fitted.items():
        if key in given and now[key] != value:
            raise SettingsError(
                f"{key} is {now[key]!r}, but the model was fitted with {value!r}. "
                "Leave it out, or fit again with `sparkcf run`."
            )
    return settings


def _refuse_fitted_date(job: Job, publication: Publication, output: str | Path) -> None:
    """These rows must not replace those of a `run`, whose models would stay beside them."""
    earlier = publication.earlier_today()
    if earlier and any(name in earlier["saved"] for name in layout.MODEL_OF.values()):
        raise OutputError(
            f"{output} holds the models and tables that `sparkcf run` made for {job.run_date}, and "
            "`recommend` would replace some of them. Choose another output."
        )


def _loaded(job: Job, saved: list[Saved]) -> list[Model]:
    loaded: list[Model] = []
    with job.stages.timed("loading models"):
        for own in saved:
            model_class = ItemModel if own.description["family"] == "item" else UserModel
            loaded.append(model_class.restored(own, job.settings.engine))
            job.on_exit(loaded[-1].unpersist)
    return loaded


def _history(job: Job, saved: list[Saved], loaded: list[Model], input: Any) -> InteractionMatrix:
    item_ids = loaded[0].catalogue.ids
    if item_ids.type == pa.string():
        job.inputs.published_id_types["item"] = "string"
    keep_time = isinstance(loaded[0], ItemModel) and job.settings.item.uses_order
    sources = {"plays": job.inputs.source(input, keep_time), **job.inputs.rule_sources()}
    text_users = any(own.description["text_users"] for own in saved)
    return job.inputs.pivoted("input", sources, text_users=text_users, model_items=item_ids)


def _saved_names(saved: Saved) -> pa.Table | None:
    names = saved.items.select(["item_id", "name"]).drop_null()
    return names if len(names) else None
