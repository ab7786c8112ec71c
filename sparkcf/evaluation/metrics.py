"""Accuracy of lists and predicted ratings, as sums that tasks add up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import sqrt
from typing import Any

import numpy as np

from sparkcf.kernels.sparse import Csr

Z_95 = 1.959964
UNBOUNDED = ("novelty", "rmse", "mae")
Key = tuple[str, int | None]  # metric, cut-off


@dataclass(frozen=True)
class Measures:
    sums: dict[Key, np.ndarray] = field(default_factory=dict)  # count, sum, sum of squares
    shown: dict[int, np.ndarray] = field(default_factory=dict)  # by cut-off, items recommended

    def __add__(self, other: "Measures") -> "Measures":
        keys, cutoffs = {**self.sums, **other.sums}, {**self.shown, **other.shown}
        return Measures(
            {key: np.add(self.sums.get(key, 0), other.sums.get(key, 0)) for key in keys},
            {k: np.logical_or(self.shown.get(k, 0), other.shown.get(k, 0)) for k in cutoffs},
        )

    def with_coverage(self, items: int) -> "Measures":
        """Once a fold's tasks are added up, so that folds are averaged and not pooled."""
        shares = {("coverage", k): np.array([on.sum() / items]) for k, on in self.shown.items()}
        return Measures(self.sums | {key: _moments(share) for key, share in shares.items()})

    def mean(self, metric: str, cutoff: int | None) -> float:
        count, total, _ = self.sums[metric, cutoff]
        return float(total / max(count, 1))

    def results(self) -> Iterator[dict[str, Any]]:
        """Each mean with its 95% interval, by the normal approximation."""
        for (metric, cutoff), (count, total, squares) in self.sums.items():
            if not count:
                continue
            mean = total / count
            numbers = {"value": mean}
            if count > 1 and metric != "coverage":
                margin = Z_95 * sqrt(max(squares - total * mean, 0) / (count - 1) / count)
                most = np.inf if metric in UNBOUNDED else 1
                numbers |= {"low": max(mean - margin, 0), "high": min(mean + margin, most)}
            root = 0.5 if metric == "rmse" else 1
            yield (
                {"metric": metric, "cutoff": cutoff, "value": None, "low": None, "high": None}
                | {name: float(number**root) for name, number in numbers.items()}
                | {"users": None if metric == "coverage" else int(count)}
            )


def contains(matrix: Csr, pairs: Csr) -> np.ndarray:
    """For each entry of `pairs`, whether `matrix`, whose rows are sorted, has it too."""
    known, asked = ((m.row_numbers().astype(np.int64) << 32) + m.indices for m in (matrix, pairs))
    return np.append(known, -1)[np.searchsorted(known, asked)] == asked


def measure_lists(
    lists: Csr, relevant: Csr, cutoffs: Sequence[int], surprisal: np.ndarray | None = None
) -> Measures:
    """Rows of `lists` are in order of rank, with NaN for backfill. An empty row is a miss."""
    judged = relevant.lengths > 0
    lists, relevant = lists.keep_rows(judged), relevant.keep_rows(judged)
    per_user: dict[Key, np.ndarray] = {}
    shown = {}
    for k in cutoffs:
        top = lists.head(k)
        rank, hit = top.places() + 1, contains(relevant, top)
        hits_so_far = np.cumsum(hit) - top.spread(np.append(0, np.cumsum(hit))[top.indptr[:-1]])
        hits, fillers = top.reduce_rows(hit), top.reduce_rows(np.isnan(top.data_or_ones))
        discounts = 1 / np.log2(np.arange(k) + 2)
        ideal = np.cumsum(discounts)[np.minimum(relevant.lengths, k) - 1]
        per_user |= {
            ("precision", k): hits / k,
            ("recall", k): hits / relevant.lengths,
            ("ndcg", k): top.reduce_rows(hit * discounts[rank - 1]) / ideal,
            ("map", k): top.reduce_rows(hit * hits_so_far / rank) / relevant.lengths,
            ("mrr", k): top.reduce_rows(hit / rank, np.maximum),
            ("hit_rate", k): hits > 0,
            ("served", k): (top.lengths > 0) & (fillers == 0),
            ("unserved", k): top.lengths == fillers,
        }
        if surprisal is not None:
            listed = top.lengths > 0
            totals = top.reduce_rows(surprisal[top.indices])
            per_user["novelty", k] = totals[listed] / top.lengths[listed]
            shown[k] = top.column_counts(len(surprisal)) > 0
    return Measures({key: _moments(values) for key, values in per_user.items()}, shown)


def measure_ratings(predicted: np.ndarray, actual: np.ndarray) -> Measures:
    known = ~np.isnan(predicted)
    errors = np.abs(predicted - actual)[known]
    per_pair = {"rmse": errors**2, "mae": errors, "predicted": known}
    return Measures({(metric, None): _moments(values) for metric, values in per_pair.items()})


def _moments(values: np.ndarray) -> np.ndarray:
    return np.array([len(values), values.sum(), (values.astype(float) ** 2).sum()])
