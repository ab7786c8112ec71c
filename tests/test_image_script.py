"""What docker/image.sh asks of a container engine, which here only writes down its arguments."""

import os
import subprocess

import pytest


@pytest.mark.parametrize("user", ["0", "1234"])
def test_the_demo_runs_as_the_caller_in_a_folder_that_the_host_made(project, tmp_path, user):
    (tmp_path / "demo-output/tables").mkdir(parents=True)  # as `make demo` leaves it
    for name, script in {"docker": 'echo "$@"', "id": f"echo {user}"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.defpath}"}
    asked = subprocess.check_output(
        [project / "docker/image.sh", "demo"], cwd=tmp_path, env=env, text=True
    )
    assert f"--volume {tmp_path}/demo-output:/output --user {user}:{user} sparkcf demo" in asked
