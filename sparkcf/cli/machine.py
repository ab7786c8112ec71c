"""The cores and memory that this process may use, which in a container are not the host's."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from pathlib import Path, PurePosixPath

MEGABYTES_PER_TASK = 2560  # at the default engine.block_size, with the task's share of the heap


@dataclass(frozen=True)
class Machine:
    cores: int
    megabytes: int

    @property
    def tasks(self) -> int:
        """How many tasks local Spark should run at once."""
        return max(min(self.cores, self.megabytes // MEGABYTES_PER_TASK), 1)

    @property
    def heap_megabytes(self) -> int:
        """The JVM's heap. It can be small, because blocks are held in Python and on disk."""
        return max(min(1024 + 512 * self.tasks, self.megabytes // 2), 512)


def this_machine() -> Machine:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return within_cgroup_limits(Machine(cores or 1, memory >> 20))


def within_cgroup_limits(host: Machine, root: Path = Path("/")) -> Machine:
    """Cut `host` down to the tightest limits of this process's cgroups, of version 1 or 2."""
    cores, megabytes = [host.cores], [host.megabytes]
    for folder in _cgroup_folders(root):
        match _numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                cores.append(ceil(quota / period))
        limits = _numbers(folder, "memory.max", "memory.high", "memory.limit_in_bytes")
        megabytes += [limit >> 20 for limit in limits]
    return Machine(min(cores), min(megabytes))


def _cgroup_folders(root: Path) -> Iterator[Path]:
    """Each cgroup of this process, and its parents, whose limits hold for it too."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, name = line.split(":", 2)
        group = PurePosixPath(name).relative_to("/")
        for controller in controllers.split(","):  # version 2 has one, with an empty name
            for level in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controller / level


def _numbers(folder: Path, *files: str) -> list[int]:
    """The numbers in those files that exist. "No limit" is written as `max` or -1."""
    words = []
    for name in files:
        with suppress(OSError):
            words += (folder / name).read_text().split()
    return [int(word) for word in words if word.isdigit()]
