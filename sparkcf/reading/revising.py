"""Opens an input again when the pass over all its rows shows how it is really written.

The pass reads only what can be read in one way. What is left is settled on the whole column, so
the result does not depend on which rows come first. A setting spares an input these extra passes.
"""

from dataclasses import replace

from sparkcf.errors import InputError
from sparkcf.reading.cells import number_with_mark
from sparkcf.reading.files import open_table
from sparkcf.reading.request import Request
from sparkcf.reading.rows import Rows
from sparkcf.reading.status import BAD, Status
from sparkcf.reading.tally import Tally
from sparkcf.reading.times import best_patterns
from sparkcf.runtime.progress import log


def revised(rows: Rows, tally: Tally) -> Rows | None:
    """The rows as they should have been read, or None if they were."""
    request = rows.request
    if tally.statuses[Status.NOT_PLAIN]:
        better: Request | None = replace(request, only_plain_lines=False)
    elif tally.statuses[Status.OPEN_QUOTE] and request.one_record_a_line:
        log.info("%s: quoted fields may hold line breaks, so it is read again", request.name)
        better = replace(request, one_record_a_line=False)
    else:
        better = _with_mark(rows, tally) or _with_pattern(rows, tally) or _with_folders(rows, tally)
    table = open_table(better) if better else None
    return rows.build(table) if table else None


def _with_mark(rows: Rows, tally: Tally) -> Request | None:
    if not (tally.statuses[Status.UNKNOWN_MARK] and rows.value_texts):
        return None
    point, comma = (f"({number_with_mark('text', mark)} IS NOT NULL)" for mark in ".,")
    counts = (f"count_if({point} AND NOT {comma})", f"count_if({comma} AND NOT {point})")
    points, commas = rows.value_texts().selectExpr(*counts).collect()[0]
    if not points and not commas:
        return None
    mark = "." if points >= commas else ","
    log.info("%s: its numbers show that input.decimal is %r", rows.request.name, mark)
    return rows.request.with_settings(decimal=mark)


def _with_pattern(rows: Rows, tally: Tally) -> Request | None:
    request, untimed = rows.request, tally.flags["untimed"]
    unread = untimed + tally.statuses[Status.NO_TIME]
    # A few times that cannot be read are bad rows, and not another spelling.
    is_spelled_otherwise = 2 * unread > tally.used - untimed and not request.settings.time_format
    patterns = (
        best_patterns(rows.time_texts())
        if is_spelled_otherwise and unread and rows.time_texts
        else {}
    )
    if len(patterns) == 1:
        log.info("%s: its times show that input.time_format is %s", request.name, min(patterns))
        return request.with_settings(time_format=min(patterns))
    if not untimed:
        return None
    label = rows.table.label(rows.roles["time"])
    night = request.settings.end_of(request.run_date) if request.run_date else float("inf")
    if request.until_run_date and any(latest >= night for latest in patterns.values()):
        raise InputError(
            f"{request.name}: {label} can be read as {' or as '.join(patterns)}, and some rows may "
            f"be after the run date. {BAD[Status.NO_TIME][1]} Or set input.time=none."
        )
    if request.until_run_date and not patterns:
        log.warning(
            "%s: %s rows have no time in %s that can be read, and are used whatever the run date. "
            "%s",
            *(request.name, f"{untimed:,}", label, BAD[Status.NO_TIME][1]),
        )
    return None


def _with_folders(rows: Rows, tally: Tally) -> Request | None:
    """If rows are later than their folder's date, earlier folders may hold rows of the window."""
    request = rows.request
    refuted = {"earlier": tally.flags["after_folder"], "later": tally.flags["before_folder"]}
    skipped = tuple(side for side in request.skipped_folders if not refuted[side])
    if skipped == request.skipped_folders:
        return None
    log.info("%s: rows are not all of their folder's date, so more folders are read", request.name)
    return replace(request, skipped_folders=skipped)
