"""CSV that a spreadsheet opens as it was meant: text as text, numbers as numbers."""

import codecs
import re
from collections import Counter
from collections.abc import Sequence
from io import BytesIO

import pyarrow as pa
from pyarrow import csv

from sparkcf.errors import OutputError
from sparkcf.viewing.tables import Id

# Excel's rows and columns, and Google Sheets' cells.
MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 1_048_576, 16_384, 10_000_000
MAX_EXACT_INTEGER = 10**15 - 1  # a spreadsheet keeps 15 digits

# What starts with a letter and is still converted: truth values, and dates such as "May 5".
_CONVERTED_WORDS = re.compile(
    r"(true|false)\s*|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\W_]*\d[\d\W]*([ap]m)?",
    re.IGNORECASE,
)


def as_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run or convert, even in quotes."""
    safe = text[:1].isalpha() and not _CONVERTED_WORDS.fullmatch(text)
    return text if safe else f"'{text}"


def id_cells(ids: Sequence[Id]) -> pa.Array:
    if all(isinstance(value, int) and abs(value) <= MAX_EXACT_INTEGER for value in ids):
        return pa.array(ids, pa.int64())
    return pa.array([as_text(str(value)) for value in ids])


def item_cells(ids: Sequence[Id], names: Sequence[str | None]) -> pa.Array:
    """One distinct label an item: its name, with the id added where names alone would clash."""
    if not any(names):
        return id_cells(ids)
    labels = [name or str(item_id) for name, item_id in zip(names, ids, strict=True)]
    with_ids = [f"{label} (id {item_id})" for label, item_id in zip(labels, ids, strict=True)]
    # Lookup formulas ignore case, and a name may itself look like another's label with its id.
    uses = Counter(label.casefold() for label in labels + with_ids)
    return pa.array(
        as_text(label if uses[label.casefold()] == 1 else with_id)
        for label, with_id in zip(labels, with_ids, strict=True)
    )


def check_size(name: str, rows: int, columns: int) -> None:
    """Refuse a sheet that is too large. The counts are without its header and its labels."""
    rows, columns = rows + 1, columns + 1
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise OutputError(
            f"{name} would have {rows:,} rows and {columns:,} columns. The limit for an exported "
            f"file is {MAX_CELLS:,} cells, {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns."
        )


def as_csv(sheet: pa.Table) -> bytes:
    file = BytesIO()
    file.write(codecs.BOM_UTF8)  # without it Excel assumes the system's legacy encoding
    # Arrow quotes all text, so a semicolon or tab in a name cannot start a new cell.
    csv.write_csv(sheet, file)
    return file.getvalue()
