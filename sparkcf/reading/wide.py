"""Recognises a table with a row for each user and a column for each item."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkcf.errors import InputError
from sparkcf.reading.finder import Finder
from sparkcf.reading.numerals import read_numbers
from sparkcf.reading.vocabulary import ITEM, TIME, USER, VALUE, is_among, plain_name
from sparkcf.runtime.progress import log
from sparkcf.settings.input import InputSettings

# With fewer columns of numbers it could be a long table, and its cells have to decide.
_CLEARLY_WIDE = 100
_USUALLY_WIDE = 10
_TOTALS = ("total", "totals", "grandtotal", "sum", "all")


@dataclass(frozen=True)
class Wide:
    user: int
    items: list[int]

    @property
    def positions(self) -> list[int]:
        return [self.user, *self.items]


def is_wide(finder: Finder, settings: InputSettings) -> bool:
    table = finder.table
    if (
        settings.item
        or settings.value
        or settings.time
        or not (table.has_header and table.may_be_wide)
    ):
        return False
    items, is_large = finder.candidates(ITEM), len(table.columns) > _CLEARLY_WIDE
    # Among many bands one may be called Song, but none is called artist_id.
    if any(not is_large or table.holds_words(n) or _is_id_name(table.columns[n]) for n in items):
        return False
    user = _wide_user(finder, settings)
    others = [n for n, name in enumerate(table.columns) if n != user and name]
    numeric = [n for n in others if not table.holds_words(n)]
    if user in items or len(numeric) < max(2, 0.75 * len(others)):
        return False
    if is_large:
        return True
    names, is_small = [table.columns[n] for n in others], len(numeric) < _USUALLY_WIDE
    if is_small and any(is_among(name, VALUE + TIME) for name in names):
        return False
    values, _ = read_numbers(pa.concat_arrays([table.sample[n] for n in numeric]), None)
    has_gaps = np.count_nonzero(np.nan_to_num(values) == 0) > 0.15 * len(values)
    users = table.sample[user]
    is_matrix = pc.count_distinct(users, "all").as_py() == len(users) and len(numeric) > 2
    if is_matrix and (has_gaps or not is_small) and not any(map(_is_id_name, names)):
        return True
    raise InputError(
        f"{table.name}: is this table long or wide? {finder.listing()} Set input.layout=wide if "
        "each column is an item, or else input.user, input.item and input.value."
    )


def _is_id_name(name: str) -> bool:
    return bool(re.search(r"(_[iI][dD]|[a-z]I[dD])$", name) or plain_name(name) == "itemid")


def _wide_user(finder: Finder, settings: InputSettings) -> int:
    table = finder.table
    if settings.user is not None:
        return finder.require("user", USER, settings.user)
    named = finder.candidates(USER[:-1]) or [
        n for n in finder.candidates(USER) if n == 0 or table.holds_words(n)
    ]
    if named:
        return named[0]
    return table.columns.index("") if "" in table.columns and not table.from_text else 0


def wide_columns(finder: Finder, settings: InputSettings) -> Wide:
    table = finder.table
    if not table.may_be_wide:
        raise InputError(f"{table.name}: JSON Lines must have a user and an item on each line.")
    if not table.has_header:
        raise InputError(f"{table.name}: a wide table needs a header. Set input.header=true.")
    if settings.selects_by_time:
        raise InputError(
            f"{table.name} is wide and has no times. Unset the time filters and decay."
        )
    user = _wide_user(finder, settings)
    others = [n for n in range(len(table.columns)) if n != user]
    if words := [table.label(n) for n in others if table.holds_words(n)]:
        log.warning("%s: left out as text, not items: %s", table.name, ", ".join(words[:10]))
    items = [n for n in others if table.columns[n] and not table.holds_words(n)]
    for position in others:
        is_index = position == 0 or not table.from_text
        if not table.columns[position] and not is_index and table.holds_numbers(position):
            raise InputError(f"{table.name}: {table.label(position)} has no name. Name its item.")
    if not items:
        raise InputError(f"{table.name} has no column of numbers. {finder.listing()}")
    name, uses = Counter(table.columns[n] for n in items).most_common(1)[0]
    if uses > 1:
        raise InputError(f"{table.name}: {uses} columns are named {name!r}. Rename or merge them.")
    _refuse_totals(finder, items)
    return Wide(user, items)


def _refuse_totals(finder: Finder, items: list[int]) -> None:
    """A spreadsheet's column of row sums would become everyone's favourite item."""
    table = finder.table
    for position in items:
        if plain_name(table.columns[position]) in _TOTALS and len(items) > 2:
            cells, _ = read_numbers(pa.concat_arrays([table.sample[n] for n in items]), None)
            columns = np.nan_to_num(cells).reshape(len(items), -1)
            if columns.any() and np.allclose(2 * columns[items.index(position)], columns.sum(0)):
                raise InputError(
                    f"{table.name}: {table.label(position)} is the sum of each row, not an item. "
                    "Delete that column."
                )
