"""An opened input: what Spark scans, how executors decode it, and the verdict afterwards."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import DataType

from sparkcf.errors import InputError
from sparkcf.reading.chunks import runs
from sparkcf.reading.rows import Decoder, WideRows
from sparkcf.reading.table import FILE, Scan, readable_path
from sparkcf.reading.tally import EXAMPLES, BadRow, Tally
from sparkcf.runtime.progress import log
from sparkcf.settings.input import InputSettings


@dataclass(frozen=True)
class Source:
    """Run `decode` inside `frame.mapInArrow`, add up the tallies, then `check` their sum.

    `decode` yields user_id, item_id, value and, with `has_time`, time in epoch seconds. A null
    item_id stands for a user without plays.
    """

    name: str
    scan: Scan
    decode: Decoder
    user_type: DataType
    item_type: DataType
    ids_from_text: bool
    has_time: bool
    # None for a caller's DataFrame or a side table, which the input.* settings do not reach.
    settings: InputSettings | None = None
    may_be_empty: bool = False
    # Known only of a long table in storage: a caller's DataFrame may have UDFs over large rows.
    small_rows: bool = False

    @property
    def frame(self) -> DataFrame:
        return self.scan.frame

    @property
    def layout(self) -> str:
        return "wide" if isinstance(self.decode.convert, WideRows) else "long"

    def check(self, tally: Tally) -> None:
        if tally.fault:
            raise InputError(self._located([tally.fault], same_reason=True)[0])
        if tally.rejected:
            self._check_tolerance(tally)
        if tally.used or self.may_be_empty:
            return
        if tally.filtered:
            raise InputError(
                f"{self.name}: none of its {tally.read:,} rows is in the chosen period. "
                "Check input.since, input.until, input.window_days and the run date."
            )
        raise InputError(f"{self.name} has no {'good ' if tally.read else ''}rows.")

    def rejected_rows(self) -> DataFrame:
        """Every bad row as file, reason and row. This scans the input again."""
        find = partial(_find_bad_rows, self.decode)
        return self.scan.located().mapInArrow(find, "file string, reason string, row string")

    def _check_tolerance(self, tally: Tally) -> None:
        count = f"{self.name}: {tally.rejected:,} of {tally.read:,} rows cannot be used"
        remedy = "Mend or remove them."
        if settings := self.settings:
            allowed = max(settings.max_bad_rows, int(settings.max_bad_fraction * tally.read))
            if tally.rejected <= allowed:
                log.warning("%s and are left out, such as %s", count, tally.examples[0])
                return
            remedy = (
                "Mend them, or raise input.max_bad_rows or input.max_bad_fraction to go on "
                f"without them (now {allowed:,} rows)."
            )
        examples = "".join(f"  {line}\n" for line in self._located(tally.examples))
        raise InputError(f"{count}, such as\n{examples}{remedy}")

    def _located(self, rows: list[BadRow], same_reason: bool = False) -> list[str]:
        """File names stay out of the main pass, so among several they are looked up now."""
        if len(self.scan.files) > 1:
            bad = self.rejected_rows()
            bad = bad.where(bad.reason == rows[0].reason) if same_reason else bad
            found = sorted(bad.limit(EXAMPLES).collect())
            return [f"{file}: {BadRow(reason, text)}" for file, reason, text in found]
        return [f"{self.scan.files[0] if self.scan.files else self.name}: {row}" for row in rows]


def _find_bad_rows(decoder: Decoder, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for file, part in runs(batches, FILE):
        for rows in filter(None, decoder.bad_rows(part)):
            reasons, texts = zip(*rows, strict=True)
            columns = {"file": [readable_path(file)] * len(rows), "reason": reasons, "row": texts}
            yield pa.RecordBatch.from_pydict(columns)
