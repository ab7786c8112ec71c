"""Finds the separator and the header of a delimited file from its first lines."""

import re
from collections import Counter
from dataclasses import replace

from sparkcf.errors import InputError
from sparkcf.reading.dialect import NO_SEPARATOR, Dialect
from sparkcf.reading.request import Request
from sparkcf.reading.vocabulary import (
    ITEM,
    LISTED_ITEM,
    LISTED_USER,
    USER,
    is_among,
    is_column_name,
    plain_name,
)

SEPARATORS = ("\t", ",", ";", "|", "::")
_LONGEST_TITLE = 30
_NUMBER_OR_DATE = re.compile(r"[+-]?\d[\d.,:/ TZ+-]*([eE][+-]?\d+)?")

Row = list[str]


def sniffed(lines: list[str], request: Request) -> Dialect:
    """The dialect of these lines. Whatever a setting says is not guessed."""
    settings, filled = request.settings, [line for line in lines if line.strip()]
    separator = settings.separator or _separator(filled, request)
    dialect = Dialect(separator, settings.quotes or _quotes(filled, separator))
    width = _usual_width([dialect.cells(line) for line in filled])
    dialect = replace(dialect, names=("",) * width)
    parsed = [(record, dialect.cells(record)) for record in dialect.records(lines)]
    records, rows = [own for own, row in parsed if any(row)], [row for _, row in parsed if any(row)]
    dialect = replace(dialect, names=("",) * _usual_width(rows))
    _refuse_other_layouts(records, rows, request.name)
    at = _header_position(rows, len(dialect.names), request) if rows else None
    if at is None:
        return dialect
    body = rows[at + 1 :]
    names = _names(rows[at], body, records[at].startswith('"'))
    # A full line above a header that was joined on with `cat` is a row, and no title.
    above = [n for n in range(at) if not (body and _is_like(rows[n], body[0]))]
    return replace(
        dialect,
        names=("",) * len(names) if _is_numbering(names) and len(names) <= 4 else tuple(names),
        header=records[at],
        titles=tuple(records[n] for n in above),
    )


def _separator(lines: list[str], request: Request) -> str:
    if hint := re.fullmatch(r"sep=(.)", lines[0]):  # Excel's own way to say it
        return hint[1]
    sample = "".join(line[:500] + "\n" for line in lines[:100])
    # A title may fill most of a short file, but not its last line.
    found = [mark for mark in SEPARATORS if mark in lines[-1] or _is_in_most(mark, lines)]
    if not found and not request.is_list:
        found = [mark for mark in SEPARATORS if mark in lines[0]]
    if len(found) > 1:
        import clevercsv  # executors lack it, and a plain file does not need it

        marks = [mark.replace("::", NO_SEPARATOR) for mark in found]
        guess = clevercsv.Sniffer().sniff(sample.replace("::", NO_SEPARATOR), marks)
        found = [guess.delimiter.replace(NO_SEPARATOR, "::")] if guess and guess.delimiter else []
    if request.is_list:  # a comma here and there is part of a name
        bare = [re.sub(r'"[^"]*"', "", line) for line in lines if not line.startswith("#")]
        is_table = found and _is_in_most(found[0], bare)
        has_one_name = is_table and found[0] not in bare[0] and _is_key(bare[0])
        return found[0] if is_table and not has_one_name else NO_SEPARATOR
    if not found and request.settable != "names" and all(" " in own.strip() for own in lines):
        return " "
    if not found:
        raise InputError(
            f"{request.name}: no comma, tab, semicolon, pipe, :: or space clearly separates the "
            f"fields of {lines[0][:100]!r}. {request.remedy('separator')}"
        )
    return found[0]


def _is_in_most(mark: str, lines: list[str]) -> bool:
    return 2 * sum(mark in line for line in lines) > len(lines)


def _quotes(lines: list[str], separator: str) -> str:
    """Between tabs and pipes a quote is often literal, unless the writer quotes as a habit."""
    if separator in (",", ";"):
        return "standard"
    mark = re.escape(separator)
    quoted = [bool(re.search(f'(^|{mark}) *"[^"]*" *($|{mark})', line)) for line in lines]
    has_quoted_header = quoted[0] and any(map(_is_key, lines[0].split(separator)[:100]))
    return "standard" if has_quoted_header or sum(quoted) > len(lines) / 2 else "needed"


