"""The main job: fit, recommend, and publish the tables with the saved models."""

from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession

from sparkcf.errors import InputError
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.models.catalogue import Catalogue, names_of
from sparkcf.models.saving import write_model
from sparkcf.pipeline.job import Job
from sparkcf.pipeline.results import stage_results
from sparkcf.pipeline.rules import read_rules
from sparkcf.pipeline.training import fit_models
from sparkcf.publishing import layout
from sparkcf.publishing.publication import Publication
from sparkcf.reading.files import is_catalog_table
from sparkcf.settings.job import Settings
from sparkcf.settings.loading import FAMILIES, chosen_settings, model_families
from sparkcf.settings.validation import flattened, validated


def run(
    spark: SparkSession,
    input: str | Path,
    output: str | Path,
    *,
    models: str | Iterable[str] = FAMILIES,
    history: str | Path | None = None,
    items: str | Path | None = None,
    neighbours_only: bool = False,
    run_date: date | str | None = None,
    preset: str | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """`sparkcf run` in the caller's session. `settings` has dotted keys. Returns the record."""
    families = model_families(models)
    chosen = validated(Settings, chosen_settings(config, preset, settings))
    with Job(spark, "run", chosen, run_date) as job:
        publication = job.publishing(output, [input, history, items])
        with job.stages.timed("reading"):
            names = job.inputs.names(items)
            training, scored = _read(job, input, history)
            catalogue = Catalogue.of(training, closed=chosen.filter.top_items is not None)
            rules = read_rules(job, catalogue.ids)
        fitted = fit_models(
            job, publication, families, training, scored, catalogue, rules, names, neighbours_only
        )
        stage_results(job, publication, fitted, scored, rules, names, neighbours_only)
        with job.stages.timed("saving models"):
            for own in fitted:
                saved = own.saved(names_of(catalogue.ids, names))
                saved.description["job"] = _inherited_settings(job, publication)
                saved.description["text_users"] |= scored.user_type == pa.string()
                write_model(
                    publication.storage,
                    saved,
                    publication.stage_folder(f"{layout.MODELS}/{own.family}"),
                    f"../../../{layout.partition(layout.ITEM_NEIGHBOURS, job.run_date)}",
                )
        return publication.commit(job.record | {"models": families})


def _read(
    job: Job, input: str | Path, history: str | Path | None
) -> tuple[InteractionMatrix, InteractionMatrix]:
    """The plays to fit on, and those to recommend from."""
    source, rule_sources = job.inputs.source(input), job.inputs.rule_sources()
    other = job.inputs.source(history) if history else None
    plays = job.inputs.filtered(
        job.inputs.pivoted("input", {"plays": source, **({} if other else rule_sources)})
    )
    if not plays.training.stats.nnz:
        raise InputError(
            f"{input} has no plays left to fit on. Check that its values are not all zero, and "
            "loosen the filter.* settings."
        )
    if other is None:
        return plays.training, plays.history
    text_users = plays.training.user_type == pa.string()
    scored = job.inputs.pivoted("history", {"plays": other, **rule_sources}, text_users=text_users)
    return plays.training, scored


def _inherited_settings(job: Job, publication: Publication) -> dict[str, Any]:
    """What `sparkcf recommend` starts from, so that it keeps to this run's rules."""
    own = job.record["settings"]
    inherited = flattened({section: own[section] for section in ("input", "recommend", "output")})
    del inherited["recommend.users"]
    for key in ("recommend.deny", "recommend.allow", "recommend.blocks"):
        if inherited[key] and not is_catalog_table(inherited[key]):
            inherited[key] = publication.storage.qualified(inherited[key])
    return inherited
