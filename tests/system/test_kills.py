"""kill -9 before every step that a publication takes on the file system.

Each victim is a real driver process. They share this suite's JVM, which holds no state of the
publication, so that a hundred of them cost no more than a few whole runs.
"""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from sparkcf.publishing import layout
from sparkcf.publishing.hadoop_folder import HadoopFolder
from sparkcf.publishing.recovery import recover
from tests.publishing.helpers import DAY_1, DAY_2, ITEMS, USERS, latest, publish, users_by_date
from tests.system.processes import ROOT

pytestmark = pytest.mark.system

TABLES = (ITEMS, USERS)
FIRST, OLD, NEW = [0, 1], [0, 1, 2, 3], [0, 1, 2]


def was_killed(spark, step, *task):
    gateway = spark.sparkContext._gateway.gateway_parameters
    env = {"PYSPARK_GATEWAY_PORT": str(gateway.port), "PYSPARK_GATEWAY_SECRET": gateway.auth_token}
    command = [sys.executable, "-m", "tests.system.victim", str(step), *map(str, task)]
    code = subprocess.run(command, cwd=ROOT, env=os.environ | env).returncode
    assert code in (0, -signal.SIGKILL)
    return code != 0


def state(output):
    """What readers see of the second day, after checking that they see nothing partial."""
    seen = [users_by_date(output, table) for table in TABLES]
    assert all(table[DAY_1] == FIRST for table in seen)
    second = [table.get(DAY_2) for table in seen]
    assert all(users in (OLD, NEW, None) for users in second)
    assert (output / layout.record_path(latest(output))).exists()
    record = output / layout.record_path(DAY_2)
    if not record.exists():
        return "incomplete"
    assert second == [list(range(json.loads(record.read_text())["users"]))] * len(TABLES)
    return "old" if second[0] == OLD else "new"


@pytest.fixture(scope="module")
def published(spark, tmp_path_factory):
    output = tmp_path_factory.mktemp("published")
    publish(spark, output, DAY_1, len(FIRST), TABLES)
    publish(spark, output, DAY_2, len(OLD), TABLES)
    return output


def test_a_kill_at_every_step(spark, published, tmp_path):
    history = []
    for step in itertools.count():
        output = shutil.copytree(published, tmp_path / str(step))
        if not was_killed(spark, step, "publish", output, len(NEW)):
            break
        at_death = state(output)
        read = shutil.copytree(output, tmp_path / f"{step}-read")
        recover(HadoopFolder(spark, str(read)))
        history.append((at_death, state(read)))
        assert history[-1] != ("incomplete", "new") or latest(read) == DAY_2

        publish(spark, output, DAY_2, len(NEW), TABLES)
        assert (state(output), latest(output)) == ("new", DAY_2)
        assert sorted(path.name for path in output.iterdir()) == [
            layout.LATEST_FILE,
            layout.RUNS,
            *TABLES,
        ]

    assert len(history) > 20
    assert [phase for phase, _ in itertools.groupby(history)] == [
        ("old", "old"),
        ("old", "new"),
        ("incomplete", "new"),
        ("new", "new"),
    ]


def test_recovery_can_be_killed_too(spark, published, tmp_path):
    output = shutil.copytree(published, tmp_path / "out")
    assert was_killed(spark, "journal.1.json", "publish", output, len(NEW))
    deaths = 0
    while was_killed(spark, 4, "recover", output) and state(output) == "incomplete":
        deaths += 1
        assert deaths < 30
    assert deaths > 1
    assert state(output) == "new"
