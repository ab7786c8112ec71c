"""The `output.*` and `check.*` settings."""

from dataclasses import dataclass

from sparkcf.settings.field import setting


@dataclass(frozen=True)
class OutputSettings:
    history: bool = setting(True, "Store each user's plays, for `show` and `export`.")
    neighbours: int | None = setting(
        None, "Neighbours published for each item or user. Unset: all that the model keeps.", ge=1
    )
    one_row_per_key: bool = setting(
        False, "Also publish each user's or item's list as one row, in tables named `*_by_key`."
    )
    keep_dates: int | None = setting(
        None, "Keep only so many of the latest complete dates. Unset: all.", ge=1
    )


@dataclass(frozen=True)
class CheckSettings:
    min_rows: int = setting(0, "Refuse to publish a run that used fewer input rows.", ge=0)
    max_drop: float = setting(
        0.5,
        "Refuse to publish if the rows used fell by more than this share since the previous date.",
        ge=0,
        le=1,
    )
    last_day: bool = setting(
        True, "Refuse to publish if a time window's last day has no rows and its other days have."
    )
