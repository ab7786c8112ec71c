"""Pieces of Spark SQL.

The reader writes its column expressions as SQL text: Spark 3.5 has `try_cast` only in that form,
and a whole expression reaches the JVM in one call.
"""

import re
from collections.abc import Iterable


def text(value: str) -> str:
    """A string literal. Hexadecimal needs no escapes, so no input can become part of a query."""
    if re.fullmatch(r"[\w ,;|:.+-]*", value, re.ASCII):
        return f"'{value}'"
    return f"CAST(X'{value.encode().hex()}' AS STRING)"


def column(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def matches(cell: str, pattern: str) -> str:
    return f"({cell} RLIKE {text(pattern)})"


def among(cell: str, values: Iterable[str]) -> str:
    listed = ", ".join(map(text, values))
    return f"({cell} IN ({listed}))" if listed else "false"


def case(branches: Iterable[tuple[str, object]], otherwise: object = "NULL") -> str:
    """The result of the first (condition, result) whose condition holds."""
    whens = " ".join(f"WHEN {condition} THEN {result}" for condition, result in branches)
    return f"CASE {whens} ELSE {otherwise} END" if whens else str(otherwise)


def mentions(condition: str, name: str) -> bool:
    """Whether a user's condition holds this column's name."""
    return bool(name and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", condition, re.IGNORECASE))
