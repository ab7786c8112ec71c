"""Locking a folder, which includes tidying up after the runs that died in it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import date

from py4j.protocol import Py4JError

from sparkcf.errors import OutputError, TryAgainError
from sparkcf.publishing.hadoop_folder import LOCK_FILE, HadoopFolder, LockFiles
from sparkcf.publishing.latest import update_latest
from sparkcf.publishing.lock import OWNER, Lock, date_of
from sparkcf.publishing.swap import STAGING_PREFIX, Swap, journal_steps
from sparkcf.runtime.progress import log


@contextmanager
def locked(folder: HadoopFolder, day: date | None, held: Lock | None = None) -> Iterator[Lock]:
    """Hold a date's lock, or without a date the whole folder's, with no swap of it half done.

    The lock's staging folder is removed afterwards.
    """
    with Lock(LockFiles(folder), day, held) as lock:
        try:
            _clear_dead_runs(folder, lock, held or lock)
            yield lock
        finally:
            _remove_staging(folder, staging_of(lock))


def staging_of(lock: Lock) -> str:
    return STAGING_PREFIX + lock.owner


def is_lock_or_staging(name: str) -> bool:
    return bool(LOCK_FILE.fullmatch(name) or _staging_owner(name))


def recover(folder: HadoopFolder) -> None:
    """Finish dead runs' swaps before reading a folder. Writes nothing if there is none."""
    for owner in _staging_owners(folder):
        if journal_steps(folder, STAGING_PREFIX + owner):
            try:
                with locked(folder, date_of(owner)):
                    pass
            except (OutputError, OSError) as error:
                # The date being swapped has no record, so the complete ones can still be trusted.
                log.warning("A date in %s is half published. %s", folder.location, error)


def _clear_dead_runs(folder: HadoopFolder, lock: Lock, held: Lock) -> None:
    # Listed before the locks: a run takes its lock first, so a live one is never missed.
    owners = _staging_owners(folder)
    for owner in sorted(set(owners) - set(lock.live_owners() if owners else ())):
        staging, day = STAGING_PREFIX + owner, date_of(owner)
        with ExitStack() as locks:
            if lock.day not in (None, day):
                try:
                    locks.enter_context(Lock(LockFiles(folder), day, held))
                except TryAgainError:
                    if day is None and journal_steps(folder, staging):  # it may be of our date
                        raise
                    continue  # the run that holds that date tidies up
            if swap := Swap.found_in(folder, staging):
                log.warning("Finishing an interrupted publication in %s", folder.location)
                swap.finish()
            # The run may have died between its record and this file.
            update_latest(folder, staging_of(lock))
            _remove_staging(folder, staging)


def _remove_staging(folder: HadoopFolder, staging: str) -> None:
    try:
        if not journal_steps(folder, staging):  # an interrupted swap stays for the next command
            folder.delete(staging)
    except (OSError, Py4JError) as error:
        log.warning("The next run will remove %s. %s", folder.at(staging), error)


def _staging_owners(folder: HadoopFolder) -> list[str]:
    return list(filter(None, map(_staging_owner, folder.children())))


def _staging_owner(name: str) -> str | None:
    """Only a name with a whole owner in it is ours: `_staging.orders` is someone else's."""
    owner = name.removeprefix(STAGING_PREFIX)
    return owner if owner != name and OWNER.fullmatch(owner) else None
