import pytest
from pyarrow import csv

import sparkcf
from sparkcf.cli.synthetic import Shape, generate
from tests.publishing.helpers import DAY_1
from tests.system.mariadb import running_mariadb
from tests.system.postgres import running_postgres


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    with running_mariadb() as server:
        yield server


@pytest.fixture(scope="session")
def plays(tmp_path_factory):
    path = tmp_path_factory.mktemp("plays") / "plays.csv"
    csv.write_csv(generate(Shape(users=600, items=200, draws=20, groups=4), seed=3), path)
    return path


@pytest.fixture(scope="session")
def local_run(spark, plays, tmp_path_factory):
    """The output of an undisturbed run in local mode."""
    output = tmp_path_factory.mktemp("local")
    sparkcf.run(spark, plays, output, run_date=DAY_1)
    return output
