"""Finds out in seconds, and not from a stack trace mid-run, that executors lack a package."""

import re
from collections.abc import Callable

from pyspark.sql import SparkSession

from sparkcf import __version__
from sparkcf.errors import SetupError
from sparkcf.runtime.spark_errors import JVM_ERRORS

LIBRARIES = ("numpy", "pandas", "pyarrow", "numba")
_NO_PYTHON = re.compile(r"Cannot run program .*|Python in worker has different version.*")

# An executor's host, its Python, and what is wrong with each package.
Finding = tuple[str, str, dict[str, str]]


def check_executors(spark: SparkSession) -> None:
    """Raise SetupError unless the executors that are up now can run sparkcf's tasks."""
    context = spark.sparkContext
    if re.fullmatch(r"local(\[.*\])?", str(context.master)):
        return
    tasks = context.defaultParallelism
    try:
        findings = context.parallelize(range(tasks), tasks).map(_probe()).collect()
    except JVM_ERRORS as error:
        if found := _NO_PYTHON.search(str(error)):
            raise SetupError(
                f"The executors cannot start Python: {found[0]}\nSet PYSPARK_PYTHON to a Python "
                "that every executor has, of the driver's minor version. See docs/cluster.md."
            ) from error
        raise
    for host, python, problems in findings:
        if problems:
            raise SetupError(_message(host, python, problems))


def _probe() -> Callable[[int], Finding]:
    """A nested function is pickled whole, so it runs where sparkcf cannot be imported."""
    packages, version = ("sparkcf", *LIBRARIES), __version__

    def probe(_: int) -> Finding:
        import importlib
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
        return socket.gethostname(), sys.executable, problems

    return probe


def _message(host: str, python: str, problems: dict[str, str]) -> str:
    lines = [f"The executor on {host} cannot use:"]
    lines += [f"  {name}: {problem}" for name, problem in problems.items()]
    if missing := [name for name in LIBRARIES if name in problems]:
        lines.append(f"On every worker, run: {python} -m pip install {' '.join(missing)}")
    if "sparkcf" in problems:
        lines.append("Ship sparkcf: `make dist`, then spark-submit --py-files dist/sparkcf.zip.")
    return "\n".join([*lines, "docs/cluster.md has the details."])
