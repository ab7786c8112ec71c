"""Keeps each `<table>_latest` view on the latest complete date that has the table."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

from sparkcf.errors import InputError, OutputError
from sparkcf.publishing.output import Output
from sparkcf.publishing.records import Readable, read_record
from sparkcf.publishing.sink import Sink


def point_views(output: Output, sinks: Sequence[Sink], names: list[str], run_date: date) -> None:
    """Move the views of the tables that were just published for this date.

    A backfill finds a later date, and moves nothing. If a later date is completed while the views
    are being moved, the look afterwards finds it.
    """
    try:
        with output.errors():
            latest = _latest_dates(output.stored, names, run_date)
            moves = {name: day for name, day in latest.items() if day == run_date}
            while moves:
                for name, day in moves.items():
                    output.point_latest([name], day)
                    for sink in sinks:
                        sink.point_latest([name], day)
                latest = _latest_dates(output.stored, moves, run_date)
                moves = {name: day for name, day in latest.items() if day > moves[name]}
    except OutputError as error:
        raise type(error)(
            f"{error}\n{run_date} is published and complete, but the `_latest` views may still "
            "show an earlier date. Run it again."
        ) from None


def _latest_dates(source: Readable[Any], names: Collection[str], since: date) -> dict[str, date]:
    """For each table the latest complete date that has it, given that `since` has them all."""
    latest = dict.fromkeys(names, since)
    for day in reversed([day for day in source.dates() if day > since]):
        if since not in latest.values():
            break
        with suppress(InputError):  # a rerun of that date has just withdrawn its record
            tables = read_record(source, day)["tables"]
            latest |= {name: max(latest[name], day) for name in names if name in tables}
    return latest
