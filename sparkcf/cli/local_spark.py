"""The Spark that a command starts on this machine, when the user has configured none."""

import gc
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any

from pyspark.sql import SparkSession

from sparkcf.cli.class_archive import COLLECTOR, ClassArchive, spark_jars
from sparkcf.cli.machine import Machine
from sparkcf.cli.versions import Java
from sparkcf.runtime.progress import described

JVM_OPTIONS = (
    COLLECTOR,
    "-XX:MetaspaceSize=256m",  # or loading Spark's classes sets off four full collections
    # Optimise only the code that runs for every row. The rest costs more to compile than it wins.
    "-XX:Tier4InvocationThreshold=100000 -XX:Tier4MinInvocationThreshold=10000",
    "-XX:Tier4CompileThreshold=300000 -XX:Tier4BackEdgeThreshold=400000",
)
_JVM_VARIABLES = ("SPARK_SUBMIT_OPTS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")


def user_has_configured_spark() -> bool:
    """Whether there may be a cluster, or settings that ours would override."""
    folder = os.environ.get("SPARK_CONF_DIR") or Path(os.environ.get("SPARK_HOME", "/"), "conf")
    named = {"MASTER", "PYSPARK_SUBMIT_ARGS", "PYSPARK_GATEWAY_PORT"} & os.environ.keys()
    return bool(named) or Path(folder, "spark-defaults.conf").exists()


@contextmanager
def local_settings(java: Java, machine: Machine) -> Iterator[dict[str, str]]:
    """The settings to start Spark with, for a job that runs inside this block."""
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")  # a laptop's name may not resolve
    settings = {"spark.app.name": "sparkcf", "spark.master": f"local[{machine.tasks}]"}
    if any("-XX:" in os.environ.get(name, "") for name in _JVM_VARIABLES):
        yield settings  # the user tunes the JVM, and two collectors would stop it from starting
        return
    archive = ClassArchive(java, spark_jars())
    with archive.jvm_options() as archive_options:
        yield settings | {
            "spark.driver.extraClassPath": archive.class_path,
            "spark.driver.extraJavaOptions": " ".join([*JVM_OPTIONS, archive_options]),
        }


def warm_workers(spark: SparkSession) -> None:
    """Have the Python workers import their libraries while the driver plans its first query."""

    def import_libraries(batches: Iterator[Any]) -> Iterator[Any]:
        import_module("sparkcf.models.fitter")
        gc.freeze()  # a worker collects garbage after every task, and would walk all of these
        yield from batches

    def run() -> None:
        # A fault is left for the job's own tasks to report.
        with suppress(Exception), described(spark, "starting the Python workers"):
            tasks = spark.sparkContext.defaultParallelism
            spark.range(0, tasks, 1, tasks).mapInArrow(import_libraries, "id long").collect()

    # A job that fails at once exits in the middle of that call, which py4j would log.
    logging.root.addHandler(logging.NullHandler())
    Thread(target=run, daemon=True).start()
