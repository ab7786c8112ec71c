"""The work behind `sparkcf.ml`: a model with its training rows, and results in ALS's shapes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple
from uuid import uuid4
from weakref import finalize

from pyspark import StorageLevel
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import IntegralType, StringType

from sparkcf.errors import InputError, OutputError, SettingsError
from sparkcf.models.base import Model
from sparkcf.publishing.file_system import FileSystem
from sparkcf.publishing.locations import literal
from sparkcf.reading import sql
from sparkcf.reading.arguments import id_text
from sparkcf.runtime.progress import described

PAIR = ["user_id", "item_id"]
# What a saved stage may hold: one of ours, or the ALS model that it replaces.
STAGE_FOLDERS = {"metadata", "model", "history", "userFactors", "itemFactors"}
# CrossValidator drops its models without a word. A garbage collection may interrupt a call to the
# JVM, so it only queues what such a model held, and the next fit frees it.
_ABANDONED: SimpleQueue[tuple[Model, DataFrame]] = SimpleQueue()


class Columns(NamedTuple):
    """The caller's column names. An empty name stands for no such column."""

    user: str
    item: str
    rating: str
    time: str | None


class FittedStage:
    """A model, and the histories of its training users: user_id, item_id, value and time."""

    def __init__(self, model: Model, history: DataFrame) -> None:
        self.model, self.history = model, history
        finalize(self, _ABANDONED.put, (model, history))

    @classmethod
    def fit(
        cls, estimator: Any, dataset: DataFrame, columns: Columns, implicit: bool | None
    ) -> "FittedStage":
        """Fits `estimator`, one of sparkcf's own. `implicit` is None where it was not set."""
        _free_abandoned(dataset.sparkSession)
        named = zip(columns, [*PAIR, "value", "time"], strict=True)
        history = dataset.select(*(_column(dataset, own).alias(to) for own, to in named if own))
        history = history.persist(StorageLevel.DISK_ONLY)
        try:
            kind = "counts" if implicit or not columns.rating else "ratings"
            if kind == "ratings" and implicit is None:
                _refuse_counts(history, columns.rating)
            return cls(estimator.fit(history, kind), history)
        except BaseException:
            history.unpersist()
            raise

    def scored(self, dataset: DataFrame, columns: Columns, name: str, drop: bool) -> DataFrame:
        """`dataset` with a predicted rating, or for counts a score, in the new column `name`."""
        if name.lower() in map(str.lower, dataset.columns):
            raise InputError(f"The DataFrame already has a column {name}. Set predictionCol.")
        own = {"user_id": columns.user, "item_id": columns.item}
        asked = dataset.select(*(_column(dataset, own[key]).alias(key) for key in PAIR))
        asked = asked.select(*(id_text(asked, key).alias(key) for key in PAIR)).distinct()
        for key in PAIR:
            asked = asked.join(self._known(key), key, "left_semi")
        score = self.model.predict if self.model.kind == "ratings" else self.model.score
        scores = score(self.history, asked.select(*PAIR))
        # Under names that the caller's own columns cannot have.
        user, item, value = (f"{role}_{uuid4().hex}" for role in ("user", "item", "value"))
        scores = scores.select(*(F.col(key).cast("string") for key in PAIR), scores.columns[-1])
        keyed = dataset.withColumns(
            {user: id_text(dataset, columns.user), item: id_text(dataset, columns.item)}
        )
        joined = keyed.join(scores.toDF(user, item, value), [user, item], "left")
        joined = joined.where(F.col(value).isNotNull()) if drop else joined
        prediction = F.coalesce(value, F.lit(float("nan"))).cast("float")
        return joined.withColumn(name, prediction).drop(user, item, value)

    def nested_lists(
        self, users: DataFrame | None, columns: Columns, n: int, backfill: bool, allow_seen: bool
    ) -> DataFrame:
        """A row for each user who gets a list, with an array of (item, rating) in order of rank."""
        if users is not None:
            users = users.select(_column(users, columns.user).alias("user_id"))
            users = users.select(id_text(users, "user_id").alias("user_id"))
            users = users.join(self._known("user_id"), "user_id", "left_semi").distinct()
        rows = self.model.recommend(
            self.history, n, backfill=backfill, allow_seen=allow_seen, users=users
        )
        entry = F.struct(
            self._as_trained("item_id").alias(columns.item),
            F.coalesce("score", F.lit(0.0)).cast("float").alias("rating"),
        )
        ranked = F.array_sort(F.collect_list(F.struct("rank", entry.alias("entry"))))
        lists = rows.groupBy("user_id").agg(ranked["entry"].alias("recommendations"))
        return lists.select(self._as_trained("user_id").alias(columns.user), "recommendations")

    def _known(self, key: str) -> DataFrame:
        return self.history.select(id_text(self.history, key).alias(key)).distinct()

    def _as_trained(self, key: str) -> Column:
        """The ids in the type of the training column, if that is an integer or a text type."""
        own = self.history.schema[key].dataType
        return F.col(key).cast(own) if isinstance(own, IntegralType | StringType) else F.col(key)

    def save(self, folder: str) -> None:
        self.model.save(f"{folder}/model")
        with described(self.model.spark, "saving the training rows"):
            self.history.write.parquet(f"{folder}/history")

    @classmethod
    def load(cls, spark: SparkSession, folder: str, model_class: type[Model]) -> "FittedStage":
        history = spark.read.parquet(literal(f"{folder}/history"))
        return cls(model_class.load(spark, f"{folder}/model"), history)

    def unpersist(self) -> None:
        self.model.unpersist()
        self.history.unpersist()


