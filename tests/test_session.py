"""How a command sizes and starts Spark, as far as that can be seen without starting it."""

import os
import signal
import socket
import sys
from pathlib import Path

import pytest

from sparkcf.cli import local_spark, session, versions
from sparkcf.cli.class_archive import ClassArchive
from sparkcf.cli.interrupts import Interrupted, interruptible
from sparkcf.cli.machine import Machine, this_machine, within_cgroup_limits
from sparkcf.cli.versions import Java, check_versions
from sparkcf.errors import SetupError

HOST = Machine(cores=64, megabytes=128 << 10)
GB = 1 << 30
JAVA = Java(Path("/usr/bin/java"), "17.0.15+6")


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "200000 100000", "memory.max": 8 * GB}, Machine(2, 8192)),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, HOST),
        (
            "0::/pod/job",
            {"pod/cpu.max": "150000 100000", "pod/job/memory.max": GB, "pod/memory.max": 8 * GB},
            Machine(2, 1024),
        ),
        (  # version 1 lists the host's name for the group, but mounts the group as the root
            "4:memory:/docker/a1\n2:cpu,cpuacct:/docker/a1\n1:name=systemd:/",
            {
                "cpu/cpu.cfs_quota_us": 200000,
                "cpu/cpu.cfs_period_us": 100000,
                "memory/memory.limit_in_bytes": 8 * GB,
            },
            Machine(2, 8192),
        ),
        (
            "4:memory:/\n2:cpu:/",
            {
                "cpu/cpu.cfs_quota_us": -1,
                "cpu/cpu.cfs_period_us": 100000,
                "memory/memory.limit_in_bytes": 2**63 - 4096,
            },
            HOST,
        ),
    ],
)
def test_a_container_is_sized_by_its_limits(tmp_path, groups, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert within_cgroup_limits(HOST, tmp_path) == expected


def test_tasks_and_heap_fit_the_machine(monkeypatch):
    sizes = [Machine(2, 8192), Machine(64, 8192), Machine(4, 2048)]
    assert [(m.tasks, m.heap_megabytes) for m in sizes] == [(2, 2048), (3, 2560), (1, 1024)]
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {5}, raising=False)
    assert this_machine().cores == 1


@pytest.mark.parametrize(("spark", "java"), [("3.5.6", 21), ("4.1.0", 25), ("4.3.0", 11)])
def test_a_known_bad_java_gets_one_line_with_the_remedy(spark, java):
    with pytest.raises(SetupError, match=rf"^Spark {spark} .* Java {java}\. Install Java 17.*\.$"):
        check_versions(spark, java)


def test_spark_35_needs_distutils_on_a_new_python(monkeypatch):
    monkeypatch.setattr(versions, "find_spec", lambda _: None)
    monkeypatch.setattr(sys, "version_info", (3, 12, 0))
    for spark, java in [("4.3.0", 25), ("4.0.1", 21), ("3.5.5+vendor.1", 21)]:
        check_versions(spark, java)
    with pytest.raises(SetupError, match="pip install setuptools"):
        check_versions("3.5.6", 17)


def test_java_versions_of_both_styles():
    assert [Java(Path(), text).major for text in ("1.8.0_452-b09", "25+36", "17.0.1")] == [
        8,
        25,
        17,
    ]


def test_no_safety_check_is_turned_off():
    chosen = f"{session.DEFAULTS} {session.LOCAL_DEFAULTS} {local_spark.JVM_OPTIONS}".lower()
    assert not [word for word in ("verif", "unsafe", "check") if word in chosen]


@pytest.fixture
def archive(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "spark.jar").write_text("classes")
    return lambda java=JAVA: ClassArchive(java, [tmp_path / "spark.jar"])


def test_another_java_or_jar_has_another_archive(archive, tmp_path):
    first = archive().path
    assert archive().path == first != archive(Java(JAVA.program, "17.0.16+8")).path
    (tmp_path / "spark.jar").write_text("other classes")
    assert archive().path != first


def test_a_failed_job_leaves_nothing_in_the_cache(archive):
    with pytest.raises(ZeroDivisionError), archive().jvm_options() as options:
        assert "DumpLoadedClassList" in options
        raise ZeroDivisionError
    assert list(archive().path.parent.iterdir()) == []


def test_a_cache_that_cannot_be_written_is_done_without(archive, tmp_path):
    (tmp_path / "cache").touch()
    with archive().jvm_options() as options:
        assert options == ""


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_cancels_the_work_before_the_cleanup(number, code):
    steps, before = [], signal.getsignal(number)
    with pytest.raises(Interrupted) as raised, interruptible(lambda: steps.append("cancel")):
        try:
            signal.raise_signal(number)
        finally:
            steps.append("clean up")
            raise ConnectionError("the JVM got the signal too")
    assert (steps, raised.value.exit_code) == (["cancel", "clean up"], code)
    assert signal.getsignal(number) == before


def test_a_connect_server_that_is_down_means_try_again(command, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    job = ("run", "--input", "in", "--output", "table:db", "--remote")
    with socket.socket() as reserved:  # bound, but not listening
        reserved.bind(("127.0.0.1", 0))
        result = command(*job, f"sc://127.0.0.1:{reserved.getsockname()[1]}/;token=hunter2")
    assert (result.code, len(result.err.splitlines())) == (75, 1)
    assert "hunter2" not in result.err
    assert command(*job, "127.0.0.1:15002").code == 2
