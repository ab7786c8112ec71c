"""`sparkcf demo`: the whole job on a generated sample."""

from importlib.util import find_spec
from io import BytesIO
from itertools import product
from pathlib import Path

import click

from sparkcf.cli.jobs import call, print_tables

# Artists of one taste group share a genre, so it is plain to see that the neighbours make sense.
GENRES = ("Jazz Trio", "Metal Legion", "Folk Choir", "Techno Unit", "Punk Squad", "Soul Revue")
MOODS = ("Velvet", "Rusty", "Midnight", "Paper", "Golden", "Hollow", "Electric", "Northern")
THINGS = ("Otter", "Lantern", "Harbour", "Comet", "Orchard", "Mirror", "Falcon", "Tundra")
SEED = 7


@click.command(epilog="\b\nExample:\n  sparkcf demo --output /tmp/sparkcf-demo")
@click.option(
    "--output",
    default="demo-output",
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the sample and the tables.",
)
def demo(output: Path) -> None:
    """Generate a sample, run the whole job on it, and print a few results."""
    from sparkcf.viewing.show import show_item, show_user

    if ":" in str(output):  # or a job would take its start for a scheme, such as table:
        output = output.resolve()
    plays, artists, favourite = _write_sample(output / "sample")
    tables = str(output / "tables")
    print_tables(tables, call("run", input=str(plays), items=str(artists), output=tables))
    click.echo()
    show_item(tables, favourite)
    click.echo()
    show_user(tables, "1")
    if find_spec("jinja2") and find_spec("matplotlib"):
        from sparkcf.viewing.report import write_report

        click.echo(f"\nReport: {write_report(tables)}")
    else:
        click.echo("\nFor an HTML report too, run `pip install jinja2 matplotlib`.")


def _write_sample(folder: Path) -> tuple[Path, Path, str]:
    """Write the plays and the artists. Return both paths and the most popular artist's name."""
    import pyarrow as pa
    from pyarrow import csv

    from sparkcf.cli.synthetic import Shape, generate, items_by_popularity
    from sparkcf.viewing.destination import write_files

    names = [" ".join(words) for words in product(MOODS, THINGS, GENRES)]
    shape = Shape(
        users=1000, items=len(names), draws=20, groups=len(GENRES), loyalty=0.85, zipf=0.7
    )
    artists = pa.table({"id": items_by_popularity(shape, SEED), "name": names})
    files = {}
    for name, table in {"plays.csv": generate(shape, SEED), "artists.csv": artists}.items():
        csv.write_csv(table, text := BytesIO())
        files[name] = text.getvalue()
    write_files(folder, files)
    return folder / "plays.csv", folder / "artists.csv", names[0]
