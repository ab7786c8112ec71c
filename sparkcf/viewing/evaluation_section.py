"""Gather what the report shows of an evaluation."""

from collections import defaultdict
from datetime import date
from math import isfinite
from typing import Any

from sparkcf.publishing.records import Record
from sparkcf.viewing.metrics import METRICS, user_groups
from sparkcf.viewing.output import Run
from sparkcf.viewing.ranked import RANKED_TABLES
from sparkcf.viewing.run_settings import section_of

CHARTED_CUTOFF = 10
CHARTED_METRICS = ("ndcg", "recall", "precision", "coverage", "rmse", "mae")


def evaluation_section(record: Record, day: date, run: Run | None) -> dict[str, Any]:
    """What the templates know as `evaluation`. The models that `run` published are marked."""
    published = _published_models(record, run) if run else set()
    results = [
        result | {"model": f"{result['model']} (published)"}
        if result["model"] in published
        else result
        for result in record["results"]
        if result["value"] is not None and isfinite(result["value"])
    ]
    cutoffs = {result["cutoff"] for result in results} - {None}
    charted = min(cutoffs, key=lambda cutoff: (abs(cutoff - CHARTED_CUTOFF), cutoff), default=None)
    groups = user_groups(record)
    tables: dict[str, dict[str, dict[str, Record]]] = {}
    charts = defaultdict(list)
    for group in groups:
        rows = tables[group.title] = defaultdict(dict)
        for name, metric in METRICS.items():
            for result in (result for result in results if result["metric"] == name + group.suffix):
                cutoff = result["cutoff"]
                title = metric.title if cutoff is None else f"{metric.title}@{cutoff}"
                rows[title][result["model"]] = result
                wanted = CHARTED_METRICS[:1] if group.suffix else CHARTED_METRICS
                if name in wanted and cutoff in (charted, None):
                    heading = f"{title}: {group.title.lower()}" if group.suffix else title
                    charts[heading, metric.meaning].append(result)
    measured = {result["metric"] for result in results}
    return {
        "day": day,
        "input": record["input"]["location"],
        "test": record["test"]["location"] if "test" in record else None,
        "split": record["settings"]["evaluate"]["split"],
        "users": groups[0].title,
        "published": bool(published),
        "models": list(dict.fromkeys(result["model"] for result in results)),
        "tables": tables,
        "charts": charts,
        "metrics": [metric for name, metric in METRICS.items() if name in measured],
    }


def _published_models(record: Record, run: Run) -> set[str]:
    """The evaluated models whose settings are those that the run fitted with."""
    published = set()
    for kind in RANKED_TABLES:
        job, family = run.maker_of(kind.name), kind.model
        if kind.name in run.record["tables"] and job["command"] == "run":
            published |= {
                name
                for name, own in record.get("models", {}).items()
                # A model is named "item", or "item (accurate)".
                if name.partition(" ")[0] == family
                and section_of({family: own}, family) == section_of(job["settings"], family)
            }
    return published
