"""Users' ids, as Arrow arrays. Kernels see only their positions in sorted order."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_LARGEST = str(2**63 - 1)


def distinct(parts: Sequence[pa.Array]) -> pa.Array:
    return pc.unique(pa.chunked_array(parts)).sort()


def positions(ids: pa.Array, known: pa.Array) -> np.ndarray:
    """Where each id is in `known`, or -1. Ids of different types match by their text."""
    if ids.type != known.type:
        ids, known = ids.cast(pa.string()), known.cast(pa.string())
    return pc.index_in(ids, value_set=known).fill_null(-1).to_numpy().astype(np.int32)


def first_non_integer(texts: pa.Array) -> str | None:
    """A text that would not come back the same from a long, as 007 would not."""
    digits = pc.utf8_ltrim(texts, "-")
    in_range = pc.or_(pc.less(pc.binary_length(digits), 19), pc.less_equal(digits, _LARGEST))
    integral = pc.and_(pc.match_substring_regex(texts, "^(0|-?[1-9][0-9]{0,18})$"), in_range)
    others = texts.filter(pc.invert(integral))
    return others[0].as_py() if len(others) else None


def hashed(ids: pa.Array) -> np.ndarray:
    """The same on every machine, and for 7 whether it is held as an integer or as text."""
    texts = ids.cast(pa.string()).to_numpy(zero_copy_only=False)
    return pd.util.hash_array(texts, categorize=False)


def taken(ids: pa.Array, places: np.ndarray) -> pa.Array:
    """The ids at these positions, and null at a negative one."""
    return ids.take(pa.array(places, mask=places < 0))
