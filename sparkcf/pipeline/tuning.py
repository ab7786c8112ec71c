"""The `tune` job: searches for settings on a validation split, and writes them as a recipe."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from datetime import date
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any

import tomli_w
from pyspark.sql import SparkSession

from sparkcf.errors import InputError, OutputError, SettingsError
from sparkcf.evaluation.metrics import Estimate
from sparkcf.evaluation.search import (
    MOST_NEIGHBOURS,
    ModelSettings,
    Outcome,
    changes,
    search,
    starts,
)
from sparkcf.evaluation.trial import Trials, fitted_settings
from sparkcf.models.base import Model
from sparkcf.pipeline.evaluating import read_for_evaluation, split_and_filter
from sparkcf.pipeline.frame_kind import with_kind_of
from sparkcf.pipeline.job import Job
from sparkcf.pipeline.rules import read_rules
from sparkcf.publishing.file_system import FileSystem
from sparkcf.publishing.locations import as_location, refuse_credentials
from sparkcf.publishing.overlap import refuse_overlap
from sparkcf.reading.request import Locations
from sparkcf.runtime.progress import log
from sparkcf.settings.job import Settings
from sparkcf.settings.loading import FAMILIES, as_json, chosen_settings, model_families
from sparkcf.settings.validation import validated
from sparkcf.settings.warehouse import shown_url

# The item model's share of the time when both are tuned. It has more to gain.
ITEM_SHARE = 0.75


class _OutOfTimeError(Exception):
    """Ends a search from inside its scoring function."""


def tune(
    spark: SparkSession,
    input: Locations,
    output: str | Path | None = None,
    *,
    models: str | Iterable[str] = FAMILIES,
    items: Locations | None = None,
    run_date: date | str | None = None,
    preset: str | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Runs `sparkcf tune` in the caller's session.

    Returns the "recipe", its score for each model as "best", all "trials", the "metric", the
    "input" row counts, and a "summary" of all that in a few lines.
    """
    families = model_families(models)
    chosen = validated(Settings, with_kind_of(input, chosen_settings(config, preset, settings)))
    if chosen.tune.metric == "rmse" and chosen.input.kind != "ratings":
        raise SettingsError("tune.metric = rmse needs ratings. Set input.kind = ratings as well.")
    deadline = monotonic() + chosen.tune.seconds
    outcomes = {}
    with Job(spark, "tune", chosen, run_date) as job, ExitStack() as cleanup:
        if output:
            _check_output(job, as_location(output, "output"), [input, items])
        plays = read_for_evaluation(job, input, None, [getattr(chosen, own) for own in families])
        data = split_and_filter(job, plays, cleanup)
        trials = Trials(data, chosen, read_rules(job, plays.item_ids, items), MOST_NEIGHBOURS)
        cleanup.callback(trials.fitter.unpersist)
        for family in families:
            share = ITEM_SHARE if family != families[-1] else 1
            until = monotonic() + share * (deadline - monotonic())
            with job.stages.timed(f"tuning the {family} model"):
                outcomes[family] = _searched(trials, chosen, family, until)

    kept: dict[str, Any] = {family: outcome.kept for family, outcome in outcomes.items()}
    recipe = _recipe(replace(chosen, **kept))
    summary = list(_summary(chosen, outcomes, job.record["input"]))
    if output:
        text = "".join(f"# {line}\n" for line in summary) + "\n" + tomli_w.dumps(recipe)
        try:
            FileSystem(spark).write_bytes(as_location(output, "output"), text.encode())
        except OSError as error:
            raise OutputError(f"Cannot write {output}: {error}. The recipe was\n{text}") from None
    return {
        "recipe": recipe,
        "best": {family: own.estimates[own.kept].value for family, own in outcomes.items()},
        "trials": [
            {"model": family, "score": score, "low": low, "high": high, "kept": own == kept[family]}
            | asdict(own)
            for family, outcome in outcomes.items()
            for own, (score, low, high) in outcome.estimates.items()
        ],
        "metric": chosen.tune.label,
        "input": job.record["input"],
        "summary": summary,
    }


