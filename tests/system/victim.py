"""A driver that kills itself before a given change to the file system. See test_kills.py."""

import itertools
import os
import signal
import sys

from pyspark import SparkContext
from pyspark.sql import SparkSession

from sparkcf.publishing.file_system import FileSystem
from sparkcf.publishing.hadoop_folder import HadoopFolder
from sparkcf.publishing.recovery import recover
from tests.publishing.helpers import DAY_2, ITEMS, USERS, publish


def die_before(point):
    """`point` is the number of a step, or the end of a path that it changes."""
    steps = itertools.count()

    def mortal(method):
        def step(storage, path, *more):
            if str(next(steps)) == point or (not point.isdigit() and path.endswith(point)):
                os.kill(os.getpid(), signal.SIGKILL)
            return method(storage, path, *more)

        return step

    for name in ("touch", "write_bytes", "make_folder", "rename", "delete"):
        setattr(FileSystem, name, mortal(getattr(FileSystem, name)))


def borrowed_session():
    SparkContext._ensure_initialized()
    jvm = SparkContext._jvm
    running = jvm.JavaSparkContext(jvm.org.apache.spark.SparkContext.getOrCreate())
    return SparkSession(SparkContext("local", "victim", jsc=running))


if __name__ == "__main__":
    point, task, output, *users = sys.argv[1:]
    spark = borrowed_session()
    die_before(point)
    if task == "recover":
        recover(HadoopFolder(spark, output))
    else:
        publish(spark, output, DAY_2, int(users[0]), (ITEMS, USERS))
    os._exit(0)  # an orderly exit would tidy up the borrowed session
