"""Where things live under an output folder. docs/tables.md describes their contents."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date

from sparkcf.errors import InputError

# Raise it, with a migration, when a stored table, model or record changes shape.
FORMAT_VERSION = 1

ITEM_NEIGHBOURS = "item_neighbours"
USER_NEIGHBOURS = "user_neighbours"
ITEM_RECOMMENDATIONS = "item_based_recommendations"
USER_RECOMMENDATIONS = "user_based_recommendations"
REJECTED_ROWS = "rejected_rows"
EVALUATION = "evaluation"

MODELS = "_models"
HISTORY = "_history"
RUNS = "_runs"
MODEL_FILE = "model.json"
ITEMS_FILE = "items.parquet"


def check_format(version: int, where: str) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{where} has format version {version}, and this sparkcf reads up to "
            f"{FORMAT_VERSION}. Upgrade sparkcf."
        )


def partition(folder: str, run_date: date) -> str:
    return f"{folder}/run_date={run_date.isoformat()}"


def partition_dates(names: Iterable[str]) -> list[date]:
    """The dates, ascending, of those names in a folder that are partitions."""
    dates = []
    for name in names:
        with suppress(ValueError):
            day = date.fromisoformat(name.partition("=")[2])
            if partition("", day) == f"/{name}":
                dates.append(day)
    return sorted(dates)


def complete_dates(
    children: Callable[[str], Iterable[str]],
    exists: Callable[[str], bool],
    evaluation: bool = False,
) -> list[date]:
    """Ascending. A date without its record may be in mid-swap, so it does not count."""
    return [day for day in partition_dates(children(RUNS)) if exists(record_path(day, evaluation))]


def record_path(run_date: date, evaluation: bool = False) -> str:
    """An evaluation has a record of its own, so that it never marks a date's tables complete."""
    return f"{partition(RUNS, run_date)}/{'evaluation' if evaluation else 'run'}.json"
