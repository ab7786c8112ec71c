"""Gather what each part of the report shows."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from math import isfinite
from typing import Any

from sparkcf.publishing import layout
from sparkcf.runtime.progress import log
from sparkcf.viewing import aggregates, samples
from sparkcf.viewing.item_index import ItemIndex
from sparkcf.viewing.output import Record, Run
from sparkcf.viewing.ranked import ITEM_NEIGHBOURS, RANKED_TABLES, RankedTable

CHARTED_CUTOFF = 10
METRIC_NAMES = {"ndcg": "nDCG", "map": "MAP", "mrr": "MRR", "rmse": "RMSE", "mae": "MAE"}
# The others are left out: they can hold addresses and accounts, and a report gets passed around.
SHOWN_SETTINGS = ("filter", "item", "user", "recommend")


@dataclass(frozen=True)
class TableSection:
    kind: RankedTable
    values: aggregates.Histogram | None
    lists: aggregates.ListSummary | None  # for recommendations


def run_sections(run: Run) -> dict[str, Any]:
    items = ItemIndex(run)
    tables = []
    for kind in RANKED_TABLES:
        if table := run.table(kind.name):
            log.info("Summarising %s ...", kind.name)
            lists = aggregates.summarise_lists(table, items) if kind.recommends else None
            tables.append(TableSection(kind, aggregates.column_histogram(table, kind.value), lists))
    neighbours = run.table(ITEM_NEIGHBOURS.name)
    earlier = max((day for day in run.folder.dates() if day < run.day), default=None)
    settings = run.record["settings"]
    tail = aggregates.long_tail(items)
    return {
        "record": run.record,
        "catalogue_size": tail.played_items if tail else 0,
        "tail": tail,
        "lengths": aggregates.length_histogram(run.record["input"]["users_by_length"]),
        "neighbours": [section for section in tables if not section.lists],
        "recommendations": [section for section in tables if section.lists],
        "earlier": earlier,
        "changes": list(_changes(run, earlier)) if earlier else [],
        "sample": samples.sample_neighbours(neighbours, items) if neighbours else [],
        "settings": [
            (f"{group}.{key}", json.dumps(value, ensure_ascii=False))
            for group in SHOWN_SETTINGS
            for key, value in settings.get(group, {}).items()
            if isinstance(value, int | float | str) and "://" not in str(value)
        ],
    }


def _changes(run: Run, earlier_day: date) -> Iterator[tuple[RankedTable, samples.Change]]:
    log.info("Comparing with the run of %s ...", earlier_day)
    with run.folder.open_run(earlier_day) as earlier:
        for kind in RANKED_TABLES:
            # Old partitions get cleared out, which is no reason to refuse today's report.
            if not run.folder.exists(layout.partition(kind.name, earlier_day)):
                continue
            now, before = run.table(kind.name), earlier.table(kind.name)
            if now and before:
                rows = run.record["tables"][kind.name]["rows"]
                yield kind, samples.compare_lists(now, before, kind.key, kind.entry, rows)


def evaluation_section(record: Record, day: date) -> dict[str, Any]:
    results = [r for r in record["results"] if r["value"] is not None and isfinite(r["value"])]
    cutoffs = {result["cutoff"] for result in results} - {None}
    charted = min(cutoffs, key=lambda cutoff: (abs(cutoff - CHARTED_CUTOFF), cutoff), default=None)
    table: dict[str, dict[str, Record]] = defaultdict(dict)
    charts = defaultdict(list)
    for result in results:
        metric, cutoff = result["metric"], result["cutoff"]
        name = METRIC_NAMES.get(metric, metric.replace("_", " ").capitalize())
        title = name if cutoff is None else f"{name}@{cutoff}"
        table[title][result["model"]] = result
        if metric in ("rmse", "mae"):
            charts[f"{title} (lower is better)"].append(result)
        elif metric in ("ndcg", "recall", "precision", "coverage") and cutoff in (charted, None):
            charts[title].append(result)
    return {
        "day": day,
        "input": record["input"]["location"],
        "test": record["test"]["location"] if "test" in record else None,
        "split": record["settings"]["evaluate"]["split"],
        "users": max((result["users"] or 0 for result in results), default=0),
        "models": list(dict.fromkeys(result["model"] for result in results)),
        "table": table,
        "charts": charts,
    }
