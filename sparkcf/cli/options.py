"""The flags that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from sparkcf.settings.presets import PRESETS

Option = Callable[[Callable[..., Any]], Any]


def single(*names: str, **attributes: Any) -> Option:
    """A flag that may be given once. Click alone would drop all but the last without a word."""

    def only(_context: click.Context, _option: click.Parameter, values: tuple[Any, ...]) -> Any:
        if len(set(values)) > 1:
            raise click.BadParameter(f"it was given {len(values)} times, and takes one value.")
        return values[0] if values else None

    return click.option(*names, multiple=True, callback=only, **attributes)


def locations(*names: str, **attributes: Any) -> Option:
    """A flag that may be repeated. The job gets one location as it is, and several as a list."""

    def collected(_context: click.Context, _option: click.Parameter, values: tuple[str]) -> Any:
        return list(values) if len(values) > 1 else next(iter(values), None)

    return click.option(*names, multiple=True, callback=collected, **attributes)


def by_name(_context: click.Context, _option: click.Parameter, pairs: tuple[str]) -> dict[str, str]:
    """The callback of a repeatable flag whose values are NAME=LOCATION."""
    named: dict[str, str] = {}
    for pair in pairs:
        name, _, location = pair.partition("=")
        if not (name and location):
            raise click.BadParameter(f"{pair!r} must be NAME=LOCATION, such as als=lists.parquet.")
        if name in named:
            raise click.BadParameter(f"the name {name!r} is used twice.")
        named[name] = location
    return named


DATE: dict[str, Any] = {"type": click.DateTime(["%Y-%m-%d"]), "metavar": "YYYY-MM-DD"}
INPUT = locations(
    "--input",
    required=True,
    metavar="IN",
    help="A file, folder, glob or table:DATABASE.TABLE. Repeat it to read several as one.",
)
OUTPUT = single(
    "--output", required=True, metavar="OUT", help="The folder, or table:DATABASE, to publish to."
)
MODELS = click.option("--models", default="item,user", show_default=True, help="Model families.")
ITEMS = single("--items", metavar="FILE", help="A table of item ids and names.")
EVERY_JOB = [
    single("--run-date", help="The date of the partitions.  [default: today in UTC]", **DATE),
    single("--preset", metavar="|".join(PRESETS), help="Settings to start from."),
    single("--config", metavar="FILE.toml", help="A recipe, which overrides the preset."),
    click.option(
        "--set",
        "flags",
        multiple=True,
        metavar="KEY=VALUE",
        help="One setting, which overrides both. See docs/settings.md.",
    ),
    single(
        "--remote",
        metavar="sc://HOST:PORT",
        help="Run on this Spark Connect server.  [default: SPARK_REMOTE, if it is set]",
    ),
    click.option("--verbose", is_flag=True, help="Show Spark's own log."),
]
