"""The Spark session of a command. Whatever the user has configured is left as it is."""

import os
import socket
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from tempfile import TemporaryFile
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import pyspark
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException, PySparkRuntimeError
from pyspark.sql import SparkSession

from sparkcf import __version__
from sparkcf.cli.interrupts import interruptible
from sparkcf.cli.local_spark import local_settings, user_has_configured_spark, warm_workers
from sparkcf.cli.machine import this_machine
from sparkcf.cli.versions import check_versions, find_java
from sparkcf.errors import SettingsError, SetupError, TryAgainError

CONNECT_PORT = 15002
CONNECT_SECONDS = 20

DEFAULTS = {
    "spark.log.level": "WARN",
    "spark.ui.showConsoleProgress": "false",
    # Every shuffle has an explicit number of tasks, so replanning between stages only costs time.
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "32768",
    "spark.sql.execution.arrow.maxBytesPerBatch": str(4 << 20),
    "spark.sql.legacy.parquet.nanosAsLong": "true",  # as pandas writes times
    "spark.broadcast.UDFCompressionThreshold": "65536",
    "spark.shuffle.file.buffer": "256k",
    "spark.buffer.size": str(1 << 20),
}
LOCAL_DEFAULTS = {
    "spark.log.level": "OFF",
    "spark.ui.enabled": "false",
    "spark.sql.ui.explainMode": "simple",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    # Nothing crosses a network, and blocks are already packed.
    "spark.shuffle.compress": "false",
    "spark.broadcast.compress": "false",
    "spark.rdd.compress": "false",
}
SPARKS_REDACTION = "(?i)secret|password|token|access[.]?key"


@contextmanager
def spark_session(
    hive: bool = False, verbose: bool = False, remote: str | None = None
) -> Iterator[SparkSession]:
    """The session that is already running, as on Databricks, or else a new one.

    `remote` is the address of a Spark Connect server. `hive` asks for Hive's catalog.
    """
    if remote is None and (running := _running_session()):
        yield running
    elif address := remote or os.environ.get("SPARK_REMOTE"):
        with _connected(address) as spark:
            yield spark
    else:
        with _started(hive, verbose) as spark:
            yield spark


def _running_session() -> SparkSession | None:
    try:
        return SparkSession.active()
    except PySparkRuntimeError:
        return None


@contextmanager
def _connected(address: str) -> Iterator[SparkSession]:
    _check_server(address)
    try:
        spark = SparkSession.builder.remote(address).getOrCreate()
    except ImportError as error:
        raise SetupError(
            f"Spark Connect needs its client. Run `pip install 'pyspark[connect]'`. {error}"
        ) from None
    try:
        with interruptible(spark.interruptAll):
            yield spark
    finally:
        spark.stop()


def _check_server(address: str) -> None:
    """Fail in seconds where Spark's client would retry in silence for ten minutes.

    No message has the whole address, which may hold a token.
    """
    if address.startswith("local"):  # PySpark starts a server of its own
        return
    try:
        parts = urlsplit(address.partition(";")[0])
        host, port = parts.hostname, parts.port or CONNECT_PORT
    except ValueError:
        host = None
    if not host or parts.scheme != "sc":
        raise SettingsError("--remote and SPARK_REMOTE must look like sc://host:15002.")
    if "https" in getproxies() and not proxy_bypass(host):  # only the proxy can reach it
        return
    try:
        socket.create_connection((host, port), CONNECT_SECONDS).close()
    except OSError as error:
        raise TryAgainError(
            f"Cannot reach Spark Connect at {host}:{port}: {error}. Check the address, or try "
            "again when the server is up."
        ) from None


@contextmanager
def _started(hive: bool, verbose: bool) -> Iterator[SparkSession]:
    if not hasattr(pyspark, "SparkContext"):
        raise SetupError("This PySpark is only a Spark Connect client. Give --remote sc://HOST.")
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ  # by spark-submit, whose JVM is up already
    ours = not user_has_configured_spark()
    java, machine = find_java(), this_machine()
    check_versions(pyspark.__version__, java.major)
    os.environ.setdefault("SPARK_DRIVER_MEMORY", f"{machine.heap_megabytes}m")
    with ExitStack() as stack:
        own_settings = stack.enter_context(local_settings(java, machine)) if ours else None
        with nullcontext() if verbose or submitted else _output_hidden():
            conf = _with_defaults(own_settings, hive, verbose)
            spark = SparkSession.builder.config(conf=conf).getOrCreate()
        if ours:
            warm_workers(spark)
        else:
            # Our own JVM stops when this process does, and stop() would idle for up to a second.
            stack.callback(spark.stop)
        with interruptible(lambda: _cancel_jobs(spark.sparkContext)):
            yield spark


def _with_defaults(own: Mapping[str, str] | None, hive: bool, verbose: bool) -> "pyspark.SparkConf":
    """The settings of our `own` local Spark, or else the user's, with defaults for the rest."""
    if own is None:
        # This call connects to the JVM, without which SparkConf cannot see the user's settings.
        pyspark.SparkContext.setSystemProperty("sparkcf.version", __version__)
    conf = pyspark.SparkConf().setAll(list((own or {}).items()))
    defaults = DEFAULTS | ({"spark.sql.catalogImplementation": "hive"} if hive else {})
    if (conf.get("spark.master") or "local").partition("[")[0] == "local":
        defaults |= LOCAL_DEFAULTS
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # python3 may lack the libraries
    for key, value in (defaults | ({"spark.log.level": "INFO"} if verbose else {})).items():
        conf.setIfMissing(key, value)
    if own is None:
        # Spark's UI and event log have spark-submit's command line, and so any JDBC URL in it.
        hidden = conf.get("spark.redaction.regex", SPARKS_REDACTION)
        conf.set("spark.redaction.regex", f"{hidden}|jdbc:")
    return conf


@contextmanager
def _output_hidden() -> Iterator[None]:
    """A JVM started in this block prints to a file, which is shown only if Spark does not start."""
    with TemporaryFile() as output, ExitStack() as restore:
        for descriptor in (1, 2):  # the JVM inherits them
            saved = os.dup(descriptor)
            restore.callback(os.close, saved)
            restore.callback(os.dup2, saved, descriptor)
            os.dup2(output.fileno(), descriptor)
        try:
            yield
        except (Py4JError, PySparkException) as error:
            output.seek(0)
            lines = f"{error}\n{output.read().decode(errors='replace')}".splitlines()
            said = [line[:300] for line in lines if line.strip() and not line.startswith("\t")]
            advice = "Spark did not start. --verbose shows its whole log."
            raise SetupError("\n".join([advice, *said[:8]])) from None


def _cancel_jobs(context: "pyspark.SparkContext") -> None:
    """Wait for the tasks to end too, or one might write into a folder that was cleaned up."""
    tracker = context.statusTracker()
    stages = tracker.getActiveStageIds()
    context.cancelAllJobs()
    while any(info and info.numActiveTasks for info in map(tracker.getStageInfo, stages)):
        time.sleep(0.05)
