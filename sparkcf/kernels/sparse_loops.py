"""The compiled loops behind `Csr`. An empty data array stands for a matrix of ones."""

import numpy as np

from sparkcf.kernels.jit import kernel, unsigned


@kernel
def count_keys(keys: np.ndarray, counts: np.ndarray) -> None:
    for entry in range(len(keys)):
        counts[unsigned(keys[entry])] += 1


@kernel
def place_entries(
    rows: np.ndarray,
    next_free: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    placed_indices: np.ndarray,
    placed_data: np.ndarray,
) -> None:
    for entry in range(len(rows)):
        row = unsigned(rows[entry])
        place = unsigned(next_free[row])
        next_free[row] += 1
        placed_indices[place] = indices[entry]
        if len(data):
            placed_data[place] = data[entry]


@kernel
def transpose(
    order: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    next_free: np.ndarray,
    placed_indices: np.ndarray,
    placed_data: np.ndarray,
) -> None:
    for position, row in enumerate(order):
        for entry in range(unsigned(indptr[row]), unsigned(indptr[row + 1])):
            column = unsigned(indices[entry])
            place = unsigned(next_free[column])
            next_free[column] += 1
            placed_indices[place] = position
            if len(data):
                placed_data[place] = data[entry]


@kernel
def take_runs(
    firsts: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    indptr: np.ndarray,
    taken_indices: np.ndarray,
    taken_data: np.ndarray,
) -> None:
    for row in range(len(firsts)):
        shift = firsts[row] - indptr[row]
        for place in range(indptr[row], indptr[row + 1]):
            taken_indices[unsigned(place)] = indices[unsigned(place + shift)]
            if len(data):
                taken_data[unsigned(place)] = data[unsigned(place + shift)]


@kernel
def close_gaps(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    kept_indptr: np.ndarray,
    kept_data: np.ndarray,
) -> None:
    """Close up, in place, the gaps that negative columns mark."""
    kept = 0
    for row in range(len(indptr) - 1):
        for entry in range(unsigned(indptr[row]), unsigned(indptr[row + 1])):
            column = indices[entry]
            indices[unsigned(kept)] = column
            if len(data):
                kept_data[unsigned(kept)] = data[entry]
            kept += column >= 0
        kept_indptr[row + 1] = kept
