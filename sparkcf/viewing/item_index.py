"""A run's items: their names, and finding one by name or id."""

from functools import cached_property
from math import log1p

import pyarrow as pa

from sparkcf.publishing import layout
from sparkcf.viewing.output import Run
from sparkcf.viewing.tables import Id, equal_range, stored_id

SUGGESTIONS = 5
LEAST_LIKENESS = 70  # of 100; lets through two wrong letters in seven


class ItemIndex:
    """The items of a run, sorted by id. The stored histories name them by row number."""

    def __init__(self, run: Run) -> None:
        self.table = run.read(f"{layout.partition(layout.HISTORY, run.day)}/{layout.ITEMS_FILE}")
        self.ids: pa.Array = self.table["item_id"].combine_chunks()

    def __len__(self) -> int:
        return len(self.ids)

    def row_of(self, item_id: Id) -> int | None:
        value = stored_id(item_id, self.ids.type)
        return None if value is None else next(iter(equal_range(self.ids, value)), None)

    def rows_of(self, item_ids: pa.Array) -> pa.Array:
        """The row of each id, or null. A table's ids may be integers where these are text."""
        from sparkcf.reading.ids import positions

        rows = positions(item_ids, self.ids)
        return pa.array(rows, mask=rows < 0)

    def id_at(self, row: int) -> Id:
        return self.ids[row].as_py()

    def name_at(self, row: int) -> str:
        """The item's name, or its id if it has none."""
        return self.table["name"][row].as_py() or str(self.id_at(row))

    def name_of(self, item_id: Id) -> str:
        row = self.row_of(item_id)
        return str(item_id) if row is None else self.name_at(row)

    def listeners_at(self, row: int) -> int:
        return self.table["listeners"][row].as_py()

    @cached_property
    def names(self) -> list[str]:
        pairs = zip(self.table["name"].to_pylist(), self.ids.to_pylist(), strict=True)
        return [name or str(item_id) for name, item_id in pairs]

    @cached_property
    def _folded_names(self) -> list[str]:
        return [name.casefold() for name in self.names]

    def find(self, name_or_id: Id) -> list[int]:
        """The item with that id, then those with that name. Case counts only where it decides."""
        text = str(name_or_id)
        folded = text.strip().casefold()
        alike = [row for row, name in enumerate(self._folded_names) if name == folded]
        exact = [row for row in alike if self.names[row] == text]
        by_id = self.row_of(text)
        if by_id is None:
            return self._popular_first(exact or alike)
        return [by_id, *self._popular_first([row for row in exact if row != by_id])]

    def suggest(self, text: str) -> list[int]:
        """Names that contain the text, then names spelt almost like it."""
        from rapidfuzz import fuzz, process

        folded = text.strip().casefold()
        containing = [row for row, name in enumerate(self._folded_names) if folded in name]
        matches = process.extract(
            folded.removeprefix("the "),
            [name.removeprefix("the ") for name in self._folded_names],
            scorer=fuzz.ratio,
            score_cutoff=LEAST_LIKENESS,
            limit=None,
        )
        # Of two names about as close, the better known is likelier to be the one meant.
        likelihood = {row: score + log1p(self.listeners_at(row)) for _, score, row in matches}
        close = sorted(likelihood, key=likelihood.__getitem__, reverse=True)
        popular = self._popular_first(containing)
        # The closest spelling keeps a place however many names contain the text.
        rows = [*popular[: SUGGESTIONS - 1], *close, *popular]
        return list(dict.fromkeys(rows))[:SUGGESTIONS]

    def _popular_first(self, rows: list[int]) -> list[int]:
        return sorted(rows, key=self.listeners_at, reverse=True)
