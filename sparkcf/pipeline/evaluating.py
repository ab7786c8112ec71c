"""Compares models, and the popularity list, on held-out plays."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from sparkcf.evaluation.metrics import Measures
from sparkcf.evaluation.splits import HeldOut, held_out, needs_time, require_time, test_start
from sparkcf.evaluation.trial import Trials
from sparkcf.matrix.filters import filtered
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.pipeline.job import Job
from sparkcf.pipeline.rules import read_rules
from sparkcf.publishing import layout
from sparkcf.settings.job import Settings
from sparkcf.settings.loading import FAMILIES, as_json, chosen_settings, model_families, rivals
from sparkcf.settings.validation import validated

POPULAR = "popular"
SCHEMA = (
    "model string, metric string, cutoff int, value double, low double, high double, users long"
)


def evaluate(
    spark: SparkSession,
    input: str | Path,
    output: str | Path | None = None,
    *,
    test: str | Path | None = None,
    models: str | Iterable[str] = FAMILIES,
    compare: Iterable[str | Path] = (),
    run_date: date | str | None = None,
    preset: str | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """`sparkcf evaluate` in the caller's session. The record's "results" are the table's rows.

    `compare` names presets or recipes whose models are measured too, on the same split.
    """
    families, given = model_families(models), chosen_settings(config, preset, settings)
    chosen = validated(Settings, given)
    contenders = {
        f"{family} ({name})" if name else family: (getattr(own, family), own.recommend.backfill)
        for name, own in {"": chosen, **rivals(given, compare)}.items()
        for family in families
    }
    cutoffs = sorted(set(chosen.evaluate.cutoffs))
    with Job(spark, "evaluate", chosen, run_date) as job:
        publication = job.publishing(output, [input, test]) if output else None
        plays = read_for_evaluation(job, input, test)
        rules = read_rules(job, plays.item_ids)
        measures: dict[str, Measures] = defaultdict(Measures)
        folds = chosen.evaluate.folds if chosen.evaluate.split == "kfold" and not test else 1
        for fold in range(folds):
            with ExitStack() as cleanup:
                with job.stages.timed("splitting"):
                    data = split_and_filter(job, plays, cleanup, fold, ready=bool(test))
                trials = Trials(data, families, chosen, rules)
                cleanup.callback(trials.fitter.unpersist)
                with job.stages.timed(POPULAR):
                    measures[POPULAR] += trials.ranking(None, cutoffs, backfill=True)
                for name, (own, backfill) in contenders.items():
                    with job.stages.timed(name):
                        model = trials.fitter.model(own)
                        measures[name] += trials.ranking(model, cutoffs, backfill)
                        if chosen.input.kind == "ratings":
                            measures[name] += trials.ratings(model)

        results = [{"model": name} | row for name, own in measures.items() for row in own.results()]
        described = {name: as_json(own) for name, (own, _) in contenders.items()}
        record = job.record | {"models": described, "results": results}
        if publication is None:
            return record
        table = spark.createDataFrame([tuple(row.values()) for row in results], SCHEMA)
        publication.stage_table(layout.EVALUATION, table.coalesce(1))
        return publication.commit(record, evaluation=True)


def read_for_evaluation(
    job: Job, input: str | Path, test: str | Path | None = None
) -> InteractionMatrix:
    settings = job.settings.evaluate
    with job.stages.timed("reading"):
        sources = {
            "plays": job.inputs.source(input, needs_time(settings)),
            **job.inputs.rule_sources(),
        }
        if test:
            return job.inputs.pivoted("input", sources | {"test": job.inputs.source(test)})
        require_time(settings, str(input), sources["plays"].has_time)
        return job.inputs.pivoted("input", sources, test_from=test_start(settings))


def split_and_filter(
    job: Job, plays: InteractionMatrix, cleanup: ExitStack, fold: int = 0, ready: bool = False
) -> HeldOut:
    """Filters come after the split, so that they never see a test row."""
    data = held_out(plays, None if ready else job.settings.evaluate, fold)
    cleanup.callback(data.unpersist)
    training = filtered(data.training, job.settings.filter)
    cleanup.callback(training.unpersist)
    return HeldOut(training.training, data.history)
