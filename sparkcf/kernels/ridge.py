"""Learned neighbour weights: one small ridge regression for each item.

An item's system is the Gram matrix of its neighbours and, in the last place, itself. It is stored
as a packed lower triangle, so nothing here is catalogue by catalogue.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from sparkcf.kernels.jit import inlined, kernel, prefetch, unsigned
from sparkcf.kernels.products import LOOK_AHEAD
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
    """The weights of each item's neighbours, in order of column.

    `slabs` are the training rows in parts, each by user and by item, and sorted by column. This
    is quickest when the most popular items have the lowest columns.
    """
    neighbours = neighbours.with_data(None).transposed(width).transposed(len(items))
    members = united(neighbours, one_per_row(items))
    systems = indptr_of(system_sizes(neighbours))
    grams = np.zeros(systems[-1])
    # For each item: the systems that it is in, and its place in each.
    appearances = members.with_data(members.places().astype(float)).transposed(width)
    # A triangle needs a neighbour's products only with the neighbours before it. The right-hand
    # side needs the item's own with all of them.
    last_needed = np.arange(width)
    last_needed[items] = width - 1
    for by_user, by_item in slabs:
        sides = map(CsrArrays.of, (by_item, by_user, appearances))
        _add_grams(
            *sides, CsrArrays.of(members, False), last_needed, systems, grams, np.zeros(width)
        )
    weights = np.empty(neighbours.nnz)
    _solve(neighbours.indptr, systems, grams, float(ridge), float(growth), weights)
    return neighbours.with_data(weights)


@inlined
def _triangle(row: int) -> int:
    return row * (row + 1) // 2


@inlined
def _add_row(
    by_item: CsrArrays, item: int, by_user: CsrArrays, last: int, sums: np.ndarray, undo: bool
) -> int:
    """Add a row of XᵀX to `sums`, up to the column `last`. Returns the number of products."""
    products, end = 0, by_item.indptr[item + 1]
    for entry in range(by_item.indptr[item], end):
        prefetch(by_user.indptr, by_item.indices[unsigned(min(entry + 2 * LOOK_AHEAD, end - 1))])
        coming = by_user.indptr[by_item.indices[unsigned(min(entry + LOOK_AHEAD, end - 1))]]
        prefetch(by_user.indices, coming)
        prefetch(by_user.data, coming)
        prefetch(by_user.data, coming + 8)
        user, weight = by_item.indices[unsigned(entry)], by_item.data[unsigned(entry)]
        for at in range(unsigned(by_user.indptr[user]), unsigned(by_user.indptr[user + 1])):
            column = np.uint32(by_user.indices[at])
            if column > last:
                break
            sums[column] = 0.0 if undo else sums[column] + weight * by_user.data[at]
            products += 1
    return products


@kernel
def _add_grams(
    by_item: CsrArrays,
    by_user: CsrArrays,
    appearances: CsrArrays,
    members: CsrArrays,
    last_needed: np.ndarray,
    systems: np.ndarray,
    grams: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Compute each needed row of XᵀX once, and hand it to every system that has its item."""
    for item in range(len(appearances.indptr) - 1):
        if appearances.indptr[item] == appearances.indptr[item + 1]:
            continue
        last = last_needed[item]
        products = _add_row(by_item, item, by_user, last, sums, False)
        for entry in range(appearances.indptr[item], appearances.indptr[item + 1]):
            system, place = appearances.indices[entry], int(appearances.data[entry])
            row, others = unsigned(systems[system] + _triangle(place)), members.indptr[system]
            for other in range(unsigned(place + 1)):
                grams[row + other] += sums[np.uint32(members.indices[unsigned(others) + other])]
        if 10 * products < last:  # going over them again is quicker than clearing every column
            _add_row(by_item, item, by_user, last, sums, True)
        else:
            for column in range(unsigned(last + 1)):
                sums[column] = 0.0


_FUSED = {"reassoc", "contract"}  # lets dot products use vector instructions


@inlined
def _factor_cell(grams: np.ndarray, row: int, earlier: int, j: int, known: float) -> None:
    grams[row + unsigned(j)] = (grams[row + unsigned(j)] - known) / grams[earlier + unsigned(j)]


@partial(kernel, fastmath=_FUSED)
def _factor_four_rows(grams: np.ndarray, base: int, first: int) -> None:
    """The cells of four rows that lie left of column `first`. One load serves all four."""
    a, b = unsigned(base + _triangle(first)), unsigned(base + _triangle(first + 1))
    c, d = unsigned(base + _triangle(first + 2)), unsigned(base + _triangle(first + 3))
    for j in range(first):
        earlier = unsigned(base + _triangle(j))
        in_a = in_b = in_c = in_d = 0.0
        for at in range(unsigned(j)):
            shared = grams[earlier + at]
            in_a, in_b = in_a + grams[a + at] * shared, in_b + grams[b + at] * shared
            in_c, in_d = in_c + grams[c + at] * shared, in_d + grams[d + at] * shared
        _factor_cell(grams, a, earlier, j, in_a)
        _factor_cell(grams, b, earlier, j, in_b)
        _factor_cell(grams, c, earlier, j, in_c)
        _factor_cell(grams, d, earlier, j, in_d)


@partial(kernel, fastmath=_FUSED)
def _solve(
    indptr: np.ndarray,
    systems: np.ndarray,
    grams: np.ndarray,
    ridge: float,
    growth: float,
    weights: np.ndarray,
) -> None:
    """Cholesky in place. Factoring the last row, the right-hand side, is the forward solve."""
    for system in range(len(indptr) - 1):
        size, base = indptr[system + 1] - indptr[system], systems[system]
        done = 0  # how many cells of the current row are factored already
        for i in range(size + 1):
            if i % 4 == 0:
                done = i if i + 3 <= size else 0
                if done:
                    _factor_four_rows(grams, base, i)
            row = unsigned(base + _triangle(i))
            for j in range(done, min(i + 1, size)):
                earlier = unsigned(base + _triangle(j))
                known = 0.0
                for at in range(unsigned(j)):
                    known += grams[row + at] * grams[earlier + at]
                if j < i:
                    _factor_cell(grams, row, earlier, j, known)
                else:  # in exact arithmetic a pivot is never below the ridge
                    cell = row + unsigned(j)
                    grams[cell] = np.sqrt(max(grams[cell] * (1 + growth) + ridge - known, ridge))
        side = unsigned(base + _triangle(size))
        for i in range(size - 1, -1, -1):
            row = unsigned(base + _triangle(i))
            weight = grams[side + unsigned(i)] / grams[row + unsigned(i)]
            weights[indptr[system] + i] = weight
            for at in range(unsigned(i)):
                grams[side + at] -= weight * grams[row + at]
