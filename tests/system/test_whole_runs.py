"""The sparkcf command as a scheduler meets it: killed with its JVM, and with a warehouse."""

import shutil
import sys

import pandas as pd
import pytest

import sparkcf
from sparkcf.publishing.sink import KEYS
from sparkcf.settings.warehouse import PASSWORD_VARIABLE
from tests.publishing.helpers import DAY_1, ITEMS, snapshot
from tests.system.postgres import DRIVER_JAR
from tests.system.processes import SPARK_BIN, environment, finished, started, wait_for
from tests.system.results import assert_same_results, record

pytestmark = pytest.mark.system


def run_command(source, output, settings):
    command = [sys.executable, "-c", "from sparkcf.cli import main; main('run')"]
    command += ["--input", source, "--output", output, "--run-date", DAY_1]
    return command + [f"--set={key}={value}" for key, value in settings.items()]


@pytest.mark.parametrize(
    "moment",
    ["_lock.*", f"_staging.*/new.{ITEMS}/*.parquet"],
)
def test_a_run_killed_while_it_computes(spark, plays, local_run, tmp_path, moment):
    output = shutil.copytree(local_run, tmp_path / "out")
    before = snapshot(output)
    with started(run_command(plays, output, {"recommend.n": 3}), tmp_path / "log") as job:
        wait_for(lambda: list(output.glob(moment)), job)

    own = ("_lock.", "_staging.")
    assert {k: v for k, v in snapshot(output).items() if not k.startswith(own)} == before
    sparkcf.run(spark, plays, output, run_date=DAY_1)
    assert_same_results(output, local_run, DAY_1)
    assert not [path for path in output.iterdir() if path.name.startswith(own)]


def test_from_a_hive_table_to_hive_and_postgres(plays, postgres, local_run, tmp_path):
    (tmp_path / "plays").mkdir()
    pd.read_csv(plays).to_parquet(tmp_path / "plays/all.parquet")

    def hive(query):
        code, printed = finished([SPARK_BIN / "spark-sql", "-S", "-e", query], tmp_path / "sql.log")
        assert code == 0
        return printed.splitlines()

    hive(f"CREATE TABLE plays USING parquet LOCATION '{tmp_path}/plays'")
    settings = {
        "warehouse.catalog_database": "music",
        "warehouse.jdbc_url": postgres.url,
        "warehouse.jdbc_user": postgres.user,
        "warehouse.jdbc_jar": DRIVER_JAR,
    }
    code, printed = finished(
        [*run_command("table:default.plays", tmp_path / "out", settings), "--verbose"],
        tmp_path / "log",
        env=environment(**{PASSWORD_VARIABLE: postgres.password}),
    )
    assert code == 0
    assert postgres.password not in printed
    files = [content for content in snapshot(tmp_path).values() if content]
    assert not any(postgres.password.encode() in content for content in files)

    expected = {f"{name}={record(local_run, DAY_1)['tables'][name]['rows']}" for name in KEYS}
    counts = " UNION ALL ".join(f"SELECT '{name}=' || count(*) FROM {name}" for name in KEYS)
    assert set(postgres.sql(counts)) == expected
    assert set(hive(f"USE music; {counts}")) >= expected
