"""The opening of the report: whether a date looks healthy beside the previous one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sparkcf.publishing import layout
from sparkcf.viewing.aggregates import ListSummary
from sparkcf.viewing.list_changes import ListChange
from sparkcf.viewing.output import Run
from sparkcf.viewing.ranked import RANKED_TABLES, RankedTable
from sparkcf.viewing.run_settings import SettingChange, changed_settings

LARGE_FALL, LARGE_RISE = 0.2, 1.0
MANY_REJECTED = 0.01
MOST = 0.5  # of a table's entries replaced, or of its users served by backfill alone
OVERDUE = timedelta(hours=24)

_INPUT_FIGURES = {
    "rows_read": "Rows read",
    "rows_used": "Rows used",
    "rows_filtered": "Rows filtered out",
    "rows_rejected": "Rows rejected",
    "users": "Users",
    "items": "Items",
}
_WATCHED = ("rows_used", "users", "items", *layout.RESULTS)


@dataclass(frozen=True)
class Figure:
    """A count on this date and on the previous one. None where that date lacks it."""

    key: str
    title: str
    now: int | None
    before: int | None

    @property
    def growth(self) -> float | None:
        return self.now / self.before - 1 if self.before and self.now is not None else None

    @property
    def unusual(self) -> bool:
        return self.key in _WATCHED and not -LARGE_FALL <= (self.growth or 0) <= LARGE_RISE


@dataclass(frozen=True)
class Health:
    concerns: list[str]  # each a sentence; none if the date looks healthy
    figures: list[Figure]
    settings: list[SettingChange]


def assess(
    run: Run,
    previous: Run | None,
    changes: Mapping[RankedTable, ListChange],
    lists: Mapping[RankedTable, ListSummary],
) -> Health:
    figures = list(_figures(run, previous))
    settings = changed_settings(run, previous) if previous else []
    jobs = [*run.record["earlier_runs"].values(), run.record]
    warnings = dict.fromkeys(warning for job in jobs for warning in job.get("warnings", []))
    concerns = [*_missing_night(run), *warnings, *_unusual_figures(run, figures)]
    if count := len({change.key for change in settings}):
        concerns.append(f"{count} setting{'s' if count > 1 else ''} changed.")
    concerns += [
        f"{kind.title}: {change.replaced:.0%} of the entries were replaced."
        for kind, change in changes.items()
        if change.replaced > MOST
    ]
    concerns += [
        f"{kind.title}: {own.backfilled_users / own.users:.0%} of the users got only popular items."
        for kind, own in lists.items()
        if own.backfilled_users > MOST * own.users
    ]
    return Health(concerns, figures, settings)


def _figures(run: Run, previous: Run | None) -> Iterator[Figure]:
    now, before = run.record, previous.record if previous else {"input": {}, "tables": {}}
    for key, title in _INPUT_FIGURES.items():
        yield Figure(key, title, now["input"].get(key), before["input"].get(key))
    for kind in RANKED_TABLES:
        rows = [record["tables"].get(kind.name, {}).get("rows") for record in (now, before)]
        if rows != [None, None]:
            yield Figure(kind.name, f"Rows of {kind.title.lower()}", rows[0], rows[1])


def _missing_night(run: Run) -> Iterator[str]:
    """A night that failed or was refused leaves no record, so it shows only as a silence."""
    age = datetime.now(UTC) - datetime.fromisoformat(run.record["finished_at"])
    if age > OVERDUE and run.day == run.folder.dates()[-1]:
        hours = age // timedelta(hours=1)
        yield (
            f"This is the latest complete date, and it finished "
            f"{f'{hours} hours' if hours < 48 else f'{age.days:,} days'} before this page was "
            "written. A run that fails or is refused publishes nothing: see the scheduler's log."
        )


def _unusual_figures(run: Run, figures: list[Figure]) -> Iterator[str]:
    for figure in figures:
        if figure.key in layout.RESULTS and not figure.now:
            yield f"The table {figure.key} is {'missing' if figure.now is None else 'empty'}."
        elif figure.unusual and figure.growth:
            yield (
                f"{figure.title} {'rose' if figure.growth > 0 else 'fell'} by "
                f"{abs(figure.growth):.0%}, from {figure.before:,} to {figure.now:,}."
            )
    read, rejected = (run.record["input"][key] for key in ("rows_read", "rows_rejected"))
    if rejected > MANY_REJECTED * read:
        yield f"{rejected:,} of {read:,} rows were rejected: see the table {layout.REJECTED_ROWS}."
