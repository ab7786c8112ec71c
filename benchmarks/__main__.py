"""python -m benchmarks [CASE ...], or `make bench ARGS="CASE ..."`."""

import json
from collections.abc import Callable
from pathlib import Path

import click

from benchmarks import accuracy, features, peers, report, scale
from benchmarks.data import LAST_DAY, Data
from benchmarks.harness import Bench

_ALL: list[Callable[[Bench], None]] = [
    peers.lastfm,
    accuracy.als,
    accuracy.accuracy,
    features.release,
    features.window,
    features.serving,
    features.rules,
    peers.surprise,
    peers.libraries,
    peers.replay_2m,
    peers.mllib_2m,
    scale.formats,
    scale.interfaces,
    scale.commands,
    scale.workers,
    scale.skew,
    scale.pearson_18m,
    scale.rows_180m,
    peers.replay_18m,
]
CASES = {case.__name__: case for case in _ALL}


@click.command()
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--seed", default=11, show_default=True, help="Seed of the generated data.")
@click.option("--runs", default=1, show_default=True, help="Runs of each case; the median counts.")
@click.option("--folder", default=".bench", show_default=True, help="For data, peers and results.")
@click.option(
    "--patience",
    default=70.0,
    show_default=True,
    help="Stop RePlay on music-18M after this many times sparkcf's time.",
)
@click.option("--against", default="7c3eaa7", show_default=True, help="Git ref for `release`.")
@click.option("--scale", "size", default=1.0, help="Shrink the generated data, to try a case out.")
def main(
    cases: tuple[str, ...],
    seed: int,
    runs: int,
    folder: str,
    patience: float,
    against: str,
    size: float,
) -> None:
    """Run the named cases, or all of them, which takes about three hours on two cores.

    Each case's rows are kept in the folder, and chart.svg there shows all that have been run.
    """
    home = Path(folder).absolute()
    (results := home / "results").mkdir(parents=True, exist_ok=True)
    bench = Bench(home, Data(home / "data", seed, size), patience, against)
    _compile_kernels(bench)
    for name in cases or CASES:
        before = len(bench.rows)
        for _ in range(runs):
            CASES[name](bench)
        (results / f"{name}.json").write_text(json.dumps(bench.rows[before:], indent=1))
    click.echo(report.table(bench.rows))
    if "accuracy" in (cases or CASES):
        click.echo(f"\n{accuracy.table(bench.rows)}")
    kept = [row for file in sorted(results.iterdir()) for row in json.loads(file.read_text())]
    report.draw(kept, home / "chart.svg")


def _compile_kernels(bench: Bench) -> None:
    """Small runs that fill Numba's cache, so that no case's time includes compiling."""
    for preset in ("accurate", "next"):
        job = ("--input", bench.data.daily("warm-up", 30), "--output", bench.fresh("warm-up"))
        bench.cli("run", *job, "--preset", preset, "--run-date", LAST_DAY.isoformat())


main()
