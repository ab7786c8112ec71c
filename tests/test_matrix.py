import pickle
import random
from contextlib import suppress
from io import BytesIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sparkcf import InputError, read_interactions
from sparkcf.kernels.sparse import Csr
from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import (
    BATCH_BYTES,
    LARGE_ARRAY_BYTES,
    SCHEMA,
    Block,
    Role,
    packed,
    received,
)
from sparkcf.matrix.planning import assign_tasks


def test_blocks_arrive_whole_from_fragments_in_any_order():
    contents = {
        (task, part): random.Random(part).randbytes(30_000) for task in (0, 3) for part in (1, 2)
    }
    batches = packed(Block(task, Role.QUERY, part, data) for (task, part), data in contents.items())
    rows = pd.concat(batch.to_pandas() for batch in batches).sample(frac=1, random_state=0)
    task_inputs = received([rows[:5], rows[5:]], BytesIO())
    assert {
        (box.task, part): box.open(part) for box in task_inputs for part in box.parts()
    } == contents


def test_large_arrays_arrive_whole_and_writable_among_small_ones():
    rng = np.random.default_rng(0)
    sizes = (0, 3, LARGE_ARRAY_BYTES // 8, 5, BATCH_BYTES // 8 + 1)
    arrays = [*map(rng.random, sizes), rng.random((400, 400)).T, rng.random(400_000)[::2]]
    ids = pa.array(map(str, range(300_000)))
    batches = packed([Block(0, Role.QUERY, 0, (arrays, ids))])
    rows = pd.concat(batch.to_pandas() for batch in batches).sample(frac=1, random_state=0)
    [task_input] = received([rows[:100], rows[100:]], BytesIO())
    arrived, arrived_ids = task_input.open(0)
    assert arrived_ids == ids
    for got, sent in zip(arrived, arrays, strict=True):
        assert np.array_equal(got, sent)
        assert got.flags.writeable


@pytest.mark.parametrize("value", [1.0, 255.0, 256.0, 70_000.0, -1.0, 0.1, 2.0**24 + 1, 1e300])
def test_values_travel_without_loss(value):
    matrix = Csr(np.array([0, 200]), np.arange(200, dtype=np.int32) * 2**23 + 1, np.ones(200))
    matrix.data[101] = value
    arrived = pickle.loads(pickle.dumps(matrix))
    assert arrived.data.tolist() == matrix.data.tolist()
    assert arrived.indices.tolist() == matrix.indices.tolist()


@pytest.mark.parametrize("task_count", [2, 7])
def test_each_task_gets_a_partition_of_its_own(spark, task_count):
    blocks = tasks.shuffle_to_tasks(
        spark.range(task_count).selectExpr("int(id) AS task"), task_count
    )
    placed = blocks.selectExpr("task", "spark_partition_id()").collect()
    assert sorted(map(tuple, placed)) == [(task, task) for task in range(task_count)]


@pytest.mark.parametrize("partitions", [tasks.MOST_COLLECTED, tasks.MOST_COLLECTED + 1])
def test_summaries_of_any_number_of_partitions_add_up(spark, partitions):
    def summarise(batches):
        for batch in batches:
            number = batch[0][0].as_py()
            yield from packed([Block(0, Role.SUMMARY, number, np.full(5000, number + 1))])

    blocks = spark.range(partitions, numPartitions=partitions).mapInArrow(summarise, SCHEMA)
    assert set(tasks.total_of_persisted(blocks)) == {sum(range(partitions + 1))}


@pytest.mark.parametrize("limit", [None, "12345"])
@pytest.mark.parametrize("row", ["1,a,1", "1,a,many"])
def test_a_scan_leaves_the_sessions_settings_as_they_were(spark, tmp_path, limit, row):
    key = "spark.sql.execution.arrow.maxBytesPerBatch"
    (plays := tmp_path / "plays.csv").write_text(f"user,item,value\n2,b,3\n{row}\n")
    if limit:
        spark.conf.set(key, limit)
    with suppress(InputError):
        read_interactions(spark, plays)
    afterwards = spark.conf.get(key, None)
    spark.conf.unset(key)
    assert afterwards == limit


def test_skewed_work_is_dealt_evenly():
    work = 1e6 / np.arange(20, 50_000)
    shares = np.bincount(assign_tasks(work, 8), work)
    assert shares.max() / shares.mean() < 1.05
