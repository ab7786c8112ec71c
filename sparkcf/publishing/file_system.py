"""Files on any file system that Spark knows, through Hadoop's API. For the driver only."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pyspark.sql import SparkSession

from sparkcf.errors import SetupError
from sparkcf.runtime.spark_errors import JVM_ERRORS, reason

_SCHEME = re.compile(r"[A-Za-z][\w+.-]*:/")


def java_class(spark: SparkSession, name: str) -> Any:
    """Looked up whole, because py4j makes a round trip for every dot of `jvm.a.b.C`."""
    return getattr(spark._jvm, name)


class FileSystem:
    """Paths are URIs or plain paths, as Spark takes them. Every failure is an OSError."""

    def __init__(self, spark: SparkSession) -> None:
        if not hasattr(spark, "_jsparkSession"):
            raise SetupError(
                "Spark Connect gives no access to files. Run this with spark-submit or the "
                "sparkcf command, or pass DataFrames to fit and recommend."
            )
        self.spark = spark
        self.hadoop_conf = spark._jsparkSession.sessionState().newHadoopConf()
        self._path_class = java_class(spark, "org.apache.hadoop.fs.Path")
        self._file_systems: dict[tuple[str, str], Any] = {}

    @contextmanager
    def opened(self, path: str) -> Iterator[tuple[Any, Any]]:
        """Hadoop's FileSystem and Path for `path`, with Java's errors turned into OSError."""
        try:
            hadoop_path = self._hadoop_path(path)
            yield self._file_system(path, hadoop_path), hadoop_path
        except JVM_ERRORS as error:
            raise OSError(reason(error)) from error

    def qualified(self, path: str) -> str:
        """The absolute URI, unescaped, as Spark's readers and writers want it."""
        with self.opened(path) as (files, target):
            return str(files.makeQualified(target).toString())

    def exists(self, path: str) -> bool:
        with self.opened(path) as (files, target):
            return bool(files.exists(target))

    def is_folder(self, path: str) -> bool:
        with self.opened(path) as (files, target):
            return bool(files.isDirectory(target))

    def children(self, path: str) -> list[str]:
        """The sorted names in a folder, hidden ones included. Empty if it is not a folder."""
        with self.opened(path) as (files, target):
            listed = files.listStatus(target) if files.isDirectory(target) else []
            return sorted(status.getPath().getName() for status in listed)

    def modified(self, path: str) -> float:
        """Seconds since 1970 by the file system's clock."""
        with self.opened(path) as (files, target):
            return float(files.getFileStatus(target).getModificationTime()) / 1000

    def read_bytes(self, path: str) -> bytes:
        # Bytes cross through a local file because py4j sends arrays as Base64 text.
        with TemporaryDirectory() as scratch, self.opened(path) as (files, source):
            copy = Path(scratch, "bytes")
            files.copyToLocalFile(False, source, self._path_class(f"file:{copy}"), True)
            return copy.read_bytes()

    def write_bytes(self, path: str, data: bytes) -> None:
        """Create or replace a file, and its folder. A crash can leave it half written."""
        with TemporaryDirectory() as scratch, self.opened(path) as (files, target):
            copy = Path(scratch, "bytes")
            copy.write_bytes(data)
            files.copyFromLocalFile(False, True, self._path_class(f"file:{copy}"), target)

    def touch(self, path: str) -> None:
        """Create or replace an empty file, and its folder."""
        with self.opened(path) as (files, target):
            files.create(target, True).close()

    def make_folder(self, path: str) -> None:
        with self.opened(path) as (files, target):
            if not files.mkdirs(target):
                raise OSError(f"Could not create the folder {path}")

    def delete(self, path: str) -> None:
        """Remove a file or a whole folder, if it is there."""
        with self.opened(path) as (files, target):
            if not files.delete(target, True) and files.exists(target):
                raise OSError(f"Could not delete {path}")

    def rename(self, source: str, target: str) -> None:
        """`target` must not exist, and its folder must."""
        if source.startswith("file:") and target.startswith("file:"):
            # Where a local rename fails Hadoop quietly copies, and readers would see half a folder.
            Path(source.removeprefix("file:")).rename(target.removeprefix("file:"))
            return
        with self.opened(source) as (files, old):
            if not files.rename(old, self._hadoop_path(target)):
                raise OSError(f"Could not rename {source} to {target}")

    def _hadoop_path(self, path: str) -> Any:
        # Hadoop would take the start of a relative name like `out:1` for a scheme.
        return self._path_class(path if _SCHEME.match(path) or path[:1] == "/" else f"./{path}")

    def _file_system(self, path: str, hadoop_path: Any) -> Any:
        found = re.match(r"([^/]+:(?=/))?(//[^/]*)?", path)
        assert found
        key = (found[1], found[2])
        if key not in self._file_systems:
            files = hadoop_path.getFileSystem(self.hadoop_conf)
            # The usual local file system leaves a .crc file beside everything it writes.
            local = files.getUri().getScheme() == "file"
            self._file_systems[key] = files.getRawFileSystem() if local else files
        return self._file_systems[key]
