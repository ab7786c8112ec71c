"""Keeps a run from writing over its input, or from reading its own output the next night."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from sparkcf.errors import OutputError
from sparkcf.publishing import layout
from sparkcf.publishing.file_system import FileSystem

# What the path of a published file looks like below the output folder.
_PUBLISHED = [
    (table, "run_date=2026-01-01", "part-00000-c000.snappy.parquet")
    for table in (*layout.RESULTS, layout.REJECTED_ROWS, layout.EVALUATION)
]


def refuse_overlap(storage: FileSystem, output: str, inputs: Iterable[str]) -> None:
    """An input may be a file, a folder or a glob. A path that exists is never taken for a glob."""
    written = _parts(storage, output)
    for source in inputs:
        read = _parts(storage, source)
        overlaps = all(map(str.__eq__, written, read))
        if not overlaps and all(map(_matches, written, read)) and not storage.exists(source):
            # `logs/*/plays.csv` looks into logs/out too, but finds nothing of ours there.
            below = read[len(written) :]
            overlaps = any(all(map(_matches, path, below)) for path in _PUBLISHED)
        if overlaps:
            raise OutputError(
                f"The output folder {output} overlaps the input {source}. "
                "Choose an output folder that neither holds the input nor lies inside it."
            )


def _parts(storage: FileSystem, path: str) -> list[str]:
    uri = storage.qualified(path)
    if uri.startswith("file:"):  # a symbolic link can give one folder two names
        uri = f"file:{Path(uri.removeprefix('file:')).resolve()}"
    return uri.rstrip("/").split("/")


def _matches(name: str, pattern: str) -> bool:
    if name == pattern:
        return True
    if choice := re.search(r"\{([^{}]*)\}", pattern):  # Hadoop's globs have {a,b}; Python's do not
        head, tail = pattern[: choice.start()], pattern[choice.end() :]
        return any(_matches(name, head + option + tail) for option in choice[1].split(","))
    return fnmatchcase(name, pattern)
