"""The commands that start Spark. They check their settings first, and call the pipeline."""

from collections.abc import Callable
from datetime import datetime
from threading import Thread
from typing import Any

import click

from sparkcf.publishing import layout

_DATE: dict[str, Any] = {"type": click.DateTime(["%Y-%m-%d"]), "metavar": "YYYY-MM-DD"}
_INPUT = click.option(
    "--input", required=True, metavar="IN", help="A file, folder, glob or table:DATABASE.TABLE."
)
_OUTPUT = click.option("--output", required=True, metavar="OUT", help="The folder to publish to.")
_MODELS = click.option("--models", default="item,user", show_default=True, help="Model families.")
_ITEMS = click.option("--items", metavar="FILE", help="A table of item ids and names.")
_SHARED = [
    click.option(
        "--run-date", help="The date of the partitions.  [default: today in UTC]", **_DATE
    ),
    click.option("--preset", metavar="textbook|accurate", help="Settings to start from."),
    click.option("--config", metavar="FILE.toml", help="A recipe, which overrides the preset."),
    click.option(
        "--set",
        "flags",
        multiple=True,
        metavar="KEY=VALUE",
        help="One setting, which overrides both. See docs/settings.md.",
    ),
    click.option("--verbose", is_flag=True, help="Show Spark's own log."),
]


def _job(example: str, *options: Callable[..., Any]) -> Callable[..., click.Command]:
    def decorate(function: Callable[..., None]) -> click.Command:
        for option in reversed([*options, *_SHARED]):
            function = option(function)
        return click.command(epilog=f"\b\nExample:\n  sparkcf {example}")(function)

    return decorate


@_job(
    "run --input user_artists.dat --items artists.dat --output out --set item.neighbours=50",
    _INPUT,
    _OUTPUT,
    _MODELS,
    click.option("--history", metavar="FILE", help="Recommend for these users, not the input's."),
    _ITEMS,
    click.option("--neighbours-only", is_flag=True, help="Publish no recommendations."),
)
def run(**options: Any) -> None:
    """Fit the models, and publish neighbours and recommendations."""
    print_tables(options["output"], call("run", **options))


@_job(
    "recommend --model out --input new_plays.csv --output out-new",
    click.option("--model", required=True, metavar="OUT", help="A run's output, or a saved model."),
    _INPUT,
    _OUTPUT,
    click.option("--models", help="item, user or item,user.  [default: all that were saved]"),
    click.option("--model-date", help="The run to load.  [default: the latest complete]", **_DATE),
    _ITEMS,
)
def recommend(**options: Any) -> None:
    """Recommend with saved models, without fitting again."""
    print_tables(options["output"], call("recommend", **options))


@_job(
    "evaluate --input user_artists.dat --output out --compare accurate",
    _INPUT,
    click.option("--test", metavar="FILE", help="Test rows. Without it, the input is split."),
    _OUTPUT,
    _MODELS,
    click.option(
        "--compare",
        multiple=True,
        metavar="PRESET|FILE.toml",
        help="Also measure the models of this preset or recipe. May be repeated.",
    ),
)
def evaluate(**options: Any) -> None:
    """Measure models against the popularity list on held-out plays."""
    from sparkcf.cli.accuracy import print_accuracy

    record = call("evaluate", **options)
    print_accuracy(record["results"])
    print_tables(options["output"], record)


@_job(
    "tune --input user_artists.dat --output best.toml --set tune.seconds=120",
    _INPUT,
    click.option("--output", required=True, metavar="FILE.toml", help="The recipe to write."),
    _MODELS,
)
def tune(**options: Any) -> None:
    """Search for the best settings, and write them as a recipe for --config."""
    found = call("tune", **options)
    for family, score in found["best"].items():
        click.echo(f"{family}: {score:.4f} on validation with {found['recipe'].get(family, {})}")
    click.echo(f"Best of {len(found['trials'])} trials: {options['output']}")


def call(
    job: str,
    flags: tuple[str, ...] = (),
    preset: str | None = None,
    config: str | None = None,
    verbose: bool = False,
    **arguments: Any,
) -> dict[str, Any]:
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
    locations = [*arguments.values(), *vars(settings.recommend).values()]
    hive = any(str(location).startswith("table:") for location in locations)
    with spark_session(hive or bool(settings.warehouse.catalog_database), verbose) as spark:
        return getattr(sparkcf, job)(spark, settings=given, **arguments)


def print_tables(output: str, record: dict[str, Any]) -> None:
    day = datetime.fromisoformat(record["run_date"]).date()
    for name, table in record["tables"].items():
        click.echo(f"{table['rows']:>13,} rows  {output.rstrip('/')}/{layout.partition(name, day)}")
    path = layout.record_path(day, evaluation=record["command"] == "evaluate")
    click.echo(f"{'record':>18}  {output.rstrip('/')}/{path}")
