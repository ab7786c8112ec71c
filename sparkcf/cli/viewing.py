"""The commands that look at results. They import late, because `show` must start quickly."""

from datetime import date, datetime

import click

from sparkcf.cli.options import single


def _day(_context: click.Context, _option: click.Parameter, value: datetime | None) -> date | None:
    return value.date() if value else None


_out = click.argument("out")
_run_date = click.option(
    "--run-date",
    type=click.DateTime(["%Y-%m-%d"]),
    callback=_day,
    metavar="YYYY-MM-DD",
    help="The run to read.  [default: the latest complete one]",
)


@click.command()
@_out
@single("--item", metavar="NAME_OR_ID", help="Print this item's neighbours.")
@single("--user", metavar="ID", help="Print this user's history and recommendations.")
@click.option(
    "--likes",
    multiple=True,
    metavar="NAME_OR_ID",
    help="Print what someone who likes this item would get. May be repeated.",
)
@click.option(
    "--segment",
    multiple=True,
    metavar="NAME",
    help="With --likes: that user's segment, if the run has segments. May be repeated.",
)
@click.option(
    "--limit", type=click.IntRange(min=1), default=20, show_default=True, help="Rows in each list."
)
@_run_date
def show(
    out: str,
    item: str | None,
    user: str | None,
    likes: tuple[str, ...],
    segment: tuple[str, ...],
    limit: int,
    run_date: date | None,
) -> None:
    """Print an item's neighbours, or a real or made-up user's recommendations.

    OUT is the output folder of a run. Spark is not started.

    \b
    Example:
      sparkcf show out --item "Depeche Mode"
      sparkcf show out --user 2 --limit 5
      sparkcf show out --likes "Bob Marley" --likes "The Clash"
    """
    from sparkcf.viewing.show import show_item, show_likes, show_user

    if (item is not None) + (user is not None) + bool(likes) != 1:
        raise click.UsageError("Give one of --item, --user and --likes.")
    if segment and not likes:
        raise click.UsageError("--segment goes with --likes.")
    if item is not None:
        show_item(out, item, run_date, limit)
    elif user is not None:
        show_user(out, user, run_date, limit)
    else:
        show_likes(out, likes, run_date, limit, segment)


@click.command()
@_out
@click.option(
    "--output",
    type=click.Path(dir_okay=False),
    help="The HTML file to write.  [default: OUT/_reports/DATE.html]",
)
@click.option(
    "--evaluation",
    metavar="DIR",
    help="The output folder of `sparkcf evaluate`.  [default: OUT]",
)
@_run_date
def report(out: str, output: str | None, evaluation: str | None, run_date: date | None) -> None:
    """Write one offline HTML page about a run.

    OUT is the output folder of a run, an evaluation or both. The page's path is printed.

    \b
    Example:
      sparkcf report out
      sparkcf report out --evaluation scores --output report.html
    """
    from sparkcf.viewing.report import write_report

    click.echo(write_report(out, run_date, output, evaluation))


@click.command()
@_out
@click.option(
    "--output",
    type=click.Path(file_okay=False),
    help="The folder to write into.  [default: OUT/_exports/DATE]",
)
@_run_date
def export(out: str, output: str | None, run_date: date | None) -> None:
    """Write wide CSV files for a spreadsheet.

    They hold item x item similarity, neighbours by rank, user x item scores and recommendations
    by rank, and their paths are printed. A run is refused if a file would have more than
    10 million cells or would not fit a sheet.

    \b
    Example:
      sparkcf export out --output sheets
    """
    from sparkcf.viewing.export import write_export

    for path in write_export(out, run_date, output):
        click.echo(path)
