"""Splits and metrics for callers who work with DataFrames."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkcf.errors import SettingsError
from sparkcf.evaluation.metrics import Measures, measure_lists
from sparkcf.evaluation.splits import HeldOut, held_out, needs_time, require_time, test_start
from sparkcf.kernels.selection import ranked
from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import TaskInput
from sparkcf.matrix.inputs import kind_of, pivoted
from sparkcf.models.base import split_options
from sparkcf.reading.opening import source_of
from sparkcf.settings.evaluation import EvaluateSettings
from sparkcf.settings.job import EngineSettings
from sparkcf.settings.validation import validated


@dataclass(frozen=True)
class Split:
    train: DataFrame
    known: DataFrame  # what to recommend from: `train`, and for `given` the revealed rows too
    test: DataFrame
    _held: HeldOut

    def unpersist(self) -> None:
        self._held.unpersist()


def split(plays: DataFrame, kind: str | None = None, fold: int = 0, **options: Any) -> Split:
    """Takes the `evaluate.*` settings as keywords, e.g. split(plays, split="last", last=2)."""
    settings, engine = split_options(EvaluateSettings, options)
    if fold not in range(settings.folds):
        raise SettingsError(f"fold cannot be {fold!r}. Give 0 to {settings.folds - 1}.")
    kind, timed = kind_of(plays, kind), needs_time(settings)
    require_time(settings, "the DataFrame", source_of(plays, kind, timed).has_time)
    whole = pivoted(plays, kind, engine, keep_time=timed, test_from=test_start(settings))
    held = held_out(whole, settings, fold)
    whole.unpersist()
    tables = (
        held.training.table(),
        held.history.table(),
        held.history.table(lambda users: users.test),
    )
    train, known, test = tables
    return Split(train, known, test, held)


def ranking_metrics(
    recommendations: DataFrame, test: DataFrame, cutoffs: Sequence[int] = (10,)
) -> pd.DataFrame:
    """metric, cutoff, value, low, high and users, for lists from anywhere.

    `recommendations` has user_id, item_id, rank and perhaps source. Every row of `test` is
    relevant, and each of its users counts, with a list or without.
    """
    cutoffs = validated(EvaluateSettings, {"cutoffs": cutoffs}).cutoffs
    filler = F.col("source") == "popular" if "source" in recommendations.columns else F.lit(False)
    # One value carries both the order and the source.
    code = 2 * (F.col("rank") + 1) + filler.eqNullSafe(True).cast("int")
    lists = recommendations.select("user_id", "item_id", code.alias("value"))
    both = pivoted(test.drop("value"), "counts", EngineSettings(), {"test": lists})
    try:
        measures = tasks.summed(both.blocks, partial(_measure, cutoffs), both.block_count)
    finally:
        both.unpersist()
    return pd.DataFrame(measures.results())


def _measure(cutoffs: Sequence[int], task_input: TaskInput) -> Measures:
    users = next(task_input.read())
    lists = ranked(users.test.with_data(-users.test.data_or_ones), signed=True)
    sources = np.where(lists.data_or_ones % 2, np.nan, 1.0)
    return measure_lists(lists.with_data(sources), users.plays, cutoffs)
