"""An output folder or a saved model, as a Spark driver reaches it through Hadoop."""

import re
from collections.abc import Callable, Mapping
from datetime import date
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from sparkcf.errors import InputError
from sparkcf.publishing import layout
from sparkcf.publishing.file_system import FileSystem
from sparkcf.publishing.locations import literal, refuse_credentials
from sparkcf.publishing.records import as_bytes
from sparkcf.runtime.spark_errors import JVM_ERRORS, reason

LOCK_FILE = re.compile(r"_lock\.([\w-]*\.\d+\.[0-9a-f]+\.[0-9a-f]+(?:_\d{8})?)")


class HadoopFolder:
    """Its methods take paths relative to the folder."""

    def __init__(self, spark: SparkSession, location: str) -> None:
        refuse_credentials(location)
        self.storage = FileSystem(spark)
        self.location = self.storage.qualified(location)

    def at(self, relative: str) -> str:
        return f"{self.location.removesuffix('/')}/{relative}"

    def exists(self, relative: str) -> bool:
        return self.storage.exists(self.at(relative))

    def children(self, relative: str = "") -> list[str]:
        return self.storage.children(self.at(relative))

    def dates(self, evaluation: bool = False) -> list[date]:
        return layout.complete_dates(self.children, self.exists, evaluation)

    def read_bytes(self, relative: str) -> bytes:
        return self.storage.read_bytes(self.at(relative))

    def pattern(self, relative: str) -> str:
        """The path as Spark's readers want it, which take every path for a glob."""
        uri = self.storage.qualified(self.at(relative))
        if literal(uri) != uri and ":" in re.sub(r"^\w+:(//[^/]*)?", "", uri):
            raise InputError(
                f"Spark cannot read from {self.location}, because Hadoop refuses a path that has "
                "both a colon and one of * ? [ ] { } \\. Rename the folder."
            )
        return literal(uri)

    def open_table(self, relative: str) -> Callable[[], DataFrame]:
        """Spark lists the files now, so reading fails if a rerun has replaced them since."""
        try:
            frame = self.storage.spark.read.parquet(self.pattern(relative))
        except JVM_ERRORS as error:
            raise OSError(reason(error)) from error
        return lambda: frame

    def write_json(self, relative: str, content: Mapping[str, Any], staging: str) -> None:
        """Write a file whole or not at all, by way of a draft in the staging folder."""
        draft = self.at(f"{staging}/draft")
        self.storage.write_bytes(draft, as_bytes(content))
        self.storage.replace(draft, self.at(relative))

    def delete(self, relative: str) -> None:
        self.storage.delete(self.at(relative))


class LockFiles:
    """The `LockStore` of a folder: an empty file for each lock, renewed by writing it again."""

    def __init__(self, folder: HadoopFolder) -> None:
        self.location = folder.location
        self._folder, self._storage = folder, folder.storage

    def owners(self) -> list[str]:
        return [found[1] for found in map(LOCK_FILE.fullmatch, self._folder.children()) if found]

    def put(self, owner: str) -> None:
        self._storage.touch(self._path(owner))

    def renew(self, owner: str) -> None:
        if self._storage.exists(self._path(owner)):
            self.put(owner)

    def remove(self, owner: str) -> None:
        self._storage.delete(self._path(owner))

    def renewed_at(self, owner: str) -> float | None:
        try:
            return self._storage.modified(self._path(owner))
        except OSError:
            if self._storage.exists(self._path(owner)):
                raise
            return None

    def _path(self, owner: str) -> str:
        return self._folder.at(f"_lock.{owner}")
