"""The k most similar targets of each query, for every similarity of items or users.

Targets arrive block by block. Each query carries its best so far from one block to the next, so
later blocks start with a high bar.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sparkcf.kernels.pearson import Scratch, top_correlations
from sparkcf.kernels.products import Ratio, top_ratios
from sparkcf.kernels.selection import LEAST_POSITIVE, Pool, Top
from sparkcf.kernels.sequences import top_followers
from sparkcf.kernels.sparse import Csr, CsrArrays


@dataclass(frozen=True)
class Target:
    """A block of target vectors, stored feature by feature."""

    matrix: Csr  # features by targets
    labels: np.ndarray  # what each target is called in the result; ties go to the lower label
    sizes: np.ndarray  # each target's part of the divisor
    excluded: Csr  # queries by targets: pairs that may not be chosen


@dataclass(frozen=True)
class Formula:
    """How a dot product becomes a score; see products.Ratio. The default divides by the size."""

    scale: np.ndarray | float = 1.0
    offset: np.ndarray | float = 0.0
    overlap: float = 0.0
    damping: float = 0.0
    correlation: bool = False
    min_support: int = 1
    signed: bool = False
    positive_only: bool = True
    steps: np.ndarray | None = None  # for sequences, which sum these in place of products


def top_k(
    queries: Csr, targets: Iterable[Target], formula: Formula, k: int, top: Top | None = None
) -> Top:
    """`top` is the result for earlier targets, which is then continued in place."""
    top = top or Top.nothing(len(queries), k, formula.signed or formula.correlation)
    for target in targets:
        _offer_tile(queries, target, formula, top)
        del target  # or it would stay in memory while the next is built
    return top


def _offer_tile(queries: Csr, target: Target, formula: Formula, top: Top) -> None:
    labels, excluded = target.labels.astype(np.int32), CsrArrays.of(target.excluded, False)
    floor = max(top.noise, LEAST_POSITIVE) if formula.positive_only else -np.inf
    binary = queries.data is None and target.matrix.data is None and not formula.correlation
    sides = CsrArrays.of(queries, not binary), CsrArrays.of(target.matrix, not binary)
    tile, pool, damping = (*sides, labels, excluded), Pool.serving(top), float(formula.damping)
    if formula.correlation:
        scratch = Scratch.of(len(labels))
        top_correlations(*tile, damping, formula.min_support, floor, scratch, pool, top)
        return

    ratio = Ratio(
        np.full(len(queries), formula.scale, float),
        np.full(len(queries), formula.offset, float),
        target.sizes.astype(float),
        float(formula.overlap),
        damping,
        formula.min_support,
        floor,
    )
    sums = None if binary else np.zeros(len(labels))
    counts, touched = np.zeros(len(labels), np.int32), np.empty(len(labels) + 1, np.int32)
    if formula.steps is None:
        top_ratios(*tile, ratio, sums, counts, touched, pool, top)
    else:
        top_followers(*tile, ratio, formula.steps, sums, counts, touched, pool, top)
