"""The table of docs/accuracy.md: sparkcf's presets, Spark's ALS and published results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, Timing, record_of
from benchmarks.peers import real_data
from benchmarks.report import with_ratios


@dataclass(frozen=True)
class DataSet:
    title: str
    folder: str
    suffix: str
    cutoff: int
    presets: tuple[str, ...]
    published: dict[str, tuple[float, float]]  # recall and nDCG, by model and source

    def files(self) -> list[Path]:
        """The training and the test file, or nothing without SPARKCF_DATA."""
        folder = real_data(self.folder)
        return [folder / f"{side}.{self.suffix}" for side in ("train", "test")] if folder else []


DATA_SETS = (
    DataSet("Last.fm 2k, at 10", "lastfm-2k-holdout", "csv", 10, ("accurate",), {}),
    DataSet(
        "Gowalla, at 20",
        "gowalla",
        "parquet",
        20,
        ("accurate",),
        {
            "ItemKNN (Open-CF-Benchmark)": (0.1570, 0.1214),
            "LightGCN (He and others, 2020)": (0.1830, 0.1554),
            "BSPM (Choi and others, 2023)": (0.1920, 0.1597),
        },
    ),
    # Each user has one test item here, so recall is what the papers call the hit rate.
    DataSet(
        "Amazon Beauty, at 10",
        "amazon-beauty",
        "parquet",
        10,
        ("accurate", "next"),
        {
            "BERT4Rec (Klenitskiy and Vasilev, 2023)": (0.0338, 0.0187),
            "SASRec+ (Klenitskiy and Vasilev, 2023)": (0.0533, 0.0327),
        },
    ),
)


def als(bench: Bench) -> None:
    """Tunes Spark's ALS. Each fit is remembered in the folder, so only the first time is slow."""
    for data in DATA_SETS:
        if files := data.files():
            _note_als(bench, data, files)


def accuracy(bench: Bench) -> None:
    """`sparkcf evaluate` of the item model, with no setting but the preset."""
    for data in DATA_SETS:
        if files := data.files():
            for preset in (None, *data.presets):
                timing, metrics = _evaluated(bench, data, files, preset)
                contender = f"sparkcf, `{preset}`" if preset else "sparkcf, defaults"
                bench.note(data.title, contender, timing, **metrics)
            _note_als(bench, data, files)


def _evaluated(
    bench: Bench, data: DataSet, files: list[Path], preset: str | None
) -> tuple[Timing, dict[str, float]]:
    output = bench.fresh("sparkcf")
    job = ("--input", files[0], "--test", files[1], "--output", output, "--models", "item")
    flags = ("--set", f"evaluate.cutoffs={data.cutoff}", *(("--preset", preset) if preset else ()))
    timing = bench.cli("evaluate", *job, *flags)
    return timing, {
        row["metric"]: round(row["value"], 4)
        for row in record_of(output, "evaluation")["results"]
        if row["model"] == "item" and row["metric"] in ("recall", "ndcg")
    }


def _note_als(bench: Bench, data: DataSet, files: list[Path]) -> None:
    (remembered := bench.folder / "als").mkdir(exist_ok=True)
    timing = bench.program("spark_als", *files, data.cutoff, remembered / f"{data.folder}.json")
    settings = ", ".join(f"{name} {value:g}" for name, value in timing.said["settings"].items())
    metrics = {metric: round(timing.said[metric], 4) for metric in ("recall", "ndcg")}
    bench.note(data.title, f"Spark ALS, tuned: {settings}", timing, **metrics)


def table(rows: list[dict[str, Any]]) -> str:
    """ALS has no seconds, because its fits are usually remembered ones."""
    lines = ["| data | recommender | recall | nDCG | seconds |", "| --- | --- | --: | --: | --: |"]
    for data in DATA_SETS:
        found = [
            (row["contender"], row["recall"], row["ndcg"], f"{row['seconds']:.0f} ")
            for row, _ in with_ratios(rows)
            if row["case"] == data.title
        ]
        found += [(name, recall, ndcg, "") for name, (recall, ndcg) in data.published.items()]
        for place, (name, recall, ndcg, seconds) in enumerate(found):
            title = "" if place else f"{data.title} "
            seconds = seconds if name.startswith("sparkcf") else ""
            lines.append(f"| {title}| {name} | {recall:.4f} | {ndcg:.4f} | {seconds}|")
    return "\n".join(lines)
