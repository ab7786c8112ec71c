"""The one operation behind every model: the k best of each row of queries times targets.

Targets arrive block by block. Each query carries its best so far from tile to tile, so later
tiles start with a high bar, and no candidate is ever shuffled or ranked twice.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sparkcf.kernels.pearson import Scratch, top_correlations
from sparkcf.kernels.products import CsrArrays, Ratio, top_ratios
from sparkcf.kernels.scores import top_scores
from sparkcf.kernels.selection import Pool, Top
from sparkcf.kernels.sparse import Csr

# Above zero, yet far enough from it that multiplying by it neither underflows nor slows the CPU.
LEAST_POSITIVE = 1e-150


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
    min_support: int | None = None  # None for scores, which do not count shared features
    signed: bool = False
    positive_only: bool = True


def top_k(queries: Csr, targets: Iterable[Target], formula: Formula, k: int) -> Top:
    top = Top.nothing(len(queries), k, formula.signed or formula.correlation)
    for target in targets:
        _offer_tile(queries, target, formula, top)
        del target  # or it would stay in memory while the next is built
    return top


def _offer_tile(queries: Csr, target: Target, formula: Formula, top: Top) -> None:
    labels, excluded = target.labels.astype(np.int32), CsrArrays.of(target.excluded, False)
    scales, sizes = np.full(len(queries), formula.scale, float), target.sizes.astype(float)
    floor = max(top.noise, LEAST_POSITIVE) if formula.positive_only else -np.inf
    if formula.min_support is None:
        top_scores(
            CsrArrays.of(queries), target.matrix, labels, excluded, scales, sizes, floor, top
        )
        return

    binary = queries.data is None and target.matrix.data is None and not formula.correlation
    tile = (
        CsrArrays.of(queries, not binary),
        CsrArrays.of(target.matrix, not binary),
        labels,
        excluded,
    )
    limits, damping = (formula.min_support, floor), float(formula.damping)
    if formula.correlation:
        top_correlations(*tile, damping, *limits, Scratch.of(len(labels)), Pool.serving(top), top)
    else:
        offsets = np.full(len(queries), formula.offset, float)
        ratio = Ratio(scales, offsets, sizes, float(formula.overlap), damping)
        sums = None if binary else np.zeros(len(labels))
        counts, touched = np.zeros((2, len(labels)), np.int32)
        top_ratios(*tile, ratio, *limits, sums, counts, touched, Pool.serving(top), top)
