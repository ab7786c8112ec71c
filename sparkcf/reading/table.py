"""An input of any format as a DataFrame with named columns, and how to find one of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from sparkcf.errors import InputError
from sparkcf.reading import sql
from sparkcf.reading.cells import is_empty, is_number
from sparkcf.reading.request import Request
from sparkcf.reading.vocabulary import Names, plain_name
from sparkcf.settings.input import NO_COLUMN, Column

SAMPLE_ROWS = 200
TEXT_TYPES = (T.StringType, T.CharType, T.VarcharType)


@dataclass(frozen=True)
class Field:
    name: str  # "" if it has none
    sql: str
    type: T.DataType
    is_extra: bool = False  # a partition column or a nested field, which has no position


@dataclass
class Table:
    """Every attribute that is called SQL is an expression over `frame`."""

    request: Request
    frame: DataFrame
    fields: list[Field]
    file: str  # SQL for the file or table that a row comes from
    files: list[str] = field(default_factory=list)
    partition_keys: list[str] = field(default_factory=list)
    # The rest is for text. Its lines can be malformed, and its ids have no type of their own.
    status: str | None = None  # SQL for the Status of a line, before its cells are looked at
    line: str | None = None  # SQL for the line as it is written
    first_rows: list[list[str]] | None = None
    has_header: bool = True
    separator: str | None = None  # of delimited text
    cleaned: Callable[[str], str] = str  # from SQL for a field to SQL for it without its quotes

    @property
    def name(self) -> str:
        return self.request.name

    @property
    def is_text(self) -> bool:
        return self.status is not None

    @cached_property
    def width(self) -> int:
        return sum(not own.is_extra for own in self.fields)

    def add(self, extra: Field) -> None:
        self._plain_names.append(plain_name(extra.name))
        self.fields.append(extra)

    def cell(self, position: int) -> str:
        own = self.fields[position]
        return own.sql if own.is_extra else self.cleaned(own.sql)

    def label(self, position: int) -> str:
        name = self.fields[position].name
        return repr(name) if name else f"column {position + 1}"

    def sample(self, position: int) -> list[str]:
        """A column's first cells as text. For a typed table, this starts a Spark job."""
        if self.first_rows is None:
            cells = (f"nvl(CAST({own.sql} AS STRING), '')" for own in self.fields)
            found = self.frame.selectExpr(f"array({', '.join(cells)})").take(SAMPLE_ROWS)
            self.first_rows = [row[0] for row in found]
        return [row[position] for row in self.first_rows if position < len(row)]

    def holds_numbers(self, position: int) -> bool:
        if self.separator is None:
            return isinstance(self.fields[position].type, T.NumericType | T.BooleanType)
        filled = [cell for cell in self.sample(position) if not is_empty(cell)]
        return 2 * sum(map(is_number, filled)) > len(filled)

    def holds_words(self, position: int) -> bool:
        if self.separator is None:
            return not self.holds_numbers(position)
        cells = self.sample(position)
        return not any(map(is_number, cells)) and 2 * sum(map(is_empty, cells)) < len(cells)

    def require_type(self, position: int, besides_text: tuple[type, ...], rule: str) -> None:
        kind = self.fields[position].type
        if not isinstance(kind, (*TEXT_TYPES, *besides_text)):
            inner = [own.name for own in self.fields if own.is_extra and "." in own.name]
            such_as = f", such as {inner[0]}" if inner else ""
            raise InputError(
                f"{self.name}: {self.label(position)} has the type {kind.simpleString()[:60]}, "
                f"but {rule}. Cast it, or choose another column{such_as}."
            )

    def find(
        self, key: str, names: Names, chosen: Column = None, but: int | None = None
    ) -> int | None:
        """The column that the setting `input.<key>` chooses, or else the one with a usual name."""
        if chosen is not None:
            return None if chosen == NO_COLUMN else self._chosen(key, str(chosen))
        found = self.candidates(names, but)
        if len(found) > 1:
            labels = " or ".join(map(self.label, found))
            raise self.error(f"the {_role(key)} column could be {labels}.", key)
        return found[0] if found else None

    def require(self, key: str, names: Names, chosen: Column = None, but: int | None = None) -> int:
        position = self.find(key, names, chosen, but)
        if position is None:
            raise self.error(f"which is the {_role(key)} column? {self.listing()}", key)
        return position

    def candidates(self, names: Names, but: int | None = None) -> list[int]:
        """The columns that have the best of these names."""
        groups = (
            [n for n, name in enumerate(self._plain_names) if name in group and n != but]
            for group in names
        )
        return next(filter(None, groups), [])

    def error(self, problem: str, key: str) -> InputError:
        name = {"user": "user_id", "item": "item_id"}.get(key, key)
        remedy = f"Name it {name}, and no other column like it."
        if self.request.settable:
            remedy = f"Set input.{key} to its name or its position from 1."
        if self.request.settable and self.separator and key == "user":
            other = "data" if self.has_header else "a header"
            remedy += f" If the first line is {other}, set input.header."
        return InputError(f"{self.name}: {problem} {remedy}")

    def listing(self) -> str:
        if not self.has_header:
            return f"It has {self.width} columns and no header."
        names = ", ".join(repr(own.name[:60]) for own in self.fields[:12])
        return f"Its columns are {names}{' ...' * (len(self.fields) > 12)}."

    @cached_property
    def _plain_names(self) -> list[str]:
        return [plain_name(own.name) for own in self.fields]

    def _chosen(self, key: str, wanted: str) -> int:
        names = [own.name for own in self.fields]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return int(wanted) - 1
        found = [n for n, name in enumerate(names) if name == wanted]
        found = found or [n for n, own in enumerate(self._plain_names) if own == plain_name(wanted)]
        if len(found) == 1:
            return found[0]
        close = get_close_matches(wanted, names[:1000], 1)
        hint = f"Did you mean {close[0]!r}?" if close and not found else self.listing()
        count = "several columns" if found else "no column"
        subject = f"input.{key}" if self.request.settable else f"the {key} column"
        raise InputError(f"{self.name}: {subject} is {wanted!r}, which names {count}. {hint}")


def fields_of(schema: list[T.StructField], partition_keys: list[str]) -> list[Field]:
    """A field for each column, and after them one for each nested value, named as in `a.b`."""

    def nested(parent: Field) -> Iterator[Field]:
        for entry in parent.type.fields if isinstance(parent.type, T.StructType) else []:
            path = f"{parent.sql}.{sql.column(entry.name)}"
            yield (child := Field(f"{parent.name}.{entry.name}", path, entry.dataType, True))
            yield from nested(child)

    columns = [
        Field(
            "" if entry.name == "__index_level_0__" else entry.name,  # pandas's unnamed index
            sql.column(entry.name),
            entry.dataType,
            entry.name in partition_keys,
        )
        for entry in schema
    ]
    return columns + [child for own in columns for child in nested(own)]


def _role(key: str) -> str:
    return {"names_id": "id", "names_column": "name"}.get(key, key)
