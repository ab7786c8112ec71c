"""Gather what the report shows of a run."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from sparkcf.publishing import layout
from sparkcf.publishing.records import Record
from sparkcf.runtime.progress import log
from sparkcf.viewing import aggregates, health
from sparkcf.viewing.item_index import ItemIndex
from sparkcf.viewing.list_changes import ListChange, compare_lists
from sparkcf.viewing.output import Run
from sparkcf.viewing.ranked import ITEM_NEIGHBOURS, RANKED_TABLES, RankedTable
from sparkcf.viewing.run_settings import settings_in_use
from sparkcf.viewing.search import search_index


@dataclass(frozen=True)
class TableSection:
    kind: RankedTable
    values: aggregates.Histogram | None
    lists: aggregates.ListSummary | None  # for recommendations


def run_sections(run: Run) -> dict[str, Any]:
    """What the templates know as `run`."""
    items = ItemIndex(run)
    tables = []
    for kind in RANKED_TABLES:
        if table := run.table(kind.name):
            log.info("Summarising %s ...", kind.name)
            lists = aggregates.summarise_lists(table, items) if kind.recommends else None
            tables.append(TableSection(kind, aggregates.column_histogram(table, kind.value), lists))
    earlier = max((day for day in run.folder.dates() if day < run.day), default=None)
    with ExitStack() as opened:
        previous = opened.enter_context(run.folder.open_run(earlier)) if earlier else None
        changes = dict(_changes(run, previous)) if previous else {}
    summaries = {section.kind: section.lists for section in tables if section.lists}
    neighbours = run.table(ITEM_NEIGHBOURS.name)
    tail = aggregates.long_tail(items)
    return {
        "record": run.record,
        "previous": previous,
        "health": health.assess(run, previous, changes, summaries),
        "jobs": _jobs(run),
        "catalogue_size": tail.played_items if tail else 0,
        "tail": tail,
        "lengths": aggregates.length_histogram(run.record["input"]["users_by_length"]),
        "neighbours": [section for section in tables if not section.lists],
        "recommendations": [section for section in tables if section.lists],
        "changes": changes,
        "search": search_index(neighbours, items) if neighbours else None,
        "settings": settings_in_use(run),
    }


def _jobs(run: Run) -> list[tuple[Record, dict[str, Record]]]:
    """Each job that made some of the date's tables, with those tables. The last job is last."""
    tables = run.record["tables"].items()
    return [
        (job, {name: table for name, table in tables if run.maker_of(name) is job})
        for job in (*run.record["earlier_runs"].values(), run.record)
    ]


def _changes(run: Run, previous: Run) -> Iterator[tuple[RankedTable, ListChange]]:
    log.info("Comparing with the run of %s ...", previous.day)
    for kind in RANKED_TABLES:
        # Old partitions get cleared out, which is no reason to refuse today's report.
        if not run.folder.exists(layout.partition(kind.name, previous.day)):
            continue
        now, before = run.table(kind.name), previous.table(kind.name)
        if now and before:
            rows = run.record["tables"][kind.name]["rows"]
            yield kind, compare_lists(now, before, kind.key, kind.entry, rows)
