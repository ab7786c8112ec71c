"""What a release, a time window, a rule or a served list costs. The first row is the reference."""

import subprocess
from dataclasses import replace
from pathlib import Path

from benchmarks.data import LAST_DAY
from benchmarks.harness import PROJECT, Bench, Timing, record_of
from benchmarks.peers import item_job, timed_part

SCORING_STAGE = "item-based recommendations"
SEGMENT_TABLES = ("user_segments", "item_segments")


def _default_item_job(bench: Bench, source: Path, *flags: str, tree: Path = PROJECT) -> Timing:
    job = ("--input", source, "--output", bench.fresh("sparkcf"), "--models", "item")
    return bench.cli("run", *job, *flags, tree=tree)


def release(bench: Bench) -> None:
    """This tree against the git ref of --against. With --runs, the two take turns."""
    source, other = bench.data.path("music-18M"), _checked_out(bench)
    case = "music-18M, default item job"
    bench.note(case, bench.against, _default_item_job(bench, source, tree=other))
    bench.note(case, "this tree", parquet := _default_item_job(bench, source))
    case = "music-18M, default item job by input"
    bench.note(case, "Parquet", parquet)
    bench.note(case, "CSV", _default_item_job(bench, bench.data.path("music-18M", "csv")))


def _checked_out(bench: Bench) -> Path:
    """The package as it was at --against, with its kernels compiled."""
    git = ["git", "-C", str(PROJECT)]
    commit = subprocess.check_output([*git, "rev-parse", f"{bench.against}^{{commit}}"], text=True)
    tree = bench.folder / f"tree-{commit.strip()}"
    if not (tree / "ready").exists():
        tree.mkdir(exist_ok=True)
        archive = subprocess.check_output([*git, "archive", commit.strip(), "sparkcf"])
        subprocess.run(["tar", "-x", "-C", tree], input=archive, check=True)
        _default_item_job(bench, bench.data.path("warm-up"), tree=tree)
        (tree / "ready").touch()
    return tree


def window(bench: Bench) -> None:
    """A week's window over a year of date partitions, against a folder of that week alone."""
    flags = ("--run-date", LAST_DAY.isoformat(), "--set", "input.window_days=7")
    used = set()
    for contender, days in {"those 7 days alone": 7, "a year of partitions": 365}.items():
        timing = _default_item_job(bench, bench.data.daily("music-18M", days), *flags)
        used.add(rows := record_of(bench.folder / "output/sparkcf")["input"]["rows_used"])
        bench.note("a 7-day window", contender, timing, rows=rows)
    if len(used) > 1:
        raise SystemExit(f"The two windows used different numbers of rows: {used}.")


def serving(bench: Bench) -> None:
    """One fresh history at a time, without Spark. The seconds are those of all the calls."""
    source = bench.data.path("music-18M")
    item_job(bench, source)
    models = {"sparkcf": bench.folder / "output/sparkcf", "implicit": bench.fresh("implicit")}
    for library, model in models.items():
        peers = "" if library == "sparkcf" else "single"
        timing = bench.program("serve", library, source, model, peers=peers)
        figures = {name: value for name, value in timing.said.items() if name != "seconds"}
        bench.note("music-18M, single histories", library, timed_part(timing), **figures)


def rules(bench: Bench) -> None:
    """The scoring stage alone, by the run's record."""
    source, tables = bench.data.path("music-18M"), bench.data.attributes("music-18M")
    variants = {
        "no rule": [],
        "at most 2 of a group": ["recommend.group=artist", "recommend.max_per_group=2"],
        "segments": [f"recommend.{name}={tables / name}.parquet" for name in SEGMENT_TABLES],
    }
    for contender, settings in variants.items():
        flags = [f"--items={tables}/items.parquet", *(f"--set={own}" for own in settings)]
        timing = item_job(bench, source, *flags)
        stages = record_of(bench.folder / "output/sparkcf")["stages"]
        (seconds,) = (stage["seconds"] for stage in stages if stage["name"] == SCORING_STAGE)
        bench.note("music-18M, scoring stage", contender, replace(timing, seconds=seconds))
