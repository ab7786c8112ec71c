"""The one rule for user and item ids, wherever they come from.

An id is an integer or a text. A whole number is the same id however it is held: 7, 7.0,
Decimal(7) and the text "7". Any other text is an id as written, so "007" is not 7. Ids are Arrow
arrays here, and kernels see only their positions in sorted order. This module needs no Spark.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sparkcf.errors import InputError
from sparkcf.reading.single_id import INTEGER, as_id
from sparkcf.runtime.progress import log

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
    given = [as_id(value, name) for value in values]
    ids = [id_ for id_ in given if id_ is not None]
    if len(ids) < len(given):
        log.warning("%s: %d of its %d entries are empty", name, len(given) - len(ids), len(given))
    if all(isinstance(id_, int) and abs(id_) < 2**63 for id_ in ids):
        return pa.array(ids, pa.int64())
    return pa.array(map(str, ids), pa.string())


def as_integers(texts: pa.Array) -> pa.Array:
    """Each text as a long, or null if it would not come back the same, as 007 would not."""
    is_integer = pc.match_substring_regex(texts, INTEGER)
    texts = pc.list_element(pc.split_pattern(pc.if_else(is_integer, texts, None), "."), 0)
    digits = pc.utf8_ltrim(texts, "-")
    in_range = pc.or_(pc.less(pc.binary_length(digits), 19), pc.less_equal(digits, _LARGEST))
    return pc.if_else(in_range, texts, None).cast(pa.int64())


def first_non_integer(texts: pa.Array) -> str | None:
    """The first text in code point order that is no integer, or None if all are."""
    return pc.min(texts.filter(as_integers(texts).is_null())).as_py()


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


def as_fractions(hashes: np.ndarray) -> np.ndarray:
    """Hashes as numbers spread evenly from 0 to 1, for random choices that repeat."""
    return (hashes >> np.uint64(32)) / 2.0**32


def taken(ids: pa.Array, places: np.ndarray) -> pa.Array:
    """The ids at these positions, and null at a negative one."""
    return ids.take(pa.array(places, mask=places < 0))
