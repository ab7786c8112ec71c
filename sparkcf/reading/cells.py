"""SQL that reads one cell as an id or as a number, and says what is wrong with it if it cannot."""

import re
from contextlib import suppress
from dataclasses import dataclass

from pyspark.sql import types as T

from sparkcf.reading import sql
from sparkcf.reading.single_id import EXACT_FLOATS, INTEGER
from sparkcf.reading.status import LONGEST_ID, Status
from sparkcf.settings.input import InputSettings

Checks = list[tuple[str, Status]]  # a condition, and the status of a row that meets it

NULL_IN_DUMPS = r"\N"  # of Hive, MySQL and PostgreSQL. NA and NULL may be names of artists.
EMPTY = ("", "na", "n/a", "#n/a", "nan", "null", r"\n")
PLAIN_NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"
# 1,234 is more than a thousand in London, and little more than one in Berlin.
_AMBIGUOUS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_SPACES = " '\u2019\u00a0\u202f"
_ANY_NUMBER = re.compile(rf"[+-]?[.,]?\d[\d.,{_SPACES}]*([eE][+-]?\d+)?|true|false", re.IGNORECASE)


def is_number(cell: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(cell))


def is_empty(cell: str) -> bool:
    return cell.lower() in EMPTY


def read_id(cell: str, kind: T.DataType, absent: Status, as_long: bool) -> tuple[str, Checks]:
    """A cell as an integer or a string, and its checks. `as_long` refuses any other text.

    Warehouses export integers as decimals, and pandas holds those with gaps as floats.
    """
    id_, checks = cell, [(f"{cell} IS NULL", absent)]
    if isinstance(kind, T.FloatType | T.DoubleType):
        limit = EXACT_FLOATS[32 if isinstance(kind, T.FloatType) else 64]
        id_ = f"IF({cell} = rint({cell}) AND abs({cell}) < {limit}, CAST({cell} AS BIGINT), NULL)"
        checks.append((f"isnan({cell})", absent))
    elif isinstance(kind, T.DecimalType):  # as text, which the ids' values settle, if it is wide
        whole = f"CAST(floor({cell}) AS {'BIGINT' if kind.precision <= 18 else 'STRING'})"
        id_ = f"IF({cell} = floor({cell}), {whole}, NULL)"
    elif not isinstance(kind, T.IntegralType):
        checks.append((sql.among(cell, ["", NULL_IN_DUMPS]), absent))
        checks.append((f"octet_length({cell}) > {LONGEST_ID}", Status.LONG_ID))
    if id_ != cell:
        checks.append((f"{id_} IS NULL", Status.INEXACT_ID))
    if as_long and not isinstance(kind, T.IntegralType):
        is_long = f"{sql.matches(id_, INTEGER)} AND {text_as_long(id_)} IS NOT NULL"
        checks.append((f"NOT ({is_long})", Status.NOT_LONG))
    return id_, checks


def text_as_long(id_: str) -> str:
    return f"try_cast(substring_index({id_}, '.', 1) AS BIGINT)"


def plain_number(cell: str) -> str:
    """Text such as -1.5 as a double, without a regular expression, which would cost more."""
    # A cast that fails is slow, and Java would take 1d and 1f for numbers.
    may_be = f"{cell} > '*' AND {cell} < ':' AND right({cell}, 1) < ':'"
    return f"IF({may_be}, try_cast({cell} AS DOUBLE), NULL)"


def number_with_mark(cell: str, mark: str) -> str:
    """Text as a double, where `mark` is the decimal mark and the other may group thousands."""
    group = f"[{',' if mark == '.' else '.'}{_SPACES}]"
    grouped = rf"^[+-]?[1-9]\d{{0,2}}({group}\d{{3}})+([{mark}]\d*)?$"
    digits = sql.case(
        [
            (sql.matches(cell, PLAIN_NUMBER.replace(r"\.", f"[{mark}]")), cell),
            (sql.matches(cell, grouped), f"regexp_replace({cell}, {sql.text(group)}, '')"),
            (f"lower({cell}) = 'true'", "'1'"),
            (f"lower({cell}) = 'false'", "'0'"),
        ]
    )
    digits = digits if mark == "." else f"replace({digits}, ',', '.')"
    return f"CAST({digits} AS DOUBLE)"


@dataclass(frozen=True)
class ValueReader:
    """Reads counts, ratings or the values of events."""

    settings: InputSettings
    is_text: bool
    # Whether 1.234 has a decimal point while `input.decimal` is unset. A cell that could have
    # either mark gets Status.UNKNOWN_MARK, and the whole column then decides.
    point_is_likely: bool = True

    def number(self, cell: str) -> str:
        if not self.is_text:
            return f"CAST({cell} AS DOUBLE)"
        number = number_with_mark(cell, self.settings.decimal or ".")
        if self.settings.decimal != ",":
            number = f"coalesce({plain_number(cell)}, {number})"
        return number if self.settings.decimal else f"IF({self._in_doubt(cell)}, NULL, {number})"

    def is_absent(self, cell: str, number: str) -> str:
        if self.is_text:
            return f"({number} IS NULL AND nvl({sql.among(f'lower({cell})', EMPTY)}, true))"
        return f"({number} IS NULL OR isnan({number}))"

    def is_missing(self, cell: str, number: str) -> str:
        """Whether `input.missing` lists the cell. One spelling of an empty cell stands for all."""
        missing = self.settings.missing_cells
        tests = [sql.among(cell, missing) if self.is_text else "false"]
        for listed in missing:
            if is_empty(listed):
                tests.append(self.is_absent(cell, number))
            with suppress(ValueError):
                tests.append(f"{number} = CAST('{float(listed)}' AS DOUBLE)")
        return f"nvl({' OR '.join(tests)}, false)"

    def checks(self, cell: str, number: str) -> Checks:
        """For a cell that is neither empty nor missing."""
        checks = []
        if self.is_text and not self.settings.decimal:
            has_marks = sql.matches(cell, rf"^[+-]?\d*[.,][\d.,{_SPACES}]*$")
            checks.append((f"{number} IS NULL AND {has_marks}", Status.UNKNOWN_MARK))
        is_finite = f"abs({number}) < CAST('Infinity' AS DOUBLE)"
        checks.append((f"NOT nvl({is_finite}, false)", Status.NOT_A_NUMBER))
        if self.settings.kind == "counts":
            checks.append((f"{number} < 0", Status.NEGATIVE))
        return checks

    def _in_doubt(self, cell: str) -> str:
        has_comma = f"contains({cell}, ',')"
        if self.point_is_likely:
            return has_comma
        return f"{has_comma} OR (contains({cell}, '.') AND {sql.matches(cell, _AMBIGUOUS)})"


def shows_a_point(cells: list[str]) -> bool:
    """Whether one of these cells has a point that cannot be a thousands mark."""
    with_point = (cell for cell in cells if "." in cell and re.match(PLAIN_NUMBER, cell))
    return any(not re.match(_AMBIGUOUS, cell) for cell in with_point)
