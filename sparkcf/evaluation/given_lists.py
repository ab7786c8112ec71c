"""Measures lists that were made elsewhere, and so come as a table and not as sparkcf's blocks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, StructType

from sparkcf.errors import InputError
from sparkcf.evaluation.metrics import Measures, measure_lists
from sparkcf.kernels.sparse import Csr, indptr_of
from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import SCHEMA, Block, Role, packed
from sparkcf.reading import sql
from sparkcf.reading.arguments import id_column, id_text
from sparkcf.reading.ids import distinct, positions, warn_none_known
from sparkcf.reading.vocabulary import ITEM, is_among, plain_name
from sparkcf.runtime.progress import log

PAIR = ["user_id", "item_id"]
MEASURING_TASKS = 8  # Spark has done the joins by then, and what is left is light
SCORES = ("score", "prediction", "rating", "relevance")


@dataclass(frozen=True)
class Judge:
    """Measures rows of one user each: the `listed` and the `relevant` items, and `has_history`."""

    cutoffs: tuple[int, ...]
    # For novelty and coverage: the catalogue, and a number for each item and one for any other.
    item_ids: pa.Array | None = None
    surprisal: np.ndarray | None = None

    def summaries(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """The measures of one partition, as a block for the driver to add up."""
        measures = reduce(add, map(self._measured, batches), Measures())
        task = TaskContext.get()
        return packed([Block(0, Role.SUMMARY, task.partitionId() if task else 0, measures)])

    def _measured(self, users: pa.RecordBatch) -> Measures:
        listed = users["listed"].flatten()
        known = self.item_ids
        if known is None:
            known = distinct([users["relevant"].flatten()])

        def matrix(column: str, ids: pa.Array) -> Csr:
            columns = positions(ids, known)
            columns[columns < 0] = len(known)
            return Csr(indptr_of(users[column].value_lengths().fill_null(0).to_numpy()), columns)

        backfill = listed.field("backfill").to_numpy(zero_copy_only=False)
        lists = matrix("listed", listed.field("item_id")).with_data(np.where(backfill, np.nan, 1))
        has_history = None
        if "has_history" in users.schema.names:
            has_history = users["has_history"].fill_null(False).to_numpy(zero_copy_only=False)
        relevant = matrix("relevant", users["relevant"].flatten())
        measures = measure_lists(lists, relevant, self.cutoffs, self.surprisal, has_history)
        short = (lists.lengths > 0) & (lists.lengths < max(self.cutoffs))
        return replace(measures, short_lists=int(short.sum()))


@dataclass(frozen=True)
class GivenLists:
    """Another recommender's lists, as a row for each listed item."""

    name: str
    rows: DataFrame  # user_id and item_id as text, position, tie_break, backfill, run_date

    @classmethod
    def of(cls, frame: DataFrame, name: str) -> "GivenLists":
        """From rows with a rank or a score, or from one row a user with an array, as ALS gives."""
        arrays = [own.name for own in frame.schema if isinstance(own.dataType, ArrayType)]
        nested = len(arrays) == 1 and not any(is_among(column, ITEM) for column in frame.columns)
        flat = _unnested(frame, arrays[0], name) if nested else _flat(frame, name)
        rows = flat.select(
            *(id_text(flat, column).alias(column) for column in PAIR),
            "position",
            F.col("item_id").alias("tie_break"),
            F.col("source").cast("string").eqNullSafe("popular").alias("backfill"),
            "run_date",
        )
        return cls(name, rows)

    def measured(
        self,
        judge: Judge,
        relevant: DataFrame,
        played: DataFrame | None = None,
        allow_seen: bool = True,
    ) -> Measures:
        """Measures the list of each user in `relevant`. An item listed twice counts where first.

        `relevant` and `played`, the users' histories, are pairs from `id_pairs`.
        """
        rows = self.rows.persist(StorageLevel.DISK_ONLY)  # they may be costly to compute
        try:
            self._check_rows()
            entry = F.struct("position", "tie_break", "item_id", "backfill")
            entries = rows.groupBy(*PAIR).agg(F.min(entry).alias("entry"))
            users = relevant.groupBy("user_id").agg(F.collect_set("item_id").alias("relevant"))
            if played is not None:
                entries = entries if allow_seen else entries.join(played, PAIR, "left_anti")
                active = played.groupBy("user_id").agg(F.lit(True).alias("has_history"))
                users = users.join(active, "user_id", "left")
            best = F.slice(F.array_sort(F.collect_list("entry")), 1, max(judge.cutoffs))
            lists = entries.groupBy("user_id").agg(best.alias("listed"))
            judged = users.join(lists, "user_id", "left").repartition(MEASURING_TASKS)
            measures = tasks.total(judged.mapInArrow(judge.summaries, SCHEMA), MEASURING_TASKS)
            if not measures or not measures.sums:
                raise InputError(f"There is no test row to measure {self.name} on.")
            if not measures.estimate("hit_rate", max(judge.cutoffs)).value:
                self._warn_of_unknown_ids(relevant)
            if measures.short_lists and not allow_seen:
                log.warning(
                    "%s: without the seen items, %s users have fewer than the %d items that are "
                    "measured. Longer lists would make the comparison fair.",
                    *(self.name, f"{measures.short_lists:,}", max(judge.cutoffs)),
                )
        finally:
            rows.unpersist()
        return measures

    def _check_rows(self) -> None:
        rows = self.rows
        lacking = rows.user_id.isNull() | rows.item_id.isNull() | F.isnan("position")
        lacking |= rows.position.isNull()
        example = F.max(F.when(lacking, F.struct(*PAIR)))
        found = rows.agg(F.count_if(lacking), example, F.min("run_date"), F.max("run_date"))
        count, pair, first_date, last_date = found.collect()[0]
        if count:
            raise InputError(
                f"{self.name}: {count:,} rows lack a user, an item or a number to order them by, "
                f"such as that of user {pair[0]!r} and item {pair[1]!r}. Leave those rows out."
            )
        if first_date != last_date:
            raise InputError(
                f"{self.name} has the lists of several dates, from {first_date} to {last_date}. "
                f"Give those of one, such as its folder run_date={last_date}."
            )

    def _warn_of_unknown_ids(self, relevant: DataFrame) -> None:
        """No hit at all usually means that the two tables write their ids differently."""
        for column in PAIR:
            given, known = self.rows.select(column).distinct(), relevant.select(column)
            if given.join(known, column, "left_semi").isEmpty():
                count, example = given.agg(F.count(column), F.min(column)).collect()[0]
                warn_none_known(f"{self.name}, {column}", count, example, known.head(1)[0][0])


