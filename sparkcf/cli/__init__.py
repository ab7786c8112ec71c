"""The `sparkcf` command. Heavy libraries load inside each command, so `show` starts at once."""

import logging
import sys

import click

from sparkcf import __version__
from sparkcf.cli import demo, fetch, jobs, viewing
from sparkcf.errors import SparkcfError
from sparkcf.runtime.progress import log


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
    """`leading` goes before the command line's arguments, as for the scripts in jobs/."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    try:
        commands.main([*leading, *sys.argv[1:]], prog_name="sparkcf")
    except SparkcfError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_code)
