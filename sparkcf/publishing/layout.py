"""Where things live under an output folder. docs/tables.md describes their contents."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date

from sparkcf.errors import InputError

# Raise it, with a migration, when a stored table, model or record changes shape.
FORMAT_VERSION = 2

ITEM_NEIGHBOURS = "item_neighbours"
USER_NEIGHBOURS = "user_neighbours"
ITEM_RECOMMENDATIONS = "item_based_recommendations"
USER_RECOMMENDATIONS = "user_based_recommendations"
RESULTS = (ITEM_NEIGHBOURS, ITEM_RECOMMENDATIONS, USER_NEIGHBOURS, USER_RECOMMENDATIONS)
BY_KEY = "_by_key"  # ends the name of a result's copy that has one row for each user or item
REJECTED_ROWS = "rejected_rows"
EVALUATION = "evaluation"
EVALUATION_REJECTED_ROWS = "evaluation_rejected_rows"

MODELS = "_models"
MODEL_OF = {"item": f"{MODELS}/item", "user": f"{MODELS}/user"}
HISTORY = "_history"
RUNS = "_runs"
MODEL_FILE = "model.json"
ITEMS_FILE = "items.parquet"
LATEST_FILE = "_latest.json"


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
    """The dates that have a record, ascending. Any other date may be half published."""
    return [day for day in partition_dates(children(RUNS)) if exists(record_path(day, evaluation))]


def record_path(run_date: date, evaluation: bool = False) -> str:
    """An evaluation has a record of its own, so that it never marks a date's tables complete."""
    return f"{partition(RUNS, run_date)}/{'evaluation' if evaluation else 'run'}.json"


def written_path(run_date: date) -> str:
    """The list of what sparkcf wrote for the date, which is all that it may ever remove."""
    return f"{partition(RUNS, run_date)}/_written.json"


def carried_path(run_date: date) -> str:
    """While a date has no record: what its earlier runs made that is still in place."""
    return f"{partition(RUNS, run_date)}/_carried.json"
