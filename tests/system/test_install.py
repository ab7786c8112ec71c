"""sparkcf as users install it, away from the checkout."""

import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.system.processes import QUICK_JVM, environment
from tests.tables import published

pytestmark = pytest.mark.system


@pytest.fixture
def install(tmp_path):
    """Into a new environment that borrows this one's libraries, but not its editable sparkcf."""
    home = tmp_path / "venv"
    venv.create(home)
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    def run(*command):
        options = {"cwd": tmp_path, "env": environment(SPARK_SUBMIT_OPTS=QUICK_JVM)}
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options)

    def installed(source):
        python = home / "bin/python"
        run(python, "-m", "pip", "install", "--quiet", "--no-deps", "--ignore-installed", source)
        assert str(home) in run(python, "-c", "import sparkcf; print(sparkcf.__file__)").stdout
        return lambda *arguments: run(home / "bin/sparkcf", *arguments).stdout

    return installed


def test_the_demo_from_a_wheel(install, project, tmp_path):
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path, project]
    subprocess.run(build, check=True)
    printed = install(next(tmp_path.glob("*.whl")))("demo")
    assert "because of" in printed
    assert list(tmp_path.glob("demo-output/tables/_reports/*.html"))


def test_the_textbook_preset_from_a_git_url(install, project, plays, tmp_path):
    sparkcf = install(f"git+{project.as_uri()}")
    sparkcf("run", "--input", plays, "--output", "out", "--preset", "textbook")
    assert set(published(tmp_path / "out", "user_based_recommendations", ["source"])) == {
        ("model",)
    }
