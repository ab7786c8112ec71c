"""Searches for settings on a validation split of the input, and writes them as a recipe."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path
from time import monotonic
from typing import Any

import tomli_w
from pyspark.sql import SparkSession

from sparkcf.errors import InputError, OutputError
from sparkcf.evaluation.search import MOST_NEIGHBOURS, ModelSettings, search, starts
from sparkcf.evaluation.trial import Trials
from sparkcf.pipeline.evaluating import read_for_evaluation, split_and_filter
from sparkcf.pipeline.job import Job
from sparkcf.pipeline.rules import read_rules
from sparkcf.publishing.file_system import FileSystem
from sparkcf.publishing.overlap import refuse_overlap
from sparkcf.runtime.progress import log
from sparkcf.settings.job import Settings
from sparkcf.settings.loading import FAMILIES, as_json, chosen_settings, model_families
from sparkcf.settings.validation import validated

# Of the time that is left, when the user model is still to come. Item models have more to gain.
ITEM_SHARE = 0.75


class _OutOfTimeError(Exception):
    pass


def tune(
    spark: SparkSession,
    input: str | Path,
    output: str | Path | None = None,
    *,
    models: str | Iterable[str] = FAMILIES,
    run_date: date | str | None = None,
    preset: str | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """`sparkcf tune` in the caller's session. Returns the "recipe", "best" scores and "trials"."""
    families = model_families(models)
    chosen = validated(Settings, chosen_settings(config, preset, settings))
    deadline, storage = monotonic() + chosen.tune.seconds, FileSystem(spark)
    if output:
        refuse_overlap(storage, str(output), [str(input)])
        if storage.is_folder(str(output)):
            raise OutputError(f"{output} is a folder. Name a file, such as best.toml.")
    best, tried = {}, []
    winners: dict[str, Any] = {}
    with Job(spark, "tune", chosen, run_date) as job, ExitStack() as cleanup:
        plays = read_for_evaluation(job, input)
        data = split_and_filter(job, plays, cleanup)
        trials = Trials(data, families, chosen, read_rules(job, plays.item_ids), MOST_NEIGHBOURS)
        cleanup.callback(trials.fitter.unpersist)
        for family in families:
            share = ITEM_SHARE if family != families[-1] else 1
            scores = _searched(
                trials, chosen, family, monotonic() + share * (deadline - monotonic())
            )
            winner = max(scores, key=scores.__getitem__)
            winners[family], best[family] = winner, scores[winner]
            tried += [{"model": family, "score": s, **asdict(own)} for own, s in scores.items()]
    recipe = _recipe(replace(chosen, **winners))
    if output:
        measure = f"{chosen.tune.metric}@{chosen.tune.cutoff}"
        found = ", ".join(f"{family} {score:.4f}" for family, score in best.items())
        text = f"# Best of {len(tried)} trials. Validation {measure}: {found}.\n"
        try:
            storage.write_bytes(str(output), (text + tomli_w.dumps(recipe)).encode())
        except OSError as error:
            raise OutputError(f"Cannot write {output}: {error}. The recipe was {recipe}") from None
    return {"recipe": recipe, "best": best, "trials": tried}


def _searched(
    trials: Trials, settings: Settings, family: str, deadline: float
) -> dict[ModelSettings, float]:
    scores: dict[ModelSettings, float] = {}
    goal, longest = settings.tune, 0.0

    def score(own: ModelSettings) -> float:
        nonlocal longest
        if own not in scores:
            started = monotonic()
            if scores and started + longest > deadline:
                raise _OutOfTimeError
            try:
                model = trials.fitter.model(own)
                measures = trials.ranking(model, [goal.cutoff], settings.recommend.backfill)
            except InputError:  # such as log weighting on negative ratings
                if not scores:
                    raise
                return 0.0
            scores[own] = measures.estimate(goal.metric, goal.cutoff).value
            longest = max(longest, monotonic() - started)
            log.info("%s %.4f  %s", family, scores[own], _changes(asdict(own), asdict(type(own)())))
        return scores[own]

    with suppress(_OutOfTimeError):
        search(starts(settings, family), score)
    trials.fitter.unpersist()
    return scores


def _changes(values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value != defaults[key]}


def _recipe(settings: Settings) -> dict[str, dict[str, Any]]:
    """Whatever differs from the defaults, so the recipe needs no preset beside it."""
    values, defaults = as_json(settings), as_json(Settings())
    sections = {name: _changes(values[name], defaults[name]) for name in values if name != "tune"}
    return {name: section for name, section in sections.items() if section}
