import sys

import pytest

from tests.system.minio import running_minio
from tests.system.processes import ROOT, finished

pytestmark = pytest.mark.system


def test_the_cases_pass_on_s3(tmp_path):
    """In a process of its own, because a JVM keeps the class path that it started with."""
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--show-capture=no"]
    with running_minio(tmp_path) as env:
        code, _ = finished([*command, ROOT / "tests/system/on_s3.py"], tmp_path / "log", env=env)
    assert code == 0
