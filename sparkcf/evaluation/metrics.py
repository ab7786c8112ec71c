"""The accuracy of lists and of predicted ratings.

Each task measures its own users and returns sums. The driver adds those up, and turns them into
means with confidence intervals.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from sparkcf.kernels.sparse import Csr

Z_95 = 1.959964
UNBOUNDED = ("novelty", "rmse", "mae")
Key = tuple[str, int | None]  # the metric and its cutoff, which rating metrics lack


class Estimate(NamedTuple):
    """A mean and its 95% interval. A single observation has no interval."""

    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Measures:
    """The sums behind every metric, for some of the test users. `+` combines two groups."""

    sums: dict[Key, np.ndarray] = field(default_factory=dict)  # count, sum, sum of squares
    shown: dict[int, np.ndarray] = field(default_factory=dict)  # by cutoff: is an item on any list
    short_lists: int = 0  # of another recommender: those that end before the largest cutoff

    def __add__(self, other: "Measures") -> "Measures":
        keys, cutoffs = {**self.sums, **other.sums}, {**self.shown, **other.shown}
        return Measures(
            {key: np.add(self.sums.get(key, 0), other.sums.get(key, 0)) for key in keys},
            {k: np.logical_or(self.shown.get(k, 0), other.shown.get(k, 0)) for k in cutoffs},
            self.short_lists + other.short_lists,
        )

    def with_coverage(self, trained: np.ndarray) -> "Measures":
        """Adds the share of the `trained` items that were shown. Call it once all tasks are in."""
        shares = {("coverage", k): on[trained].mean(keepdims=True) for k, on in self.shown.items()}
        return Measures(self.sums | {key: _moments(share) for key, share in shares.items()})

    def count(self, metric: str, cutoff: int | None) -> int:
        """How many users, or for a rating metric how many pairs, the metric covers."""
        return round(self.sums[metric, cutoff][0]) if (metric, cutoff) in self.sums else 0

    def estimate(self, metric: str, cutoff: int | None) -> Estimate:
        """The mean, with its interval by the normal approximation."""
        count, total, squares = self.sums[metric, cutoff]
        mean = total / max(count, 1)
        numbers = [mean]
        if count > 1 and metric != "coverage":
            margin = Z_95 * sqrt(max(squares - total * mean, 0) / (count - 1) / count)
            most = np.inf if metric in UNBOUNDED else 1
            numbers += [max(mean - margin, 0), min(mean + margin, most)]
        return Estimate(*map(sqrt if metric == "rmse" else float, numbers))

    def results(self) -> Iterator[dict[str, Any]]:
        """metric, cutoff, value, low, high and users, for each metric that covers anyone."""
        for metric, cutoff in self.sums:
            if count := self.count(metric, cutoff):
                yield {
                    "metric": metric,
                    "cutoff": cutoff,
                    **self.estimate(metric, cutoff)._asdict(),
                    "users": None if metric == "coverage" else count,
                }


def pooled(folds: Sequence[Measures]) -> Measures:
    """The measures of all folds as one.

    Every fold tests the same users again, so more folds must not narrow a list metric's interval.
    Its sums are scaled down to the users of the largest fold, which keeps the mean.
    """
    sums = dict(sum(folds, Measures()).sums)
    for (metric, cutoff), moments in sums.items():
        if cutoff is not None and moments[0]:
            users = max(fold.count(metric, cutoff) for fold in folds)
            sums[metric, cutoff] = moments * (users / moments[0])
    return Measures(sums)


def contains(matrix: Csr, pairs: Csr) -> np.ndarray:
    """For each entry of `pairs`, whether `matrix` has the same row and column."""
    known, asked = ((m.row_numbers().astype(np.int64) << 32) + m.indices for m in (matrix, pairs))
    known.sort(kind="stable")  # linear where the rows are sorted already
    return np.append(known, -1)[np.searchsorted(known, asked)] == asked


def measure_lists(
    lists: Csr,
    relevant: Csr,
    cutoffs: Sequence[int],
    surprisal: np.ndarray | None = None,
    has_history: np.ndarray | None = None,
) -> Measures:
    """Measures the list of each user who has a relevant item. An empty list is a miss.

    A row of `lists` holds items in order of rank, and a NaN score marks backfill. `surprisal`,
    one number an item, adds novelty and coverage. `has_history`, one flag a user, adds the
    accuracy metrics of each of the two groups.
    """
    judged = relevant.lengths > 0
    lists, relevant = lists.keep_rows(judged), relevant.keep_rows(judged)
    groups = {}
    if has_history is not None:
        groups = {"with_history": has_history[judged], "without_history": ~has_history[judged]}
    per_user: dict[Key, np.ndarray] = {}
    shown = {}
    for k in cutoffs:
        top = lists.head(k)
        accuracy = _accuracy(top, relevant, k)
        per_user |= {(metric, k): values for metric, values in accuracy.items()}
        fillers = top.reduce_rows(np.isnan(top.data_or_ones))
        per_user["served", k] = (top.lengths > 0) & (fillers == 0)
        per_user["unserved", k] = top.lengths == fillers
        if surprisal is not None:
            listed = top.lengths > 0
            totals = top.reduce_rows(surprisal[top.indices])
            per_user["novelty", k] = totals[listed] / top.lengths[listed]
            shown[k] = top.column_counts(len(surprisal)) > 0
        for group, members in groups.items():
            per_user |= {(f"{metric}_{group}", k): own[members] for metric, own in accuracy.items()}
    return Measures({key: _moments(values) for key, values in per_user.items()}, shown)


def _accuracy(top: Csr, relevant: Csr, k: int) -> dict[str, np.ndarray]:
    """Each metric's value for each user. docs/accuracy.md has the definitions."""
    rank, hit = top.places() + 1, contains(relevant, top)
    hits = top.reduce_rows(hit)
    hits_so_far = np.cumsum(hit) - top.spread(np.cumsum(hits) - hits)
    discounts = 1 / np.log2(np.arange(k) + 2)
    ideal = np.cumsum(discounts)[np.minimum(relevant.lengths, k) - 1]
    return {
        "precision": hits / k,
        "recall": hits / relevant.lengths,
        "ndcg": top.reduce_rows(hit * discounts[rank - 1]) / ideal,
        "map": top.reduce_rows(hit * hits_so_far / rank) / relevant.lengths,
        "mrr": top.reduce_rows(hit / rank, np.maximum),
        "hit_rate": hits > 0,
    }


def measure_ratings(predicted: np.ndarray, actual: np.ndarray) -> Measures:
    """RMSE and MAE over the pairs whose prediction is not NaN, and the share of such pairs."""
    known = ~np.isnan(predicted)
    errors = np.abs(predicted - actual)[known]
    per_pair = {"rmse": errors**2, "mae": errors, "predicted": known}
    return Measures({(metric, None): _moments(values) for metric, values in per_pair.items()})


def _moments(values: np.ndarray) -> np.ndarray:
    return np.array([len(values), values.sum(), (values.astype(float) ** 2).sum()])
