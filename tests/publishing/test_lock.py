import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Barrier

import pytest

from sparkcf.errors import TryAgainError
from sparkcf.publishing import lock
from sparkcf.publishing.file_system import FileSystem
from sparkcf.publishing.hadoop_folder import HadoopFolder, LockFiles
from sparkcf.publishing.publication import Publication
from tests.publishing.helpers import DAY_1, DAY_2, latest, publish_files


def age(path):
    long_ago = time.time() - lock.EXPIRY_SECONDS - 5
    os.utime(path, (long_ago, long_ago))


def test_one_date_has_one_run_and_other_dates_go_ahead(spark, tmp_path):
    with Publication(spark, str(tmp_path), DAY_1) as first:
        first.stage_saved("first", {"file": b"mine"}, {})
        with pytest.raises(TryAgainError, match=rf"process {os.getpid()} on .* {DAY_1} to"):
            publish_files(spark, tmp_path, DAY_1)
        publish_files(spark, tmp_path, DAY_2)
        first.commit({})
    assert (tmp_path / f"first/run_date={DAY_1}/file").read_bytes() == b"mine"
    assert latest(tmp_path) == DAY_2


def test_a_week_is_backfilled_at_once(spark, tmp_path):
    days = [DAY_1.replace(day=day) for day in range(1, 8)]
    with ThreadPoolExecutor(len(days)) as pool:
        for _ in ("runs", "reruns"):
            list(pool.map(lambda day: publish_files(spark, tmp_path / "out", day), days))
            assert latest(tmp_path / "out") == days[-1]
    assert HadoopFolder(spark, str(tmp_path / "out")).dates() == days


def test_a_lock_without_a_date_holds_every_date_until_it_expires(spark, tmp_path):
    owner = "Elsewhere.999999999.0123456789.89abcdef"  # as release 0.1.0 names them
    theirs, staging = tmp_path / f"_lock.{owner}", tmp_path / f"_staging.{owner}"
    theirs.touch()
    staging.mkdir()
    with pytest.raises(TryAgainError, match="on Elsewhere"):
        publish_files(spark, tmp_path, DAY_1)
    assert staging.exists()
    age(theirs)
    publish_files(spark, tmp_path, DAY_1)
    assert not theirs.exists()
    assert not staging.exists()


def test_a_stalled_run_that_was_replaced_cannot_publish(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_SECONDS", 3600)
    with Publication(spark, str(tmp_path), DAY_1) as stalled:
        stalled.stage_saved("late", {"file": b""}, {})
        age(next(tmp_path.glob("_lock.*")))
        publish_files(spark, tmp_path, DAY_1)
        with pytest.raises(TryAgainError, match="lost its lock"):
            stalled.commit({})
    assert not (tmp_path / "late").exists()


def test_a_long_run_keeps_its_lock_fresh(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.01)
    with Publication(spark, str(tmp_path), DAY_1):
        renewed = Barrier(2, timeout=60)
        touch = FileSystem.touch

        def touch_once_and_tell(storage, path):
            age(path.removeprefix("file:"))
            touch(storage, path)
            monkeypatch.undo()
            renewed.wait()

        monkeypatch.setattr(FileSystem, "touch", touch_once_and_tell)
        renewed.wait()
        with pytest.raises(TryAgainError, match="Another run"):
            publish_files(spark, tmp_path, DAY_1)


def test_runs_that_start_together_never_both_win(spark, tmp_path):
    locks = [lock.Lock(LockFiles(HadoopFolder(spark, str(tmp_path))), DAY_1) for _ in range(3)]
    start = Barrier(len(locks))

    def acquire(one):
        start.wait()
        held.enter_context(one)

    with ExitStack() as held, ThreadPoolExecutor(len(locks)) as pool:
        errors = [future.exception() for future in [pool.submit(acquire, one) for one in locks]]
        assert errors.count(None) == len(list(tmp_path.iterdir())) <= 1
    assert all(isinstance(error, TryAgainError) for error in errors if error)
