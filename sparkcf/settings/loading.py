"""Gathers settings from a preset, a TOML file and flags. A later one overrides an earlier."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sparkcf.errors import SettingsError
from sparkcf.settings.job import Settings
from sparkcf.settings.presets import PRESETS
from sparkcf.settings.validation import declared, flattened, validated
from sparkcf.settings.warehouse import shown_text, shown_url

FAMILIES = ("item", "user")


def chosen_settings(
    config: str | Path | None = None,
    preset: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """What the user chose, by dotted key, such as {"item.neighbours": 100}. Not yet checked."""
    if preset is not None and preset not in PRESETS:
        raise SettingsError(f"Unknown preset {preset!r}. Choose {' or '.join(PRESETS)}.")
    layers = [PRESETS.get(preset or "", {}), _recipe(config) if config else {}, overrides or {}]
    return {key: value for layer in layers for key, value in flattened(layer).items()}


def model_families(models: str | Iterable[str]) -> list[str]:
    """The families that `--models` names, in the order in which they are fitted."""
    names = [name.strip() for name in (models.split(",") if isinstance(models, str) else models)]
    if not names or not set(names) <= set(FAMILIES):
        raise SettingsError(f"--models cannot be {models!r}. Give item, user or item,user.")
    return [family for family in FAMILIES if family in names]


def rivals(given: Mapping[str, Any], compare: Iterable[str | Path]) -> dict[str, Settings]:
    """The settings of each preset or recipe that `evaluate --compare` names.

    They share `given`, except that their models start from the defaults.
    """
    shared = {key: value for key, value in given.items() if key.split(".")[0] not in FAMILIES}
    return {
        str(name): validated(
            Settings,
            shared
            | (chosen_settings(preset=str(name)) if name in PRESETS else chosen_settings(name)),
        )
        for name in compare
    }


def assignments(flags: Iterable[str]) -> dict[str, Any]:
    """The overrides of `--set key=value`. Values stay text until their setting gives a type."""
    lists = {key for key, entry in declared(Settings) if isinstance(entry.default, tuple)}
    optional = {key for key, entry in declared(Settings) if entry.default is None}
    overrides: dict[str, Any] = {}
    for flag in flags:
        key, equals, text = flag.partition("=")
        if not equals:
            key = shown_text(key)
            raise SettingsError(f"--set {key} lacks a value. Write --set {key}=VALUE.")
        key = key.strip()
        if len(text) > 2 and text[0] == text[-1] and text[0] in "\"'":  # as written in TOML
            text = text[1:-1]
        if key in lists:
            overrides[key] = text.strip("[]").split(",")
        else:
            overrides[key] = None if key in optional and not text else text
    return overrides


def as_json(settings: Any) -> dict[str, Any]:
    """Settings as they are recorded: plain JSON values, and no secret of a JDBC URL."""
    plain = json.loads(json.dumps(asdict(settings), default=str))
    if url := plain.get("warehouse", {}).get("jdbc_url"):
        plain["warehouse"]["jdbc_url"] = shown_url(url)
    return plain


def _recipe(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"Cannot read the recipe {path}: {error.strerror}.") from None
    except ValueError as error:
        raise SettingsError(f"The recipe {path} is not valid UTF-8 TOML: {error}.") from None
