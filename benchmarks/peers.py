"""sparkcf beside its peers. In each case the first row is the one that ratios refer to."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.agreement import same_checksum, same_values
from benchmarks.harness import ITEM_JOB, Bench, Timing

ITEM_SETTINGS = {"models": "item", "settings": {"item.neighbours": 100, "recommend.n": 10}}


def timed_part(timing: Timing) -> Timing:
    return replace(timing, seconds=timing.said["seconds"])


def item_job(bench: Bench, source: Path, *flags: str, **options: Any) -> Timing:
    output = bench.fresh("sparkcf")
    return bench.cli("run", "--input", source, "--output", output, *ITEM_JOB, *flags, **options)


def cold(bench: Bench) -> dict[str, str]:
    return {"NUMBA_CACHE_DIR": str(bench.fresh("no-kernels"))}


def real_data(name: str) -> Path | None:
    if folder := os.environ.get("SPARKCF_DATA"):
        return Path(folder, name).absolute()
    print(f"Skipping a case on {name}: SPARKCF_DATA is not set.", file=sys.stderr)
    return None


def replay_2m(bench: Bench) -> None:
    case, source = "music-2M, whole process", bench.data.path("music-2M")
    bench.note(case, "sparkcf", item_job(bench, source))
    bench.note(case, "sparkcf, preset accurate", item_job(bench, source, "--preset", "accurate"))
    bench.note(case, "sparkcf, kernels not cached", item_job(bench, source, env=cold(bench)))
    output = bench.fresh("replay")
    bench.note(case, "RePlay ItemKNN", bench.program("replay_knn", source, output, peers="replay"))
    ours = bench.folder / "output/sparkcf/item_neighbours"
    same_values(ours, "similarity", output / "neighbours", "similarity")


def mllib_2m(bench: Bench) -> None:
    case, source = "music-2M, neighbours alone, whole process", bench.data.path("music-2M")
    bench.note(case, "sparkcf", item_job(bench, source, "--neighbours-only"))
    output = bench.fresh("mllib")
    bench.note(
        case, "MLlib columnSimilarities", bench.program("mllib_similarities", source, output)
    )
    ours = bench.folder / "output/sparkcf/item_neighbours"
    same_values(ours, "similarity", output / "neighbours", "value")


def replay_18m(bench: Bench) -> None:
    case, source = "music-18M against Spark, whole process", bench.data.path("music-18M")
    bench.note(case, "sparkcf", ours := item_job(bench, source))
    limit, output = bench.patience * ours.seconds, bench.fresh("replay")
    timing = bench.program("replay_knn", source, output, peers="replay", limit=limit)
    bench.note(case, "RePlay ItemKNN", timing)


def libraries(bench: Bench) -> None:
    for name in ("music-18M", "films-16M"):
        source = bench.data.path(name)
        kernels = bench.program("sparkcf_kernels", source)
        peers = {
            peer: bench.program("single_machine", peer, source, bench.fresh(peer), peers="single")
            for peer in ("similaripy", "sparse_dot_topn", "implicit")
        }
        bench.note(f"{name}, kernels alone", "sparkcf", timed_part(kernels))
        for peer, timing in peers.items():
            bench.note(f"{name}, kernels alone", peer, timed_part(timing))
            same_checksum(peer, kernels.said["checksum"], timing.said["checksum"])
        if name == "music-18M":
            _whole_job(bench, source, peers)


def _whole_job(bench: Bench, source: Path, peers: dict[str, Timing]) -> None:
    whole, running = "music-18M, whole process", "music-18M, Spark already running"
    bench.note(whole, "sparkcf", item_job(bench, source))
    bench.note(whole, "sparkcf, kernels not cached", item_job(bench, source, env=cold(bench)))
    call = {"input": source, "output": bench.fresh("sparkcf"), **ITEM_SETTINGS}
    frames = {"input": source, "output": bench.fresh("frames")}
    timing = bench.running(("run", call), ("item_frames", frames), warm_up="music-2M")
    for contender, seconds in zip(
        ("sparkcf", "sparkcf, through DataFrames"), timing.said["each"], strict=True
    ):
        bench.note(running, contender, replace(timing, seconds=seconds))
    for case in (whole, running):
        for peer, measured in peers.items():
            bench.note(case, peer, measured)


def surprise(bench: Bench) -> None:
    case = "Pearson, 10,000 users, Spark already running"
    source = bench.data.path("music-10k-users")
    call = {"input": source, "output": bench.fresh("sparkcf"), "models": "user"}
    nearest = {"input": source, "output": bench.fresh("frames")}
    other = {"input": bench.data.path("warm-up"), "output": bench.fresh("other")}
    timing = bench.running(("user_frames", other), ("run", call), ("user_frames", nearest))
    _, with_lists, alone = timing.said["each"]
    bench.note(case, "sparkcf", replace(timing, seconds=alone))
    bench.note(case, "sparkcf, the whole job", replace(timing, seconds=with_lists))
    bench.note(
        case, "Surprise", timed_part(bench.program("surprise_knn", source, peers="surprise"))
    )


def lastfm(bench: Bench) -> None:
    if source := real_data("lastfm-2k/user_artists.dat"):
        case, job = "Last.fm 2k, both models, whole process", ("run", "--input", source, "--output")
        bench.note(case, "sparkcf", bench.cli(*job, bench.fresh("sparkcf")))
        timing = bench.cli(*job, bench.fresh("sparkcf"), env=cold(bench))
        bench.note(case, "sparkcf, kernels not cached", timing)
        bench.note(case, "an empty Spark job", bench.program("empty_job", bench.fresh("empty")))
