import sys

import pandas as pd
import pytest

from sparkcf.publishing import layout
from sparkcf.publishing.sink import KEYS
from tests.publishing.helpers import DAY_1
from tests.system.processes import (
    QUICK_JVM,
    ROOT,
    SPARK_BIN,
    finished,
    free_port,
    started,
    wait_for,
)
from tests.system.results import rows

pytestmark = pytest.mark.system


def test_fit_and_recommend_through_spark_connect(plays, local_run, tmp_path):
    port, log = free_port(), tmp_path / "server.log"
    server = [
        *(SPARK_BIN / "spark-submit", "--master", "local[2]", "--driver-java-options", QUICK_JVM),
        *("--class", "org.apache.spark.sql.connect.service.SparkConnectServer"),
        *("--conf", "spark.connect.grpc.binding.address=127.0.0.1"),
        *("--conf", f"spark.connect.grpc.binding.port={port}"),
        *("--conf", "spark.ui.enabled=false"),
    ]
    client = [sys.executable, ROOT / "tests/system/connect_client.py", f"sc://127.0.0.1:{port}"]
    with started(server, log) as process:
        wait_for(lambda: "Spark Connect server started" in log.read_text(), process)
        code, _ = finished([*client, plays], tmp_path / "client.log")
    assert code == 0
    for table in KEYS:
        expected = rows(local_run / layout.partition(table, DAY_1))
        pd.testing.assert_frame_equal(rows(tmp_path / table), expected, check_exact=True)
