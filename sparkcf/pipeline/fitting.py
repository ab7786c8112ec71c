"""The main job: fit, recommend, and publish the tables with the saved models."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from sparkcf.errors import InputError
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.models.catalogue import names_of
from sparkcf.models.saving import stage_model
from sparkcf.pipeline.frame_kind import with_kind_of
from sparkcf.pipeline.job import Job
from sparkcf.pipeline.results import stage_results
from sparkcf.pipeline.rules import read_rules
from sparkcf.pipeline.training import fit_models
from sparkcf.publishing import layout
from sparkcf.publishing.file_system import FileSystem, has_file_access
from sparkcf.publishing.locations import is_catalog
from sparkcf.publishing.publication import Publication
from sparkcf.settings.job import Settings
from sparkcf.settings.loading import FAMILIES, chosen_settings, model_families
from sparkcf.settings.validation import flattened, validated

# A file, folder, glob or `table:NAME`; several of them; or a DataFrame.
Input = str | Path | Sequence[str | Path] | DataFrame
_MADE_BY = {
    "item": (layout.ITEM_NEIGHBOURS, layout.ITEM_RECOMMENDATIONS, layout.MODEL_OF["item"]),
    "user": (layout.USER_NEIGHBOURS, layout.USER_RECOMMENDATIONS, layout.MODEL_OF["user"]),
}


def run(
    spark: SparkSession,
    input: Input,
    output: str | Path,
    *,
    models: str | Iterable[str] = FAMILIES,
    history: Input | None = None,
    items: str | Path | None = None,
    neighbours_only: bool = False,
    run_date: date | str | None = None,
    preset: str | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """`sparkcf run` in the caller's session. `settings` has dotted keys. Returns the record."""
    families = model_families(models)
    chosen = validated(Settings, with_kind_of(input, chosen_settings(config, preset, settings)))
    with Job(spark, "run", chosen, run_date) as job:
        publication = job.publishing(output, [input, history, items])
        made = [name for family in families for name in _MADE_BY[family]]
        if neighbours_only:
            made = [name for name in made if not name.endswith("_recommendations")]
        publication.refuse_foreign([*made, layout.HISTORY, layout.REJECTED_ROWS])
        with job.stages.timed("reading"):
            names = job.inputs.names(items)
            training, scored = _read(job, publication, families, input, history)
            rules = read_rules(job, training.item_ids, items)
        fitted = fit_models(
            job, publication, families, training, scored, rules, names, neighbours_only
        )
        stage_results(job, publication, fitted, scored, rules, names, neighbours_only)
        with job.stages.timed("saving models"):
            for own in fitted:
                saved = own.saved(names_of(own.catalogue.ids, names))
                saved.description["job"] = _inherited_settings(job)
                saved.description["text_users"] |= scored.user_type == pa.string()
                stage_model(publication, saved, job.run_date)
        return publication.commit(job.record | {"models": families})


def _read(
    job: Job, publication: Publication, families: list[str], input: Any, history: Any
) -> tuple[InteractionMatrix, InteractionMatrix]:
    """The plays to fit on, and those to recommend from. The first are checked as soon as read."""
    keep_time = "item" in families and job.settings.item.uses_order
    source, rule_sources = job.inputs.source(input, keep_time), job.inputs.rule_sources()
    other = None if history is None else job.inputs.source(history, keep_time)
    plays = job.inputs.filtered(
        job.inputs.pivoted("input", {"plays": source, **(rule_sources if other is None else {})})
    )
    job.check_input(publication, families)
    if not plays.training.stats.nnz:
        raise InputError(
            f"{job.record['input']['location']} has no plays left to fit on. Check that its "
            "values are not all zero, and loosen the filter.* settings."
        )
    if other is None:
        return plays.training, plays.history
    text_users = plays.training.user_type == pa.string()
    scored = job.inputs.pivoted("history", {"plays": other, **rule_sources}, text_users=text_users)
    return plays.training, scored


def _inherited_settings(job: Job) -> dict[str, Any]:
    """What `sparkcf recommend` starts from, so that it keeps to this run's rules."""
    own = job.record["settings"]
    inherited = flattened({section: own[section] for section in ("input", "recommend", "output")})
    # Whom to score is that job's choice, and nothing is removed from its output unless it says so.
    del inherited["recommend.users"], inherited["output.keep_dates"]
    for key in (f"recommend.{name}" for name in job.settings.recommend.locations):
        location = inherited.get(key)
        if location and not is_catalog(location) and has_file_access(job.spark):
            inherited[key] = FileSystem(job.spark).qualified(location)
    return inherited
