"""The `sparkcf` command. Heavy libraries load inside each command, so `show` starts at once."""

import logging
import sys
from io import StringIO

import click

from sparkcf import __version__
from sparkcf.cli import demo, fetch, jobs, viewing
from sparkcf.cli.interrupts import Interrupted
from sparkcf.errors import SparkcfError
from sparkcf.runtime.progress import log
from sparkcf.settings.warehouse import shown_text


@click.group(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Example: sparkcf run --input user_artists.dat --items artists.dat --output out",
    commands=[
        demo.demo,
        fetch.fetch,
        jobs.run,
        jobs.recommend,
        jobs.evaluate,
        jobs.tune,
        viewing.show,
        viewing.report,
        viewing.export,
    ],
)
@click.version_option(__version__)
def commands() -> None:
    """Exact collaborative filtering on Spark."""


def main(*leading: str) -> None:
    """Run the command line, with `leading` before its arguments, as the scripts in jobs/ do.

    Only a failure raises SystemExit, because Databricks takes even SystemExit(0) for one.
    """
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    try:
        commands.main([*leading, *sys.argv[1:]], prog_name="sparkcf", standalone_mode=False)
    except click.ClickException as error:
        error.show(text := StringIO())
        click.echo(shown_text(text.getvalue()), err=True, nl=False)
        sys.exit(error.exit_code)
    except SparkcfError as error:
        click.echo(shown_text(f"Error: {error}"), err=True)
        sys.exit(error.exit_code)
    except click.Abort as abort:
        click.echo("Interrupted before the command was done.", err=True)
        cause = abort.__cause__
        sys.exit((cause if isinstance(cause, Interrupted) else Interrupted()).exit_code)
