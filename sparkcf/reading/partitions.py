"""Conditions on partition columns that spare Spark the partitions outside a window or filter."""

import re
from collections.abc import Sequence
from datetime import date, timedelta

from sparkcf.reading import sql
from sparkcf.reading.request import Request
from sparkcf.reading.vocabulary import plain_name

# A folder's date may be that of another time zone than the window's.
MARGIN_DAYS = 1
_SQL_WORDS = {"and", "or", "not", "in", "is", "null", "like", "between", "date", "true", "false"}


def folder_date(keys: Sequence[str]) -> str | None:
    """SQL for the date of a row's partition, if these partition columns look like one."""
    named = {plain_name(key): sql.column(key) for key in keys}
    if {"year", "month", "day"} <= named.keys():
        written = "concat_ws('-', {year}, {month}, {day})".format_map(named)
        return f"IF(length({written}) >= 8, try_cast({written} AS DATE), NULL)"
    dates = [key for name, key in named.items() if name.endswith(("date", "day", "dt", "ds"))]
    if len(dates) != 1:
        return None
    written = f"CAST({dates[0]} AS STRING)"
    digits = f"concat_ws('-', left({written}, 4), substr({written}, 5, 2), right({written}, 2))"
    return (
        f"try_cast(CASE length({written}) WHEN 10 THEN {written} WHEN 8 THEN {digits} END AS DATE)"
    )


def near_window(day: str | None, request: Request, margin: int = MARGIN_DAYS) -> list[str]:
    """Conditions that keep the dates within `margin` days of the time window, and unknown ones."""
    if day is None or request.run_date is None:
        return []
    first, last = request.settings.days(request.run_date)
    conditions = []
    if first > date.min and "earlier" in request.skipped_folders:
        conditions.append(f"{day} >= DATE'{first - timedelta(margin)}'")
    if last < date.max and "later" in request.skipped_folders:
        conditions.append(f"{day} <= DATE'{last + timedelta(margin)}'")
    return [f"({condition} OR {day} IS NULL)" for condition in conditions]


def on_keys_alone(where: str | None, keys: Sequence[str]) -> list[str]:
    """The parts of `a AND b AND ...` that name partition columns and no other column."""
    if not where:
        return []

    def blanked(pattern: str, text: str) -> str:
        return re.sub(pattern, lambda found: " " * len(found[0]), text, flags=re.IGNORECASE)

    bare = outer = blanked(r"""'(\\.|[^'\\])*'|"(\\.|[^"\\])*\"""", where)
    while (less := blanked(r"\([^()]*\)", outer)) != outer:
        outer = less
    outer = blanked(r"\bbetween\b.*?\band\b", outer.replace("\n", " "))
    is_conjunction = not re.search(r"\b(or|case)\b|--|/\*", outer, re.IGNORECASE)
    cuts = [cut.span() for cut in re.finditer(r"(?i)\band\b", outer)] if is_conjunction else []
    edges = [0, *(edge for cut in cuts for edge in cut), len(where)]
    lower_keys, parts = {key.lower() for key in keys}, []
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        words = set(re.findall(r"\b[^\W\d]\w*\b(?!\s*\()", bare[start:end].lower()))
        others = words - lower_keys - _SQL_WORDS
        has_date_column = "date" not in lower_keys and re.search(r"(?i)\bdate\b(?!\s*['(])", where)
        if words & lower_keys and not others and not has_date_column:
            parts.append(f"({where[start:end]}\n)")
    return parts
