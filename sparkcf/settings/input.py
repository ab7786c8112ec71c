"""The `input.*` settings."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from math import isfinite
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from sparkcf.errors import SettingsError
from sparkcf.settings.field import setting

NO_COLUMN = "none"
_FAR = 5e10  # seconds from 1970: bounds beyond it, such as 9999-12-31, are open ends
_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " "}

Column = str | int | None


@dataclass(frozen=True)
class InputSettings:
    kind: Literal["counts", "ratings", "events"] = setting(
        "counts",
        "What the values are. Counts are summed and never negative. Of repeated ratings the "
        "latest wins. Events are summed and may be negative, as a return is.",
    )
    liked_from: float | None = setting(
        None,
        "With ratings, the lowest rating that counts as liking. Unset: the middle of the scale.",
        allow_inf_nan=False,
    )
    layout: Literal["long", "wide", "transposed"] | None = setting(
        None,
        "`long` has a row for each user and item, `wide` a column for each item, and "
        "`transposed` a column for each user. Unset: recognised.",
    )
    user: str | int | None = setting(None, "The user column: its name, or its position from 1.")
    item: str | int | None = setting(None, "The item column: its name, or its position from 1.")
    value: str | int | None = setting(None, "The count or rating column. `none` counts 1 a row.")
    time: str | int | None = setting(None, "The time column. `none` ignores it.")
    user_type: Literal["long", "string"] | None = setting(
        None, "The type of user ids, whatever the rows look like. Unset: as in the input."
    )
    item_type: Literal["long", "string"] | None = setting(
        None, "The type of item ids, whatever the rows look like. Unset: as in the input."
    )
    missing: tuple[str | int | float, ...] | str | int | float = setting(
        (), 'Counts or ratings that mean "no value", such as 99.'
    )

    where: str | None = setting(
        None, "Read only the rows that meet this Spark SQL condition on the input's own columns."
    )
    event: str | int | None = setting(None, "The column of event types. `none` ignores it.")
    event_weights: dict[str, float] | None = setting(
        None,
        "A weight for each type of event, by which its value is multiplied: a TOML table, or "
        "`--set input.event_weights.skip=-1`.",
    )

    since: str | int | datetime | date | None = setting(
        None, "Keep rows from this ISO date or time on."
    )
    until: str | int | datetime | date | None = setting(
        None, "Keep rows to the end of this ISO date, or before this time."
    )
    window_days: int | None = setting(
        None, "Keep so many days, of which the run date is the last.", ge=1, le=100_000
    )
    half_life_days: float | None = setting(None, "Halve a play's value every so many days.", gt=0)
    time_format: str | None = setting(
        None, "`seconds`, `milliseconds` or a pattern such as `%d/%m/%Y`. Unset: ISO or epoch."
    )
    time_zone: str = setting("UTC", "The zone of dates, and of times that state no offset.")

    format: Literal["csv", "json", "parquet", "orc"] | None = setting(
        None, "`csv` is any delimited text and `json` is JSON Lines. Unset: recognised."
    )
    encoding: str = setting("utf-8", "The encoding of delimited text, such as `cp1252`.")
    separator: str | None = setting(
        None, "What separates fields; also `tab` or `space`. Unset: sniffed."
    )
    header: bool | None = setting(None, "Whether a line names the columns. Unset: sniffed.")
    quotes: Literal["standard", "needed", "literal"] | None = setting(
        None, "Quotes enclose any field, only fields that need them, or none. Unset: sniffed."
    )
    decimal: Literal[".", ","] | None = setting(None, "The decimal mark. Unset: sniffed.")
    multiline: bool = setting(
        False, "Never split a text file between tasks, as its quoted fields hold line breaks."
    )

    max_bad_rows: int = setting(0, "Go on despite so many bad rows, and write them out.", ge=0)
    max_bad_fraction: float = setting(
        0.0, "The same as a share of the rows read. The larger allowance holds.", ge=0, le=1
    )

    names_id: str | int | None = setting(None, "The id column of the `--items` table.")
    names_column: str | int | None = setting(None, "The name column of the `--items` table.")
    names_encoding: str = setting("utf-8", "The encoding of the `--items` table.")
    names_separator: str | None = setting(
        None, "What separates the fields of the `--items` table. Unset: sniffed."
    )

    def __post_init__(self) -> None:
        for key in ("since", "until"):
            if (moment := getattr(self, key)) is not None:  # TOML has dates; JSON has none
                object.__setattr__(self, key, str(moment))
        object.__setattr__(self, "missing", self.missing_cells)
        for key in ("separator", "names_separator"):
            mark = _SEPARATOR_NAMES.get(getattr(self, key), getattr(self, key))
            if mark is not None and (not mark or set(mark) & set('"\r\n')):
                raise SettingsError(f"input.{key} cannot be {mark!r}. Try ';' or 'tab'.")
            object.__setattr__(self, key, mark)
        for key in ("encoding", "names_encoding"):
            try:
                "a".encode(getattr(self, key))
            except LookupError:
                raise SettingsError(
                    f"input.{key} cannot be {getattr(self, key)!r}. Try utf-8, cp1252 or utf-16."
                ) from None
        across = {"wide": "item", "transposed": "user"}.get(self.layout or "")
        if across and (getattr(self, across) or self.value or self.time or self.selects_by_time):
            raise SettingsError(
                f"A {self.layout} table has no {across}, value or time column. Unset those "
                "settings and the time filters, or input.layout."
            )
        if self.kind == "ratings" and self.value == NO_COLUMN:
            raise SettingsError("input.kind = 'ratings' needs a value column. Unset input.value.")
        self._check_events()
        self._check_times()

    @property
    def value_kind(self) -> str:
        """`counts`, `ratings` or `events`. Weights make events of counts."""
        return "events" if self.event_weights else self.kind

    @property
    def missing_cells(self) -> tuple[str, ...]:
        """`missing` as texts, whether one value was given or a list."""
        listed = self.missing if isinstance(self.missing, tuple | list) else [self.missing]
        return tuple(filter(None, (str(cell).strip(" \"'") for cell in listed)))

    def _check_events(self) -> None:
        for event, weight in (self.event_weights or {}).items():
            if not isfinite(weight):
                raise SettingsError(f"input.event_weights.{event} cannot be {weight}.")
        if self.event_weights and (self.kind == "ratings" or self.event == NO_COLUMN):
            raise SettingsError(
                "input.event_weights needs an event column and values that can be summed. "
                "Unset it, or else input.kind = 'ratings' and input.event = 'none'."
            )

    def _check_times(self) -> None:
        try:
            ZoneInfo(self.time_zone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise SettingsError(
                f"input.time_zone cannot be {self.time_zone!r}. Give a name such as Europe/Berlin."
            ) from None
        if self.time_format not in (None, "seconds", "milliseconds"):
            example = datetime(2024, 1, 31, tzinfo=ZoneInfo("UTC"))
            try:
                year = datetime.strptime(example.strftime(self.time_format), self.time_format).year
            except ValueError:
                year = None
            if year != example.year:
                raise SettingsError(
                    f"input.time_format cannot be {self.time_format!r}. Give seconds, milliseconds "
                    "or a strptime pattern with a year, such as %d/%m/%Y."
                )
        if self._bound("since") >= self._bound("until"):
            raise SettingsError(
                f"input.since ({self.since}) is not before input.until ({self.until})."
            )
        if self.half_life_days and self.kind == "ratings":
            raise SettingsError(
                "input.half_life_days shrinks counts, and would turn old ratings into bad ones. "
                "With input.kind = 'ratings', use input.window_days."
            )
        if self.selects_by_time and self.time == NO_COLUMN:
            raise SettingsError("Time filters and decay need a time column. Unset input.time.")

    @property
    def has_window(self) -> bool:
        return bool(self.since or self.until or self.window_days)

    @property
    def selects_by_time(self) -> bool:
        return self.has_window or bool(self.half_life_days)

    def days(self, run_date: date) -> tuple[date, date]:
        """The first and last day of `period`, with date.min and date.max for an open end."""
        start, end = self.period(run_date)
        zone = ZoneInfo(self.time_zone)
        return (
            datetime.fromtimestamp(start, zone).date() if start > -_FAR else date.min,
            datetime.fromtimestamp(end - 0.001, zone).date() if end < _FAR else date.max,
        )

    def period(self, run_date: date) -> tuple[float, float]:
        """The epoch seconds from which, and before which, rows are kept."""
        start, end = self._bound("since"), self._bound("until")
        if self.window_days:
            start = max(start, self.end_of(run_date - timedelta(self.window_days)))
            end = min(end, self.end_of(run_date))
        return start, end

    def end_of(self, day: date) -> float:
        """The epoch second at which a day ends in `time_zone`."""
        return datetime.combine(day + timedelta(1), time(), ZoneInfo(self.time_zone)).timestamp()

    def _bound(self, key: str) -> float:
        text = getattr(self, key)
        if text is None:
            return float("inf" if key == "until" else "-inf")
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise SettingsError(
                f"input.{key} cannot be {text!r}. Write 2024-01-31 or 2024-01-31T18:00:00Z."
            ) from None
        start = moment.replace(tzinfo=moment.tzinfo or ZoneInfo(self.time_zone)).timestamp()
        is_day = len(text) <= len("2024-01-31")
        return (
            self.end_of(moment.date())
            if key == "until" and is_day and moment.year < 9999
            else start
        )
