"""`split` and `ranking_metrics`: evaluation for callers who work with DataFrames."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import date
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkcf.errors import InputError, SettingsError
from sparkcf.evaluation.given_lists import PAIR, GivenLists, Judge, id_pairs
from sparkcf.evaluation.splits import HeldOut, held_out, needs_time, require_time, test_start
from sparkcf.matrix.inputs import pivoted
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.reading.interactions import read_interactions
from sparkcf.reading.kinds import kind_of, require_frame, with_kind
from sparkcf.runtime.progress import described
from sparkcf.settings.evaluation import EvaluateSettings
from sparkcf.settings.job import EngineSettings
from sparkcf.settings.validation import validated

# A split has no run date, and so must leave no row out for being later than one.
_FAR_FUTURE = date(9000, 1, 1)


@dataclass(frozen=True)
class Split:
    """Frames of user_id, item_id, value and, if the plays had times, each pair's latest time."""

    train: DataFrame
    known: DataFrame  # what to recommend from: `train`, and for `given` the revealed rows too
    test: DataFrame
    _held: HeldOut

    def unpersist(self) -> None:
        """Frees the executors' disks. The frames are then computed again from the plays."""
        self._held.unpersist()


def split(plays: DataFrame, kind: str | None = None, fold: int = 0, **options: Any) -> Split:
    """Holds out test rows as `evaluate` does, e.g. split(plays, split="last", last=2).

    The keywords are the `evaluate.*` and `engine.*` settings, and as in `fit` the column names
    `user`, `item`, `value` and `time`. Repeated rows of a pair come out merged.
    """
    require_frame(plays, "plays")
    columns = _taken(options, ["user", "item", "value", "time"])
    engine = validated(EngineSettings, _taken(options, [f.name for f in fields(EngineSettings)]))
    settings = validated(EvaluateSettings, options)
    if fold not in range(settings.folds):
        raise SettingsError(f"fold cannot be {fold!r}. Give 0 to {settings.folds - 1}.")
    spark, kind, start = plays.sparkSession, kind_of(plays, kind), test_start(settings)
    rows = read_interactions(
        spark, plays, _FAR_FUTURE, kind=kind, layout="long", event="none", **columns
    )
    require_time(settings, "the DataFrame", "time" in rows.columns)
    whole = pivoted(rows, kind, engine, keep_time=needs_time(settings), test_from=start)
    try:
        with described(spark, "splitting"):
            held = held_out(whole, settings, fold)
    finally:
        whole.unpersist()
    earlier = rows if start is None else rows.where(F.col("time").cast("double") < start)
    train, known = (_timed(_plays(own, kind), earlier) for own in (held.training, held.history))
    test = _timed(held.history.table(lambda users: users.test), rows)
    return Split(with_kind(train, kind), with_kind(known, kind), with_kind(test, kind), held)


def _taken(options: dict[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: options.pop(name) for name in names if name in options}


def _plays(matrix: InteractionMatrix, kind: str) -> DataFrame:
    """A pair whose events net to nothing stays as a zero, so that it still counts as seen."""
    if kind != "events":
        return matrix.table()
    cancelled = matrix.table(lambda users: users.blocked).withColumn("value", F.lit(0.0))
    return matrix.table().union(cancelled)


def _timed(pairs: DataFrame, rows: DataFrame) -> DataFrame:
    if "time" not in rows.columns:
        return pairs
    return pairs.join(rows.groupBy(*PAIR).agg(F.max("time").alias("time")), PAIR)


def ranking_metrics(
    recommendations: DataFrame, test: DataFrame, cutoffs: Sequence[int] = (10,)
) -> pd.DataFrame:
    """Measures lists from any recommender. Returns metric, cutoff, value, low, high and users.

    `recommendations` has a row for each user and item with a rank or a score, or a row for each
    user with an array, as ALS gives. Every row of `test` is relevant whatever its value, and each
    of its users counts, with a list or without.
    """
    require_frame(recommendations, "recommendations")
    require_frame(test, "test")
    judge = Judge(tuple(validated(EvaluateSettings, {"cutoffs": cutoffs}).cutoffs))
    lists, relevant = GivenLists.of(recommendations, "The lists"), id_pairs(test, "The test rows")
    with described(test.sparkSession, "measuring lists"):
        if bad := relevant.where("user_id IS NULL OR item_id IS NULL").head(1):
            raise InputError(
                f"A test row has the user {bad[0][0]!r} and the item {bad[0][1]!r}. Ids are whole "
                "numbers or text. Leave out the rows that lack one."
            )
        return pd.DataFrame(lists.measured(judge, relevant).results())
