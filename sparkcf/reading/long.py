"""Column expressions for a long table, which has a user and an item on each row."""

from collections.abc import Callable
from math import isfinite

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkcf.errors import InputError
from sparkcf.reading import sql
from sparkcf.reading.cells import (
    NULL_IN_DUMPS,
    PLAIN_NUMBER,
    Checks,
    ValueReader,
    read_id,
    shows_a_point,
)
from sparkcf.reading.columns import Roles
from sparkcf.reading.partitions import MARGIN_DAYS, folder_date, near_window
from sparkcf.reading.rows import Rows, file_key, materialised, verdicts_of
from sparkcf.reading.status import Status
from sparkcf.reading.table import TEXT_TYPES, Table
from sparkcf.reading.times import TIME_TYPES, as_text, with_seconds
from sparkcf.reading.vocabulary import ITEM, USER, is_column_name, plain_name
from sparkcf.runtime.spark_errors import reason

# Older plays keep this weight, since one that underflowed to zero would count as never played.
_MOST_HALVINGS = 60
_DAY = 86_400


def long_rows(table: Table, roles: Roles, build: Callable[[Table], Rows]) -> Rows:
    """The table's rows, where `roles` may lack any column but one of user and item."""
    request, settings = table.request, table.request.settings
    kinds = {role: table.fields[position].type for role, position in roles.items()}
    frame, unwanted = filtered(table, roles.get("time"))
    cells = (f"{table.cell(position)} AS _{role}_cell" for role, position in roles.items())
    frame = frame.selectExpr("*", f"{table.status or Status.GOOD} AS _line_status", *cells)
    own = {"user_id": "CAST(NULL AS STRING)", "item_id": "CAST(NULL AS STRING)", "value": "1D"}
    outside: Checks = []
    wrong: Checks = []

    for role, absent in (("user", Status.NO_USER), ("item", Status.NO_ITEM)):
        if role in roles:
            table.require_type(roles[role], (T.NumericType,), "ids are integers or strings")
            as_long = getattr(settings, f"{role}_type") == "long"
            own[f"{role}_id"], checks = read_id(f"_{role}_cell", kinds[role], absent, as_long)
            wrong += checks
    values = None
    if "value" in roles:
        table.require_type(roles["value"], (T.NumericType, T.BooleanType), "values are numbers")
        values = value_reader(table, [roles["value"]])
        frame = frame.selectExpr("*", f"{values.number('_value_cell')} AS _value")
        own["value"] = "_value"
        if settings.missing:
            wrong.insert(0, (values.is_missing("_value_cell", "_value"), Status.MISSING))
        wrong.append((values.is_absent("_value_cell", "_value"), Status.NO_VALUE))
        wrong += values.checks("_value_cell", "_value")
    if "event" in roles:
        wrong += _weigh(settings.event_weights, own)
    times_matter = settings.kind == "ratings" or settings.selects_by_time or request.keep_time
    if "time" in roles:
        table.require_type(roles["time"], TIME_TYPES, "times are timestamps, dates or numbers")
        frame = with_seconds(frame, "_time_cell", kinds["time"], settings)
        outside = _apply_times(table, roles["time"], own)
        if times_matter:
            wrong.append(("_time IS NULL", Status.NO_TIME))
        else:
            own["untimed"] = f"_time IS NULL AND _status = {Status.GOOD}"
    if values and settings.value_kind == "counts":
        wrong.append(("_value = 0", Status.ZERO))

    # A row outside the window or the filter is never judged, unless its whole file is in doubt.
    is_misshapen = f"_line_status IN ({Status.FIELD_COUNT}, {Status.NOT_JSON})"
    line: list[tuple[str, object]] = [(f"_line_status != 0 AND NOT {is_misshapen}", "_line_status")]
    checks_in_order = [
        *line,
        *_stray_header(table, roles),
        *outside,
        (is_misshapen, "_line_status"),
    ]
    status = sql.case([*checks_in_order, *unwanted, *wrong], Status.GOOD)
    frame = frame.selectExpr("*", f"{status} AS _status")
    columns = [f"{expression} AS {name}" for name, expression in own.items()]

    def texts(cell: str) -> DataFrame:
        is_judged = f"_status NOT BETWEEN {Status.BLANK} AND {Status.MISSING}"
        return frame.selectExpr(f"IF({is_judged}, {cell}, NULL) AS text").transform(materialised)

    may_be_spelled = "time" in roles and isinstance(kinds["time"], (*TEXT_TYPES, T.NumericType))
    return Rows(
        table,
        frame.selectExpr("_status AS status", *columns, *file_key(table)),
        verdicts_of(table, frame, list(roles.values()), "NULL"),
        build,
        roles,
        untyped=frozenset(r for r in roles if table.is_text or isinstance(kinds[r], T.DecimalType)),
        keeps_time="time" in roles and bool(times_matter),
        value_texts=lambda: texts("_value_cell"),
        time_texts=(lambda: texts(as_text("_time_cell", kinds["time"])))
        if may_be_spelled
        else None,
    )


def value_reader(table: Table, positions: list[int]) -> ValueReader:
    is_text = isinstance(table.fields[positions[0]].type, TEXT_TYPES)
    is_likely = table.separator in (None, ",") or any(
        shows_a_point(table.sample(position)) for position in positions
    )
    return ValueReader(table.request.settings, is_text, is_likely)


