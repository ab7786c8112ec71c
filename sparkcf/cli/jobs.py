"""The commands that start Spark. They check their settings first, and call the pipeline."""

from collections.abc import Callable, Iterator
from datetime import date
from threading import Thread
from typing import Any

import click

from sparkcf.cli import options
from sparkcf.cli.options import DATE, INPUT, ITEMS, MODELS, OUTPUT, single
from sparkcf.publishing import layout
from sparkcf.publishing.locations import CATALOG_PREFIX, is_catalog

_GROUPS = single("--items", metavar="FILE", help="The table of items, for `recommend.group`.")


def _job(example: str, *own: options.Option) -> Callable[..., click.Command]:
    """Make a command with its own flags, those of every job, and an example in its help."""

    def decorate(function: Callable[..., None]) -> click.Command:
        for option in reversed([*own, *options.EVERY_JOB]):
            function = option(function)
        return click.command(epilog=f"\b\nExample:\n  sparkcf {example}")(function)

    return decorate


@_job(
    "run --input user_artists.dat --items artists.dat --output out --set item.neighbours=50",
    INPUT,
    OUTPUT,
    MODELS,
    options.locations(
        "--history", metavar="FILE", help="Recommend for these users, not the input's."
    ),
    ITEMS,
    click.option("--neighbours-only", is_flag=True, help="Publish no recommendations."),
)
def run(**arguments: Any) -> None:
    """Fit the models, and publish neighbours and recommendations."""
    print_tables(arguments["output"], call("run", **arguments))


@_job(
    "recommend --model out --input new_plays.csv --output out-new",
    single(
        "--model",
        required=True,
        metavar="OUT",
        help="A run's output folder or table:DATABASE, or a saved model.",
    ),
    INPUT,
    OUTPUT,
    click.option("--models", help="item, user or item,user.  [default: all that were saved]"),
    single("--model-date", help="The run to load.  [default: the latest complete]", **DATE),
    ITEMS,
)
def recommend(**arguments: Any) -> None:
    """Recommend with saved models, without fitting again."""
    print_tables(arguments["output"], call("recommend", **arguments))


@_job(
    "evaluate --input user_artists.dat --output out --compare accurate",
    INPUT,
    options.locations("--test", metavar="FILE", help="Test rows. Without it, the input is split."),
    OUTPUT,
    MODELS,
    _GROUPS,
    click.option(
        "--compare",
        multiple=True,
        metavar="PRESET|FILE.toml",
        help="Also measure the models of this preset or recipe. May be repeated.",
    ),
    click.option(
        "--lists",
        multiple=True,
        callback=options.by_name,
        metavar="NAME=LOCATION",
        help="Also measure another recommender's lists, under this name. May be repeated.",
    ),
)
def evaluate(**arguments: Any) -> None:
    """Measure models against the popularity list on held-out plays."""
    from sparkcf.cli.accuracy import print_accuracy

    record = call("evaluate", **arguments)
    print_accuracy(record)
    print_tables(arguments["output"], record)


@_job(
    "tune --input user_artists.dat --output best.toml --set tune.seconds=120",
    INPUT,
    single("--output", required=True, metavar="FILE.toml", help="The recipe to write."),
    MODELS,
    _GROUPS,
)
def tune(**arguments: Any) -> None:
    """Search for the best settings, and write them as a recipe for --config."""
    found = call("tune", **arguments)
    for line in found["summary"]:
        click.echo(line)
    click.echo(f"Best of {len(found['trials'])} trials: {arguments['output']}")


def call(
    job: str,
    flags: tuple[str, ...] = (),
    preset: str | None = None,
    config: str | None = None,
    remote: str | None = None,
    verbose: bool = False,
    **arguments: Any,
) -> dict[str, Any]:
    """Check the settings, get a Spark session, and return what `sparkcf.<job>` returns."""
    import sparkcf
    from sparkcf.settings.job import Settings
    from sparkcf.settings.loading import assignments, chosen_settings, model_families, rivals
    from sparkcf.settings.validation import validated

    given = chosen_settings(config, preset, assignments(flags))
    settings = validated(Settings, given)
    rivals(given, arguments.get("compare", ()))
    if arguments.get("models") is not None:
        model_families(arguments["models"])

    from sparkcf.cli.session import spark_session

    # The JVM takes seconds to start, and the pipeline's imports can use them.
    Thread(target=getattr, args=(sparkcf, job), daemon=True).start()
    named = _texts([arguments, vars(settings.recommend)])
    hive = settings.warehouse.catalog_database or any(map(is_catalog, named))
    with spark_session(bool(hive), verbose, remote) as spark:
        passed = {name: value for name, value in arguments.items() if value not in (None, {})}
        return getattr(sparkcf, job)(spark, settings=given, **passed)


def _texts(value: object) -> Iterator[str]:
    """Every string in nested lists and dictionaries."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)


def print_tables(output: str, record: dict[str, Any]) -> None:
    """Print the rows and the place of each table that this job wrote, and of its record."""
    from sparkcf.publishing.catalog_database import located

    def place(relative: str) -> str:
        if is_catalog(output):
            return f"{output.removeprefix(CATALOG_PREFIX)}.{located(relative)[0]}"
        return f"{output.rstrip('/')}/{relative}"

    day = date.fromisoformat(record["run_date"])
    for name, table in record["tables"].items():
        if table["run_id"] == record["run_id"]:  # the others are an earlier job's, of this date
            click.echo(f"{table['rows']:>13,} rows  {place(layout.partition(name, day))}")
    path = layout.record_path(day, evaluation=record["command"] == "evaluate")
    click.echo(f"{'record':>18}  {place(path)}")
