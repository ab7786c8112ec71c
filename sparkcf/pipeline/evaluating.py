"""The `evaluate` job: compares recommenders on the same held-out rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from sparkcf.errors import SettingsError
from sparkcf.evaluation.given_lists import GivenLists
from sparkcf.evaluation.metrics import Measures, pooled
from sparkcf.evaluation.splits import HeldOut, held_out, needs_time, require_time, test_start
from sparkcf.evaluation.trial import Trials, fitted_settings
from sparkcf.matrix.filters import filtered
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.pipeline.frame_kind import with_kind_of
from sparkcf.pipeline.job import Job
from sparkcf.pipeline.rules import read_rules
from sparkcf.publishing import layout
from sparkcf.reading.arguments import open_frame
from sparkcf.reading.opening import open_source
from sparkcf.reading.request import Locations
from sparkcf.reading.source import Source
from sparkcf.runtime.progress import log
from sparkcf.settings.job import Settings
from sparkcf.settings.loading import FAMILIES, as_json, chosen_settings, model_families, rivals
from sparkcf.settings.models import ItemSettings, UserSettings
from sparkcf.settings.validation import validated

POPULAR, BASELINE = "popular", "baseline"
# A folder holds many dates of this table, so its columns must stay as they were released.
SCHEMA = (
    "model string, metric string, cutoff int, value double, low double, high double, users long"
)


@dataclass(frozen=True)
class Contender:
    """One of sparkcf's models, under the job's own settings or those of a `compare` entry."""

    family: str
    settings: ItemSettings | UserSettings
    backfill: bool


def evaluate(
    spark: SparkSession,
    input: Locations,
    output: str | Path | None = None,
    *,
    test: Locations | None = None,
    models: str | Iterable[str] = FAMILIES,
    compare: Iterable[str | Path] = (),
    lists: Mapping[str, Locations] | None = None,
    items: Locations | None = None,
    run_date: date | str | None = None,
    preset: str | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Runs `sparkcf evaluate` in the caller's session, and returns its record.

    `compare` names presets or recipes whose models are measured too. `lists` has the lists of
    other recommenders, by name. `items` is read only for `recommend.group`. The record's "results"
    are the rows of the `evaluation` table.
    """
    families = model_families(models)
    given = with_kind_of(input, chosen_settings(config, preset, settings))
    chosen, has_test = validated(Settings, given), test is not None
    compare = [compare] if isinstance(compare, str | Path) else compare
    contenders = {
        f"{family} ({name})" if name else family: Contender(
            family, getattr(own, family), own.recommend.backfill
        )
        for name, own in {"": chosen, **rivals(given, compare)}.items()
        for family in families
    }
    lists = _checked_lists({} if lists is None else lists, contenders, chosen, has_test)
    with Job(spark, "evaluate", chosen, run_date) as job:
        publication = (
            job.publishing(output, [input, test, items, *lists.values()]) if output else None
        )
        others = {
            name: GivenLists.of(open_frame(spark, own), f"The lists of {name}")
            for name, own in lists.items()
        }
        plays = read_for_evaluation(job, input, test, [own.settings for own in contenders.values()])
        rules = read_rules(job, plays.item_ids, items)
        fitted: dict[str, Any] = {}
        by_fold: dict[str, list[Measures]] = defaultdict(list)
        folds = chosen.evaluate.folds if chosen.evaluate.split == "kfold" and not has_test else 1
        for fold in range(folds):
            with ExitStack() as cleanup:
                data = split_and_filter(job, plays, cleanup, fold, has_test)
                trials = Trials(data, chosen, rules)
                cleanup.callback(trials.fitter.unpersist)
                for name, own in _measured(job, trials, contenders, others, fitted):
                    by_fold[name].append(own)

        measures = {name: pooled(own) for name, own in by_fold.items()}
        results = [{"model": name} | row for name, own in measures.items() for row in own.results()]
        record = job.record | {
            "models": {name: as_json(own.settings) for name, own in contenders.items()},
            "contenders": {name: _described(name, contenders, fitted) for name in measures},
            "test_users": {
                group: measures[POPULAR].count(f"ndcg_{group}", chosen.evaluate.cutoffs[0])
                for group in ("with_history", "without_history")
            },
            "relevant_from": trials.least_relevant,
            "results": results,
        }
        if publication is None:
            return record
        with job.stages.timed("writing"):
            table = spark.createDataFrame([tuple(row.values()) for row in results], SCHEMA)
            publication.stage_table(layout.EVALUATION, table.coalesce(1))
            job.stage_rejected_rows(publication, layout.EVALUATION_REJECTED_ROWS)
        return publication.commit(record, evaluation=True)


