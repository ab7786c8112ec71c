"""Finds Java, and refuses the Python, Java and Spark versions that are known not to go together."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from sparkcf.errors import SetupError

INSTALL_JAVA = "Install Java 17 (apt install openjdk-17-jre-headless, brew install openjdk@17)"


@dataclass(frozen=True)
class Java:
    program: Path
    version: str  # such as 17.0.15+6 or 1.8.0_452-b09

    @property
    def major(self) -> int:
        return int(re.findall(r"\d+", self.version.removeprefix("1."))[0])


def find_java() -> Java:
    """The Java that Spark's scripts will start: that of JAVA_HOME, or else the one on PATH."""
    home = os.environ.get("JAVA_HOME")
    if program := shutil.which("java", path=str(Path(home, "bin")) if home else None):
        # Unlike -version, this starts no JVM.
        answer = subprocess.run([program, "-fullversion"], capture_output=True, text=True)
        if version := re.search(r'version "(\d[^"]*)"', answer.stderr):
            return Java(Path(program).resolve(), version[1])
    where = f"in JAVA_HOME ({home})" if home else "on PATH"
    raise SetupError(f"There is no working java {where}. {INSTALL_JAVA}.")


def check_versions(spark: str, java: int) -> None:
    """Raise SetupError, in one line with the remedy, for a combination that is known to fail."""
    release = re.fullmatch(r"(\d+)\.(\d+)\.\d+", spark)
    if release is None:  # a vendor's build, which may have been patched
        return
    series = int(release[1]), int(release[2])
    other_java = f"{INSTALL_JAVA} and set JAVA_HOME to it"
    if series >= (4, 0) and java < 17:
        raise SetupError(f"Spark {spark} does not run on Java {java}. {other_java}.")
    if (series < (4, 0) and java >= 21) or (series < (4, 2) and java >= 24):
        raise SetupError(
            f"Spark {spark} does not run on Java {java}. {other_java}, or upgrade to Spark 4.3."
        )
    if series < (4, 0) and sys.version_info >= (3, 12) and find_spec("distutils") is None:
        raise SetupError(
            f"Spark {spark} needs distutils, which Python dropped in 3.12. "
            "Run `pip install setuptools`, use Python 3.11, or upgrade to Spark 4."
        )
