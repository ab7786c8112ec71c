"""Files on any file system that Spark knows, through Hadoop's API. For the driver only."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from pyspark.sql import SparkSession

from sparkcf.errors import SetupError
from sparkcf.runtime.spark_errors import JVM_ERRORS, reason

_SCHEME = re.compile(r"[A-Za-z][\w+.-]*:/")
_OBJECT_STORE = re.compile(r"(s3[an]?|gs|wasbs?|oss|cosn?|obs|oci|swift):")


class Entry(NamedTuple):
    """A file in a folder, or in one of its subfolders."""

    name: str  # relative to that folder
    size: int


def has_file_access(spark: SparkSession) -> bool:
    """False for a Spark Connect session, which has no JVM of its own."""
    return hasattr(spark, "_jsparkSession")


def renames_by_copying(uri: str) -> bool:
    return bool(_OBJECT_STORE.match(uri))


def java_class(spark: SparkSession, name: str) -> Any:
    """Looked up whole, because py4j makes a round trip for every dot of `jvm.a.b.C`."""
    return getattr(spark._jvm, name)


class FileSystem:
    """Paths are URIs or plain paths, as Spark takes them. Every failure is an OSError."""

    def __init__(self, spark: SparkSession) -> None:
        if not has_file_access(spark):
            raise SetupError(
                "Spark Connect gives no access to folders. Give table:DATABASE as the output or "
                "model, or run this with spark-submit or the sparkcf command."
            )
        self.spark = spark
        self._hadoop_conf = spark._jsparkSession.sessionState().newHadoopConf()
        self._path_class = java_class(spark, "org.apache.hadoop.fs.Path")
        self._file_systems: dict[tuple[str, str], Any] = {}

    @contextmanager
    def _opened(self, path: str) -> Iterator[tuple[Any, Any]]:
        """Hadoop's FileSystem and Path for `path`, with Java's errors turned into OSError."""
        try:
            hadoop_path = self._hadoop_path(path)
            yield self._file_system(path, hadoop_path), hadoop_path
        except JVM_ERRORS as error:
            raise OSError(reason(error)) from error

    def qualified(self, path: str) -> str:
        """The absolute URI, unescaped, as Spark's readers and writers want it."""
        with self._opened(path) as (files, target):
            return str(files.makeQualified(target).toString())

    def exists(self, path: str) -> bool:
        with self._opened(path) as (files, target):
            return bool(files.exists(target))

    def is_folder(self, path: str) -> bool:
        with self._opened(path) as (files, target):
            return bool(files.isDirectory(target))

    def children(self, path: str) -> list[str]:
        """The sorted names in a folder, hidden ones included. Empty if it is not a folder."""
        with self._opened(path) as (files, target):
            listed = files.listStatus(target) if files.isDirectory(target) else []
            return sorted(status.getPath().getName() for status in listed)

    def files_under(self, path: str) -> list[Entry]:
        """The files in a folder and its subfolders. A file lists itself, with an empty name."""
        with self._opened(path) as (files, target):
            if not files.isDirectory(target):
                return [Entry("", 0)] if files.isFile(target) else []
            found = []
            for status in files.listStatus(target):
                name = status.getPath().getName()
                if status.isDirectory():
                    below = self.files_under(f"{path}/{name}")
                    found += [Entry(f"{name}/{entry.name}", entry.size) for entry in below]
                else:
                    found.append(Entry(name, status.getLen()))
            return sorted(found)

    def modified(self, path: str) -> float:
        """Seconds since 1970 by the file system's clock."""
        with self._opened(path) as (files, target):
            return float(files.getFileStatus(target).getModificationTime()) / 1000

    def read_bytes(self, path: str) -> bytes:
        # Bytes cross through a local file because py4j sends arrays as Base64 text.
        with TemporaryDirectory() as scratch, self._opened(path) as (files, source):
            copy = Path(scratch, "bytes")
            files.copyToLocalFile(False, source, self._path_class(f"file:{copy}"), True)
            return copy.read_bytes()

    def read_from(self, path: str, offset: int) -> bytes:
        """The end of a file, for a few kilobytes."""
        with self._opened(path) as (files, source):
            stream = files.open(source)
            try:
                stream.seek(offset)
                return bytes(self._stream_bytes(stream))
            finally:
                stream.close()

    def write_bytes(self, path: str, data: bytes) -> None:
        """Create or replace a file, and its folder. A crash can leave it half written."""
        with TemporaryDirectory() as scratch, self._opened(path) as (files, target):
            copy = Path(scratch, "bytes")
            copy.write_bytes(data)
            files.copyFromLocalFile(False, True, self._path_class(f"file:{copy}"), target)

    def touch(self, path: str) -> None:
        """Create or replace an empty file, and its folder."""
        with self._opened(path) as (files, target):
            files.create(target, True).close()

    def make_folder(self, path: str) -> None:
        with self._opened(path) as (files, target):
            if not files.mkdirs(target):
                raise OSError(f"Could not create the folder {path}")

    def delete(self, path: str) -> None:
        """Remove a file or a whole folder, if it is there."""
        with self._opened(path) as (files, target):
            if not files.delete(target, True) and files.exists(target):
                raise OSError(f"Could not delete {path}")

    def delete_if_empty(self, path: str) -> None:
        """Remove a folder, unless it holds anything at that very moment."""
        with suppress(OSError), self._opened(path) as (files, target):
            if files.isDirectory(target):
                files.delete(target, False)

    def replace(self, source: str, target: str) -> None:
        """Rename a small file over another. Readers get the old content or the new.

        Where a rename can neither replace nor be left out, as on HDFS, they may briefly get none.
        """
        if renames_by_copying(target):  # an object appears whole
            self.write_bytes(target, self.read_bytes(source))
            self.delete(source)
            return
        if not target.startswith("file:"):
            self.delete(target)
        self.rename(source, target)

    def rename(self, source: str, target: str) -> None:
        """`target` must not exist, and its folder must."""
        if source.startswith("file:") and target.startswith("file:"):
            # Where a local rename fails Hadoop quietly copies, and readers would see half a folder.
            Path(source.removeprefix("file:")).rename(target.removeprefix("file:"))
            return
        with self._opened(source) as (files, old):
            if not files.rename(old, self._hadoop_path(target)):
                raise OSError(f"Could not rename {source} to {target}")

    @cached_property
    def _stream_bytes(self) -> Any:
        return java_class(self.spark, "org.apache.commons.io.IOUtils").toByteArray

    def _hadoop_path(self, path: str) -> Any:
        # Hadoop would take the start of a relative name like `out:1` for a scheme.
        return self._path_class(path if _SCHEME.match(path) or path[:1] == "/" else f"./{path}")

    def _file_system(self, path: str, hadoop_path: Any) -> Any:
        found = re.match(r"([^/]+:(?=/))?(//[^/]*)?", path)
        assert found
        key = (found[1], found[2])
        if key not in self._file_systems:
            files = hadoop_path.getFileSystem(self._hadoop_conf)
            # The usual local file system leaves a .crc file beside everything it writes.
            local = files.getUri().getScheme() == "file"
            self._file_systems[key] = files.getRawFileSystem() if local else files
        return self._file_systems[key]
