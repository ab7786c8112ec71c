"""A real file system that is really full: a small tmpfs, which only root can mount."""

import os
import subprocess

import pytest

from sparkcf.errors import OutputError
from sparkcf.publishing.publication import Publication
from sparkcf.publishing.swap import Swap
from tests.publishing.helpers import DAY_1, ITEMS, publish, recommendations, snapshot, users_by_date

pytestmark = pytest.mark.system


@pytest.fixture
def disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", tmp_path]).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def fill(disk):
    room = os.statvfs(disk)
    (disk / "filler").write_bytes(bytes(room.f_bavail * room.f_frsize))


def test_a_table_that_does_not_fit(spark, disk):
    publish(spark, disk / "out", DAY_1, 3)
    before = snapshot(disk)
    with pytest.raises(OutputError, match="No space left on device"):
        publish(spark, disk / "out", DAY_1, 1_000_000)
    assert snapshot(disk) == before
    publish(spark, disk / "out", DAY_1, 2)
    assert users_by_date(disk / "out") == {DAY_1: [0, 1]}


def test_a_record_that_does_not_fit(spark, disk):
    publish(spark, disk / "out", DAY_1, 3)
    before = snapshot(disk / "out")
    with Publication(spark, f"{disk}/out", DAY_1) as publication:
        publication.stage_table(ITEMS, recommendations(spark, 2))
        fill(disk)
        with pytest.raises(OutputError, match="No space left on device"):
            publication.commit({})
    assert snapshot(disk / "out") == before
    (disk / "filler").unlink()
    publish(spark, disk / "out", DAY_1, 2)
    assert users_by_date(disk / "out") == {DAY_1: [0, 1]}


def test_a_swap_that_has_begun_needs_no_room(spark, disk, monkeypatch):
    publish(spark, disk / "out", DAY_1, 3)
    begin = Swap.begin
    monkeypatch.setattr(Swap, "begin", lambda swap: (begin(swap), fill(disk)))
    publish(spark, disk / "out", DAY_1, 2)
    assert users_by_date(disk / "out") == {DAY_1: [0, 1]}
