"""Renames that fail or stop half way. tests/system kills real processes."""

import itertools
import json
import shutil
from pathlib import Path

import pytest

from sparkcf.errors import OutputError, TryAgainError
from sparkcf.publishing import layout, swap
from sparkcf.publishing.file_system import FileSystem
from sparkcf.publishing.hadoop_folder import HadoopFolder
from sparkcf.publishing.recovery import recover
from tests.publishing.helpers import DAY_1, DAY_2, latest, publish_files, snapshot

FOLDERS = ("first", "second")
OWNER = "host.1.0123456789.89abcdef"


def publish_folders(spark, output, version):
    publish_files(spark, output, DAY_1, version, FOLDERS)


def versions(output):
    found = {json.loads((output / layout.record_path(DAY_1)).read_text())["version"]}
    for name in FOLDERS:
        files = list((output / layout.partition(name, DAY_1)).iterdir())
        assert len(files) == 2
        found |= {file.read_text() for file in files}
    return found


def test_a_rename_that_fails_undoes_the_ones_before_it(spark, tmp_path, monkeypatch):
    publish_files(spark, tmp_path, DAY_1.replace(month=1))
    publish_folders(spark, tmp_path, "old")
    before = snapshot(tmp_path)
    rename = FileSystem.rename
    for failing in range(18):  # _latest.json, the journal, eight moves and a note of each
        calls = itertools.count()

        def flaky(storage, source, target, calls=calls, failing=failing):
            if next(calls) == failing:
                raise PermissionError("Permission denied")
            rename(storage, source, target)

        monkeypatch.setattr(FileSystem, "rename", flaky)
        with pytest.raises(OutputError, match="Permission denied"):
            publish_folders(spark, tmp_path, "new")
        assert snapshot(tmp_path) == before


@pytest.mark.parametrize("stop_after", [1, 2, 3])
@pytest.mark.parametrize("moving", ["first/run_date=2026-03-01", "new.first"])
def test_a_rename_made_of_copies_is_finished(spark, tmp_path, monkeypatch, moving, stop_after):
    """As on S3, where a folder is renamed file by file."""
    publish_folders(spark, tmp_path, "old")
    rename = FileSystem.rename

    def piecemeal(storage, source, target):
        if not source.endswith(moving):
            return rename(storage, source, target)
        old, new = (Path(path.removeprefix("file:")) for path in (source, target))
        new.mkdir()
        files = sorted(old.iterdir())
        for file in files[:stop_after]:
            shutil.copy(file, new)
        for file in files[: max(0, stop_after - len(files))]:
            file.unlink()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(FileSystem, "rename", piecemeal)
        publish_folders(spark, tmp_path, "new")
    assert not (tmp_path / layout.record_path(DAY_1)).exists()
    recover(HadoopFolder(spark, str(tmp_path)))
    assert versions(tmp_path) == {"new"}


def test_an_object_store_copies_no_old_file_and_a_failed_swap_is_finished(
    spark, tmp_path, monkeypatch
):
    publish_folders(spark, tmp_path, "old")
    monkeypatch.setattr(swap, "renames_by_copying", lambda uri: True)
    rename = FileSystem.rename

    def flaky(storage, source, target):
        assert "/old." not in target
        if source.endswith("new.second"):
            raise OSError("Slow down")
        rename(storage, source, target)

    with monkeypatch.context() as patch, pytest.raises(TryAgainError, match="Slow down"):
        patch.setattr(FileSystem, "rename", flaky)
        publish_folders(spark, tmp_path, "new")
    publish_files(spark, tmp_path, DAY_2)
    assert versions(tmp_path) == {"new"}


def test_a_swap_that_release_0_1_0_began_is_finished(spark, tmp_path):
    staging, record = f"_staging.{OWNER}", layout.record_path(DAY_2)
    moves = [[f"{staging}/new.record.json", record]]
    (tmp_path / staging).mkdir()
    (tmp_path / record).parent.mkdir(parents=True)
    (tmp_path / moves[0][0]).write_text('{"format_version": 1}')
    journal = {"format_version": 1, "moves": moves}
    (tmp_path / staging / "journal.0.json").write_text(json.dumps(journal))
    publish_folders(spark, tmp_path, "new")
    assert latest(tmp_path) == DAY_2
    assert not (tmp_path / staging).exists()


def test_recovering_a_sound_folder_writes_nothing(spark, tmp_path):
    publish_folders(spark, tmp_path, "old")
    (tmp_path / f"_staging.{OWNER}").mkdir()
    before = snapshot(tmp_path), tmp_path.stat().st_mtime_ns
    recover(HadoopFolder(spark, str(tmp_path)))
    recover(HadoopFolder(spark, str(tmp_path / "absent")))
    assert (snapshot(tmp_path), tmp_path.stat().st_mtime_ns) == before
