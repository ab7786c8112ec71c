"""A class-data archive, from which the local JVM loads Spark's classes already parsed and verified.

The first job has its JVM list the classes that it loads. When that job has succeeded, a background
process of low priority turns the list into the archive, and later jobs start from it.
`python -m sparkcf.cli.class_archive` is that process. Run by hand, it waits for the archive.
"""

import fcntl
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from tempfile import NamedTemporaryFile

from sparkcf import __version__
from sparkcf.cli.versions import Java, find_java

COLLECTOR = "-XX:+UseParallelGC"  # the same when the archive is made and when it is used
UNUSED_SECONDS = 30 * 24 * 3600
# Spark too puts the logging interface first. The others hold most of the classes that a job loads,
# and the JVM looks for each class in one jar after another.
_FIRST = ("slf4j-api", "spark-", "scala-", "hadoop-", "parquet-", "log4j-", "jackson-", "arrow-")


class ClassArchive:
    """The archive for one Java, Spark and version of sparkcf, in the user's cache folder."""

    def __init__(self, java: Java, jars: list[Path]) -> None:
        self._java = java
        # The archive holds only for this order. Spark's own `jars/*` is in the order of the disk.
        self.class_path = os.pathsep.join(map(str, jars))
        stamps = [(str(jar), (stat := jar.stat()).st_size, int(stat.st_mtime)) for jar in jars]
        name = sha256(repr((java, stamps, __version__)).encode()).hexdigest()[:16]
        cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
        self._folder = Path(cache, "sparkcf", "java")
        self.path = self._folder / f"{name}.jsa"
        self._class_list = self.path.with_suffix(".classes")

    @contextmanager
    def jvm_options(self) -> Iterator[str]:
        """Options for a JVM that runs a job inside this block, to use or prepare the archive."""
        if os.access(self.path, os.R_OK):
            with suppress(OSError):
                os.utime(self.path)
            # With a wrong checksum, the JVM loads its classes from the jars.
            yield shlex.join([f"-XX:SharedArchiveFile={self.path}", "-XX:+VerifySharedSpaces"])
            return
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            listing = NamedTemporaryFile(dir=self._folder, suffix=".listing")  # noqa: SIM115
        except OSError:  # a read-only home
            yield ""
            return
        with listing:
            yield shlex.quote(f"-XX:DumpLoadedClassList={listing.name}")
            with suppress(OSError):  # the job is done, and a full cache disk must not fail it
                self._build_in_background(listing.read())

    def _build_in_background(self, listed: bytes) -> None:
        with NamedTemporaryFile(dir=self._folder, suffix=".listing") as file:
            file.write(listed.rpartition(b"\n")[0] + b"\n")  # the JVM may be in mid-line
            file.flush()
            with suppress(FileExistsError):  # another job was first, or its build was cut short
                os.link(file.name, self._class_list)
        subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=Path(__file__).parents[2],  # -m imports from here, so it must not be a data folder
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    def build(self) -> None:
        """Turn the class list into the archive, which gets its name only once it is whole."""
        draft = self.path.with_suffix(".draft")
        with self._class_list.open("r+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if self.path.exists():
                return
            self._remove_unused()
            dump = [
                *(str(self._java.program), "-Xshare:dump", "-Xmx1g", COLLECTOR),
                *("-cp", self.class_path, f"-XX:SharedClassListFile={self._class_list}"),
                f"-XX:SharedArchiveFile={draft}",
            ]
            try:
                subprocess.run(dump, check=True, capture_output=True)
                draft.replace(self.path)
            finally:
                draft.unlink(missing_ok=True)

    def _remove_unused(self) -> None:
        """Each upgrade of Java or Spark leaves an archive behind, and a killed job its listing."""
        for suffix in ("jsa", "classes", "draft", "listing"):
            for file in self._folder.glob(f"*.{suffix}"):
                with suppress(OSError):
                    if file.stat().st_mtime < time.time() - UNUSED_SECONDS:
                        file.unlink()


def spark_jars() -> list[Path]:
    """The jars of the Spark that PySpark will start, in a fixed order."""
    package = find_spec("pyspark")
    home = os.environ.get("SPARK_HOME") or Path(str(package and package.origin)).parent
    jars = Path(home, "jars").resolve().glob("*.jar")
    return sorted(jars, key=lambda jar: ([not jar.name.startswith(p) for p in _FIRST], jar.name))


if __name__ == "__main__":
    os.nice(19)
    ClassArchive(find_java(), spark_jars()).build()
