"""Run records: which dates are complete, and which run made each of a date's tables and models.

A date may be made by several runs, such as one for each model. The top level of its record
describes the last of them. `tables` and `saved` list all that is valid for the date, each entry
with the `run_id` of its maker, and `earlier_runs` describes the other makers.

Nothing here needs Spark.
"""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from typing import Any, Protocol, TypeVar

import pyarrow as pa

from sparkcf.errors import InputError
from sparkcf.publishing import layout
from sparkcf.publishing.locations import shown
from sparkcf.settings.warehouse import shown_url

Record = dict[str, Any]
Frame = TypeVar("Frame", covariant=True)

_CONTENTS = ("tables", "saved")
_PLAIN_WAREHOUSE_SETTINGS = (
    "catalog_database",
    "jdbc_user",
    "jdbc_schema",
    "jdbc_jar",
    "jdbc_driver",
    "jdbc_connections",
    "table_prefix",
)


class Readable(Protocol[Frame]):
    """An output or a saved model, as Hadoop, PyArrow or Spark's catalog reads it.

    Paths are relative, and are those of `layout`. What is missing raises OSError.
    """

    location: str

    def dates(self, evaluation: bool = False) -> list[date]:
        """The complete dates, ascending."""

    def exists(self, relative: str) -> bool: ...

    def read_bytes(self, relative: str) -> bytes: ...

    def open_table(self, relative: str) -> Callable[[], Frame]:
        """Find the table now, and return a function that reads it."""


@contextmanager
def read_errors(source: Readable[Any]) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(
            f"Cannot read {source.location}: {error}\n"
            "Check your access to it. If a file is damaged or gone, run the job again."
        ) from error


def choose_date(source: Readable[Any], wanted: date | str | None, evaluation: bool = False) -> date:
    """The wanted date if it is complete, or the latest complete date if none is wanted."""
    with read_errors(source):
        complete = source.dates(evaluation)
    kind, command = ("evaluation", "evaluate") if evaluation else ("run", "run")
    if not complete:
        raise InputError(
            f"{source.location} holds no complete {kind}. Give the folder that was the "
            f"--output of `sparkcf {command}`, once that job has finished."
        )
    if wanted is None:
        return complete[-1]
    for day in complete:
        if day.isoformat() == str(wanted):
            return day
    raise InputError(
        f"{source.location} holds no complete {kind} for {wanted}. "
        f"The latest complete dates are {', '.join(map(str, complete[-5:]))}."
    )


def as_bytes(content: Mapping[str, Any]) -> bytes:
    return (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode()


def read_json(source: Readable[Any], relative: str) -> Record:
    """One of sparkcf's JSON files, all of which state their format version."""
    with read_errors(source):
        content = source.read_bytes(relative)
    where = f"{source.location.rstrip('/')}/{relative}"
    try:
        parsed = json.loads(content)
        version = int(parsed["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedError(f"{where} is damaged. Run the job again for that date.") from error
    layout.check_format(version, where)
    return parsed


class DamagedError(InputError):
    """A stored JSON file is cut short, or is not one of sparkcf's."""


def read_record(source: Readable[Any], day: date, evaluation: bool = False) -> Record:
    """The record of a complete date, in today's shape whichever release wrote it."""
    record = read_json(source, layout.record_path(day, evaluation))
    if "run_id" in record:
        return record
    # Format 1 named only the date's last run. Each saved model has its own run's settings in its
    # description, so the model of an earlier run of that date is as good as the last run's.
    run_id = str(record.get("finished_at"))
    saved: Record = {}
    if not evaluation:
        saved[layout.HISTORY] = {"run_id": run_id}
        for family, name in layout.MODEL_OF.items():
            if record.get("command") == "run" and family in record.get("models", ()):
                saved[name] = {"run_id": run_id}
            elif source.exists(f"{layout.partition(name, day)}/{layout.MODEL_FILE}"):
                saved[name] = {"run_id": f"unrecorded-{family}"}
    tables = {name: entry | {"run_id": run_id} for name, entry in record.get("tables", {}).items()}
    return record | {"run_id": run_id, "tables": tables, "saved": saved, "earlier_runs": {}}


def run_of(record: Record, name: str) -> Record:
    """The run that made a table or a saved folder. The date's last run, if that is not known."""
    entry = record["tables"].get(name) or record["saved"].get(name) or {}
    return record["earlier_runs"].get(entry.get("run_id"), record)


def carried_over(record: Record | None, replaced: Collection[str]) -> Record:
    """The `tables`, `saved` and `earlier_runs` that stay valid when these names are replaced."""
    record = record or {"tables": {}, "saved": {}, "earlier_runs": {}}
    kept = {
        part: {name: entry for name, entry in record[part].items() if name not in replaced}
        for part in _CONTENTS
    }
    runs = dict(record["earlier_runs"])
    if "run_id" in record:
        runs[record["run_id"]] = {
            key: value for key, value in record.items() if key not in (*_CONTENTS, "earlier_runs")
        } | {"settings": shown_settings(record.get("settings", {}))}
    makers = {entry["run_id"] for entries in kept.values() for entry in entries.values()}
    earlier_runs = {run_id: run for run_id, run in runs.items() if run_id in makers}
    return {"format_version": layout.FORMAT_VERSION, **kept, "earlier_runs": earlier_runs}


def shown_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings by section, as a record may hold them.

    Of the warehouse's settings only those known to hold no secret are kept, and of any URI only
    the scheme, host and path.
    """
    sections = dict(settings)
    if warehouse := sections.get("warehouse"):
        url = warehouse.get("jdbc_url")
        plain = {key: warehouse.get(key) for key in _PLAIN_WAREHOUSE_SETTINGS}
        sections["warehouse"] = plain | {"jdbc_url": url and shown_url(url)}
    return {
        name: {key: shown(own) if isinstance(own, str) else own for key, own in section.items()}
        for name, section in sections.items()
    }
