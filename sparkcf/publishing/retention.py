"""`output.keep_dates`: removes old dates from the output and from the warehouse."""

from collections.abc import Sequence
from datetime import date
from functools import partial

from sparkcf.errors import SparkcfError
from sparkcf.publishing.output import Output
from sparkcf.publishing.sink import WAREHOUSE_TABLES, Sink
from sparkcf.runtime.progress import log


def remove_old_dates(output: Output, sinks: Sequence[Sink], keep: int, own_date: date) -> None:
    """Remove every date before the `keep` latest complete ones, except the one just published.

    A date goes as a whole, and a model needs nothing of another date. The run has succeeded by
    now, so a date that cannot be removed is left to the next run, with a warning.
    """
    with output.errors():
        complete = output.stored.dates()
        if len(complete) < keep:
            return
        expired = [day for day in output.touched_dates() if day < complete[-keep]]
    for day in expired:
        if day == own_date:
            log.warning("%s is older than output.keep_dates keeps: the next run removes it.", day)
            continue
        try:
            with output.errors():
                output.remove_date(day, partial(_remove_from_warehouse, sinks, day))
            log.info("Removed %s, as output.keep_dates is %d", day, keep)
        except SparkcfError as error:
            log.warning("%s is past output.keep_dates, and is left to the next run. %s", day, error)


def _remove_from_warehouse(sinks: Sequence[Sink], day: date, names: list[str]) -> None:
    for sink in sinks:
        sink.remove_dates([name for name in names if name in WAREHOUSE_TABLES], [day])
