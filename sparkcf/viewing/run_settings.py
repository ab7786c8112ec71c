"""The settings that a report shows, and those that changed between two dates.

A report gets passed around, so it has the values of an allow-list of settings only.
"""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any

from sparkcf.publishing.locations import shown
from sparkcf.publishing.records import Record
from sparkcf.settings.job import Settings
from sparkcf.settings.loading import FAMILIES, as_json
from sparkcf.viewing.output import Run
from sparkcf.viewing.ranked import RANKED_TABLES

SHOWN_SECTIONS = ("input", "filter", "item", "user", "recommend", "output", "check", "engine")
NAMED_SECTIONS = ("warehouse",)  # the report says that one of these changed, but not to what


@dataclass(frozen=True)
class SettingChange:
    key: str
    before: str
    now: str


def section_of(settings: Record, section: str) -> dict[str, Any]:
    """A section's known keys. One that an older release did not have counts as its default."""
    own = settings.get(section, {})
    return {key: own.get(key, default) for key, default in _defaults()[section].items()}


def settings_in_use(run: Run) -> list[tuple[str, str]]:
    """The date's settings that are set. Where its jobs differ, a key is there with each value."""
    rows = (
        (key, _text(key, value))
        for settings in _by_model(run).values()
        for key, value in settings.items()
        if value not in (None, [], {}) and key.partition(".")[0] in SHOWN_SECTIONS
    )
    return sorted(dict.fromkeys(rows), key=lambda row: SHOWN_SECTIONS.index(row[0].split(".")[0]))


def changed_settings(run: Run, previous: Run) -> list[SettingChange]:
    """Compare the jobs that made each model's tables, or else the two dates' last jobs."""
    now, before = _by_model(run), _by_model(previous)
    pairs = [(now[model], before[model]) for model in now if model in before]
    changes = (
        SettingChange(key, _text(key, old[key]), _text(key, value))
        for new, old in pairs or [(_applied(run.record, ""), _applied(previous.record, ""))]
        for key, value in new.items()
        if old.get(key, value) != value
    )
    return list(dict.fromkeys(changes))


def shown_location(location: str | list[str]) -> str:
    return ", ".join(map(shown, [location] if isinstance(location, str) else location))


def _by_model(run: Run) -> dict[str, dict[str, Any]]:
    kinds = [kind for kind in RANKED_TABLES if kind.name in run.record["tables"]]
    return {kind.model: _applied(run.maker_of(kind.name), kind.model) for kind in kinds}


def _applied(job: Record, model: str) -> dict[str, Any]:
    """The settings that shaped one model's tables, by dotted key."""
    fitted = model if job["command"] == "run" else None  # `recommend` uses a saved model's
    return {
        f"{section}.{key}": value
        for section in (*SHOWN_SECTIONS, *NAMED_SECTIONS)
        if section not in FAMILIES or section == fitted
        for key, value in section_of(job["settings"], section).items()
    }


def _text(key: str, value: object) -> str:
    if value is None:
        return "unset"
    if key.partition(".")[0] not in SHOWN_SECTIONS:
        return "not shown"
    return shown(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@cache
def _defaults() -> dict[str, Any]:
    return as_json(Settings())
