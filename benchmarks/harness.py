"""Runs contenders one at a time, and measures their time and memory."""

import json
import os
import shutil
import subprocess
import sys
import venv
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Thread
from time import perf_counter
from typing import Any

import psutil

from benchmarks.data import Data

PROJECT = Path(__file__).parent.parent
# Each inner list is one pip command. RePlay would otherwise pull in a CUDA build of PyTorch.
PEERS = {
    "replay": [["torch==2.13.0"], ["replay-rec[spark]"]],
    "single": [["implicit", "similaripy", "sparse_dot_topn", "pandas", "pyarrow"]],
    "surprise": [["scikit-surprise", "pandas", "pyarrow"]],
}
ITEM_JOB = ("--models", "item", "--set", "item.neighbours=100", "--set", "recommend.n=10")


@dataclass(frozen=True)
class Timing:
    seconds: float  # of the whole process
    gigabytes: float  # peak resident memory of all its processes
    executor_gigabytes: float  # the same for the largest Spark executor with its Python workers
    stopped: bool
    said: dict[str, Any] = field(default_factory=dict)


@dataclass
class Bench:
    folder: Path
    data: Data
    patience: float  # a peer is stopped once it has taken this many times as long as sparkcf
    against: str  # the git ref that the release case compares with
    rows: list[dict[str, Any]] = field(default_factory=list)

    def note(self, case: str, contender: str, timing: Timing, **more: Any) -> None:
        row = {"case": case, "contender": contender, "seconds": round(timing.seconds, 2)}
        row |= {"gigabytes": round(timing.gigabytes, 2), "stopped": timing.stopped, **more}
        self.rows.append(row)
        print(json.dumps(row), file=sys.stderr, flush=True)

    def fresh(self, name: str) -> Path:
        path = self.folder / "output" / name
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(parents=True)
        return path

    def python(self, peers: str) -> Path:
        """The peers' own environment, made on first use."""
        home = self.folder / f"venv-{peers}"
        if not (home / "ready").exists():
            venv.create(home, with_pip=True)
            for packages in PEERS[peers]:
                subprocess.run([home / "bin/pip", "install", "--quiet", *packages], check=True)
            (home / "ready").touch()
        return home / "bin/python"

    def program(self, name: str, *arguments: Any, peers: str = "", **options: Any) -> Timing:
        python = self.python(peers) if peers else sys.executable
        script = PROJECT / "benchmarks/programs" / f"{name}.py"
        return self.timed([python, script, *arguments], **options)

    def cli(self, *arguments: Any, **options: Any) -> Timing:
        return self.timed([sys.executable, "-m", "sparkcf", *arguments], **options)

    def submit(self, job: str, *arguments: Any, spark: tuple[str, ...] = ()) -> Timing:
        tools = Path(sys.executable).parent
        return self.timed(
            [tools / "spark-submit", *spark, PROJECT / f"jobs/{job}.py", *arguments],
            python=sys.executable,
        )

    def running(self, *calls: tuple[str, dict[str, Any]], warm_up: str = "warm-up") -> Timing:
        first: dict[str, Any] = {"input": self.data.path(warm_up), "output": self.fresh("warm-up")}
        first |= {"models": calls[0][1].get("models", "item")}
        plan = self.folder / "plan.json"
        plan.write_text(json.dumps([("run", first), *calls], default=str))
        return self.program("sparkcf_running", plan)

    def timed(
        self,
        command: list[Any],
        limit: float | None = None,
        env: Mapping[str, str] | None = None,
        python: str | None = None,
        tree: Path = PROJECT,
    ) -> Timing:
        """Runs a command to its end, or for `limit` seconds, with the sparkcf that is in `tree`."""
        scratch, python = self.fresh("scratch"), python or str(command[0])
        variables = {"PYSPARK_PYTHON": python, "SPARK_LOCAL_IP": "127.0.0.1"}
        variables |= {"SPARK_LOCAL_DIRS": str(scratch), "OPENBLAS_NUM_THREADS": "1"}
        variables["PYTHONPATH"] = str(tree)
        variables["PATH"] = f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"
        log, printed = self.folder / "last.log", self.folder / "last.out"
        os.sync()
        with log.open("w") as errors, printed.open("w") as out:
            started = perf_counter()
            process = psutil.Popen(
                list(map(str, command)),
                cwd=tree,
                stdout=out,
                stderr=errors,
                env={**os.environ, **variables, **(env or {})},
            )
            with Watcher(process) as watcher, suppress(psutil.TimeoutExpired):
                process.wait(limit)
            seconds, stopped = perf_counter() - started, process.is_running()
        for member in watcher.family if stopped else ():
            with suppress(psutil.NoSuchProcess):
                member.kill()
        psutil.wait_procs(list(watcher.family), timeout=20)
        if process.returncode and not stopped:
            raise SystemExit(f"{command} failed:\n{log.read_text()[-3000:]}")
        last = printed.read_text().strip().rpartition("\n")[2]
        said = json.loads(last) if last.startswith("{") else {}
        return Timing(seconds, watcher.peak / 1e9, watcher.executor_peak / 1e9, stopped, said)


def record_of(output: Path, kind: str = "run") -> dict[str, Any]:
    """The record of the one run, or the one evaluation, in an output folder."""
    (record,) = output.glob(f"_runs/*/{kind}.json")
    return json.loads(record.read_text())


def _resident(processes: list[psutil.Process]) -> int:
    return sum(process.memory_info().rss for process in processes)


class Watcher(Thread):
    """Samples the resident memory of a process and all its descendants."""

    def __init__(self, root: psutil.Process) -> None:
        super().__init__(daemon=True)
        self.peak = self.executor_peak = 0
        self.family, self._root, self._done = {root}, root, Event()

    def run(self) -> None:
        while not self._done.wait(0.5):
            with suppress(psutil.NoSuchProcess):
                self.family.update(members := self._root.children(recursive=True))
                self.peak = max(self.peak, _resident([self._root, *members]))
                for member in members:
                    # cmdline() raises for a defunct process, which would hide those after it.
                    words = member.as_dict(["cmdline"])["cmdline"] or []
                    if any(word.endswith("GrainedExecutorBackend") for word in words):
                        own = _resident([member, *member.children(recursive=True)])
                        self.executor_peak = max(self.executor_peak, own)

    def __enter__(self) -> "Watcher":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self.join()
