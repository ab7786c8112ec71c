"""Checks before a job starts that the executors have the packages that its tasks need."""

import json
import re
from collections.abc import Callable

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from sparkcf import __version__
from sparkcf.errors import SetupError
from sparkcf.runtime.progress import described
from sparkcf.runtime.spark_errors import JVM_ERRORS

LIBRARIES = ("numpy", "pandas", "pyarrow", "numba")
_NO_PYTHON = re.compile(r"Cannot run program .*|Python in worker has different version.*")
_PROBES = 1024  # Spark spreads a range over all its cores


def check_executors(spark: SparkSession) -> None:
    """Raise SetupError unless the executors that are up now can run sparkcf's tasks."""
    # A Spark Connect server has a Python of its own, even if it runs in local mode.
    is_connect = not isinstance(spark, SparkSession)
    if not is_connect and re.fullmatch(r"local(\[.*\])?", str(spark.conf.get("spark.master"))):
        return
    # Not an Arrow UDF, which could not even start without the libraries that it asks about.
    probe = F.udf(_probe(), "string", useArrow=False)
    try:
        with described(spark, "checking the executors' packages"):
            findings = spark.range(_PROBES).select(probe("id")).collect()
    except JVM_ERRORS as error:
        if found := _NO_PYTHON.search(str(error)):
            raise SetupError(
                f"The executors cannot start Python: {found[0]}\nSet PYSPARK_PYTHON to a Python "
                "that every executor has, of the driver's minor version. See docs/cluster.md."
            ) from error
        raise
    for (finding,) in findings:
        host, python, problems = json.loads(finding)
        if problems:
            raise SetupError(_message(host, python, problems, is_connect))


def _probe() -> Callable[[int], str]:
    """A function that reports its host, its Python and what is wrong with each package, as JSON.

    It is nested, and so pickled whole, because it must run where sparkcf cannot be imported.
    """
    packages, version = ("sparkcf", *LIBRARIES), __version__

    def probe(_: int) -> str:
        import importlib
        import json
        import socket
        import sys

        problems = {}
        for name in packages:
            try:
                module = importlib.import_module(name)
                if name == "sparkcf" and module.__version__ != version:
                    problems[name] = f"it is version {module.__version__}, the driver's {version}"
            except Exception as error:  # a broken install can raise anything
                problems[name] = str(error).strip().partition("\n")[0]
        return json.dumps([socket.gethostname(), sys.executable, problems])

    return probe


def _message(host: str, python: str, problems: dict[str, str], is_connect: bool) -> str:
    lines = [f"The executor on {host} cannot use:"]
    lines += [f"  {name}: {problem}" for name, problem in problems.items()]
    if missing := [name for name in LIBRARIES if name in problems]:
        lines.append(f"On every worker, run: {python} -m pip install {' '.join(missing)}")
    if "sparkcf" in problems and is_connect:
        lines.append("Install sparkcf there, or call spark.addArtifact(ZIP, pyfile=True) first.")
    elif "sparkcf" in problems:
        lines.append("Ship sparkcf: `make dist`, then spark-submit --py-files dist/sparkcf.zip.")
    return "\n".join([*lines, "docs/cluster.md has the details."])
