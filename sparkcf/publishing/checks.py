"""The `check.*` settings: refuses a night whose input looks broken, before any model is fitted."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal

from sparkcf.errors import CheckError, InputError
from sparkcf.publishing import layout
from sparkcf.publishing.records import Readable, read_record, run_of
from sparkcf.settings.publishing import CheckSettings


@dataclass(frozen=True)
class Verdict:
    name: str
    status: Literal["passed", "failed", "skipped", "off"]
    summary: str
    figures: dict[str, Any] = field(default_factory=dict)
    way_on: str = ""


def previous_rows(
    output: Readable[Any], run_date: date, command: str, families: Iterable[str]
) -> tuple[date, int] | None:
    """The latest complete date before this one that the same command made, and its rows used.

    Where each model has a run of its own, with its own filters, the same model's run counts.
    """
    for day in reversed([day for day in output.dates() if day < run_date]):
        with suppress(InputError):  # the record is damaged, or its date is being rerun
            record = read_record(output, day)
            own = [run_of(record, layout.MODEL_OF[family]) for family in families]
            for run in own:
                if run.get("command") == command and "input" in run:
                    return day, run["input"]["rows_used"]
    return None


def check_input(
    settings: CheckSettings, counts: Mapping[str, Any], previous: tuple[date, int] | None
) -> list[dict[str, Any]]:
    """Each check's verdict and figures, for the record. Raises CheckError if any fails.

    `counts` is the record's "input".
    """
    rows = counts["rows_used"]
    verdicts = [
        _min_rows(rows, settings.min_rows),
        _max_drop(rows, previous, settings.max_drop),
        _last_day(counts, settings.last_day),
    ]
    if failed := [verdict for verdict in verdicts if verdict.status == "failed"]:
        flags = " ".join(f"--set {verdict.way_on}" for verdict in failed)
        raise CheckError(
            "Nothing was published, because the input looks incomplete.\n"
            + "".join(f"  {verdict.summary}\n" for verdict in failed)
            + f"Mend the input and run again. If it is right as it is, add {flags} to this run."
        )
    return [
        {"name": own.name, "status": own.status, "summary": own.summary, **own.figures}
        for own in verdicts
    ]


def _min_rows(rows: int, least: int) -> Verdict:
    figures = {"rows": rows, "limit": least}
    if not least:
        return Verdict("min_rows", "off", "check.min_rows is not set.", figures)
    summary = f"The run used {rows:,} rows, and check.min_rows asks for {least:,}."
    status: Any = "failed" if rows < least else "passed"
    return Verdict("min_rows", status, summary, figures, "check.min_rows=0")


def _max_drop(rows: int, previous: tuple[date, int] | None, limit: float) -> Verdict:
    figures: dict[str, Any] = {"rows": rows, "limit": limit}
    if previous is None or not previous[1]:
        return Verdict("max_drop", "skipped", "There is no earlier date to compare with.", figures)
    day, before = previous
    drop = (before - rows) / before
    figures |= {"previous_date": day.isoformat(), "previous_rows": before, "drop": drop}
    summary = f"The run used {rows:,} rows, against {before:,} on {day}"
    if drop > 0:
        summary += f": a fall of {drop:.1%}, where check.max_drop allows {limit * 100:g}%"
    status: Any = "off" if limit == 1 else "failed" if drop > limit else "passed"
    return Verdict("max_drop", status, f"{summary}.", figures, "check.max_drop=1")


def _last_day(counts: Mapping[str, Any], is_on: bool) -> Verdict:
    by_day = {day: rows for day, rows in (counts.get("rows_by_day") or {}).items() if rows}
    if not by_day or not counts.get("last_day"):
        return Verdict("last_day", "skipped", "The run has no window of days.")
    day = counts["last_day"]
    rows = by_day.get(day, 0)
    summary = f"The window's last day, {day}, has {rows:,} rows."
    if not rows:
        latest = max(by_day)
        summary += (
            f" The latest day with any is {latest}, with {by_day[latest]:,}. If the job starts "
            "before the day's rows arrive, give the day before as --run-date."
        )
    status: Any = "off" if not is_on else "passed" if rows else "failed"
    return Verdict("last_day", status, summary, {"day": day, "rows": rows}, "check.last_day=false")
