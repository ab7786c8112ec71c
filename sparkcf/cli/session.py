"""The Spark session of a command. Whatever the user has configured is left as it is."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from threading import Thread

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from sparkcf.errors import SetupError

JAVA_REMEDY = (
    "Install Java 17 or later (apt install default-jre-headless, brew install openjdk@17)."
)

MEGABYTES_PER_TASK = 2560  # at the default engine.block_size, with its share of the heap

DEFAULTS = {
    "spark.app.name": "sparkcf",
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
    "spark.shuffle.checksum.enabled": "false",
    "spark.broadcast.compress": "false",
    "spark.rdd.compress": "false",
    "spark.sql.shuffle.orderIndependentChecksum.enableFullRetryOnMismatch": "false",
}
JVM_OPTIONS = (
    "-XX:+UseParallelGC",
    "-XX:MetaspaceSize=256m",  # or loading Spark's classes sets off four full collections
    # Optimise only the code that runs for every row. The rest costs more to compile than it wins.
    "-XX:Tier4InvocationThreshold=100000 -XX:Tier4MinInvocationThreshold=10000",
    "-XX:Tier4CompileThreshold=300000 -XX:Tier4BackEdgeThreshold=400000",
    # The JVM loads only jars that the user installed, and checking them is a fifth of its start.
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote",
    "-Darrow.enable_unsafe_memory_access=true -Darrow.enable_null_check_for_get=false",
)


@contextmanager
def spark_session(hive: bool = False, verbose: bool = False) -> Iterator[SparkSession]:
    if running := SparkSession.getActiveSession():
        yield running
        return
    if "PYSPARK_GATEWAY_PORT" not in os.environ:  # which spark-submit sets
        _launch_jvm(verbose)
    SparkContext._ensure_initialized()
    conf = SparkConf()
    defaults = DEFAULTS | ({"spark.sql.catalogImplementation": "hive"} if hive else {})
    if (conf.get("spark.master") or "local").partition("[")[0] == "local":
        defaults |= LOCAL_DEFAULTS | _local_workers(conf)
    for key, value in (defaults | ({"spark.log.level": "INFO"} if verbose else {})).items():
        conf.setIfMissing(key, value)
    spark = SparkSession.builder.config(conf=conf).getOrCreate()
    starter = Thread(target=_start_workers, args=(spark,), daemon=True)
    if "spark.python.daemon.module" in defaults:
        starter.start()
    try:
        yield spark
    finally:
        if starter.is_alive():  # or py4j would print its error after ours
            starter.join(30)
        # Stopping PySpark's idle accumulator thread would wait out its one-second poll.
        spark.sparkContext._accumulatorServer = None  # type: ignore[assignment]
        spark.stop()


def _start_workers(spark: SparkSession) -> None:
    """They import their libraries while the driver, on one core, still loads Spark SQL."""
    with suppress(Exception):  # the job's own tasks will report it
        spark.range(1, numPartitions=1).mapInArrow(lambda batches: batches, "id long").collect()


def _local_workers(conf: SparkConf) -> dict[str, str]:
    """Spark would start whichever python3 is on PATH, which may lack the libraries."""
    if os.environ.setdefault("PYSPARK_PYTHON", sys.executable) != sys.executable:
        return {}
    installed = Path(__file__).is_file() and not conf.get("spark.submit.pyFiles")
    return {"spark.python.daemon.module": "sparkcf.cli.daemon"} if installed else {}


def _user_has_configured_spark() -> bool:
    """Then there may be a cluster, or JVM options that would clash with ours."""
    folder = os.environ.get("SPARK_CONF_DIR") or Path(os.environ.get("SPARK_HOME", "/"), "conf")
    named = {"MASTER", "PYSPARK_SUBMIT_ARGS"} & os.environ.keys()
    return bool(named) or Path(folder, "spark-defaults.conf").exists()


def _launch_jvm(verbose: bool) -> None:
    java_home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(java_home, "bin")) if java_home else None):
        where = f"in JAVA_HOME ({java_home})" if java_home else "on PATH"
        raise SetupError(f"There is no java {where}. {JAVA_REMEDY}")
    # Blocks are in Python and on disk, so the JVM needs little. spark-defaults.conf overrides this.
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 20
    cores, affordable = os.cpu_count() or 1, max(memory // MEGABYTES_PER_TASK, 1)
    os.environ.setdefault("SPARK_DRIVER_MEMORY", f"{1024 + 512 * min(cores, affordable)}m")
    if not _user_has_configured_spark():
        os.environ.setdefault("SPARK_SUBMIT_OPTS", " ".join(JVM_OPTIONS))
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")  # a laptop's name may not resolve
        if affordable < cores:
            os.environ["MASTER"] = f"local[{affordable}]"
    with TemporaryFile() as noise:
        try:
            gateway = launch_gateway(popen_kwargs={} if verbose else {"stderr": noise})
        except PySparkRuntimeError:
            noise.seek(0)
            said = noise.read(600).decode(errors="replace").strip()
            raise SetupError(f"Spark did not start. {JAVA_REMEDY}\n{said}") from None
    SparkContext._ensure_initialized(gateway=gateway)
