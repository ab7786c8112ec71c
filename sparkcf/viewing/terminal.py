"""Print people's text as text: a terminal acts on no markup or control character in it."""

import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

# C0 and C1 controls, line separators, and the marks that reverse the direction of text.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_PIPE_WIDTH = 1000


def printable(text: object) -> str:
    return _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


class Terminal:
    def __init__(self, least_width: int = 0) -> None:
        self.console = Console(markup=False, emoji=False, highlight=False)
        if not self.console.is_terminal:
            self.console.width = _PIPE_WIDTH  # so that grep finds a row on one line
        elif self.console.width < least_width:
            self.console.width = least_width

    def heading(self, text: str) -> None:
        self.console.print(self._safe(text), style="bold")

    def line(self, text: str = "") -> None:
        self.console.print(self._safe(text))

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """A header that starts with `>` is right-aligned. Empty columns are left out."""
        by_column = zip(headers, zip(*rows, strict=True), strict=True)
        columns = [(header, cells) for header, cells in by_column if any(cells)]
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
        for header, _ in columns:
            right = header.startswith(">")
            table.add_column(
                header.lstrip(">"), justify="right" if right else "left", overflow="fold"
            )
        for row in zip(*(cells for _, cells in columns), strict=True):
            table.add_row(*map(self._safe, row))
        self.console.print(table)

    def _safe(self, text: object) -> str:
        encoding = self.console.encoding  # not every terminal can show every name
        return printable(text).encode(encoding, "backslashreplace").decode(encoding)
