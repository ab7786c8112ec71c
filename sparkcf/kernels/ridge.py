"""Learned neighbour weights: one small ridge regression for each item.

An item's system is the Gram matrix of its neighbours and, in the last place, itself. It is stored
as a packed lower triangle, so nothing here is catalogue by catalogue.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from sparkcf.kernels.jit import inlined, kernel, unsigned
from sparkcf.kernels.products import accumulate, clear
from sparkcf.kernels.sparse import Csr, CsrArrays, indptr_of, one_per_row, united


def system_sizes(neighbours: Csr) -> np.ndarray:
    return (neighbours.lengths + 1) * (neighbours.lengths + 2) // 2


def fit_weights(
    items: np.ndarray,
    neighbours: Csr,
    slabs: Iterable[tuple[Csr, Csr]],
    width: int,
    ridge: float,
    growth: float,
) -> Csr:
    """`slabs` are the training rows in parts, each by user and by item."""
    # In column order a Gram row is gathered from the accumulator front to back.
    neighbours = neighbours.with_data(None).transposed(width).transposed(len(items))
    members = united(neighbours, one_per_row(items))
    systems = indptr_of(system_sizes(neighbours))
    grams = np.zeros(systems[-1])
    # For each item: the systems that it is in, and its place in each.
    appearances = members.with_data(members.places().astype(float)).transposed(width)
    scratch = np.zeros(width), np.empty(width, np.int32)
    for by_user, by_item in slabs:
        sides = map(CsrArrays.of, (by_item, by_user, appearances))
        _add_grams(*sides, CsrArrays.of(members, False), systems, grams, *scratch)
    weights = np.empty(neighbours.nnz)
    _solve(neighbours.indptr, systems, grams, float(ridge), float(growth), weights)
    return neighbours.with_data(weights)


@inlined
def _triangle(row: int) -> int:
    return row * (row + 1) // 2


@kernel
def _add_grams(
    by_item: CsrArrays,
    by_user: CsrArrays,
    appearances: CsrArrays,
    members: CsrArrays,
    systems: np.ndarray,
    grams: np.ndarray,
    sums: np.ndarray,
    touched: np.ndarray,
) -> None:
    """Compute each needed row of XᵀX once, and hand it to every system that has its item."""
    for item in range(len(appearances.indptr) - 1):
        if appearances.indptr[item] == appearances.indptr[item + 1]:
            continue
        listed = accumulate(by_item, item, by_user, by_user.data, sums, touched)
        for entry in range(appearances.indptr[item], appearances.indptr[item + 1]):
            system, place = appearances.indices[entry], int(appearances.data[entry])
            row, others = unsigned(systems[system] + _triangle(place)), members.indptr[system]
            for other in range(unsigned(place + 1)):
                grams[row + other] += sums[np.uint32(members.indices[unsigned(others) + other])]
        clear(sums, touched, listed)


@partial(kernel, fastmath={"reassoc", "contract"})
def _solve(
    starts: np.ndarray,
    systems: np.ndarray,
    grams: np.ndarray,
    ridge: float,
    growth: float,
    weights: np.ndarray,
) -> None:
    """Cholesky in place. Factoring the last row, the right-hand side, is the forward solve."""
    for system in range(len(starts) - 1):
        size, base = starts[system + 1] - starts[system], systems[system]
        for i in range(size + 1):
            row = unsigned(base + _triangle(i))
            for j in range(min(i + 1, size)):
                earlier = unsigned(base + _triangle(j))
                known = 0.0
                for at in range(unsigned(j)):
                    known += grams[row + at] * grams[earlier + at]
                cell = row + unsigned(j)
                if j < i:
                    grams[cell] = (grams[cell] - known) / grams[earlier + unsigned(j)]
                else:  # in exact arithmetic a pivot is never below the ridge
                    grams[cell] = np.sqrt(max(grams[cell] * (1 + growth) + ridge - known, ridge))
        side = unsigned(base + _triangle(size))
        for i in range(size - 1, -1, -1):
            row = unsigned(base + _triangle(i))
            weight = grams[side + unsigned(i)] / grams[row + unsigned(i)]
            weights[starts[system] + i] = weight
            for at in range(unsigned(i)):
                grams[side + at] -= weight * grams[row + at]
