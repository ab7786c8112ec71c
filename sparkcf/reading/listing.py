"""Finds the files at a path, leaves out partitions that are not wanted, and refuses broken folders.

The listing goes through Spark's readers, so it works on any file system and on Spark Connect.
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from glob import glob
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from sparkcf.errors import InputError
from sparkcf.publishing.locations import literal
from sparkcf.reading import sql
from sparkcf.reading.partitions import folder_date, near_window, on_keys_alone
from sparkcf.reading.request import Request
from sparkcf.reading.single_id import as_integer
from sparkcf.runtime.progress import log
from sparkcf.runtime.spark_errors import JVM_ERRORS

FILE = "_metadata.file_path"  # SQL for the file of a row
_TABLE_FORMATS = {
    "a Delta": "_delta_log/*",
    "an Iceberg": "metadata/*.metadata.json",
    "a Hudi": ".hoodie/hoodie.properties",
}
# Hadoop's usual local file system looks for a checksum file, and cannot name one with a colon.
_WITHOUT_CHECKSUMS = {
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": "true",
}
_NEVER_EMPTY = (".parquet", ".pq", ".orc", ".gz", ".bz2", ".zst", ".snappy", ".lz4", ".deflate")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def readable_path(uri: str) -> str:
    return re.sub("^file:/+", "/", unquote(uri))


@dataclass(frozen=True)
class Listing:
    spark: SparkSession
    paths: list[str]  # as Spark's readers take them
    files: list[str]
    options: dict[str, str]
    # For each partition column, whether all its values are written as plain integers.
    keys: dict[str, bool] = field(default_factory=dict)

    def load(self, kind: str, **options: Any) -> DataFrame:
        """The files through one of Spark's readers."""
        reader = self.spark.read.format(kind).options(**self.options, **options)
        frame = reader.load(self.paths)
        # Spark takes the folders 007 and 7 for one integer, unless it is told otherwise.
        schema = [
            entry
            if self.keys.get(entry.name, True) or isinstance(entry.dataType, T.DateType)
            else T.StructField(entry.name, T.StringType())
            for entry in frame.schema
        ]
        if schema != frame.schema.fields:
            frame = reader.schema(T.StructType(schema)).load(self.paths)
        return frame

    def sizes(self) -> dict[str, int]:
        """The bytes in each file. This is a Spark job, which reads no file."""
        found = self.load("binaryFile").select(FILE, "length").collect()
        return dict.fromkeys(self.files, 0) | {readable_path(path): size for path, size in found}


def listed(request: Request) -> Listing:
    """The files of a file, a folder or a glob. A path that exists is never taken for a glob."""
    spark, name = request.spark, request.name
    options: dict[str, str] = {}
    escaped: Callable[[str], str] = literal
    files = None
    if literal(name) != name:
        if ":" in re.sub(r"^\w+:(//[^/]*)?(?=/)", "", name):  # which no glob of Hadoop's may hold
            options, escaped = {"__globPaths__": "false"}, str
        with suppress(AnalysisException):
            files = _files(spark, escaped(name), **options)
    pattern, is_glob = escaped(name), literal(name) != name and files is None
    if files is None:
        options, escaped, pattern, files = {}, literal, name, _files(spark, name)
    if not files:
        raise InputError(f"{name} holds no files. Spark skips names that begin with _ or a dot.")
    options |= _WITHOUT_CHECKSUMS if any(":" in Path(file).name for file in files) else {}
    listing = Listing(spark, [pattern], files, options | {"recursiveFileLookup": "true"})
    fixed = re.split(r"[*?\[{]", name)[0].split("/")[:-1] if is_glob else name.split("/")
    places = {
        folder: _place(folder, fixed) for folder in {file.rpartition("/")[0] for file in files}
    }
    _refuse_table_formats(spark, name, {base for base, _ in places.values()})

    layouts = {(base, *values) for base, values in places.values()}
    base, *keys = min(layouts)
    roots = glob(name) if is_glob else [name]  # noqa: PTH207 (the pattern may be absolute)
    if len(layouts) == 1 and keys:
        types = {key: [values[key] for _, values in places.values()] for key in keys}
        integral = {key: all(map(_is_plain_integer, found)) for key, found in types.items()}
        listing = replace(listing, options=options, keys=integral)
        wanted = _wanted_folders(request, {key: own[1] for key, own in places.items()}, integral)
        if wanted and len(wanted) < len(places):
            log.info("%s: reading %d of its %d partitions", name, len(wanted), len(places))
            files, roots = [file for file in files if file.rpartition("/")[0] in wanted], [*wanted]
            listing = replace(listing, paths=list(map(escaped, files)), files=files)
        if is_glob or listing.paths != [pattern]:
            listing = replace(listing, options=options | {"basePath": base})
    elif not is_glob and any(values for _, values in places.values()):
        _refuse_stray_files(name, files, {folder for folder, own in places.items() if own[1]})
    is_one_file = not is_glob and len(files) == 1 and Path(files[0]).name == Path(name).name
    if not is_one_file:
        _refuse_unfinished(name, listing, roots, {base, *(f.rpartition("/")[0] for f in files)})
    return listing


def _files(spark: SparkSession, pattern: str, **options: str) -> list[str]:
    found = spark.read.options(**options).text(pattern, recursiveFileLookup=True).inputFiles()
    return sorted(set(map(readable_path, found)))


