"""Decides which column of a table is which."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np

from sparkcf.errors import InputError
from sparkcf.reading.finder import Finder
from sparkcf.reading.table import Table
from sparkcf.reading.times import Clock
from sparkcf.reading.vocabulary import ITEM, TIME, USER, VALUE, is_among, plain_name
from sparkcf.reading.wide import Wide, is_wide, wide_columns
from sparkcf.runtime.progress import log
from sparkcf.settings.input import NO_COLUMN, InputSettings


@dataclass(frozen=True)
class Long:
    user: int
    item: int | None
    value: int | None = None
    time: int | None = None

    @property
    def positions(self) -> list[int]:
        return [n for n in (self.user, self.item, self.value, self.time) if n is not None]


def choose_columns(finder: Finder, settings: InputSettings, keep_time: bool) -> Long | Wide:
    table = finder.table
    if settings.layout == "wide" or (settings.layout is None and is_wide(finder, settings)):
        return wide_columns(finder, settings)
    if not table.has_header:
        settings = _by_position(finder, settings)
    user = finder.require("user", USER, settings.user)
    item = finder.require("item", ITEM, settings.item)
    is_ratings = settings.kind == "ratings"
    value = (finder.require if is_ratings else finder.find)("value", VALUE, settings.value)
    if settings.selects_by_time:
        time: int | None = finder.require("time", TIME, settings.time)
    elif is_ratings or settings.time is not None:
        time = finder.find("time", TIME, settings.time)
    else:  # nothing depends on it yet, so a doubtful one is no reason to stop
        found = finder.candidates(TIME)
        time = found[0] if len(found) == 1 else None
    long = Long(user, item, value, time)
    if repeated := [n for n, uses in Counter(long.positions).items() if uses > 1]:
        raise InputError(
            f"{table.name}: {table.label(repeated[0])} is chosen twice. "
            "Set input.user, input.item, input.value and input.time to different columns."
        )
    if value is None and settings.value is None and finder.has_settings:
        _question_spare_numbers(finder, long)
    if value is not None and not is_ratings and plain_name(table.columns[value]) == "rating":
        log.warning("%s: ratings are read as counts. See input.kind", table.name)
    is_optional = not (is_ratings or settings.selects_by_time)
    if time is not None and is_optional and not (keep_time and _is_readable(table, time, settings)):
        return replace(long, time=None)
    return long


def _is_readable(table: Table, time: int, settings: InputSettings) -> bool:
    if settings.time or not table.from_text or table.holds_numbers(time):
        return True
    if not (readable := _holds_times(table, time, settings)):
        log.info("%s: %s is ignored. See input.time_format", table.name, table.label(time))
    return readable


def _question_spare_numbers(finder: Finder, long: Long) -> None:
    """Counting 1 a row would be wrong if one of the other columns is the count."""
    table = finder.table
    spare = [
        table.label(position)
        for position, name in enumerate(table.columns)
        if position not in long.positions
        and name
        and not plain_name(name).endswith(("id", "index"))
        and not is_among(name, TIME)
        and table.holds_numbers(position)
    ]
    question = (
        f"{table.name}: is {' or '.join(spare[:5])} the count? "
        "Set input.value to that column, or to none to count 1 a row."
    )
    if spare and long.time is None:
        raise InputError(question)
    if spare:  # with a time it reads as a log of events, where other numbers are common
        log.warning("%s", question)


def _by_position(finder: Finder, settings: InputSettings) -> InputSettings:
    """Without a header, the order is that of MovieLens: user, item, value, time."""
    table, width = finder.table, len(finder.table.columns)
    while width > 2 and not any(share[width - 1] for share in table.cell_shares):
        width -= 1  # trailing separators
    keys = ("user", "item", "value", "time")
    given = {key: getattr(settings, key) for key in keys if getattr(settings, key) is not None}
    usual = dict(zip(keys, map(str, range(1, width + 1)), strict=False))
    is_dated = width > 2 and _holds_times(table, width - 1, settings)
    if width == 3 and is_dated:
        usual["time"] = usual.pop("value")
    if width > 4 or (width == 4 and not is_dated and "time" not in given):
        usual = {}
    if any(str(given[key]) not in (usual.get(key), NO_COLUMN) for key in given):
        usual = {}  # once the order is another, nothing is assumed
    chosen: dict[str, Any] = usual | given
    if "user" in chosen and "item" in chosen and "value" not in chosen and len(chosen) < width:
        raise finder.error(f"which is the value column, if not none? {finder.listing()}", "value")
    return replace(settings, **chosen)


def _holds_times(table: Table, position: int, settings: InputSettings) -> bool:
    strict = InputSettings(time_format=settings.time_format, window_days=1)  # 5 is no time
    seconds = Clock(strict, date.min).seconds(table.sample[position])
    return bool(np.isfinite(seconds).sum() > len(seconds) / 2)
