"""The command as a process of its own, on the local Spark that it starts."""

import signal
import subprocess
import sys

import pytest

from sparkcf.publishing import layout
from tests.system.processes import PATIENCE, ROOT, environment, finished, started, wait_for

pytestmark = pytest.mark.system


def job(plays, output):
    return [sys.executable, "-m", "sparkcf", "run", "--input", plays, "--output", output]


def test_ctrl_c_gives_one_line_and_cleans_up(plays, tmp_path):
    out, log = tmp_path / "out", tmp_path / "log"
    with started(job(plays, out), log, env=environment(PYTHONPATH=ROOT)) as process:
        wait_for(lambda: list(out.glob(f"**/*{layout.ITEM_RECOMMENDATIONS}*")), process)
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130
    unexpected = [line for line in log.read_text().splitlines() if not line[:2].isdigit()]
    assert unexpected == ["", "Interrupted before the command was done."]
    assert [path for path in out.rglob("*") if path.is_file()] == []


def test_the_first_job_makes_the_class_archive_that_later_jobs_load(plays, tmp_path):
    from numba import config

    cache, loaded = tmp_path / "my cache", tmp_path / "loaded"
    kernels = config.CACHE_DIR or environment().get("XDG_CACHE_HOME") or cache.home() / ".cache"
    env = environment(PYTHONPATH=ROOT, XDG_CACHE_HOME=cache, NUMBA_CACHE_DIR=kernels)
    first = [*job(plays, tmp_path / "out"), "--models", "item", "--neighbours-only"]
    assert finished(first, tmp_path / "log", env=env)[0] == 0
    subprocess.run([sys.executable, "-m", "sparkcf.cli.class_archive"], env=env, check=True)
    assert sorted(path.suffix for path in cache.glob("sparkcf/java/*")) == [".classes", ".jsa"]

    env["SPARK_SUBMIT_OPTS"] = f"-Xlog:class+load:file={loaded}"
    code, printed = finished(job("missing.csv", tmp_path / "out"), tmp_path / "log", env=env)
    assert (code, "Traceback" in printed) == (2, False)
    assert "org.apache.spark.SparkContext source: shared objects file" in loaded.read_text()
