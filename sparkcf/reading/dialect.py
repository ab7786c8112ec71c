"""How a delimited file is written, and the grammar of its fields.

The regular expressions here mean the same in Java and in Python. Spark splits every row by them
(see `delimited`), and the driver the first lines, among which it looks for the header.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

LONGEST_RECORD = 500  # lines. A quote that is still open after so many is a stray one.
DOUBLED = r'"[^"]*(?:""[^"]*)*"'  # a quote within quotes is written ""
ESCAPED = r'"[^"\\]*(?:\\.[^"\\]*)*"'  # or \", as Spark and MySQL do
NO_SEPARATOR = "\x1f"  # for a file of one column


@dataclass(frozen=True)
class Dialect:
    separator: str
    quotes: str  # as input.quotes
    names: tuple[str, ...] = ()  # one for each field of a row, and "" where it has none
    header: str | None = None  # the line as it is written
    titles: tuple[str, ...] = ()  # the lines above it that are not rows

    @property
    def between(self) -> str:
        """The pattern between two fields."""
        return " +" if self.separator == " " else re.escape(self.separator)

    def field(self, quoted: str) -> str:
        """The pattern of a field with its separator. A quote that encloses no field is text."""
        pad = "" if self.separator == " " else " *"
        bare = r".*?(?<!\\)" if quoted == ESCAPED else ".*?"
        return f"(?s)({pad}{quoted}{pad}|{bare}){self.between}"

    @property
    def open_quote(self) -> str:
        """The pattern of a line that ends within a quoted field."""
        return f'(?:^|{self.between}) *"[^"]*(?:""[^"]*)*$'

    @property
    def needs_quotes(self) -> str:
        """The pattern of a field whose quotes, if it has them, are not part of its text.

        A sparing writer quotes only such fields. Excel quotes a comma even between tabs.
        """
        return f'^".*(?:[",\n]|{self.between}).*"$' if self.quotes == "needed" else '^"'

    def cells(self, record: str) -> list[str]:
        """The fields of a record without their quotes and the spaces around them."""
        record = record.strip() if self.separator == " " else record
        if self.quotes == "literal" or ('"' not in record and "\\" not in record):
            return [cell.strip() for cell in re.split(self.between, record)]
        fields = min((self._fields(record, quoted) for quoted in (DOUBLED, ESCAPED)), key=len)
        return [self._unquoted(field.strip()) for field in fields]

    def records(self, lines: Iterable[str]) -> Iterator[str]:
        """The lines, with those joined that a line break in a quoted field has parted."""
        rest, ahead = iter(lines), deque[str]()
        while (line := ahead.popleft() if ahead else next(rest, None)) is not None:
            if self.is_open(line):
                ahead.extend(islice(rest, LONGEST_RECORD - len(ahead)))
                more = self._further_lines(line, list(ahead))
                line = "\n".join([line, *(ahead.popleft() for _ in range(more))])
            yield line

    def is_open(self, text: str) -> bool:
        if self.quotes == "literal" or '"' not in text:
            return False
        return any(re.search(self.open_quote, own) for own in (text, text.replace('\\"', "")))

    def _further_lines(self, line: str, following: list[str]) -> int:
        for count, last in enumerate(following, 1):
            if '"' not in last:
                continue
            # Two rows of a TSV file may each hold one literal quote.
            widths = {len(re.split(self.between, own)) for own in (line, last)}
            if self.quotes == "needed" and widths == {len(self.names)}:
                return 0
            record = "\n".join([line, *following[:count]])
            for quoted in (DOUBLED, ESCAPED):
                fields = [own.strip(" ") for own in self._fields(record, quoted)]
                unquoted = [own for own in fields if not re.fullmatch(quoted, own, re.DOTALL)]
                if not any("\n" in own or _is_half_open(own) for own in unquoted):
                    return count
            if not self.is_open(record):
                return 0
        return 0

    def _fields(self, record: str, quoted: str) -> list[str]:
        return re.findall(self.field(quoted), record + self.separator) or [record]

    def _unquoted(self, field: str) -> str:
        if re.search(self.needs_quotes, field, re.DOTALL):
            if re.fullmatch(DOUBLED, field):
                return field[1:-1].replace('""', '"').strip()
            if re.fullmatch(ESCAPED, field, re.DOTALL):
                return re.sub(r"\\(.)", r"\1", field[1:-1]).strip()
        return field.replace(f"\\{self.separator}", self.separator)


def _is_half_open(field: str) -> bool:
    return field.startswith('"') and field.count('"') % 2 == 1
