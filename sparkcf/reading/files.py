"""Finds the files or the catalog table at a location, and opens them by their format.

Everything goes through Spark's readers, so remote paths and Spark Connect work.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sparkcf.errors import InputError
from sparkcf.reading.delimited import Encoding
from sparkcf.reading.sniffing import Remedies, Sniffer, head
from sparkcf.reading.table import SAMPLE_ROWS, Table, TypedTable, readable_path
from sparkcf.reading.text_tables import DelimitedTable, JsonTable
from sparkcf.runtime.progress import log
from sparkcf.settings.input import InputSettings

Location = str | os.PathLike[str]

CATALOG_PREFIX = "table:"
LARGEST_WHOLE_FILE = 128 << 20
_SUFFIXES = {"parquet": "parquet", "pq": "parquet", "orc": "orc"}
_NANOSECONDS = "spark.sql.legacy.parquet.nanosAsLong"


def is_catalog_table(location: Location) -> bool:
    return os.fspath(location).startswith(CATALOG_PREFIX)


@dataclass(frozen=True)
class Opener:
    spark: SparkSession
    name: str
    settings: InputSettings
    remedies: Remedies = field(default_factory=Remedies)
    is_list: bool = False  # may have a single column
    is_small: bool = False  # will be collected, so one job fetches the sample and the rest

    def table(self) -> Table | None:
        """None where the files hold nothing."""
        with self._explained():
            if is_catalog_table(self.name):
                return TypedTable(self.name, self.spark.table(self.name[len(CATALOG_PREFIX) :]))
            # Spark cuts lines at an ASCII line feed, which in UTF-16 is half a character.
            whole = self.is_small or not "a\n".encode(self.settings.encoding).endswith(b"a\n")
            text = self._text(whole)
            files = sorted(map(readable_path, text.inputFiles()))
            if not files:
                raise InputError(
                    f"{self.name} holds no files. Spark skips names that begin with _ or a dot."
                )
            kind = self.settings.format or self._format_by_suffix(files)
            if kind in ("parquet", "orc"):
                return self._columnar(kind, files)
            return self._sampled(text, files, whole)

    def _text(self, whole: bool) -> DataFrame:
        return self.spark.read.text(self.name, wholetext=whole, recursiveFileLookup=True)

    def _format_by_suffix(self, files: list[str]) -> str | None:
        kinds = {_SUFFIXES.get(file.rpartition(".")[2].lower()): file for file in files}
        if len(kinds) > 1:
            raise InputError(
                f"{self.name} holds files of several formats: {' and '.join(kinds.values())}. "
                "Choose some with a glob such as *.parquet, or set input.format."
            )
        return next(iter(kinds))

    def _columnar(self, kind: str, files: list[str]) -> Table:
        self._refuse_delta(files)
        # Spark finds either key=value partitions or the files in plain subfolders, never both.
        is_partitioned = any("=" in file.rpartition("/")[0].rpartition("/")[2] for file in files)
        frame = self.spark.read.load(
            self.name, kind, mergeSchema=True, recursiveFileLookup=not is_partitioned
        )
        if is_partitioned and (skipped := set(files) - set(map(readable_path, frame.inputFiles()))):
            raise InputError(
                f"{self.name}: {min(skipped)} lies outside the key=value folders, so Spark would "
                "skip it. Move it into one."
            )
        return TypedTable(self.name, frame, files)

    def _refuse_delta(self, files: list[str]) -> None:
        """Its folder also holds deleted and replaced rows, which only its log tells apart."""
        if len(files) > 1:
            with suppress(AnalysisException):
                self.spark.read.text(f"{self.name}/_delta_log/*.json").inputFiles()
                raise InputError(
                    f"{self.name} is a Delta table. Register it in the catalog and give "
                    "table:DATABASE.TABLE, or export it as plain Parquet."
                )

    def _sampled(self, text: DataFrame, files: list[str], whole: bool) -> Table | None:
        contents, size = self._first_contents(text, whole)
        if not contents:
            return None
        start = contents[0]
        if not self.settings.format:
            if start.startswith(b"PAR1") or re.match(rb"ORC([^\x20-\x7e\t]|$)", start):
                return self._columnar("parquet" if start.startswith(b"PAR1") else "orc", files)
            if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                raise InputError(f"{self.name} is a workbook or a zip. Save or unpack it as CSV.")
        encoding = Encoding(self.settings.encoding, self.remedies.encoding)
        try:
            lines = [encoding.lines(content) for content in contents]
        except UnicodeDecodeError as error:
            raise InputError(f"{self.name}: {encoding.fault(error)}") from None
        first = next(filter(str.strip, lines[0][:SAMPLE_ROWS].to_pylist()), None)
        if first is None:
            return None
        is_json = re.match(r'\s*(\{\s*("|$)|\[\s*(\{|$))', first) and not self.settings.format
        if is_json or self.settings.format == "json":
            read = partial(self.spark.read.json, self.name, recursiveFileLookup=True)
            return JsonTable(self.name, read, files, head(lines[0]))
        dialect = Sniffer(self.name, self.settings, self.remedies, self.is_list).dialect(lines[0])
        records, _, _ = dialect.records(head(lines[0]), is_last=True)
        has_line_breaks = any("\n" in record for record in records.to_pylist())
        if not whole and (
            self.settings.multiline or (has_line_breaks and size <= LARGEST_WHOLE_FILE)
        ):
            log.info("%s: quoted fields hold line breaks, so files are not split", self.name)
            self._refuse_large()
            text = self._text(whole=True)
        return DelimitedTable(self.name, text, files, dialect, encoding, lines)

    def _first_contents(self, text: DataFrame, whole: bool) -> tuple[list[bytes], int]:
        """The start of one file, or for a small table all of every file, and that file's size."""
        path, size = F.col("_metadata.file_path"), F.col("_metadata.file_size")
        cells = [F.col("value").cast("binary"), path, size]
        if whole:
            filled = text.select(*cells).where(size > 0)
            if not self.is_small:
                self._refuse_large()
            rows = filled.collect() if self.is_small else filled.take(1)
            return [bytes(row[0]) for row in rows if row[0].strip()], 0
        starts = text.select(*cells, F.col("_metadata.file_block_start"))
        rows = starts.where(starts.file_block_start == 0).take(SAMPLE_ROWS)
        by_file: dict[str, list[bytes]] = {}
        for line, file, _, _ in rows:
            by_file.setdefault(file, []).append(bytes(line))
        if not rows:
            return [], 0
        longest = max(by_file.values(), key=len)
        return [b"\n".join(longest)], max(row[2] for row in rows)

    def _refuse_large(self) -> None:
        listing = self.spark.read.load(self.name, "binaryFile", recursiveFileLookup=True)
        if large := listing.where(listing.length > LARGEST_WHOLE_FILE).select("path").take(1):
            raise InputError(
                f"{readable_path(large[0].path)} is larger than {LARGEST_WHOLE_FILE >> 20} MiB, "
                "the limit for UTF-16 and for line breaks in fields. Cut it up, or use Parquet."
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (PySparkException, Py4JJavaError) as error:
            raise InputError(f"{self.name} {explanation(str(error))}") from None


def explanation(trace: str) -> str:
    if "PATH_NOT_FOUND" in trace:
        return (
            "does not exist. Give a file, a folder, a glob or table:DATABASE.TABLE; "
            r"in a file's own name, write [ ] { } as \[ \] \{ \}."
        )
    if "TABLE_OR_VIEW_NOT_FOUND" in trace:
        return "is not in Spark's catalog. For Hive, set spark.sql.catalogImplementation=hive."
    if "TIMESTAMP(NANOS" in trace:
        return f"has times in nanoseconds, as pandas writes them. Set {_NANOSECONDS}=true in Spark."
    causes = re.findall(r"^Caused by: (.*)", trace, re.MULTILINE)
    lines = [
        line
        for line in trace.strip().splitlines()
        if not line.startswith("An error occurred while")
    ]
    cause = re.sub(r"^[:\s]*([\w.]+(Exception|Error): )*", "", (causes[-1:] or lines or [""])[0])
    remedy = " Give its files the same column types." if "CANNOT_MERGE" in trace else ""
    return f"cannot be read: {cause[:400]}{remedy}"
