"""The Spark steps that every model is made of. All of them work on Spark Connect."""

import gc
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial, reduce
from io import BytesIO
from itertools import chain
from operator import add
from tempfile import TemporaryFile
from typing import Any, Generic, TypeVar
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from sparkcf.kernels.cache import scratch_folder
from sparkcf.matrix.blocks import SCHEMA, Block, Role, TaskInput, packed, received
from sparkcf.runtime.progress import described

Result = TypeVar("Result")

MOST_COLLECTED = 8
_PARTITION_KEYS: dict[int, list[int]] = {1: [0]}  # by number of partitions
SPOOL_BUFFER = 2**20


Work = Callable[[TaskInput], Iterable[pa.RecordBatch]]


def map_rows(blocks: DataFrame, work: Work, schema: StructType) -> DataFrame:
    """The rows that `work` makes of each task's blocks, in a pandas UDF."""
    return blocks.mapInPandas(partial(_serve, work, iter, uuid4()), schema)


def map_blocks(blocks: DataFrame, work: Callable[[TaskInput], Iterable[Block]]) -> DataFrame:
    """The blocks that `work` makes of each task's blocks, in a pandas UDF."""
    return blocks.mapInPandas(partial(_serve, work, packed, uuid4()), SCHEMA)


def _serve(
    work: Callable[[TaskInput], Iterable[Any]],
    encode: Callable[[Iterable[Any]], Iterable[pa.RecordBatch]],
    identity: object,  # Spark shares a cache between equal plans; this makes each its own
    frames: Iterable[pd.DataFrame],
) -> Iterator[pd.DataFrame]:
    with TemporaryFile(dir=scratch_folder(), buffering=SPOOL_BUFFER) as spool:
        task_inputs = (
            task_input
            for task_input in received(frames, spool)
            # Targets alone arrive where there were too few queries to go round.
            if task_input.parts(Role.QUERY) or not task_input.parts(Role.TARGET)
        )
        for batch in filter(len, encode(chain.from_iterable(map(work, task_inputs)))):
            yield batch.to_pandas(types_mapper=pd.ArrowDtype, use_threads=False)
    _freeze_libraries()


@cache
def _freeze_libraries() -> None:
    """Hide the objects that exist by now from the garbage collector.

    PySpark collects garbage after every task, which takes 0.1 s if it walks Numba's objects.
    """
    gc.collect()
    gc.freeze()


def persisted(blocks: DataFrame) -> DataFrame:
    """Cache on disk, which spares the heap, and with lineage, which survives a lost executor."""
    return blocks.persist(StorageLevel.DISK_ONLY)


def only(blocks: DataFrame, kind: Role) -> DataFrame:
    return blocks.where(f"kind = {kind:d}")


def as_queries(blocks: DataFrame, kind: Role) -> DataFrame:
    """The blocks of one role, as the queries of the next step."""
    return only(blocks, kind).withColumn("kind", F.lit(int(Role.QUERY)))


def shuffle_to_tasks(blocks: DataFrame, tasks: int) -> DataFrame:
    """Shuffle each task's blocks to a partition of its own."""
    keys = ",".join(map(str, _partition_keys(blocks.sparkSession, tasks)))
    return blocks.repartition(tasks, F.expr(f"element_at(array({keys}), task + 1)"))


def replicate(blocks: DataFrame, targets: DataFrame, tasks: int) -> DataFrame:
    """Send each task its own blocks and a copy of every target block."""
    copies = targets.selectExpr(
        f"explode(sequence(0, {tasks - 1})) AS task",
        f"{Role.TARGET:d} AS kind",
        "part",
        "offset",
        "data",
    )
    return shuffle_to_tasks(blocks.union(copies), tasks)


def total(blocks: DataFrame, count: int) -> Any:
    """The sum of the `count` summary blocks, or None without any.

    Many summaries are added up in tasks first, so the driver never holds more than a few.
    """
    summaries = only(blocks, Role.SUMMARY)
    if count > MOST_COLLECTED:
        regrouped = _readdressed(summaries, f"int(pmod(hash(part), {MOST_COLLECTED}))")
        summaries = map_blocks(shuffle_to_tasks(regrouped, MOST_COLLECTED), _add_up)
    return _sum_of(summaries.collect())


def total_of_persisted(blocks: DataFrame) -> Any:
    """The sum of one summary in each partition, where their number is not known.

    The first job counts the partitions, and if they are few it brings their summaries too.
    """
    numbered = _readdressed(only(blocks, Role.SUMMARY), "spark_partition_id()")
    rows = numbered.where(f"task < {MOST_COLLECTED} OR offset = 0").collect()
    count = max((row.task for row in rows), default=0) + 1
    return _sum_of(rows) if count <= MOST_COLLECTED else total(blocks, count)


def _readdressed(blocks: DataFrame, task: str) -> DataFrame:
    return blocks.selectExpr(f"{task} AS task", "kind", "part", "offset", "data")


def _sum_of(rows: list[Row]) -> Any:
    frame = pd.DataFrame(rows, columns=["task", "kind", "part", "offset", "data"])
    found = [
        part
        for task_input in received([frame], BytesIO())
        for part in task_input.read(Role.SUMMARY)
    ]
    return reduce(add, found) if found else None


def summed(blocks: DataFrame, measure: Callable[[TaskInput], Any], tasks: int) -> Any:
    """The sum over all tasks of what `measure` returns."""
    return total(
        map_blocks(
            blocks,
            lambda task_input: [Block(0, Role.SUMMARY, task_input.task, measure(task_input))],
        ),
        tasks,
    )


@dataclass(frozen=True)
class TaskResults(Generic[Result]):
    """A result that each task will compute. It is turned into rows, or measured, in that task."""

    blocks: DataFrame
    compute: Callable[[TaskInput], Result]
    tasks: int

    def to_rows(
        self, rows: Callable[[Result], Iterable[pa.RecordBatch]], schema: StructType
    ) -> DataFrame:
        compute = self.compute
        return map_rows(self.blocks, lambda task_input: rows(compute(task_input)), schema)

    def summed(self, measure: Callable[[Result], Any]) -> Any:
        compute = self.compute
        return summed(self.blocks, lambda task_input: measure(compute(task_input)), self.tasks)


def _add_up(task_input: TaskInput) -> Iterator[Block]:
    yield Block(task_input.task, Role.SUMMARY, 0, reduce(add, task_input.read(Role.SUMMARY)))


def default_parallelism(spark: SparkSession) -> int:
    """Spark's default parallelism, asked through a plan since Connect has no SparkContext."""
    with described(spark, "counting cores"):
        return spark.range(2**16).selectExpr("spark_partition_id()").tail(1)[0][0] + 1


def _partition_keys(spark: SparkSession, partitions: int) -> list[int]:
    """For each partition, a key that Spark's hash partitioning sends there.

    Task numbers themselves would collide, and leave a third of the cores idle. `repartitionById`
    would do this, but needs Spark 4.1.
    """
    if partitions not in _PARTITION_KEYS:
        # Spark answers a query on VALUES on the driver, without starting a job.
        placed = spark.sql(
            f"SELECT transform(sequence(0, {40 * partitions}), k -> pmod(hash(k), {partitions})) "
            "FROM VALUES (0)"
        ).collect()[0][0]
        _PARTITION_KEYS[partitions] = np.unique(placed, return_index=True)[1].tolist()
    return _PARTITION_KEYS[partitions]