def _refuse_other_layouts(records: list[str], rows: list[Row], name: str) -> None:
    remedy = "Rewrite it with one user and one item on each line."
    if len(rows) > 1 and re.fullmatch(r"\d+:", records[0].strip()) and len(rows[1]) > 1:
        raise InputError(
            f"{name} has blocks of rows under a line that names their item, such as "
            f"{records[0]!r}, as the Netflix Prize files do. {remedy}"
        )
    widths = Counter(map(len, rows))
    is_ragged = len(widths) > 2 and max(widths.values()) < 0.7 * len(rows)
    if is_ragged and all(cell.isdecimal() for row in rows for cell in row):
        raise InputError(
            f"{name} has lines of different lengths, each a user and then all of that user's "
            f"items, such as {records[0][:60]!r}. {remedy}"
        )


def _header_position(rows: list[Row], width: int, request: Request) -> int | None:
    """Which row is the header, or None."""
    settings = request.settings
    if settings.header is False:
        return None
    if width == 1:
        first = next((n for n, row in enumerate(rows) if not row[0].startswith("#")), 0)
        return first if settings.header or _is_key(rows[first][0]) else None
    keys = [str(key) for key in (settings.user, settings.item, settings.names_id) if key]
    chosen = {plain_name(key) for key in keys if not key.isdecimal()}
    top = rows[:_LONGEST_TITLE]
    first = next((n for n in range(len(top)) if _may_head(rows[n : n + 2], width)), 0)
    if settings.header and keys and not chosen:
        return first
    known = [_known_names(row, chosen) for row in top]
    for n in range(first + 1, len(top)):  # below full lines, only the plainest header is one
        names = top[n][:100]
        has_user = any(is_among(cell, USER) or plain_name(cell) in chosen for cell in names)
        has_item = any(is_among(cell, ITEM[:-1]) or plain_name(cell) in chosen for cell in names)
        if has_user and has_item and known[n] > max(known[first], 1):
            return n
    row, digits = rows[first], _digits(rows[first])
    below = [_digits(other) for other in rows[first + 1 : first + 21]]
    numeric = {n for n in range(min(width, 100)) if 2 * sum(n in own for own in below) > len(below)}
    has_words_above_numbers = 0 not in digits and numeric - digits
    if settings.header or known[first] or not row[0] or has_words_above_numbers:
        return first
    if (digits and not _is_numbering(row)) or (keys and request.settable == "names"):
        return None
    raise InputError(
        f"{request.name}: is {', '.join(row)[:100]!r} a header or the first row? "
        + request.remedy("header")
    )


def _may_head(rows: list[Row], width: int) -> bool:
    """Whether the first of two rows is more than a title, which a spreadsheet may have padded."""
    first, below = (sum(map(bool, row[1:])) for row in (rows[0], rows[-1]))
    lacks_one_name = len(rows[0]) == width - 1 and (  # as R's write.table writes it
        width > 4 or (not _digits(rows[0]) and bool(_digits(rows[-1])))
    )
    is_padded = not rows[0][-1] and first < below and not _digits(rows[-1])
    return first > 0 and (len(rows[0]) >= width or lacks_one_name) and not is_padded


def _known_names(row: Row, chosen: set[str]) -> int:
    """How many cells are usual or chosen column names, if a user or an item is among them."""
    known = [cell for cell in row[:100] if is_column_name(cell) or plain_name(cell) in chosen]
    return len(known) if any(_is_key(cell) or plain_name(cell) in chosen for cell in known) else 0


def _names(header: Row, body: list[Row], is_quoted: bool) -> Row:
    """A name for each field that a row should have."""
    width = _usual_width(body or [header])
    if 1 < width < len(header) and not any(header[width:]):
        return header[:width]
    if {len(row) for row in body} == {len(header) + 1}:
        if not any(row[-1] for row in body):
            return [*header, ""]
        # R's write.table has no name for its first column: row numbers, or a matrix's users.
        is_numbered = all(row[0] == str(number) for number, row in enumerate(body, 1))
        if (is_numbered and is_quoted) or not any(is_among(name, USER) for name in header):
            return ["", *header]
    return header


def _is_like(row: Row, other: Row) -> bool:
    filled = [[bool(cell) for cell in own] for own in (row, other)]
    return filled[0] == filled[1] and _digits(row) == _digits(other) and bool(_digits(row))


def _is_numbering(row: Row) -> bool:
    """pandas names columns 0, 1, 2 if it is given no names."""
    return row == list(map(str, range(len(row))))


def _usual_width(rows: list[Row]) -> int:
    """A short table may have more lines of title than rows, so lone cells do not vote."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _digits(row: Row) -> set[int]:
    return {n for n, cell in enumerate(row[:100]) if _NUMBER_OR_DATE.fullmatch(cell)}


def _is_key(cell: str) -> bool:
    return is_among(cell, LISTED_USER + LISTED_ITEM)