def _check_output(job: Job, output: str, inputs: list[Locations | None]) -> None:
    refuse_credentials(output)
    storage, read = FileSystem(job.spark), [*inputs, *job.rule_locations()]
    paths = [path for own in read if own is not None for path in job.inputs.paths(own)]
    refuse_overlap(storage, output, paths)
    if storage.is_folder(output):
        raise OutputError(f"{output} is a folder. Name a file, such as best.toml.")


def _searched(trials: Trials, settings: Settings, family: str, deadline: float) -> Outcome:
    """Tries settings of one model until no step helps, or the time is up."""
    goal, longest = settings.tune, 0.0
    outcome = Outcome({}, minimise=goal.metric == "rmse")
    pinned: dict[ModelSettings, ModelSettings] = {}

    def score(own: ModelSettings) -> float:
        nonlocal longest
        if own not in outcome.estimates:
            started = monotonic()
            if outcome.estimates and started + longest > deadline:
                raise _OutOfTimeError
            try:
                model = trials.model(own)
                outcome.estimates[own] = _estimate(trials, settings, model)
            except InputError:  # such as log weighting on negative ratings
                if not outcome.estimates:
                    raise
                return -inf
            # Steps start from the numbers that `auto` chose, which saves choosing them again.
            pinned[own] = fitted_settings(own, model)
            longest = max(longest, monotonic() - started)
            changed = changes(asdict(own), asdict(type(own)()))
            log.info("%s %s  %s", family, _written(outcome.estimates[own]), changed)
        return outcome.merit(own)

    with suppress(_OutOfTimeError):
        search(starts(settings, family), score, pinned.__getitem__)
    trials.fitter.unpersist()
    return outcome


def _estimate(trials: Trials, settings: Settings, model: Model) -> Estimate:
    goal = settings.tune
    if goal.metric == "rmse":
        return trials.ratings(model).model.estimate("rmse", None)
    measures = trials.ranking(model, [goal.cutoff], settings.recommend.backfill)
    return measures.estimate(goal.metric, goal.cutoff)


def _summary(
    settings: Settings, outcomes: Mapping[str, Outcome], rows: Mapping[str, Any]
) -> Iterator[str]:
    for family, outcome in outcomes.items():
        estimates = outcome.estimates
        yield (
            f"The {family} model: validation {settings.tune.label} "
            f"{_written(estimates[outcome.kept])}. Trials: {len(estimates)}."
        )
        if outcome.kept != outcome.best:
            yield (
                f"  The best trial had {_written(estimates[outcome.best])}. "
                "The simplest settings within that interval were kept."
            )
    if rejected := rows["rows_rejected"]:
        yield (
            f"Rejected and left out: {rejected:,} of {rows['rows_read']:,} input rows. "
            "`sparkcf evaluate` writes them to a table."
        )
    if _may_hold_secret(settings):
        yield "The warehouse.jdbc_* settings are left out of the recipe: the URL may hold a secret."


def _written(estimate: Estimate) -> str:
    value, low, high = estimate
    return f"{value:.4f}" + ("" if low is None else f" (95% interval {low:.4f} to {high:.4f})")


def _recipe(settings: Settings) -> dict[str, dict[str, Any]]:
    """Whatever differs from the defaults, so that the recipe needs no preset beside it."""
    values, defaults = as_json(settings), as_json(Settings())
    sections = {name: changes(values[name], defaults[name]) for name in values if name != "tune"}
    if _may_hold_secret(settings):  # a URL that was cut short would silently lose its options
        warehouse = sections["warehouse"].items()
        sections["warehouse"] = {key: own for key, own in warehouse if not key.startswith("jdbc_")}
    return {name: section for name, section in sections.items() if section}


def _may_hold_secret(settings: Settings) -> bool:
    url = settings.warehouse.jdbc_url
    return url is not None and shown_url(url) != url