def _refuse_counts(history: DataFrame, column: str) -> None:
    """Counts taken for ratings would nearly all be dislikes, and so leave no evidence."""
    value = F.expr("try_cast(value AS double)")
    with described(history.sparkSession, "checking the ratings"):
        lowest, mean, highest = history.agg(F.min(value), F.avg(value), F.max(value)).collect()[0]
    if mean is not None and mean < lowest + (highest - lowest) / 4:
        raise SettingsError(
            f"The values of {column} look like counts: they run from {lowest:g} to {highest:g}, "
            f"and their mean is {mean:g}. Set implicitPrefs=True for counts, or False for ratings."
        )


def _free_abandoned(spark: SparkSession) -> None:
    with suppress(Empty):
        while True:
            model, history = _ABANDONED.get_nowait()
            if model.spark is spark:  # another session may have stopped
                model.unpersist()
                history.unpersist()


def _column(frame: DataFrame, name: str) -> Column:
    if name.lower() not in map(str.lower, frame.columns):
        raise InputError(
            f"The DataFrame has no column {name}, only {', '.join(frame.columns)}. Set userCol, "
            "itemCol and ratingCol to its names, or ratingCol='' if it has no values."
        )
    return F.col(sql.column(name))


@contextmanager
def replacing(spark: SparkSession, path: str, overwrite: bool) -> Iterator[str]:
    """A new folder to save a stage in, which takes the place of `path` once it is whole."""
    storage = FileSystem(spark)
    path = storage.qualified(path)
    if storage.exists(path):
        if not overwrite:
            raise OutputError(f"{path} exists. To replace it, use write().overwrite().save(path).")
        held = {name for name in storage.children(path) if not name.startswith(".")}
        saved_stage = "metadata" in held and held <= STAGE_FOLDERS
        if not storage.is_folder(path) or (held and not saved_stage):
            raise OutputError(f"{path} holds something other than a saved model. Save elsewhere.")
    new = f"{path}.new-{uuid4().hex}"
    try:
        yield new
    except BaseException:
        storage.delete(new)
        raise
    storage.delete(path)
    storage.rename(new, path)
