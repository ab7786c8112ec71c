"""One publisher at a time for an output folder.

Each run writes a lock file of its own and then looks for others. Of two runs at least one sees
the other, so this needs no atomic create, which not every file system has.
"""

import os
import random
import re
import secrets
import socket
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from threading import Event, Thread

from py4j.protocol import Py4JError

from sparkcf.errors import OutputError
from sparkcf.publishing.file_system import FileSystem

RENEW_SECONDS = 10
EXPIRY_SECONDS = 120
_ATTEMPTS = 3
# The owner is in the name, so a lock is never half written and needs no room on a full disk.
_NAME = re.compile(r"_lock\.(?P<host>[\w-]*)\.(?P<pid>\d+)\.(?P<machine>\w+)\.\w+")


class Lock:
    def __init__(self, storage: FileSystem, output: str) -> None:
        host = re.sub(r"[^A-Za-z0-9-]", "-", socket.gethostname())
        self.owner = f"{host}.{os.getpid()}.{_process_space()}.{secrets.token_hex(4)}"
        self._storage = storage
        self._output = output
        self._name = f"_lock.{self.owner}"
        self._path = f"{output}/{self._name}"
        self._released = Event()
        self._renewer = Thread(target=self._renew, name="sparkcf-lock", daemon=True)

    def acquire(self) -> None:
        for _ in range(_ATTEMPTS):
            self._storage.touch(self._path)
            rival = self._live_rival()
            if rival is None:
                self._renewer.start()
                return
            self._storage.delete(self._path)
            # Two runs that start together both step back. Chance lets one of them in.
            time.sleep(random.uniform(0, 0.3))
        assert rival
        raise OutputError(
            f"Another run (process {rival['pid']} on {rival['host']}) is publishing to "
            f"{self._output}. Wait for it, or choose another output folder. If that run was "
            f"killed, its lock expires within {EXPIRY_SECONDS} seconds."
        )

    def confirm(self) -> None:
        """A run that stalled for long may have been taken for dead, and must not publish."""
        if not self._storage.exists(self._path):
            raise OutputError(
                f"This run lost its lock on {self._output}: it stalled for over {EXPIRY_SECONDS} "
                "seconds and another run took over, or the lock file was deleted. Run it again."
            )

    def release(self) -> None:
        self._released.set()
        if self._renewer.is_alive():
            self._renewer.join()
        self._storage.delete(self._path)

    def _renew(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            # One missed renewal does no harm, and confirm() catches the harm of many.
            with suppress(OSError, Py4JError):
                if self._storage.exists(self._path):
                    self._storage.touch(self._path)

    def _live_rival(self) -> re.Match[str] | None:
        """Removes the locks of dead runs on the way."""
        for name in self._storage.children(self._output):
            if name != self._name and (rival := _NAME.fullmatch(name)):
                if self._is_alive(rival):
                    return rival
                self._storage.delete(f"{self._output}/{name}")
        return None

    def _is_alive(self, rival: re.Match[str]) -> bool:
        if rival["machine"] == _process_space() and _has_ended(int(rival["pid"])):
            return False
        path = f"{self._output}/{rival[0]}"
        try:
            # Both times are the file system's, so the machines' clocks need not agree.
            age = self._storage.modified(self._path) - self._storage.modified(path)
        except OSError:
            return self._storage.exists(path)
        return age < EXPIRY_SECONDS


def _process_space() -> str:
    """Equal only where process ids mean the same: one boot of one machine, one container."""
    parts = [socket.gethostname()]
    with suppress(OSError):
        parts.append(Path("/proc/sys/kernel/random/boot_id").read_text())
        parts.append(str(Path("/proc/self/ns/pid").readlink()))
    return sha256(repr(parts).encode()).hexdigest()[:10]


def _has_ended(pid: int) -> bool:
    if os.name != "posix":  # elsewhere signal 0 is not a harmless question
        return False
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
