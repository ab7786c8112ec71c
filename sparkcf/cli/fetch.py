"""`sparkcf fetch`."""

import shlex
from dataclasses import replace
from pathlib import Path

import click


@click.command()
@click.argument("name", type=click.Choice(["lastfm-2k"]))
@click.option(
    "--output", type=click.Path(path_type=Path), help="Where to put it.  [default: data/NAME]"
)
@click.option("--url", help="A mirror of the zip archive. Its files are checked all the same.")
def fetch(name: str, output: Path | None, url: str | None) -> None:
    """Download, verify and unpack a public data set.

    \b
    Example:
      sparkcf fetch lastfm-2k --output data/lastfm-2k
    """
    from sparkcf.cli import datasets as fetching

    data_set = fetching.DATA_SETS[name]
    folder = output or Path("data", name)
    fetching.fetch(replace(data_set, url=url or data_set.url), folder)
    plays, names = (shlex.quote(str(folder / f.name)) for f in (data_set.plays, data_set.names))
    click.echo(f"{data_set.terms}\n\nTry: sparkcf run --input {plays} --items {names} --output out")
