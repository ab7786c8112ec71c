"""Keeps each `<table>_latest` view on the latest complete date that has the table."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date

from sparkcf.errors import InputError, OutputError
from sparkcf.publishing.output import Output
from sparkcf.publishing.records import read_record
from sparkcf.publishing.sink import Sink


class LatestViews:
    """The views of the tables that one run publishes, in its output and in these warehouses."""

    def __init__(
        self, output: Output, sinks: Sequence[Sink], names: Collection[str], run_date: date
    ) -> None:
        self._output, self._sinks, self._names, self._run_date = output, sinks, names, run_date

    @contextmanager
    def stepped_back(self) -> Iterator[None]:
        """Show the date before while a rerun overwrites this one, where there is such a date."""
        try:
            self._point(without=self._run_date)
            yield
        except OutputError:
            with suppress(OutputError):  # the old rows may still be complete
                self._point()
            raise

    def advance(self) -> None:
        """Show the date that was just completed, unless it is a backfill."""
        try:
            self._point()
        except OutputError as error:
            raise type(error)(
                f"{error}\n{self._run_date} is published and complete, but the `_latest` views "
                "may still show an earlier date. Run it again."
            ) from None

    def _point(self, without: date | None = None) -> None:
        with self._output.errors():
            latest = self._latest_dates(self._names, without)
            moves = {name: day for name, day in latest.items() if day <= self._run_date}
            while moves:
                for name, day in moves.items():
                    self._output.point_latest([name], day)
                    for sink in self._sinks:
                        sink.point_latest([name], day)
                # A run of a later date may have finished meanwhile.
                latest = self._latest_dates(moves, without)
                moves = {name: day for name, day in latest.items() if day > moves[name]}

    def _latest_dates(self, names: Collection[str], without: date | None) -> dict[str, date]:
        latest: dict[str, date] = {}
        for day in reversed([day for day in self._output.stored.dates() if day != without]):
            with suppress(InputError):  # a rerun of that date has just withdrawn its record
                tables = read_record(self._output.stored, day)["tables"]
                latest = {name: day for name in names if name in tables} | latest
            if len(latest) == len(names):
                break
        return latest