def id_pairs(frame: DataFrame, name: str) -> DataFrame:
    """A table's users and items, as the text columns user_id and item_id."""
    return frame.select(
        id_text(frame, id_column(frame.columns, "user", name)).alias("user_id"),
        id_text(frame, id_column(frame.columns, "item", name)).alias("item_id"),
    )


def _flat(frame: DataFrame, name: str) -> DataFrame:
    """Lists with a row for each item, in order of its rank or else of its score."""
    columns = {plain_name(column): _named(column) for column in frame.columns}
    numbers = {
        plain_name(own): F.expr(f"try_cast({sql.column(own)} AS double)") for own in frame.columns
    }
    orders = [numbers["rank"]] if "rank" in numbers else []
    orders += [-numbers[score] for score in SCORES if score in numbers]
    if not orders:
        raise InputError(
            f"{name} has the columns {', '.join(frame.columns)}, and none puts a list in order. "
            f"Add a column named rank, or one of {', '.join(SCORES)} where higher is better."
        )
    return frame.select(
        _named(id_column(frame.columns, "user", name)).alias("user_id"),
        _named(id_column(frame.columns, "item", name)).alias("item_id"),
        orders[0].alias("position"),
        columns.get("source", F.lit("")).alias("source"),
        columns.get("rundate", F.lit("")).alias("run_date"),
    )


def _unnested(frame: DataFrame, array: str, name: str) -> DataFrame:
    """Lists with a row for each user, whose array holds ids or structs, the best first."""
    others = [column for column in frame.columns if column != array]
    user = others[0] if len(others) == 1 else id_column(others, "user", name)
    entries = frame.select(
        _named(user).alias("user_id"),
        (F.col("run_date") if "run_date" in others else F.lit("")).alias("run_date"),
        F.posexplode(_named(array)).alias("position", "entry"),
    )
    item, source, entry_type = entries["entry"], F.lit(""), entries.schema["entry"].dataType
    if isinstance(entry_type, StructType):
        fields = entry_type.names
        # ALS puts the item first, under whatever name its itemCol has.
        item = item[next((field for field in fields if is_among(field, ITEM)), fields[0])]
        source = entries["entry"]["source"] if "source" in fields else source
    return entries.select(
        "user_id", item.alias("item_id"), "position", source.alias("source"), "run_date"
    )


def _named(column: str) -> Column:
    """The column of exactly this name, which may hold dots."""
    return F.col(sql.column(column))
