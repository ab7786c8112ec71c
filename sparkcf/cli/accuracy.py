"""Prints an evaluation's results."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from sparkcf.viewing.metrics import LIST_METRICS, RANKING_METRICS, RATING_METRICS, user_groups
from sparkcf.viewing.terminal import Terminal

Result = dict[str, Any]


def print_accuracy(record: dict[str, Any]) -> None:
    """Print a table for each family of metrics, and for each group of test users."""
    rows: dict[tuple[int | None, str], dict[str, Result]] = defaultdict(dict)
    for result in sorted(record["results"], key=lambda result: result["cutoff"] or 0):
        rows[result["cutoff"], result["model"]][result["metric"]] = result
    terminal = Terminal(least_width=160)

    def print_table(title: str, metrics: Collection[str], suffix: str = "") -> None:
        cells = [
            [model, cutoff or "", *(_cell(own.get(metric + suffix)) for metric in metrics)]
            for (cutoff, model), own in rows.items()
            if any(metric + suffix in own for metric in metrics)
        ]
        if cells:
            terminal.heading(title)
            terminal.table(["model", ">at", *metrics], cells)
            terminal.line()

    for group in user_groups(record):
        print_table(group.title, RANKING_METRICS, group.suffix)
    print_table("The lists as a whole", LIST_METRICS)
    print_table("Predicted ratings", RATING_METRICS)
    terminal.line("± is half the 95% interval.")


def _cell(result: Result | None) -> str:
    if result is None or result["value"] is None:
        return ""
    margin = "" if result["low"] is None else f" ±{(result['high'] - result['low']) / 2:.3f}"
    return f"{result['value']:.4f}{margin}"
