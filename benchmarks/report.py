"""Prints measured rows as a table, and draws the chart of docs/performance.md."""

from collections import defaultdict
from operator import itemgetter
from pathlib import Path
from typing import Any

_USUAL = ("case", "contender", "seconds", "gigabytes", "stopped")


def with_ratios(rows: list[dict[str, Any]]) -> list[tuple[dict[str, Any], float]]:
    """Each contender's median run, with its time as a multiple of its case's first contender."""
    cases: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        cases[row["case"]][row["contender"]].append(row)
    compared = []
    for contenders in cases.values():
        medians = [
            sorted(runs, key=itemgetter("seconds"))[len(runs) // 2] for runs in contenders.values()
        ]
        compared += [(row, row["seconds"] / medians[0]["seconds"]) for row in medians]
    return compared


def table(rows: list[dict[str, Any]]) -> str:
    lines = ["| case | contender | seconds | ratio | peak GB | |", "|---|---|--:|--:|--:|---|"]
    for row, ratio in with_ratios(rows):
        over = "> " * row["stopped"]
        more = ", ".join(f"{key} {value}" for key, value in row.items() if key not in _USUAL)
        lines.append(
            f"| {row['case']} | {row['contender']} | {over}{row['seconds']:.1f} "
            f"| {over}{ratio:.2f} | {row['gigabytes']:.1f} | {more} |"
        )
    return "\n".join(lines)


def draw(rows: list[dict[str, Any]], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    cases = {row["case"] for row in rows if row["contender"] == "sparkcf"}
    bars = [
        (f"{row['contender']}: {row['case']}", ratio, row["stopped"])
        for row, ratio in with_ratios(rows)
        if row["case"] in cases and not row["contender"].startswith("sparkcf")
    ]
    if not bars:
        return
    labels, ratios, stopped = zip(*sorted(bars, key=lambda bar: bar[1]), strict=True)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "sparkcf"}):
        axes = Figure(figsize=(10, 0.9 + 0.3 * len(bars)), layout="constrained").subplots()
        colours = ["#2a7f62" if ratio >= 1 else "#b5533c" for ratio in ratios]
        drawn = axes.barh(labels, [ratio - 1 for ratio in ratios], left=1, color=colours)
        texts = [f"{'> ' * cut}{ratio:.1f}x" for ratio, cut in zip(ratios, stopped, strict=True)]
        axes.bar_label(drawn, texts, padding=3)
        axes.set(xscale="log", xlabel="peer's time / sparkcf's time", xlim=(0.4, 2 * max(ratios)))
        axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50], map(str, ticks))
        axes.spines[["top", "right"]].set_visible(False)
        axes.figure.savefig(path, metadata={"Date": None, "Creator": None})  # type: ignore[union-attr]
