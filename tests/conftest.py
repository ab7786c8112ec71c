import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One plain session for the whole suite, as a caller of the Python API would bring."""
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    scratch = tmp_path_factory.mktemp("spark")
    session = (
        SparkSession.builder.master("local[2]")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.shuffle.partitions", "2")
        .config("spark.sql.warehouse.dir", str(scratch / "warehouse"))
        .config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        .getOrCreate()
    )
    session.sparkContext.setLogLevel("OFF")
    yield session
    session.stop()


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SPARKCF_DATA")
    if not folder:
        pytest.skip("set SPARKCF_DATA to the folder of Last.fm files (docs/development.md)")
    return Path(folder)


@pytest.fixture(scope="session")
def project():
    return Path(__file__).parent.parent


@pytest.fixture
def command(spark, monkeypatch, capsys):
    """Runs the command line in this process, on the shared session."""
    from sparkcf.cli import main
    from sparkcf.runtime.progress import log

    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", True)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["sparkcf", *map(str, arguments)])
        code = 0
        try:
            main()
        except SystemExit as exit:
            code = exit.code
            assert code, "a command that succeeds must return"
        return SimpleNamespace(code=code, **capsys.readouterr()._asdict())

    return run