def filtered(table: Table, time: int | None) -> tuple[DataFrame, Checks]:
    """The table's frame without the partitions outside the window, and under `input.where`.

    Typed rows are filtered, which reaches the scan. A line of text gets a status instead, because
    a malformed one would fail any condition and vanish.
    """
    frame, where = table.frame, table.request.settings.where
    is_by_folder = time is not None and table.fields[time].is_extra
    day = folder_date(table.partition_keys)
    for condition in near_window(day, table.request, 0 if is_by_folder else MARGIN_DAYS):
        frame = frame.where(condition)
    if not where:
        return frame, []
    try:
        if not table.is_text:
            frame = frame.where(F.expr(where))
            frame.schema  # noqa: B018 (Spark Connect checks a plan only when it is asked)
            return frame, []
        frame = frame.withColumns(_named_columns(table, where) if table.separator else {})
        frame = frame.withColumn("_wanted", F.when(F.expr(f"{table.status} = 0"), F.expr(where)))
        if not isinstance(frame.schema["_wanted"].dataType, T.BooleanType):
            raise InputError(f"input.where is {where!r}, which is neither true nor false.")
    except PySparkException as error:
        cause = reason(error).partition(" Did you mean")[0][:200]
        raise InputError(
            f"{table.name}: input.where cannot be {where!r}. {cause} {table.listing()}"
        ) from None
    return frame, [("NOT nvl(_wanted, false)", Status.UNWANTED)]


def _named_columns(table: Table, where: str) -> dict[str, F.Column]:
    """The columns of delimited text that a condition names: numbers if most of their cells are.

    Spark would compare text with a number as an integer, and two columns of numbers as text.
    """
    cells = {
        own.name: f"nullif(nullif({table.cell(n)}, ''), {sql.text(NULL_IN_DUMPS)})"
        for n, own in enumerate(table.fields[: table.width])
        if sql.mentions(where, own.name)
    }
    tests = [
        f"2 * count_if({sql.matches(cell, PLAIN_NUMBER)}) > count({cell}) "
        f"AND count_if({sql.matches(cell, '^0[0-9]|[0-9]{16}$')}) = 0"
        for cell in cells.values()
    ]
    rows = table.frame.selectExpr("_fields", "_plain", f"{table.status} AS _line_status")
    rows = materialised(rows).where(f"_line_status = {Status.GOOD}")
    numeric = rows.selectExpr(*tests).collect()[0] if tests else []
    return {
        name: F.expr(f"try_cast({cell} AS DOUBLE)" if is_numeric else cell)
        for (name, cell), is_numeric in zip(cells.items(), numeric, strict=True)
    }


def _weigh(weights: dict[str, float] | None, own: dict[str, str]) -> Checks:
    """Multiply the value in `own` by the weight of its event. The pass lists unweighted types."""
    event = "CAST(_event_cell AS STRING)"
    if not weights:
        own["event"] = f"IF(_status = {Status.GOOD}, left({event}, 100), NULL)"
        return []
    weight = sql.case((f"{event} = {sql.text(name)}", f"{w!r}D") for name, w in weights.items())
    own["value"] += f" * {weight}"
    own["event"] = f"IF(_status = {Status.NO_WEIGHT}, left({event}, 100), NULL)"
    return [(f"nvl({event}, '') = ''", Status.NO_EVENT), (f"{weight} IS NULL", Status.NO_WEIGHT)]


def _apply_times(table: Table, position: int, own: dict[str, str]) -> Checks:
    """Add the time and its decay to `own`, and return the checks for rows outside the period."""
    request, settings = table.request, table.request.settings
    own["time"] = "_time"
    if request.run_date is None:
        return []
    night, (start, end) = settings.end_of(request.run_date), settings.period(request.run_date)
    checks = [(f"_time >= {night!r}D", Status.AFTER_RUN_DATE)] * request.until_run_date
    checks += [
        (f"_time {sign} {bound!r}D", Status.OUTSIDE_WINDOW)
        for sign, bound in (("<", start), (">=", end))
        if isfinite(bound)
    ]
    if settings.half_life_days:
        halvings = f"({night!r}D - _time) / {_DAY * settings.half_life_days!r}D"
        own["value"] += f" * pow(2, -least(greatest({halvings}, 0), {_MOST_HALVINGS}))"
    day = folder_date(table.partition_keys)
    if (inside := near_window(day, request, 0)) and not table.fields[position].is_extra:
        checks.append((f"_time IS NULL AND NOT ({' AND '.join(inside)})", Status.OUTSIDE_WINDOW))
        # Skipping a folder is right only if its rows are of its date, give or take a time zone.
        days_after = f"(_time / {_DAY} - unix_date({day}))"
        own["before_folder"] = f"{days_after} < {-MARGIN_DAYS}"
        own["after_folder"] = f"{days_after} >= {1 + MARGIN_DAYS}"
    return checks


def _stray_header(table: Table, roles: Roles) -> Checks:
    """A line whose user and item are column names is a header that the first lines did not show."""
    if not (table.separator and roles.keys() >= {"user", "item"}):
        return []
    user, item = (f"lower(translate(_{role}_cell, '_ -', ''))" for role in ("user", "item"))
    names = [plain_name(own.name) for own in table.fields if is_column_name(own.name)]
    is_header = f"{sql.among(user, names)} AND {sql.among(item, names)} AND {user} != {item}"
    if not table.has_header:
        users, items = (sorted(frozenset().union(*groups)) for groups in (USER, ITEM))
        orders = ((user, item), (item, user))
        is_header = " OR ".join(
            f"({sql.among(a, users)} AND {sql.among(b, items)})" for a, b in orders
        )
    begins_with_letters = "_user_cell >= 'A' AND _item_cell >= 'A'"
    return [(f"{begins_with_letters} AND ({is_header})", Status.OTHER_HEADER)]
