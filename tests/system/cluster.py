"""A standalone master and two workers on loopback, whose executors cannot see this checkout."""

import json
import subprocess
import sys
import sysconfig
import venv
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from sparkcf.runtime.executors import LIBRARIES
from tests.system.processes import (
    QUICK_JVM,
    ROOT,
    SPARK_BIN,
    environment,
    free_port,
    started,
    wait_for,
)


@dataclass
class Cluster:
    folder: Path
    master: str
    workers: list[subprocess.Popen]
    python: Path
    artifact: Path

    def submit(self, job, *flags, events, python=None, ship=True, home=None):
        """The command of docs/cluster.md, with an event log to tell what the executors did."""
        events.mkdir()
        settings = {
            "spark.pyspark.python": python or self.python,
            "spark.pyspark.driver.python": sys.executable,
            # This user's home has the kernels compiled already.
            "spark.executorEnv.HOME": home or Path.home(),
            "spark.eventLog.enabled": "true",
            "spark.eventLog.dir": events,
            "spark.eventLog.compress": "false",
            "spark.eventLog.rolling.enabled": "false",
            "spark.scheduler.minRegisteredResourcesRatio": 1,
            "spark.cores.max": len(self.workers),
            "spark.executor.extraJavaOptions": QUICK_JVM,
            "spark.ui.enabled": "false",
        }
        return [
            SPARK_BIN / "spark-submit",
            *("--master", self.master, "--driver-java-options", QUICK_JVM),
            *(("--py-files", self.artifact) if ship else ()),
            *(word for key, value in settings.items() for word in ("--conf", f"{key}={value}")),
            ROOT / "jobs" / job,
            *flags,
        ]

    def executor_pids(self):
        """By name, because a worker may also have a dead shell of its launch script as a child."""
        workers = ",".join(str(worker.pid) for worker in self.workers)
        found = subprocess.check_output(["pgrep", "-P", workers, "-f", "GrainedExecutorBackend"])
        return [int(pid) for pid in found.split()]


def logged(events, kind):
    """The events of one kind so far. The last line may be half written."""
    lines = [line for file in events.glob("app-*") for line in file.read_text().split("\n")[:-1]]
    return [json.loads(line) for line in lines if line.startswith(f'{{"Event":"{kind}"')]


def python_with(folder, libraries):
    """A new interpreter that has only these libraries and what they require."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    wanted = list(libraries)
    while wanted:
        installed = metadata.distribution(wanted.pop())
        for name in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            if not (packages / name).exists():
                (packages / name).symlink_to(installed.locate_file(name))
        required = map(Requirement, installed.requires or [])
        wanted += [r.name for r in required if not r.marker or r.marker.evaluate({"extra": ""})]
    return folder / "bin/python"


@contextmanager
def running_cluster(folder):
    subprocess.run(["make", "dist", f"DIST={folder}", f"VENV={sys.prefix}"], cwd=ROOT, check=True)
    python = python_with(folder / "python", LIBRARIES)
    port = free_port()
    master = f"spark://127.0.0.1:{port}"
    env = environment(
        SPARK_DAEMON_JAVA_OPTS=f"{QUICK_JVM} -Dspark.master.rest.enabled=false",
        SPARK_LOCAL_DIRS=folder,
    )
    for cache in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"):
        env.pop(cache, None)
    with ExitStack() as daemons:

        def daemon(name, role, ready, *words):
            log = folder / f"{name}.log"
            command = [SPARK_BIN / "spark-class", f"org.apache.spark.deploy.{role}"]
            command += ["--host", "127.0.0.1", "--webui-port", 0, *words]
            process = daemons.enter_context(started(command, log, env=env))
            wait_for(lambda: ready in log.read_text(), process)
            return process

        daemon("master", "master.Master", "ALIVE", "--port", port)
        size = ("--cores", 1, "--memory", "1g")
        workers = [
            daemon(
                name, "worker.Worker", "registered with master", *size, "-d", folder / name, master
            )
            for name in ("worker-1", "worker-2")
        ]
        yield Cluster(folder, master, workers, python, folder / "sparkcf.zip")