def _place(folder: str, fixed: list[str]) -> tuple[str, dict[str, str | None]]:
    """The folder above a folder's key=value levels, and their values. `fixed` levels are none."""
    levels, values = folder.split("/"), {}
    while "=" in levels[-1] and levels[-1] not in fixed:
        key, _, value = levels.pop().partition("=")
        values[unquote(key)] = None if value == _NULL_PARTITION else unquote(value)
    return "/".join(levels), dict(reversed(values.items()))


def _is_plain_integer(value: str | None) -> bool:
    return value is None or str(as_integer(value)) == value


def _wanted_folders(
    request: Request, folders: dict[str, dict[str, str | None]], integral: dict[str, bool]
) -> set[str]:
    """Chosen before any file is opened, because Spark would read every footer to find a schema."""
    keys = list(integral)
    conditions = near_window(folder_date(keys), request)
    conditions += on_keys_alone(request.settings.where, keys)
    if not conditions:
        return set(folders)
    rows = ", ".join(
        "({}, {})".format(
            number, ", ".join("NULL" if v is None else sql.text(v) for v in own.values())
        )
        for number, own in enumerate(folders.values())
    )
    typed = ", ".join(
        f"CAST(col{n} AS {'BIGINT' if integral[key] else 'STRING'}) AS {sql.column(key)}"
        for n, key in enumerate(keys, 2)
    )
    frame = request.spark.sql(f"SELECT col1 AS _number, {typed} FROM VALUES {rows}")
    numbers = {row[0] for row in frame.where(" AND ".join(conditions)).collect()}
    return {folder for number, folder in enumerate(folders) if number in numbers}


def _refuse_stray_files(name: str, files: list[str], partitions: set[str]) -> None:
    """Columnar files need the columns of their folders, which Spark finds in one layout only."""
    if any(file.endswith(_NEVER_EMPTY[:3]) for file in files):
        stray = next((f for f in files if f.rpartition("/")[0] not in partitions), files[-1])
        raise InputError(
            f"{name}: {stray} lies outside the key=value folders that hold the other files. "
            "Move it into one, or list the folders as separate inputs."
        )


def _refuse_table_formats(spark: SparkSession, name: str, bases: set[str]) -> None:
    """The folder of such a table also holds deleted and replaced rows."""
    folders = {above for base in sorted(bases)[:20] for above in (base, base.rpartition("/")[0])}
    with suppress(*JVM_ERRORS):  # there is no such file, or the folder above may not be listed
        for file in _files(spark, _in_any(folders, list(_TABLE_FORMATS.values()))):
            kind = next(k for k, marker in _TABLE_FORMATS.items() if Path(file).match(marker))
            raise InputError(
                f"{name} is {kind} table, or part of one (see {file}). Its files include deleted "
                "rows. Register it in the catalog and give table:DATABASE.TABLE."
            )


def _in_any(folders: set[str], names: list[str]) -> str:
    """One glob for these names in any of these folders, which share a file system."""
    root = re.split("(?<![:/])/|^/", min(folders) + "/")[0]
    paths = (literal(folder.removeprefix(root)).replace(",", r"\,") for folder in sorted(folders))
    choices = (f"{path}/{name}".lstrip("/") for path in paths for name in names)
    return f"{root}/{{{','.join(choices)}}}"


def _refuse_unfinished(name: str, listing: Listing, roots: list[str], folders: set[str]) -> None:
    """Spark skips empty files and links to nowhere in silence, and reads a half-written folder."""
    if all(Path(file).is_file() for file in listing.files):
        below = [Path(top, own) for root in roots for top, a, b in os.walk(root) for own in a + b]
        entries = [path for path in (*map(Path, roots), *below) if path.name[:1] not in ("_", ".")]
        dangling = [path for path in entries if path.is_symlink() and not path.exists()]
        if dangling:
            raise InputError(f"{name}: {min(dangling)} is a link to nothing. Mend or remove it.")
        places = {*map(Path, folders), *filter(Path.is_dir, entries)}
        started = [str(place) for place in places if (place / "_temporary").exists()]
        unfinished = [place for place in started if not Path(place, "_SUCCESS").exists()]
        sizes = {file: Path(file).stat().st_size for file in listing.files}
    else:  # only Spark can see the files
        unfinished = []
        if _exists(listing.spark, _in_any(folders, ["_temporary"])):
            started = [f for f in folders if _exists(listing.spark, _in_any({f}, ["_temporary"]))]
            unfinished = [
                f for f in started if not _exists(listing.spark, _in_any({f}, ["_SUCCESS"]))
            ]
        sizes = listing.sizes()
    if unfinished:
        raise InputError(
            f"{name}: {min(unfinished)} has _temporary and no _SUCCESS, so the job that writes it "
            "has not finished. Wait for that job, or run it again."
        )
    if empty := [file for file, size in sizes.items() if not size and file.endswith(_NEVER_EMPTY)]:
        raise InputError(f"{name}: {empty[0]} has no bytes, so it was cut short. Write it again.")


def _exists(spark: SparkSession, pattern: str) -> bool:
    with suppress(AnalysisException):
        _files(spark, pattern)
        return True
    return False
