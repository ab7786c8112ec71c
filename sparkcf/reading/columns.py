"""Decides which column of a long table is the user, the item, the value, the time and the event."""

from collections import Counter
from dataclasses import replace
from typing import Any

from pyspark.sql import types as T

from sparkcf.errors import InputError
from sparkcf.reading.partitions import folder_date
from sparkcf.reading.table import TEXT_TYPES, Field, Table
from sparkcf.reading.times import TIME_TYPES, looks_like_time
from sparkcf.reading.vocabulary import EVENT, ITEM, TIME, USER, VALUE, is_among, plain_name
from sparkcf.runtime.progress import log
from sparkcf.settings.input import NO_COLUMN, InputSettings

Roles = dict[str, int]  # the position of the "user", "item", "value", "time" and "event" column


def choose_columns(table: Table) -> Roles:
    request = table.request
    settings = request.settings if table.has_header else _by_position(table)
    is_ratings, find, require = settings.kind == "ratings", table.find, table.require
    found = {
        "user": require("user", USER, settings.user),
        "item": require("item", ITEM, settings.item),
        "value": (require if is_ratings else find)("value", VALUE, settings.value),
        "time": _time_column(table, settings),
    }
    if settings.event_weights or settings.event is not None:
        found["event"] = (require if settings.event_weights else find)(
            "event", EVENT, settings.event
        )
    else:
        found["event"] = next((n for n in table.candidates(EVENT) if n not in found.values()), None)
    roles = {role: position for role, position in found.items() if position is not None}
    if repeated := [position for position, uses in Counter(roles.values()).items() if uses > 1]:
        raise InputError(
            f"{table.name}: {table.label(repeated[0])} is chosen twice. Set input.user, "
            "input.item, input.value, input.time and input.event to different columns."
        )
    if "value" not in roles and settings.value is None:
        _question_spare_numbers(table, roles)
    if "value" in roles and settings.value_kind == "counts":
        name = table.fields[roles["value"]].name
        if plain_name(name).endswith("rating"):
            log.warning(
                "%s: %r is read as a count, so a low rating is a weak like. If it is a rating, "
                "set %s",
                *(table.name, name, "input.kind=ratings" if request.settable else "kind='ratings'"),
            )
    return roles


def _time_column(table: Table, settings: InputSettings) -> int | None:
    day = folder_date(table.partition_keys)
    if day and "year" in map(plain_name, table.partition_keys):
        names = {plain_name(own.name) for own in table.fields}
        if "date" not in names:  # year=2024/month=3/day=1 is one date
            table.add(Field("date", day, T.DateType(), is_extra=True))
    if settings.selects_by_time:
        return table.require("time", TIME, settings.time)
    if settings.kind == "ratings" or settings.time is not None or table.request.keep_time:
        return table.find("time", TIME, settings.time)
    # Only the run date depends on it, so a doubtful column is no reason to stop.
    found = table.candidates(TIME)
    found = [n for n in found if isinstance(table.fields[n].type, (*TEXT_TYPES, *TIME_TYPES))]
    return min(found, key=lambda n: plain_name(table.fields[n].name) == "time", default=None)


def _question_spare_numbers(table: Table, roles: Roles) -> None:
    """Counting 1 a row would be wrong if one of the other columns is the count."""
    spare = [
        table.label(position)
        for position, own in enumerate(table.fields)
        if position not in roles.values()
        and own.name
        and not own.is_extra
        and not plain_name(own.name).endswith(("id", "index"))
        and not is_among(own.name, TIME)
        and table.holds_numbers(position)
    ]
    remedy = "Pass value= with that column's name, or value='none' to count 1 a row."
    if table.request.settable:
        remedy = "Set input.value to that column, or to none to count 1 a row."
    question = f"{table.name}: is {' or '.join(spare[:5])} the count? {remedy}"
    if spare and not roles.keys() & {"time", "event"}:
        raise InputError(question)
    if spare:  # a log of events, where a row is one play and other numbers are common
        log.warning("%s", question)


def _by_position(table: Table) -> InputSettings:
    """Without a header, the order is that of MovieLens: user, item, value, time."""
    settings, width = table.request.settings, table.width
    while width > 2 and not any(table.sample(width - 1)):
        width -= 1  # trailing separators
    keys = ("user", "item", "value", "time")
    given = {key: getattr(settings, key) for key in keys if getattr(settings, key) is not None}
    usual = dict(zip(keys, map(str, range(1, width + 1)), strict=False))
    last = table.sample(width - 1)
    is_dated = width > 2 and 2 * sum(map(looks_like_time, last)) > len(last)
    if width == 3 and is_dated:
        usual["time"] = usual.pop("value")
    if width > 4 or (width == 4 and not (is_dated or settings.time_format or "time" in given)):
        usual = {}
    if any(str(given[key]) not in (usual.get(key), NO_COLUMN) for key in given) or settings.event:
        usual = {}  # once the order is another, nothing is assumed
    chosen: dict[str, Any] = usual | given
    placed = len(chosen) + bool(settings.event)
    if "user" in chosen and "item" in chosen and "value" not in chosen and placed < width:
        raise table.error(f"which is the value column, if not none? {table.listing()}", "value")
    return replace(settings, **chosen)
