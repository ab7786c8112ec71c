"""The rows of one input under the names that the rest of sparkcf knows, each with its Status."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkcf.reading import sql
from sparkcf.reading.listing import readable_path
from sparkcf.reading.request import Request
from sparkcf.reading.status import BAD, CARRIED, FAULTS, Status
from sparkcf.reading.table import Table
from sparkcf.reading.tally import FLAGS

_OPTIONAL = ("event", "file_key", *FLAGS)


@dataclass(frozen=True)
class Rows:
    table: Table
    # Has status, user_id, item_id and value, and perhaps time (in epoch seconds) and the columns
    # that `Tally.count` knows. A null item_id stands for a user without plays.
    frame: DataFrame
    # status, file, row and detail for each line or row of the input. Only failures read it.
    verdicts: DataFrame
    build: Callable[[Table], "Rows"]  # makes such rows of the input when it is opened again
    roles: dict[str, int] = field(default_factory=dict)
    layout: str = "long"
    untyped: frozenset[str] = frozenset()  # the roles whose ids are integers if all look like it
    keeps_time: bool = False
    # The cells of the values and of the times as a column `text`, if they are to be guessed from.
    value_texts: Callable[[], DataFrame] | None = None
    time_texts: Callable[[], DataFrame] | None = None

    @property
    def request(self) -> Request:
        return self.table.request

    def scanned(self, id_types: dict[str, str]) -> DataFrame:
        """The columns that the one pass needs. `id_types` casts those of "user" and "item"."""
        cells = ["CAST(status AS TINYINT) AS status"]
        for role, kind in id_types.items():
            id_ = f"CAST({role}_id AS {kind})"
            # The text of a row that is left out may be of any length, and not even UTF-8.
            cells.append(
                f"{f'IF({CARRIED}, {id_}, NULL)' if kind == 'string' else id_} AS {role}_id"
            )
        cells += ["value", *(["time"] if self.keeps_time else [])]
        return self.frame.selectExpr(*cells, *(set(_OPTIONAL) & set(self.frame.columns)))

    def id_type(self, role: str) -> T.DataType:
        return self.frame.schema[f"{role}_id"].dataType

    def failed(self) -> DataFrame:
        """status, file, reason and row for every bad row and fault. This reads the input again."""
        reasons = sql.case((f"status = {own}", sql.text(why)) for own, (why, _) in BAD.items())
        miscount = f"{self.table.width} || ' fields expected, ' || detail || ' found'"
        reason = f"IF(status = {Status.FIELD_COUNT}, {miscount}, concat_ws(' ', {reasons}, detail))"
        found = materialised(self.verdicts).where(f"status >= {min(BAD)}")
        return found.selectExpr("status", "file", f"{reason} AS reason", "row")

    def examples(self) -> dict[int, list[tuple[str, str, str]]]:
        """The file, reason and start of one or two rows for each Status of a failure."""
        start = "substring(CAST(row AS BINARY), 1, 200)"
        example = F.expr(f"struct(file, reason, {start})")
        found = self.failed().groupBy("status").agg(F.min(example), F.max(example)).collect()
        return {
            status: [
                (readable_path(file), reason, _shown(bytes(row or b""), status in FAULTS))
                for file, reason, row in (both if both[0] != both[1] else both[:1])
            ]
            for status, *both in sorted(found, key=lambda row: row.status)
        }

    def rejected(self) -> DataFrame:
        """The table of rejected rows: file, reason and row."""
        path = f"regexp_replace(replace(file, '+', {sql.text('%2B')}), {sql.text('^file:/+')}, '/')"
        return self.failed().selectExpr(
            f"{f'url_decode({path})' if self.table.files else 'file'} AS file",
            "reason",
            f"regexp_extract(row, {sql.text('(?s).*')}, 0) AS row",  # replaces bad bytes
        )


def materialised(frame: DataFrame) -> DataFrame:
    """The same rows, behind a generator that filters do not pass.

    Spark would copy every expression that a filter names into it, and split a line many times.
    """
    return frame.selectExpr("inline(array(struct(*)))")


def verdicts_of(table: Table, frame: DataFrame, positions: list[int], detail: str) -> DataFrame:
    """`Rows.verdicts` of a frame that has `_status` and the table's own columns."""
    cells = (
        f"{sql.text((table.fields[n].name or 'index') + '=')} || "
        f"nvl(CAST({table.cell(n)} AS STRING), 'null')"
        for n in positions
    )
    row = table.line if table.separator else f"concat_ws(', ', {', '.join(cells)})"
    if table.separator:
        detail = f"IF(_status = {Status.FIELD_COUNT}, CAST(size(_fields) AS STRING), {detail})"
    return frame.selectExpr(
        "_status AS status",
        f"{table.file} AS file",
        f"nvl({table.line or 'NULL'}, {row}) AS row",
        f"CAST({detail} AS STRING) AS detail",
    )


def file_key(table: Table) -> list[str]:
    """A column by which the pass sees whether each of several files has the header."""
    is_needed = table.separator and table.has_header and len(table.files) > 1
    return [f"xxhash64({table.file}) AS file_key"] if is_needed else []


def _shown(row: bytes, as_bytes: bool) -> str:
    text = row.decode(errors="backslashreplace" if as_bytes else "ignore")
    return text if len(text) <= 100 else text[:100] + "..."
