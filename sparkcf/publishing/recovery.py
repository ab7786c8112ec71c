"""Tidying up after a run that died."""

from contextlib import suppress

from pyspark.sql import SparkSession

from sparkcf.errors import OutputError
from sparkcf.publishing.file_system import FileSystem
from sparkcf.publishing.lock import Lock
from sparkcf.publishing.swap import STAGING_PREFIX, Swap, journal_steps
from sparkcf.runtime.progress import log


def recover(spark: SparkSession, output: str) -> None:
    """Finish a dead run's swap before reading `output`. Writes nothing if there is none."""
    storage = FileSystem(spark)
    output = storage.qualified(output)
    if not any(journal_steps(storage, f"{output}/{name}") for name in _stagings(storage, output)):
        return
    lock = Lock(storage, output)
    try:
        lock.acquire()
        clear_dead_runs(storage, output)
    except (OutputError, OSError) as error:
        # The date being swapped has no record, so the reader can still trust the complete ones.
        log.warning("A date in %s is half published and was left as it is. %s", output, error)
    finally:
        with suppress(OSError):
            lock.release()


def clear_dead_runs(storage: FileSystem, output: str) -> None:
    """The caller holds the lock, so every staging folder here has lost its owner."""
    for staging in _stagings(storage, output):
        if swap := Swap.found_in(storage, output, staging):
            log.warning("Finishing the publication of an interrupted run in %s", output)
            swap.finish()
        storage.delete(f"{output}/{staging}")


def _stagings(storage: FileSystem, output: str) -> list[str]:
    return [name for name in storage.children(output) if name.startswith(STAGING_PREFIX)]
