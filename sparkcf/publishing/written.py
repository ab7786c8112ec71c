"""The list of what sparkcf wrote for a date, which is all that it may ever remove.

For each table or saved folder it has the names of the files, with a wildcard for the part number.
Spark puts a random id of the write into every name, so nobody else's file matches. In a catalog
it has the names of the tables.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from fnmatch import fnmatchcase
from typing import Any

from sparkcf.publishing import layout
from sparkcf.publishing.records import DamagedError, Readable, read_json

Written = dict[str, list[str]]

_PART_NUMBER = re.compile(r"(?<=part-)\d+")
# Hadoop's tools add a checksum file beside each file that they copy to a local disk.
_CHECKSUM = re.compile(r"(^|/)\.([^/]+)\.crc$")
SPARK_PART = "part-?????-????????-????-????-????-????????????-c000"


def patterns_of(files: Iterable[str]) -> list[str]:
    return sorted({_PART_NUMBER.sub("*", file) for file in files})


def is_written(file: str, patterns: Iterable[str]) -> bool:
    described = _CHECKSUM.sub(r"\1\2", file)
    return any(fnmatchcase(described, pattern) for pattern in patterns)


def as_json(written: Written) -> dict[str, Any]:
    return {"format_version": layout.FORMAT_VERSION, "written": written}


def read_written(source: Readable[Any], day: date) -> Written | None:
    if not source.exists(layout.written_path(day)):
        return None
    return read_json(source, layout.written_path(day))["written"]


def written_in_format_1(source: Readable[Any], day: date) -> Written:
    """Format 1 kept no such list, and its record named only the tables of the date's last run.

    But every run stored a history, and gave its results names that lack Spark's usual codec.
    """
    written: Written = {}
    for evaluation in (False, True):
        if source.exists(path := layout.record_path(day, evaluation)):
            with suppress(DamagedError):
                tables = read_json(source, path).get("tables", {})
                written |= {name: [f"{SPARK_PART}*.parquet"] for name in tables}
    if source.exists(f"{layout.partition(layout.HISTORY, day)}/{layout.ITEMS_FILE}"):
        saved = [layout.MODEL_FILE, layout.ITEMS_FILE, f"*/{SPARK_PART}.parquet"]
        written |= {name: [f"{SPARK_PART}.parquet"] for name in layout.RESULTS}
        written |= dict.fromkeys([*layout.MODEL_OF.values(), layout.HISTORY], saved)
    return written
