"""The one rule for user and item ids, wherever they come from.

An id is an integer or a text. A whole number is the same id however it is held: 7, 7.0,
Decimal(7) and the text "7". Any other text is an id as written, so "007" is not 7. Ids are Arrow
arrays here, and kernels see only their positions in sorted order. This module needs no Spark.
"""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sparkcf.errors import InputError
from sparkcf.runtime.progress import log

# pandas writes a column of integers that has a gap as 1.0, 2.0, and so on.
ZERO_FRACTION = r"\.0+$"
# Beyond these, a float of 32 or 64 bits may be the rounding of another integer.
EXACT_FLOATS = {32: 2**24, 64: 2**53}
_LARGEST = str(2**63 - 1)


def as_ids(values: Any, name: str = "The list of ids") -> pa.Array:
    """The ids in a Python collection, in order: integers if all are numbers, or else text.

    Takes a list, set, array, Series, or a table or rows of one column. Gaps (None, NaN) are left
    out with a warning. Anything else that is no id raises InputError, which begins with `name`.
    """
    if isinstance(values, pa.Table):
        values = values.to_pandas(integer_object_nulls=True)
    if isinstance(values, pd.DataFrame):
        values = values.itertuples(index=False, name=None)
    elif isinstance(values, pd.Series):
        values = values.array  # keeps the width of floats, and integers beside gaps
    elif isinstance(values, pa.Array | pa.ChunkedArray):
        values = values.to_pylist()
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{name} cannot be {values!r}. Give a list of ids, such as [{values!r}].")
    given = [_as_id(value, name) for value in values]
    ids = [id_ for id_ in given if id_ is not None]
    if len(ids) < len(given):
        log.warning("%s: %d of its %d entries are empty", name, len(given) - len(ids), len(given))
    if all(isinstance(id_, int) and abs(id_) < 2**63 for id_ in ids):
        return pa.array(ids, pa.int64())
    return pa.array(map(str, ids), pa.string())


def _as_id(value: Any, name: str) -> int | str | None:
    if isinstance(value, str):
        return value
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    if isinstance(value, tuple | list | np.ndarray | Mapping):  # a row
        cells = list(value.values() if isinstance(value, Mapping) else value)
        if len(cells) != 1:
            raise InputError(f"{name} has rows of {len(cells)} columns. Give the id column alone.")
        return _as_id(cells[0], name)
    if pd.isna(value) is True:
        return None
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return int(value)
    if isinstance(value, Real) and not isinstance(value, bool):
        number, bits = float(value), 32 if isinstance(value, np.float32) else 64
        if number.is_integer() and abs(number) < EXACT_FLOATS[bits]:
            return int(number)
    raise InputError(f"{name} holds {value!r}, which is neither text nor an exact integer.")


def as_integers(texts: pa.Array) -> pa.Array:
    """Each text as a long, or null if it would not come back the same, as 007 would not."""
    texts = pc.replace_substring_regex(texts, ZERO_FRACTION, "")
    digits = pc.utf8_ltrim(texts, "-")
    in_range = pc.or_(pc.less(pc.binary_length(digits), 19), pc.less_equal(digits, _LARGEST))
    integral = pc.and_(pc.match_substring_regex(texts, "^(0|-?[1-9][0-9]{0,18})$"), in_range)
    return pc.if_else(integral, texts, None).cast(pa.int64())


def first_non_integer(texts: pa.Array) -> str | None:
    """The first text in code point order that is no integer, or None if all are."""
    is_text = pc.or_(as_integers(texts).is_null(), pc.match_substring(texts, "."))
    return pc.min(texts.filter(is_text)).as_py()


def positions(ids: pa.Array, known: pa.Array) -> np.ndarray:
    """Where each id is in `known`, or -1."""
    if pa.types.is_integer(known.type):
        ids = ids if pa.types.is_integer(ids.type) else as_integers(ids.cast(pa.string()))
        found = pc.index_in(ids.cast(pa.int64()), value_set=known.cast(pa.int64()))
    else:
        texts, known = ids.cast(pa.string()), known.cast(pa.string())
        found = pc.index_in(texts, value_set=known)
        if found.null_count and first_non_integer(texts) is None:  # 7.0 for the text 7
            numbers = as_integers(texts).cast(pa.string())
            found = pc.coalesce(found, pc.index_in(numbers, value_set=known))
    return found.fill_null(-1).to_numpy().astype(np.int32)


def count_known(name: str, ids: pa.Array, known: pa.Array) -> int:
    """How many of a list's ids are in `known`. Warns if it has ids and none of them is."""
    count = int(np.count_nonzero(positions(ids, known) >= 0))
    if len(ids) and len(known) and not count:
        warn_none_known(name, len(ids), ids[0].as_py(), known[0].as_py())
    return count


def warn_none_known(name: str, count: int, example: object, known_example: object) -> None:
    log.warning(
        "%s: none of its %s ids is in the data. It has ids such as %r, and the data such as %r",
        *(name, f"{count:,}", example, known_example),
    )


def distinct(parts: Sequence[pa.Array]) -> pa.Array:
    """The ids of all parts, once each and sorted."""
    return pc.unique(pa.chunked_array(parts)).sort()


def hashed(ids: pa.Array) -> np.ndarray:
    """A hash of each id: the same on every machine, and for 7 as an integer or as text."""
    texts = ids.cast(pa.string()).to_numpy(zero_copy_only=False)
    return pd.util.hash_array(texts, categorize=False)


def taken(ids: pa.Array, places: np.ndarray) -> pa.Array:
    """The ids at these positions, and null at a negative one."""
    return ids.take(pa.array(places, mask=places < 0))
