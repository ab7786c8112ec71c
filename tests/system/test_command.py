"""The command as a process of its own, on the local Spark that it starts."""

import signal
import subprocess
import sys

import pytest

from sparkcf.publishing import layout
from tests.system.processes import (
    PATIENCE,
    QUICK_JVM,
    ROOT,
    SPARK_BIN,
    environment,
    finished,
    started,
    wait_for,
)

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


def test_under_spark_submit_the_sites_settings_win_and_no_url_is_logged(tmp_path):
    events = tmp_path / "events"
    events.mkdir()
    (tmp_path / "spark-defaults.conf").write_text(
        f"spark.eventLog.enabled true\nspark.eventLog.dir {events}\nspark.eventLog.compress false\n"
        "spark.eventLog.rolling.enabled false\nspark.sql.adaptive.enabled true\n"
        "spark.redaction.regex private\nspark.site.private hunter1\n"
    )
    program = tmp_path / "job.py"
    program.write_text("from sparkcf.cli.session import spark_session\nwith spark_session(): pass")
    submit = [SPARK_BIN / "spark-submit", "--driver-java-options", QUICK_JVM, program]
    env = environment(PYTHONPATH=ROOT, SPARK_CONF_DIR=tmp_path)
    assert finished([*submit, "jdbc:db://host?key=hunter2"], tmp_path / "log", env=env)[0] == 0
    (logged,) = (file.read_text() for file in events.glob("local-*"))
    assert '"spark.sql.adaptive.enabled":"true"' in logged
    assert '"spark.sql.constraintPropagation.enabled":"false"' in logged
    assert "hunter" not in logged
