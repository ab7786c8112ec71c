"""Every script of jobs/, through spark-submit, against the same job in local mode."""

import os
import signal
import tomllib

import pandas as pd
import pytest

import sparkcf
from sparkcf.publishing import layout
from sparkcf.runtime.executors import LIBRARIES
from tests.publishing.helpers import DAY_1, ITEMS, USERS
from tests.system.cluster import logged, python_with, running_cluster
from tests.system.processes import PATIENCE, ROOT, finished, started, wait_for
from tests.system.results import assert_same_results, rows

pytestmark = pytest.mark.system

TABLES_OF = {
    "item_neighbours.py": [layout.ITEM_NEIGHBOURS],
    "item_scores.py": [layout.ITEM_NEIGHBOURS, ITEMS],
    "ubcf.py": [layout.USER_NEIGHBOURS, USERS],
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture
def command(cluster, plays, tmp_path):
    def build(job, *flags, output="out", **options):
        common = ("--input", plays, "--output", tmp_path / output, "--run-date", DAY_1)
        return cluster.submit(job, *common, *flags, events=tmp_path / "events", **options)

    return build


@pytest.fixture
def succeed(command, tmp_path):
    def submit(job, *flags, **options):
        code, _ = finished(command(job, *flags, **options), tmp_path / "log")
        assert code == 0
        tasks = logged(tmp_path / "events", "SparkListenerTaskEnd")
        assert {task["Task Info"]["Executor ID"] for task in tasks} == {"0", "1"}
        assert {task["Task End Reason"]["Reason"] for task in tasks} == {"Success"}

    return submit


def test_no_script_is_left_out():
    scripts = {path.name for path in (ROOT / "jobs").glob("*.py")}
    assert scripts == {*TABLES_OF, "run.py", "recommend.py", "evaluate.py", "tune.py"}


@pytest.mark.parametrize("job", TABLES_OF)
def test_fitting(succeed, local_run, tmp_path, job):
    # Not even root can make a folder under this home. One job tries it, since it must compile.
    succeed(job, home="/dev/null" if job == "item_scores.py" else None)
    assert_same_results(tmp_path / "out", local_run, DAY_1, TABLES_OF[job])


def test_recommending(succeed, local_run, tmp_path):
    succeed("recommend.py", "--model", local_run)
    for table in (ITEMS, USERS):
        assert rows(tmp_path / "out" / table).equals(rows(local_run / table))


def test_evaluating(succeed, spark, plays, tmp_path):
    succeed("evaluate.py", "--models", "item")
    sparkcf.evaluate(spark, plays, tmp_path / "local", models="item", run_date=DAY_1)
    tables = [rows(tmp_path / name / layout.EVALUATION) for name in ("out", "local")]
    pd.testing.assert_frame_equal(*tables, rtol=1e-12)


def test_tuning(succeed, spark, plays, tmp_path):
    # A budget that allows only the first trial, so that the clock cannot change the answer.
    succeed("tune.py", "--models", "item", "--set", "tune.seconds=0.001", output="best.toml")
    local = tmp_path / "local.toml"
    found = sparkcf.tune(spark, plays, local, models="item", settings={"tune.seconds": 0.001})
    assert (tmp_path / "best.toml").read_text() == local.read_text()
    assert tomllib.loads(local.read_text()) == found["recipe"]


def test_killing_an_executor_changes_no_row(cluster, command, local_run, tmp_path):
    many_tiles = ("--set", "engine.block_size=4000")
    with started(command("run.py", *many_tiles), tmp_path / "log") as job:
        # By now executors hold cached blocks and shuffle files, and are writing a table.
        wait_for(lambda: list(tmp_path.glob(f"out/_staging.*/new.{ITEMS}")), job)
        os.kill(cluster.executor_pids()[0], signal.SIGKILL)
        assert job.wait(PATIENCE) == 0
    assert logged(tmp_path / "events", "SparkListenerExecutorRemoved")
    assert_same_results(tmp_path / "out", local_run, DAY_1)


def test_executors_that_lack_packages_say_what_to_install(command, tmp_path):
    python = python_with(tmp_path / "python", set(LIBRARIES) - {"numba"})
    code, printed = finished(command("run.py", python=python, ship=False), tmp_path / "log")
    assert code == 2
    assert f"{python} -m pip install numba\n" in printed
    assert "--py-files dist/sparkcf.zip" in printed
    assert "Traceback" not in printed
    assert len(logged(tmp_path / "events", "SparkListenerJobStart")) == 1
    assert not (tmp_path / "out").exists()
