"""CSV and its kin as a `Table`: column expressions split each line into its fields.

Spark's CSV reader is not used. It garbles bad bytes, stops at 20,480 columns, knows one way to
escape a quote, and reports a row with too many fields only if it parses every column.
"""

import codecs
import re
from dataclasses import replace
from functools import partial
from string import ascii_letters, digits

from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkcf.reading import sql
from sparkcf.reading.dialect import DOUBLED, ESCAPED, NO_SEPARATOR, Dialect
from sparkcf.reading.lines import records
from sparkcf.reading.listing import FILE, Listing
from sparkcf.reading.request import Request
from sparkcf.reading.sniffing import sniffed
from sparkcf.reading.status import Status
from sparkcf.reading.table import Field, Table, fields_of
from sparkcf.reading.vocabulary import is_column_name
from sparkcf.runtime.progress import log

_WHITESPACE = " \t\r\n\u00a0\u2007\u202f\u3000\ufeff"
_PAD = '[ "\ufeff]*'


def delimited_table(request: Request, listing: Listing, lines: list[str]) -> Table:
    dialect = sniffed(lines, request)
    sample = list(dialect.records(lines))
    if request.settings.multiline or any("\n" in record for record in sample):
        request = replace(request, one_record_a_line=False)
    # Only its number tells a header of digits from a row, or another file's title from a bad row.
    by_number = bool(dialect.titles and len(listing.files) > 1) or not re.search(
        r"[^\W\d]", dialect.header or "none"
    )
    is_utf8 = codecs.lookup(request.settings.encoding).name in ("utf-8", "utf-8-sig")
    in_python = by_number or not is_utf8 or not request.one_record_a_line
    frame = records(request, listing, dialect, in_python)
    extras = [own for own in frame.schema if own.name in listing.keys]
    # Most lines have no quote, backslash or unusual space, and need only to be split.
    plain = rf"^[ !#-\[\]-~{re.escape(dialect.separator)}]*$"
    is_plain = sql.matches("_line", plain)
    body = [record for record in sample if record not in (dialect.header, *dialect.titles)]
    # A file of codes and numbers is expected to go on so. Spark's code for it is twice as fast.
    all_plain = request.only_plain_lines and not in_python
    all_plain &= all(re.match(plain, own) and not re.search("[a-z] [a-zA-Z]", own) for own in body)
    grammar = replace(dialect, quotes="literal") if all_plain else dialect
    frame = frame.selectExpr("*", f"{is_plain} AS _plain").withColumn(
        "_header", F.lit(dialect.header)
    )
    frame = frame.selectExpr("*", f"{_fields(grammar)} AS _fields")

    fields = [
        Field(name, f"get(_fields, {n})", T.StringType()) for n, name in enumerate(dialect.names)
    ]
    extras = [own for own in extras if own.name not in dialect.names]
    _describe(request.name, dialect)
    return Table(
        request,
        frame,
        fields + fields_of(extras, list(listing.keys)),
        "_file" if in_python else FILE,
        listing.files,
        [own.name for own in extras],
        status=_status(dialect, request, in_python, by_number, all_plain),
        line="_line",
        first_rows=[
            row for row in map(dialect.cells, body) if len(row) == len(fields) and any(row)
        ],
        has_header=any(dialect.names),
        separator=dialect.separator,
        cleaned="trim({})".format if all_plain else partial(_cleaned, dialect),
    )


def _fields(dialect: Dialect) -> str:
    """SQL for the array of a line's fields, still with their quotes."""
    line, width = "trim(_line)" if dialect.separator == " " else "_line", len(dialect.names)
    split = f"split({line}, {sql.text(dialect.between)})"
    if dialect.quotes == "literal":
        return split
    doubled, escaped = (
        f"regexp_extract_all({line} || {sql.text(dialect.separator)}, {sql.text(dialect.field(q))})"
        for q in (DOUBLED, ESCAPED)
    )
    has_quote, has_backslash = (f"contains(_line, {sql.text(mark)})" for mark in '"\\')
    branches = [(f"_plain OR NOT ({has_quote} OR {has_backslash})", split)]
    if dialect.quotes == "needed":
        branches.append((f"size({split}) = {width}", split))
    is_escaped = f"{has_backslash} AND size({doubled}) != {width} AND size({escaped}) = {width}"
    return sql.case([*branches, (is_escaped, escaped)], doubled)


