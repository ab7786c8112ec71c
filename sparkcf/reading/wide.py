"""Tables with a row for each user and a column for each item, or the other way round."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import groupby
from math import isclose

from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkcf.errors import InputError
from sparkcf.reading import sql
from sparkcf.reading.cells import PLAIN_NUMBER, read_id
from sparkcf.reading.long import filtered, value_reader
from sparkcf.reading.rows import Rows, file_key, verdicts_of
from sparkcf.reading.status import Status
from sparkcf.reading.table import Table
from sparkcf.reading.vocabulary import EVENT, ITEM, TIME, USER, VALUE, is_among, plain_name
from sparkcf.runtime.progress import log

MOST_TYPED_COLUMNS = 20_000
# With fewer columns of numbers it could be a long table, and its cells have to decide.
_CLEARLY_WIDE = 100
_USUALLY_WIDE = 10
_TOTALS = ("total", "totals", "grand total")


def is_wide(table: Table) -> bool:
    """Whether the table is wide or transposed, by `input.layout` or else by its looks."""
    settings, names = table.request.settings, [own.name for own in table.fields[: table.width]]
    if settings.layout:
        return settings.layout != "long"
    is_json = table.is_text and not table.separator
    if settings.item or settings.value or settings.time or is_json or not table.has_header:
        return False
    items, is_large = table.candidates(ITEM), len(names) > _CLEARLY_WIDE
    has_users = settings.user or table.candidates(USER)
    if items[:1] == [0] and not has_users and len(names) > 3 and table.holds_numbers(1):
        raise _which_way(table, f"its first column, {table.label(0)}, names items")
    # Among many bands one may be called Song, but none is called artist_id.
    if any(
        not is_large or table.holds_words(n) or _is_id_name(table.fields[n].name) for n in items
    ):
        return False
    key = _key_column(table, "user")
    others = [n for n, name in enumerate(names) if n != key and name]
    numeric = [n for n in others if not table.holds_words(n)]
    if key in items or len(numeric) < max(2, 0.75 * len(others)):
        return False
    is_small = len(numeric) < _USUALLY_WIDE
    if is_small and any(is_among(names[n], VALUE + TIME + EVENT) for n in others):
        return False
    if not is_large:
        numbers = [number for n in numeric for number in _numbers(table, n)]
        has_gaps, users = numbers.count(0) > 0.15 * len(numbers), table.sample(key)
        is_matrix = len(set(users)) == len(users) and len(numeric) > 2
        if not (is_matrix and (has_gaps or not is_small)) or any(
            _is_id_name(names[n]) for n in others
        ):
            raise InputError(
                f"{table.name}: is this table long or wide? {table.listing()} Set "
                "input.layout=wide if each column is an item, or else input.user, input.item and "
                "input.value."
            )
    if not has_users and (
        doubt := _looks_transposed([names[n] for n in numeric], table.sample(key))
    ):
        raise _which_way(table, doubt)
    return True


def wide_rows(table: Table, build: Callable[[Table], Rows]) -> Rows:
    """A row for each cell that holds a value. One bad cell makes its whole row bad."""
    settings = table.request.settings
    down, across = ("item", "user") if settings.layout == "transposed" else ("user", "item")
    key = _key_column(table, down)
    positions = _value_columns(table, key, across)
    table.require_type(key, (T.NumericType,), "ids are integers or strings")
    absent, as_long = Status[f"NO_{down.upper()}"], getattr(settings, f"{down}_type") == "long"
    id_, id_checks = read_id("_key", table.fields[key].type, absent, as_long)
    if table.separator:
        id_checks.append((sql.among("lower(_key)", _TOTALS), Status.TOTALS))
        runs = [list(run) for _, run in groupby(enumerate(positions), lambda own: own[1] - own[0])]
        cells = f"concat({', '.join(f'slice(_fields, {r[0][1] + 1}, {len(r)})' for r in runs)})"
    else:
        cells = f"array({', '.join(f'CAST({table.cell(n)} AS DOUBLE)' for n in positions)})"
    values, cell = value_reader(table, positions), table.cleaned("_cell")
    number = values.number(cell)
    is_blank = f"({values.is_absent(cell, number)} OR {values.is_missing(cell, number)})"
    verdict = sql.case([(is_blank, Status.GOOD), *values.checks(cell, number)], Status.GOOD)
    is_played = f"NOT {is_blank}"
    if settings.kind != "ratings":
        quick = "_cell != '0' AND " if table.separator else ""  # most cells of most matrices
        is_played = f"{quick}{number} != 0 AND {is_played}"

    frame, unwanted = filtered(table, None)
    names = F.split(F.lit("\0".join(table.fields[n].name for n in positions)), "\0")
    frame = frame.selectExpr("*", f"{table.cell(key)} AS _key", f"{cells} AS _cells")
    frame = frame.selectExpr("*", "array_distinct(_cells) AS _different")  # few, so quickly judged
    line = table.status or str(Status.GOOD)
    worst = f"array_max(transform(_different, _cell -> {verdict}))"
    status = sql.case([(f"{line} != 0", line), *unwanted, *id_checks], worst)
    frame = frame.selectExpr("*", f"{status} AS _status")
    place = f"array_position(transform(_cells, _cell -> {verdict}), _status)"
    where = f"'in the column ' || try_element_at(_names, CAST(nullif({place}, 0) AS INT))"
    verdicts = verdicts_of(table, frame.withColumn("_names", names), [key], where)

    is_idle = f"NOT exists(_different, _cell -> nvl({is_played}, false)) AS idle"
    shared = ["_status", "_key", is_idle, *file_key(table), *["_plain"] * bool(table.separator)]
    each = frame.selectExpr(*shared, "posexplode_outer(_cells) AS (_place, _cell)")
    is_kept = f"(_status = {Status.GOOD} AND {is_played})"
    name = F.when(F.expr(is_kept), F.get(names, F.col("_place")))
    each = each.where(f"nvl(_place, 0) = 0 OR {is_kept}").withColumn("_name", name)
    rows = each.selectExpr(
        f"IF(_place > 0, {Status.FURTHER_CELL}, _status) AS status",
        f"{id_} AS {down}_id",
        f"_name AS {across}_id",
        f"IF(_name IS NULL, 0D, {number}) AS value",
        *(name for name in each.columns if name in ("idle", "file_key")),
    )
    log.info(
        "%s: %s is %s, and %s other columns are %ss",
        table.name,
        down,
        table.label(key),
        f"{len(positions):,}",
        across,
    )
    is_untyped = table.is_text or isinstance(table.fields[key].type, T.DecimalType)
    untyped = frozenset([down] * is_untyped + [across] * table.is_text)
    texts = frame.selectExpr("*", f"explode(IF({line} = 0, _different, NULL)) AS _cell")
    return Rows(
        table,
        rows,
        verdicts,
        build,
        {down: key},
        settings.layout or "wide",
        untyped,
        value_texts=lambda: texts.selectExpr(f"{cell} AS text"),
    )


def _looks_transposed(names: list[str], labels: list[str]) -> str | None:
    """Why the columns may be users and the rows items, if anything suggests it."""

    def numbered(texts: list[str], kinds: tuple[frozenset[str], ...], short: str) -> bool:
        words = {re.sub(r"\d+$", "", plain_name(text)) for text in texts[:200]}
        return len(words) == 1 and (words == {short} or is_among(min(words), kinds))

    if numbered(names, USER, "u") or numbered(labels, ITEM, "i"):
        return f"its columns begin with {names[0]!r} and its rows with {labels[0]!r}"
    has_titles = any(" " in label for label in labels)
    if has_titles and all(re.fullmatch(r"[XV]?\d+", name) for name in names):
        return f"its columns are numbered, and its rows have names such as {max(labels, key=len)!r}"
    return None


def _which_way(table: Table, doubt: str) -> InputError:
    return InputError(
        f"{table.name}: are its rows users or items? It is in doubt because {doubt}. Set "
        "input.layout=transposed if each column is a user, or wide if each is an item. If it is a "
        "long table, set input.user."
    )


def _key_column(table: Table, role: str) -> int:
    """The column that says whose row it is."""
    names, chosen = USER if role == "user" else ITEM, getattr(table.request.settings, role)
    if chosen is not None:
        return table.require(role, names, chosen)
    named = table.candidates(names[:-1]) or [
        n for n in table.candidates(names) if n == 0 or table.holds_words(n)
    ]
    index = [n for n, own in enumerate(table.fields) if not own.name and not table.is_text]
    return (*named, *index, 0)[0]


def _value_columns(table: Table, key: int, role: str) -> list[int]:
    settings = table.request.settings
    if table.is_text and not table.separator:
        raise InputError(f"{table.name}: JSON Lines must have a user and an item on each line.")
    if not table.has_header:
        raise InputError(f"{table.name}: a wide table needs a header. Set input.header=true.")
    if settings.selects_by_time or settings.event_weights:
        raise InputError(
            f"{table.name} is wide and has no times or events. Unset the settings for them."
        )
    if table.width > MOST_TYPED_COLUMNS and not table.separator:
        raise InputError(
            f"{table.name} has {table.width:,} columns, and the limit is {MOST_TYPED_COLUMNS:,} "
            "except in delimited text. Write it with one user and one item on each row."
        )
    others = [n for n, own in enumerate(table.fields) if n != key and not own.is_extra]
    words = {n for n in others if table.holds_words(n)}
    if words:
        labels = ", ".join(map(table.label, sorted(words)[:10]))
        log.warning("%s: left out as text, not %ss: %s", table.name, role, labels)
    for n in others:
        if not table.fields[n].name and n > 0 and table.is_text and table.holds_numbers(n):
            raise InputError(f"{table.name}: {table.label(n)} has no name. Name its {role}.")
    positions = [n for n in others if table.fields[n].name and n not in words]
    if not positions:
        raise InputError(f"{table.name} has no column of numbers. {table.listing()}")
    name, uses = Counter(table.fields[n].name for n in positions).most_common(1)[0]
    if uses > 1:
        raise InputError(f"{table.name}: {uses} columns are named {name!r}. Rename or merge them.")
    for n in positions:  # a spreadsheet's row sums would become everyone's favourite item
        if table.fields[n].name.lower() in (*_TOTALS, "sum", "all") and len(positions) > 2:
            totals = map(sum, zip(*(_numbers(table, own) for own in positions), strict=True))
            pairs = list(zip(_numbers(table, n), totals, strict=True))
            if any(own for own, _ in pairs) and all(
                isclose(2 * a, b, rel_tol=1e-5) for a, b in pairs
            ):
                raise InputError(
                    f"{table.name}: {table.label(n)} is the sum of each row. Delete that column."
                )
    return positions


def _numbers(table: Table, position: int) -> list[float]:
    """A column's first cells, roughly, with 0 for those that hold no value."""
    missing = set(map(_number, table.request.settings.missing_cells))
    return [0 if number in missing else number for number in map(_number, table.sample(position))]


def _number(cell: str) -> float:
    text = cell.lower().replace("true", "1").replace(",", ".")
    return float(text) if re.match(PLAIN_NUMBER, text) else 0


def _is_id_name(name: str) -> bool:
    return bool(re.search(r"(_[iI][dD]|[a-z]I[dD])$", name) or plain_name(name) == "itemid")
