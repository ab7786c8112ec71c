"""Reads an output folder or a saved model through PyArrow's file systems, without Spark."""

import os
import posixpath
from collections.abc import Callable
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from sparkcf.errors import InputError
from sparkcf.publishing import layout
from sparkcf.publishing.locations import as_location, is_catalog, shown


class ArrowFolder:
    """A local or remote folder. Its methods take paths relative to it."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        address = as_location(location, "The output or model")
        self.location = shown(address)
        if is_catalog(address):
            raise InputError(
                f"{address} is in Spark's catalog, which only Spark can read. Query its tables, "
                "or load its model in Spark and save that to a folder."
            )
        if "://" not in address and not address.startswith("file:"):
            self.filesystem, self.root = fs.LocalFileSystem(), str(Path(address).resolve())
            return
        try:
            # Hadoop's name for S3 is the one people have at hand from the run.
            uri = address.replace("s3a://", "s3://", 1)
            self.filesystem, self.root = fs.FileSystem.from_uri(uri)
        except (OSError, pa.ArrowException) as error:
            # PyArrow's message may quote any part of the address.
            detail = f": {error}" if self.location == address else "."
            raise InputError(
                f"Cannot open {self.location}{detail}\n"
                "Give a local folder, or an s3://, gs://, abfs:// or hdfs:// address."
            ) from None

    def path(self, relative: str) -> str:
        return posixpath.normpath(f"{self.root.rstrip('/')}/{relative}")

    def exists(self, relative: str) -> bool:
        return self.filesystem.get_file_info(self.path(relative)).type != fs.FileType.NotFound

    def children(self, relative: str) -> list[str]:
        selector = fs.FileSelector(self.path(relative), allow_not_found=True)
        return sorted(entry.base_name for entry in self.filesystem.get_file_info(selector))

    def dates(self, evaluation: bool = False) -> list[date]:
        return layout.complete_dates(self.children, self.exists, evaluation)

    def read_bytes(self, relative: str) -> bytes:
        with self.filesystem.open_input_stream(self.path(relative)) as stream:
            return bytes(stream.read())

    def open_table(self, relative: str) -> Callable[[], pa.Table]:
        """List a folder's Parquet files now, and return a function that reads them.

        Every run names its files anew, so the function fails if a rerun has replaced them.
        """
        names = [name for name in self.children(relative) if name[0] not in "._"]
        if not names:
            raise FileNotFoundError(f"{self.path(relative)} holds no files")
        return lambda: pa.concat_tables(self._read_file(f"{relative}/{name}") for name in names)

    def _read_file(self, relative: str) -> pa.Table:
        with pq.ParquetFile(self.path(relative), filesystem=self.filesystem) as file:
            return file.read()
