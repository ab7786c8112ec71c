"""One user's history as two cells of bytes. docs/tables.md gives the format."""

import numpy as np

ITEM = np.dtype("<i4")


def packable(values: np.ndarray) -> np.ndarray:
    """float32 where that holds the values exactly, and else float64."""
    with np.errstate(over="ignore"):
        short = values.astype("<f4")
    return short if np.array_equal(short, values) else values.astype("<f8")


def unpack(items: bytes, values: bytes) -> tuple[np.ndarray, np.ndarray]:
    rows = np.frombuffer(items, ITEM)
    return rows, np.frombuffer(values, f"<f{len(values) // len(rows)}" if items else "<f8")
