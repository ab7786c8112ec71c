"""Cells as epoch seconds, whatever the time zone of the machine or of the Spark session."""

import re

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkcf.reading import sql
from sparkcf.reading.cells import plain_number
from sparkcf.settings.input import InputSettings

TIME_TYPES = (T.NumericType, T.DateType, T.TimestampType, T.TimestampNTZType)
_PER_SECOND = {"seconds": "1D", "milliseconds": "1e3"}
_ISO_DATE = r"^\d{4}[-/]\d\d?[-/]\d"
_HAS_OFFSET = r"[T ]\d[\d:.]* ?(Z|UTC|[+-]\d\d(:?\d\d)?)$"
_DATE_PATTERNS = [
    *(mark.join(order) for mark in "./-" for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y"))),
    *(mark.join(order) for mark in "./" for order in (("%d", "%m", "%y"), ("%m", "%d", "%y"))),
    *("%y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%b %d, %Y", "%B %d, %Y", "%d %b %Y", "%d %B %Y"),
    *("%b %d %Y", "%d-%b-%Y", "%d-%b-%y"),
]
_CLOCK_PATTERNS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", ", %H:%M")
_PATTERNS = [day + clock for day in _DATE_PATTERNS for clock in _CLOCK_PATTERNS]
_PATTERNS += ["%Y%m%d%H%M", "%Y%m%d%H%M%S"]
# Epoch times have 9 or 10 digits before those of their fraction of a second.
_LOOKS_LIKE_TIME = re.compile(
    r"\d{9,10}(\.\d+|(\d{3}){0,3})|(19|20)\d\d[01]\d[0-3]\d|\d+([./-])\w+\4\d+([ T].*)?"
    r"|[A-Z][a-z]+ \d\d?, \d{4}.*"
)


def looks_like_time(cell: str) -> bool:
    return bool(_LOOKS_LIKE_TIME.fullmatch(cell))


def with_seconds(
    frame: DataFrame, cell: str, kind: T.DataType, settings: InputSettings
) -> DataFrame:
    """The frame with a column `_time`, which is null where the cell holds no clear time."""
    zone, pattern = settings.time_zone, settings.time_format
    if isinstance(kind, T.TimestampType):
        seconds = _of_instant(cell)
    elif isinstance(kind, T.DateType | T.TimestampNTZType):
        seconds = _of_wall_clock(f"CAST({cell} AS TIMESTAMP_NTZ)", zone)
    elif pattern and pattern not in _PER_SECOND:
        frame = frame.withColumn("_time", _parsed(as_text(cell, kind), pattern))
        if "%z" in pattern.lower():
            return frame
        interval = "make_dt_interval(0, 0, 0, CAST(_time AS DECIMAL(18, 6)))"
        seconds = _of_wall_clock(f"TIMESTAMP_NTZ'1970-01-01 00:00:00' + {interval}", zone)
    elif isinstance(kind, T.NumericType):
        seconds = _of_number(f"nanvl(CAST({cell} AS DOUBLE), NULL)", settings)
    else:
        # An ISO date has dashes or slashes.
        is_spelled = f"instr({cell}, '-') > 1 OR contains({cell}, '/')"
        number = f"IF({is_spelled}, NULL, {plain_number(f'trim({cell})')})"
        frame = frame.selectExpr("*", f"{number} AS _epoch")
        seconds = (
            f"nvl2(_epoch, {_of_number('_epoch', settings)}, {_of_iso(f'trim({cell})', zone)})"
        )
    return frame.withColumn("_time", F.expr(seconds))


def as_text(cell: str, kind: T.DataType) -> str:
    is_number = isinstance(kind, T.NumericType)
    return f"CAST(try_cast({cell} AS BIGINT) AS STRING)" if is_number else f"trim({cell})"


def best_patterns(texts: DataFrame) -> dict[str, float]:
    """The usual patterns that read most of the column `text`, each with its latest time."""
    filled = texts.where("text != ''").distinct()
    some = pd.Series([row.text for row in filled.orderBy(F.hash("text")).take(50)], dtype=object)
    possible = [pattern for pattern in _PATTERNS if _seconds(pattern, some).notna().any()]
    if not possible:
        return {}
    times = filled.select(*(_parsed("text", p).alias(f"t{n}") for n, p in enumerate(possible)))
    found = times.agg(*(F.struct(F.count(t), F.max(t), F.sum(F.hash(t))) for t in times.columns))
    # Patterns that give the same times are one reading: "May" is a short and a long name.
    results = dict(zip(map(tuple, found.collect()[0]), possible, strict=True))
    most = max(count for count, _, _ in results)
    return {pattern: latest for (count, latest, _), pattern in results.items() if count == most}


def _parsed(text: str, pattern: str) -> Column:
    """Epoch seconds by a strptime pattern, as if in UTC. Spark's patterns are another language."""

    def seconds(texts: pd.Series) -> pd.Series:
        return _seconds(pattern, texts)

    return F.pandas_udf(seconds, T.DoubleType())(F.expr(text))  # type: ignore[call-overload]


def _seconds(pattern: str, texts: pd.Series) -> pd.Series:
    stamps = pd.to_datetime(texts, format=pattern, utc=True, errors="coerce")
    if "%Y%m%d" in pattern:  # strptime would also take a month or an hour of one digit
        stamps = stamps.where(stamps.dt.strftime(pattern) == texts)
    return (stamps - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


def _of_instant(timestamp: str) -> str:
    return f"unix_micros({timestamp}) / 1e6"


def _of_wall_clock(local: str, zone: str) -> str:
    utc = local if zone == "UTC" else f"convert_timezone({sql.text(zone)}, 'UTC', {local})"
    return f"CAST(CAST({utc} - TIMESTAMP_NTZ'1970-01-01 00:00:00' AS DECIMAL(20, 6)) AS DOUBLE)"


def _of_number(number: str, settings: InputSettings) -> str:
    if settings.time_format:
        return f"{number} / {_PER_SECOND[settings.time_format]}"
    # From 1973 to 2286, an epoch time has a different number of digits in each unit.
    units = [
        (f"{number} >= 1e{8 + n} AND {number} < 1e{10 + n}", f"{number} / 1e{n}")
        for n in (0, 3, 6, 9)
    ]
    # 20240131 and 20240131235959 are dates. Other small numbers order rows, but measure nothing.
    dates = [(f"{number} BETWEEN 1.9e{n} AND 2.1e{n}", "NULL") for n in (7, 11, 13)]
    small = [] if settings.selects_by_time else [(f"{number} < 1e8", number)]
    return sql.case(dates + units + small)


def _of_iso(text: str, zone: str) -> str:
    iso = f"replace({text}, '/', '-')"
    # Spark reads an offset only after seconds.
    minutes = sql.text(r"([T ]\d\d?:\d\d)(?![:\d])")
    with_offset = f"try_cast(regexp_replace({iso}, {minutes}, {sql.text('$1:00')}) AS TIMESTAMP)"
    return sql.case(
        [
            (f"NOT {sql.matches(text, _ISO_DATE)}", "NULL"),
            (sql.matches(text, _HAS_OFFSET), _of_instant(with_offset)),
        ],
        _of_wall_clock(f"try_cast({iso} AS TIMESTAMP_NTZ)", zone),
    )
