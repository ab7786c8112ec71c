"""Calls of the Python API in a session that has already run a job: PLAN, a JSON file.

The plan is a list of [function, keyword arguments]. The first call is the warm-up.
"""

import json
import sys
from pathlib import Path
from time import perf_counter

from pyspark.sql import SparkSession

import sparkcf
from sparkcf.cli.session import spark_session


def item_frames(spark: SparkSession, input: str, output: str) -> None:
    plays = sparkcf.read_interactions(spark, input)
    with sparkcf.ItemKNN(neighbours=100).fit(plays) as model:
        model.neighbours.write.parquet(f"{output}/neighbours")
        model.recommend(plays, n=10).write.parquet(f"{output}/recommendations")


def user_frames(spark: SparkSession, input: str, output: str) -> None:
    with sparkcf.UserKNN(neighbours=50).fit(sparkcf.read_interactions(spark, input)) as model:
        model.neighbours.write.parquet(f"{output}/neighbours")


times = []
with spark_session() as session:
    for name, arguments in json.loads(Path(sys.argv[1]).read_text()):
        started = perf_counter()
        (globals().get(name) or getattr(sparkcf, name))(session, **arguments)
        times.append(perf_counter() - started)
print(json.dumps({"seconds": times[-1], "each": times[1:]}))
