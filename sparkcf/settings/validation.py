"""Turns plain mappings into checked settings, with errors that name the key and the remedy."""

from collections.abc import Iterator, Mapping
from dataclasses import Field, fields, is_dataclass
from difflib import get_close_matches
from typing import Any, TypeVar, get_args, get_origin

from sparkcf.errors import SettingsError
from sparkcf.settings.warehouse import shown_text

Section = TypeVar("Section")


def declared(section: Any, prefix: str = "") -> Iterator[tuple[str, Field[Any]]]:
    """Every setting of a section with its dotted key."""
    for entry in fields(section):
        if is_dataclass(entry.type):
            yield from declared(entry.type, f"{prefix}{entry.name}.")
        else:
            yield prefix + entry.name, entry


def flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested mappings as one with dotted keys."""
    flat = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat.update(flattened(value, f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat


def validated(section: type[Section], values: Mapping[str, Any]) -> Section:
    """A section of settings, built from nested or dotted keys. Raises SettingsError."""
    from pydantic import TypeAdapter, ValidationError

    known = [key for key, _ in declared(section)]
    mappings = [key for key, entry in declared(section) if _is_mapping(entry)]
    gathered: dict[str, Any] = {}
    for key, value in flattened(values).items():
        # What follows the key of a mapping is the name of an entry, which may itself hold dots.
        if mapping := next((own for own in mappings if key.startswith(f"{own}.")), None):
            before = gathered.get(mapping)
            entries = before if isinstance(before, dict) else {}
            gathered[mapping] = entries | {key.removeprefix(f"{mapping}."): value}
        else:
            gathered[key] = value
    nested: dict[str, Any] = {}
    for key, value in gathered.items():
        if key not in known:
            raise SettingsError(
                f"Unknown setting {shown_text(repr(key))}. {_suggestion(key, known)}"
            )
        *groups, name = key.split(".")
        (nested.setdefault(groups[0], {}) if groups else nested)[name] = value
    try:
        return TypeAdapter(section).validate_python(nested)
    except ValidationError as error:
        first = error.errors()[0]
        if isinstance(own := first.get("ctx", {}).get("error"), SettingsError):
            raise own from None
        path = ".".join(map(str, first["loc"])) + "."
        key = next(key for key in known if path.startswith(key + "."))
        rule = first["msg"]
        if path == f"{key}." and key in mappings:
            rule = f"Give each entry by its name, as in {key}.NAME=1"
        elif key in mappings:
            key = path.removesuffix(".")
        given = "that" if key.endswith("jdbc_url") else shown_text(repr(first["input"]))
        raise SettingsError(f"{key} cannot be {given}. {rule}.") from None


def _is_mapping(entry: Field[Any]) -> bool:
    return any(get_origin(choice) is dict for choice in get_args(entry.type))


def _suggestion(key: str, known: list[str]) -> str:
    close = [name for name in known if name.endswith(f".{key}")] or get_close_matches(key, known, 1)
    return f"Did you mean {' or '.join(close)}?" if close else "docs/settings.md lists them all."
