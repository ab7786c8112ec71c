"""Whole jobs through a Spark Connect server that has Hive's catalog, from clients with no JVM."""

import sys

import pandas as pd
import pytest

from sparkcf.publishing import layout
from tests.publishing.helpers import DAY_1, DAY_2, ITEMS, USERS
from tests.system.processes import (
    QUICK_JVM,
    ROOT,
    SPARK_BIN,
    environment,
    finished,
    free_port,
    started,
    wait_for,
)
from tests.system.results import rows

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    port, log = free_port(), tmp_path_factory.mktemp("connect") / "server.log"
    server = [
        *(SPARK_BIN / "spark-submit", "--master", "local[2]", "--driver-java-options", QUICK_JVM),
        *("--class", "org.apache.spark.sql.connect.service.SparkConnectServer"),
        *("--conf", "spark.connect.grpc.binding.address=127.0.0.1"),
        *("--conf", f"spark.connect.grpc.binding.port={port}"),
        *("--conf", "spark.sql.catalogImplementation=hive"),
        *("--conf", "spark.sql.shuffle.partitions=2"),
        *("--conf", "spark.ui.enabled=false"),
    ]
    with started(server, log, env=environment(PYTHONPATH=ROOT)) as process:
        wait_for(lambda: "Spark Connect server started" in log.read_text(), process)
        yield f"sc://127.0.0.1:{port}"


def test_jobs_publish_to_a_database_and_models_load_from_it(address, plays, local_run, tmp_path):
    def python(*arguments):
        env = environment(PYTHONPATH=ROOT)
        return finished([sys.executable, *arguments], tmp_path / "log", env=env)

    def command(job, source, output, *flags, day=DAY_1):
        places = ("--input", source, "--output", output, "--run-date", day)
        return python("-m", "sparkcf", job, "--remote", address, *places, *flags)

    assert command("run", plays, "table:music")[0] == 0
    assert command("recommend", plays, "table:today", "--model", "table:music")[0] == 0
    assert command("evaluate", plays, "table:music", "--models", "item")[0] == 0
    pd.read_csv(plays).head(500).to_csv(tmp_path / "few.csv", index=False)
    assert command("run", tmp_path / "few.csv", "table:music", day=DAY_2)[0] == 3
    code, printed = command("run", plays, tmp_path / "folder")
    assert (code, "table:DATABASE" in printed) == (2, True)

    assert python(ROOT / "tests/system/connect_client.py", address, plays)[0] == 0
    copies = {table: ["fitted", "music"] for table in layout.RESULTS}
    copies[ITEMS] += ["today", "loaded"]
    copies[USERS] += ["today"]
    for table, sources in copies.items():
        expected = rows(local_run / layout.partition(table, DAY_1))
        for source in sources:
            found = rows(tmp_path / f"{source}.{table}")
            pd.testing.assert_frame_equal(found, expected, check_exact=True)
    assert "ndcg" in set(rows(tmp_path / "music.evaluation").metric)
    assert list(rows(tmp_path / "music.sparkcf_runs").run_date) == [DAY_1]
