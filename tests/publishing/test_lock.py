import os
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from sparkcf.errors import OutputError
from sparkcf.publishing import lock
from sparkcf.publishing.file_system import FileSystem
from sparkcf.publishing.publication import Publication
from tests.publishing.helpers import DAY_1, DAY_2, ITEMS, publish, recommendations, users_by_date


def age(path):
    long_ago = time.time() - lock.EXPIRY_SECONDS - 5
    os.utime(path, (long_ago, long_ago))


def test_a_second_run_is_refused_and_the_first_is_unharmed(spark, tmp_path):
    with Publication(spark, str(tmp_path), DAY_1) as first:
        first.stage_table(ITEMS, recommendations(spark, 2))
        with pytest.raises(OutputError, match=rf"Another run \(process {os.getpid()} on"):
            publish(spark, tmp_path, DAY_2, 5)
        first.commit({})
    assert users_by_date(tmp_path) == {DAY_1: [0, 1]}


def test_another_machines_lock_holds_until_it_expires(spark, tmp_path):
    theirs = tmp_path / "_lock.elsewhere.999999999.abc.def"
    theirs.touch()
    with pytest.raises(OutputError, match="on elsewhere"):
        publish(spark, tmp_path, DAY_1, 1)
    age(theirs)
    publish(spark, tmp_path, DAY_1, 1)
    assert not theirs.exists()


def test_a_stalled_run_that_was_replaced_cannot_publish(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_SECONDS", 3600)
    with Publication(spark, str(tmp_path), DAY_1) as stalled:
        stalled.stage_table(ITEMS, recommendations(spark, 5))
        age(next(tmp_path.glob("_lock.*")))
        publish(spark, tmp_path, DAY_1, 1)
        with pytest.raises(OutputError, match="lost its lock"):
            stalled.commit({})
    assert users_by_date(tmp_path) == {DAY_1: [0]}


def test_a_long_run_keeps_its_lock_fresh(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.01)
    with Publication(spark, str(tmp_path), DAY_1) as running:
        renewed = Barrier(2, timeout=60)
        touch = running.storage.touch

        def touch_once_and_tell(path):
            age(path.removeprefix("file:"))
            touch(path)
            monkeypatch.undo()
            renewed.wait()

        monkeypatch.setattr(running.storage, "touch", touch_once_and_tell)
        renewed.wait()
        with pytest.raises(OutputError, match="Another run"):
            publish(spark, tmp_path, DAY_1, 1)


def test_runs_that_start_together_never_both_win(spark, tmp_path):
    locks = [lock.Lock(FileSystem(spark), f"file:{tmp_path}") for _ in range(3)]
    start = Barrier(len(locks))

    def acquire(one):
        start.wait()
        one.acquire()

    with ThreadPoolExecutor(len(locks)) as pool:
        errors = [future.exception() for future in [pool.submit(acquire, one) for one in locks]]
    assert errors.count(None) == len(list(tmp_path.iterdir())) <= 1
    assert all(isinstance(error, OutputError) for error in errors if error)
    for one in locks:
        one.release()
