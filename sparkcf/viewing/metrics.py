"""The metrics of an evaluation as people read them: names, meanings and groups of test users."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Metric:
    title: str
    meaning: str


RANKING_METRICS = {
    "ndcg": Metric("nDCG", "How near the top the held-out items are. 1 is the best possible list."),
    "precision": Metric("Precision", "The share of the list that is among the held-out items."),
    "recall": Metric("Recall", "The share of a user's held-out items that the list has."),
    "map": Metric("MAP", "The precision at each held-out item, with 0 for one that was missed."),
    "mrr": Metric("MRR", "1 over the rank of the first held-out item on the list, or 0."),
    "hit_rate": Metric("Hit rate", "The share of users whose list has any held-out item."),
}
LIST_METRICS = {
    "coverage": Metric("Coverage", "The share of all items that are on some test user's list."),
    "novelty": Metric("Novelty", "How rare the listed items are, in bits. Higher is rarer."),
    "served": Metric("Served", "The share of users whose list the model made with no backfill."),
    "unserved": Metric("Unserved", "The share of users for whom the model found nothing."),
}
RATING_METRICS = {
    "rmse": Metric("RMSE", "The root mean square error of the ratings. Lower is better."),
    "mae": Metric("MAE", "The mean distance from the real rating. Lower is better."),
    "predicted": Metric("Predicted", "The share of held-out ratings that the model could predict."),
}
METRICS = RANKING_METRICS | LIST_METRICS | RATING_METRICS


@dataclass(frozen=True)
class UserGroup:
    title: str
    suffix: str  # of the names of this group's ranking metrics


def user_groups(record: dict[str, Any]) -> list[UserGroup]:
    """All test users; and those with and without history apart, if some have none."""
    counts = record.get("test_users", {})  # release 0.1.0 did not count them
    ranked = (result for result in record["results"] if result["metric"] in RANKING_METRICS)
    groups = [UserGroup(f"All {max((r['users'] for r in ranked), default=0):,} test users", "")]
    if counts.get("without_history"):
        groups += [
            UserGroup(f"Test users {name.replace('_', ' ')} ({counts[name]:,})", f"_{name}")
            for name in ("with_history", "without_history")
            if counts[name]
        ]
    return groups