def _cleaned(dialect: Dialect, field: str) -> str:
    """SQL for a field without its quotes and the spaces around it."""
    cell = f"trim({field})"
    inner = f"substr({cell}, 2, length({cell}) - 2)"
    quote, mark = sql.text('"'), sql.text(dialect.separator)
    needs_quotes = f"(?s)(?={dialect.needs_quotes})"
    backslash, any_escape = sql.text("\\"), sql.text(r"(?s)\\(.)")
    unquoted = sql.case(
        [
            (f"NOT startswith({cell}, {quote})", f"replace({cell}, {backslash} || {mark}, {mark})"),
            (
                sql.matches(cell, f"{needs_quotes}^{DOUBLED}$"),
                f"replace({inner}, {quote} || {quote}, {quote})",
            ),
            (
                sql.matches(cell, f"{needs_quotes}^{ESCAPED}$"),
                f"regexp_replace({inner}, {any_escape}, {sql.text('$1')})",
            ),
        ],
        cell,
    )
    text = cell if dialect.quotes == "literal" else unquoted
    return f"IF(_plain, {cell}, btrim({text}, {sql.text(_WHITESPACE)}))"


def _status(
    dialect: Dialect, request: Request, in_python: bool, by_number: bool, all_plain: bool
) -> str:
    """SQL for the Status of a line: whether it is a row at all, and has the right shape."""
    width, titles = len(dialect.names), len(dialect.titles)
    branches: list[tuple[str, object]] = [("_fault IS NOT NULL", "_fault")] * in_python
    if not by_number:  # the first character rules out a header or a title for most lines
        openings = "".join(
            line.lstrip(' "')[:1] for line in (dialect.header or "", *dialect.titles)
        )
        usual = sorted(set(ascii_letters + digits) - set(openings + openings.swapcase()))
        is_usual = f"ascii(_line) IN ({', '.join(str(ord(first)) for first in usual)})"
        branches.append((f"_plain AND size(_fields) = {width} AND {is_usual}", Status.GOOD))
    if dialect.header is not None:
        is_header = "_line = _header"
        if len(dialect.names) <= 100:
            is_header += f" OR {sql.matches('_line', _header_pattern(dialect))}"
        if by_number and not any(map(is_column_name, dialect.names[:100])):
            is_header = f"({is_header}) AND _number <= {titles}"
        branches.append((is_header, Status.HEADER))
    nothing = f'(?:[ \t"\x1a\ufeff{re.escape(dialect.separator)}]*)'
    is_title = sql.among("_line", dialect.titles)
    if by_number:
        is_short = f"size(array_remove(_fields, '')) < {width}"
        is_title += f" OR (_number < {titles} AND {is_short})"
    branches.append((f"{sql.matches('_line', f'^{nothing}$')} OR {is_title}", Status.BLANK))
    is_misshapen, quote = f"size(_fields) != {width}", sql.text('"')
    if all_plain:
        branches += [("NOT _plain", Status.NOT_PLAIN), (is_misshapen, Status.FIELD_COUNT)]
        return sql.case(branches, Status.GOOD)
    # A regular expression sees the replacement character where the bytes are not UTF-8.
    has_mark = f"contains(_line, {sql.text(chr(0xFFFD))})"
    branches.append(
        (f"NOT _plain AND {sql.matches('_line', chr(0xFFFD))} AND NOT {has_mark}", Status.ENCODING)
    )
    if dialect.quotes != "literal":
        # While lines are not joined, any doubt about a quote calls for joining them.
        doubts = [is_misshapen if request.one_record_a_line else "false"]
        if dialect.quotes == "standard":
            texts = ("_line", f"replace(_line, {sql.text(chr(92))} || {quote}, '')")
            is_odd = f"(octet_length(_line) - octet_length(replace(_line, {quote}, ''))) % 2 = 1"
            doubts.append(
                " AND ".join([is_odd, *(sql.matches(t, dialect.open_quote) for t in texts)])
            )
        is_open = f"NOT _plain AND contains(_line, {quote}) AND ({' OR '.join(doubts)})"
        branches.append((is_open, Status.OPEN_QUOTE))
    return sql.case([*branches, (is_misshapen, Status.FIELD_COUNT)], Status.GOOD)


def _header_pattern(dialect: Dialect) -> str:
    """Matches the header also as `User ID` for `user_id`, but not the item ACDC for AC/DC."""
    names = [
        "(?iu:" + "[ _.:-]*".join(re.findall(r"[^\W_]", name)) + ")"
        if is_column_name(name)
        else re.escape(name)
        for name in dialect.cells(dialect.header or "")
    ]
    between = f"{_PAD}{dialect.between}{_PAD}"
    return f"^{_PAD}{between.join(names)}{_PAD}(?:{dialect.between})?$"


def _describe(name: str, dialect: Dialect) -> None:
    header = f"header {dialect.header[:60]!r}" if dialect.header else "no header"
    if dialect.titles:
        header += f" below a title ({len(dialect.titles)} lines skipped)"
    is_list = dialect.separator == NO_SEPARATOR
    fields = "one column" if is_list else f"separator {dialect.separator!r}"
    log.info("%s: %s, %s, %s quotes", name, fields, header, dialect.quotes)