def _checked_lists(
    lists: Mapping[str, Any], contenders: Iterable[str], settings: Settings, has_test: bool
) -> Mapping[str, Any]:
    if not isinstance(lists, Mapping):
        raise SettingsError('Give each recommender\'s lists a name, as in lists={"als": lists}.')
    for name in lists:
        if not isinstance(name, str) or name in ("", POPULAR, BASELINE, *contenders):
            raise SettingsError(f"The lists cannot be named {name!r}. Choose a name such as als.")
    if lists and not has_test and settings.evaluate.split != "time":
        raise SettingsError(
            "Another recommender's lists can be measured only on rows that it has not seen, and "
            f"evaluate.split = {settings.evaluate.split} would choose them only now. Give its "
            "training rows as --input and the held-out rows as --test (sparkcf.split makes both), "
            "or set evaluate.split = time and evaluate.test_from to the end of its training data."
        )
    return lists


def _measured(
    job: Job,
    trials: Trials,
    contenders: Mapping[str, Contender],
    others: Mapping[str, GivenLists],
    fitted: dict[str, Any],
) -> Iterator[tuple[str, Measures]]:
    """Each recommender's name with its measures on one fold.

    `fitted` receives each model's settings, with the values that its fit chose for `auto`.
    """
    cutoffs = sorted(set(job.settings.evaluate.cutoffs))
    with job.stages.timed(POPULAR):
        yield POPULAR, trials.ranking(None, cutoffs, backfill=True)
    baseline = None
    for name, contender in contenders.items():
        with job.stages.timed(name):
            model = trials.model(contender.settings)
            fitted[name] = as_json(fitted_settings(contender.settings, model))
            measures = trials.ranking(model, cutoffs, contender.backfill)
            if job.settings.input.kind == "ratings":
                errors = trials.ratings(model)
                measures, baseline = measures + errors.model, errors.baseline
            yield name, measures
    if baseline is not None:
        yield BASELINE, baseline
    for name, lists in others.items():
        with job.stages.timed(name):
            yield name, trials.given(lists, cutoffs)


def _described(
    name: str, contenders: Mapping[str, Contender], fitted: Mapping[str, Any]
) -> dict[str, Any]:
    """What kind of recommender a name stands for, and whether it has the job's own settings."""
    if name in contenders:
        return {
            "type": contenders[name].family,
            "own_settings": name in FAMILIES,
            "fitted_settings": fitted[name],
        }
    return {"type": name if name in (POPULAR, BASELINE) else "lists", "own_settings": False}


def read_for_evaluation(
    job: Job,
    input: Locations,
    test: Locations | None,
    models: Iterable[ItemSettings | UserSettings],
) -> InteractionMatrix:
    """Reads and pivots the input, with its times if the split or one of `models` needs them."""
    settings = job.settings.evaluate
    in_order = any(isinstance(own, ItemSettings) and own.uses_order for own in models)
    split_by_time = test is None and needs_time(settings)
    if in_order and test is None and not split_by_time:
        log.warning(
            "evaluate.split = %s holds out items at random, so a model that predicts the next "
            "item will look worse than it is. Set evaluate.split to last or time.",
            settings.split,
        )
    keep_time = in_order or split_by_time
    with job.stages.timed("reading"):
        sources = {"plays": job.inputs.source(input, keep_time), **job.inputs.rule_sources()}
        if test is not None:
            return job.inputs.pivoted("input", sources | {"test": _test_source(job, test)})
        require_time(settings, sources["plays"].name, sources["plays"].has_time)
        return job.inputs.pivoted("input", sources, test_from=test_start(settings))


def _test_source(job: Job, test: Locations) -> Source:
    """Test rows come after the training period, so neither its limits nor its decay apply."""
    timeless = replace(
        job.settings.input, since=None, until=None, window_days=None, half_life_days=None
    )
    return open_source(job.spark, test, timeless, job.run_date, until_run_date=False)


def split_and_filter(
    job: Job, plays: InteractionMatrix, cleanup: ExitStack, fold: int = 0, has_test: bool = False
) -> HeldOut:
    """Holds out test rows unless `plays` has them already, then filters the training side.

    The filters come after the split, so that they never see a test row.
    """
    with job.stages.timed("splitting"):
        data = held_out(plays, None if has_test else job.settings.evaluate, fold)
        cleanup.callback(data.unpersist)
        training = filtered(data.training, job.settings.filter)
        cleanup.callback(training.unpersist)
    return HeldOut(training.training, data.history)
