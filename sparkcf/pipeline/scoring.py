"""Recommends with saved models, without fitting again."""

from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from sparkcf.errors import SettingsError
from sparkcf.models.base import Model
from sparkcf.models.item.model import ItemModel
from sparkcf.models.saving import find_saved
from sparkcf.models.store import SavedModel
from sparkcf.models.user.model import UserModel
from sparkcf.models.work import check_user_work
from sparkcf.pipeline.job import Job
from sparkcf.pipeline.results import stage_results
from sparkcf.pipeline.rules import read_rules
from sparkcf.settings.job import Settings
from sparkcf.settings.loading import as_json, chosen_settings, model_families
from sparkcf.settings.validation import flattened, validated


def recommend(
    spark: SparkSession,
    model: str | Path,
    input: str | Path,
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
    """`sparkcf recommend` in the caller's session. Returns the record."""
    given = chosen_settings(config, preset, settings)
    saved = find_saved(spark, str(model), model_families(models) if models else None, model_date)
    descriptions = [own.description for own in saved.values()]
    chosen = _merged(descriptions, given)
    with Job(spark, "recommend", chosen, run_date) as job:
        publication = job.publishing(output, [model, input, items])
        loaded: list[Model] = []
        with job.stages.timed("loading models"):
            for family, own in saved.items():
                model_class = ItemModel if family == "item" else UserModel
                loaded.append(model_class.restored(own, chosen.engine))
                job.on_exit(loaded[-1].unpersist)
            names = job.inputs.names(items) or _saved_names(next(iter(saved.values())))
        with job.stages.timed("reading"):
            text_users = any(description["text_users"] for description in descriptions)
            sources = {"plays": job.inputs.source(input), **job.inputs.rule_sources()}
            history = job.inputs.pivoted("input", sources, text_users=text_users)
            rules = read_rules(job, loaded[0].catalogue.ids)
        if "user" in saved:
            check_user_work(loaded[-1].catalogue, history, chosen.engine.max_pairs)
        stage_results(job, publication, loaded, history, rules, names)
        folders = {family: own.description["location"] for family, own in saved.items()}
        return publication.commit(job.record | {"models": list(folders), "loaded": folders})


def _merged(descriptions: list[dict[str, Any]], given: dict[str, Any]) -> Settings:
    """The run's settings, under those given now. What was fitted cannot change."""
    inherited: dict[str, Any] = {}
    fitted: dict[str, Any] = {}
    for description in descriptions:
        inherited |= description["job"]
        fitted |= flattened({description["family"]: description["settings"]})
        fitted["input.kind"] = description["kind"]
    settings = validated(Settings, inherited | fitted | given)
    now = flattened(as_json(settings))
    for key, value in fitted.items():
        if now[key] != value:
            raise SettingsError(
                f"{key} is {now[key]!r}, but the model was fitted with {value!r}. "
                "Leave it out, or fit again with `sparkcf run`."
            )
    return settings


def _saved_names(saved: SavedModel[DataFrame]) -> pa.Table | None:
    names = saved.items.select(["item_id", "name"]).drop_null()
    return names if len(names) else None
