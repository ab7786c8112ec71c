"""sparkcf against itself: more rows, more workers, other ids, other formats, other interfaces."""

import json
from collections import defaultdict
from dataclasses import replace
from statistics import mean
from typing import Any

from benchmarks.harness import ITEM_JOB, Bench, Timing, record_of
from benchmarks.peers import item_job

SKEW_TASKS = 8


def _on_workers(bench: Bench, workers: int, name: str, *flags: str) -> Timing:
    """A standalone master and one-core workers, each executor in a JVM of its own."""
    spark: tuple[str, ...] = (
        "--master",
        f"local-cluster[{workers},1,2048]",
        "--driver-memory",
        "2g",
    )
    spark += ("--executor-memory", "2g", "--conf", "spark.ui.enabled=false")
    job = ("--input", bench.data.path(name), "--output", bench.fresh("sparkcf"), *flags)
    return bench.submit("run", *job, "--set", f"engine.cores={workers}", spark=spark)


def rows_180m(bench: Bench) -> None:
    for name in ("music-18M", "music-180M"):
        timing = _on_workers(bench, 2, name, *ITEM_JOB)
        bench.note(
            "two one-core executors", name, timing, executor_gb=round(timing.executor_gigabytes, 1)
        )


def workers(bench: Bench) -> None:
    for count in (2, 1):
        timing = _on_workers(bench, count, "music-7M", "--models", "user")
        record = record_of(bench.folder / "output/sparkcf")
        stage = {own["name"]: own["seconds"] for own in record["stages"]}["user neighbours"]
        contender = f"{count} of 2 workers"
        bench.note(
            "Pearson on music-7M, finding neighbours", contender, replace(timing, seconds=stage)
        )
        bench.note("Pearson on music-7M, whole process", contender, timing)


def skew(bench: Bench) -> None:
    """Cut for more cores than there are, because two tasks would hide uneven work."""
    events = bench.fresh("events")
    log = {"enabled": "true", "dir": events, "compress": "false", "rolling.enabled": "false"}
    spark = tuple(f"--conf=spark.eventLog.{key}={value}" for key, value in log.items())
    job: tuple[Any, ...] = (
        "--input",
        bench.data.path("skewed"),
        "--output",
        bench.fresh("sparkcf"),
    )
    job += ("--set", "item.neighbours=100", "--set", f"engine.cores={SKEW_TASKS}")
    timing = bench.submit("run", *job, spark=spark)
    stages = defaultdict(list)
    for event in map(json.loads, next(events.glob("local-*")).read_text().splitlines()):
        if event["Event"] == "SparkListenerTaskEnd":
            stages[event["Stage ID"]].append(event["Task Metrics"]["Executor Run Time"] / 1000)
    spreads = [
        {"mean_seconds": round(mean(tasks), 1), "slowest": round(max(tasks) / mean(tasks), 2)}
        for tasks in stages.values()
        if len(tasks) == SKEW_TASKS and mean(tasks) > 0.5
    ]
    bench.note("skewed data, both models", f"{SKEW_TASKS} tasks a stage", timing, stages=spreads)


def pearson_18m(bench: Bench) -> None:
    job = ("--input", bench.data.path("music-18M"), "--output", bench.fresh("sparkcf"))
    bench.note("Pearson UBCF on music-18M", "sparkcf", bench.cli("run", *job, "--models", "user"))


def formats(bench: Bench) -> None:
    forms = {"parquet": "Parquet, integer ids", "strings": "Parquet, string ids", "csv": "CSV"}
    for form, contender in forms.items():
        bench.note(
            "music-18M by input", contender, item_job(bench, bench.data.path("music-18M", form))
        )


def interfaces(bench: Bench) -> None:
    name = "music-2M"
    source, model = bench.data.path(name), bench.folder / "output/10 neighbours"
    jobs: dict[str, tuple[str, dict[str, Any]]] = {
        "10 neighbours": ("run", {"input": source}),
        "CSV input": ("run", {"input": bench.data.path(name, "csv")}),
        "recommend": ("recommend", {"model": model, "input": source}),
        "evaluate": ("evaluate", {"input": source}),
        "accurate": ("run", {"input": source, "preset": "accurate"}),
    }
    calls = [
        (command, {**given, "models": "item", "output": bench.fresh(task)})
        for task, (command, given) in jobs.items()
    ]
    session = bench.running(*calls)
    for task, (command, given), seconds in zip(jobs, calls, session.said["each"], strict=True):
        case = f"{name}, {task}"
        flags = [part for key, value in given.items() for part in (f"--{key}", value)]
        bench.note(case, "Python, Spark already running", replace(session, seconds=seconds))
        bench.note(case, "CLI", bench.cli(command, *flags))
        bench.note(case, "spark-submit", bench.submit(command, *flags))


def commands(bench: Bench) -> None:
    source, output = bench.data.path("music-18M"), bench.fresh("sparkcf")
    case, job = "music-18M, item model", ("--input", source, "--models", "item", "--output")
    for name, arguments in {
        "run": (*job, output),
        "recommend": ("--model", output, *job, bench.fresh("again")),
        "evaluate": (*job, output),
        "show": (output, "--user", "1234"),
        "report": (output,),
    }.items():
        bench.note(case, name, bench.cli(name, *arguments))
    bench.note(case, "accurate", bench.cli("run", *job, output, "--preset", "accurate"))
