"""One publisher at a time for each date of an output.

Each run writes a lock of its own and then looks for others. Of two runs at least one sees the
other, so this needs no atomic create, which not every file system or catalog has.

A lock's name is its owner: `host.pid.machine.token_YYYYMMDD`. So a lock is never half written and
needs no room on a full disk. An owner without a date, as release 0.1.0's are, holds every date.
"""

import os
import random
import re
import secrets
import socket
import time
from contextlib import suppress
from datetime import date
from hashlib import sha256
from pathlib import Path
from threading import Event, Thread
from typing import Protocol, Self

from py4j.protocol import Py4JError

from sparkcf.errors import OutputError, TryAgainError

RENEW_SECONDS = 10
EXPIRY_SECONDS = 120
_ATTEMPTS = 3
OWNER = re.compile(r"[A-Za-z0-9-]*\.\d+\.[0-9a-f]{10}\.[0-9a-f]{8}(_\d{8})?")


class LockStore(Protocol):
    """Where an output keeps its locks."""

    location: str

    def owners(self) -> list[str]: ...

    def put(self, owner: str) -> None: ...

    def renew(self, owner: str) -> None: ...

    def remove(self, owner: str) -> None: ...

    def renewed_at(self, owner: str) -> float | None:
        """Seconds since 1970, or None if there is no such lock."""


def date_of(owner: str) -> date | None:
    day = owner.rpartition(".")[2].partition("_")[2]
    return date.fromisoformat(day) if day else None


class Lock:
    """The lock of one date, or of all dates. `held` is a lock of this run, and so no rival."""

    def __init__(self, store: LockStore, day: date | None, held: "Lock | None" = None) -> None:
        host = re.sub(r"[^a-z0-9]", "-", socket.gethostname().lower())[:63]
        self.token = secrets.token_hex(4) + (f"_{day.isoformat().replace('-', '')}" if day else "")
        self.owner = f"{host}.{os.getpid()}.{_process_space()}.{self.token}"
        self.day = day
        self._store = store
        self._ours = {self.owner, held.owner} if held else {self.owner}
        self._released = Event()
        self._renewer = Thread(target=self._renew, name="sparkcf-lock", daemon=True)

    def __enter__(self) -> Self:
        try:
            self._acquire()
        except BaseException:
            self._release()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self._release()

    def confirm(self) -> None:
        """Raise if the lock is gone. A run that stalled for long may have been taken for dead."""
        if self._store.renewed_at(self.owner) is None:
            raise TryAgainError(
                f"This run lost its lock on {self._store.location}: it stalled for over "
                f"{EXPIRY_SECONDS} seconds and another run took over, or the lock was deleted. "
                "Run it again."
            )

    def live_owners(self) -> list[str]:
        """The owners of all dates' locks. Removes the locks of dead runs on the way."""
        live = []
        for owner in self._store.owners():
            if owner not in self._ours and self._is_dead(owner):
                self._store.remove(owner)
            else:
                live.append(owner)
        return live

    def _acquire(self) -> None:
        for _ in range(_ATTEMPTS):
            self._store.put(self.owner)
            rivals = [owner for owner in self.live_owners() if self._is_rival(owner)]
            if not rivals:
                self._renewer.start()
                return
            self._store.remove(self.owner)
            # Two runs that start together both step back. Chance lets one of them in.
            time.sleep(random.uniform(0, 0.3))
        host, pid, *_ = rivals[0].split(".")
        what = f" {day}" if (day := date_of(rivals[0])) else ""
        raise TryAgainError(
            f"Another run (process {pid} on {host}) is publishing{what} to "
            f"{self._store.location}. Try again when it has ended. If that run was killed, its "
            f"lock expires within {EXPIRY_SECONDS} seconds."
        )

    def _release(self) -> None:
        self._released.set()
        if self._renewer.is_alive():
            self._renewer.join()
        with suppress(OSError, OutputError, Py4JError):  # a lock that is left behind expires
            self._store.remove(self.owner)

    def _renew(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            # One missed renewal does no harm, and confirm() catches the harm of many.
            with suppress(OSError, OutputError, Py4JError):
                self._store.renew(self.owner)

    def _is_rival(self, owner: str) -> bool:
        return owner not in self._ours and (not self.day or date_of(owner) in (None, self.day))

    def _is_dead(self, owner: str) -> bool:
        _, pid, machine, _ = owner.split(".")
        if machine == _process_space() and _has_ended(int(pid)):
            return True
        # Ages are measured against our own lock, so that they are by the store's clock.
        now, renewed = self._store.renewed_at(self.owner), self._store.renewed_at(owner)
        return now is not None and renewed is not None and now - renewed >= EXPIRY_SECONDS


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
    except (OSError, OverflowError) as error:
        return isinstance(error, ProcessLookupError)
    return False
