"""Run dates."""

from datetime import UTC, date, datetime

from sparkcf.errors import SettingsError


def as_date(day: date | str | None) -> date:
    """Today in UTC by default."""
    if isinstance(day, datetime):
        return day.date()
    try:
        return date.fromisoformat(str(day or datetime.now(UTC).date()))
    except ValueError:
        raise SettingsError(f"The date {day!r} is not of the form YYYY-MM-DD.") from None
