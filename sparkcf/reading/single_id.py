"""The rule of `ids` for one value, apart so that `show` can use it without loading pandas."""

import re
from collections.abc import Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from sparkcf.errors import InputError

# An integer as it is printed. pandas writes those of a column with a gap as 1.0, 2.0, and so on.
INTEGER = r"^(?:0|-?[1-9][0-9]{0,18})(?:\.0+)?$"
# From these on, a float of 32 or 64 bits may be the rounding of another integer.
EXACT_FLOATS = {32: 2**24, 64: 2**53}


def as_id(value: Any, name: str) -> int | str | None:
    """A Python value, or a row of one, as an id. None for a gap. An error begins with `name`."""
    if isinstance(value, str):
        return value
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    if isinstance(value, tuple | list | np.ndarray | Mapping):
        cells = list(value.values() if isinstance(value, Mapping) else value)
        if len(cells) != 1:
            raise InputError(f"{name} has rows of {len(cells)} columns. Give the id column alone.")
        return as_id(cells[0], name)
    if str(value) in ("None", "nan", "NaN", "<NA>"):  # of Python, NumPy, Decimal and pandas
        return None
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return int(value)
    if isinstance(value, Real) and not isinstance(value, bool):
        number, bits = float(value), 32 if isinstance(value, np.float32) else 64
        if number.is_integer() and abs(number) < EXACT_FLOATS[bits]:
            return int(number)
    raise InputError(f"{name} holds {value!r}, which is neither text nor an exact integer.")


def as_integer(text: str) -> int | None:
    """The long that a text spells, or None if it would not come back the same, as 007 would not."""
    number = int(text.partition(".")[0]) if re.fullmatch(INTEGER, text) else None
    return number if number is not None and abs(number) < 2**63 else None
