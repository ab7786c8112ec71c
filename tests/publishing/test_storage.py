import os

import pytest

from sparkcf.publishing.file_system import FileSystem


@pytest.fixture
def storage(spark):
    return FileSystem(spark)


def test_bytes_round_trip_and_leave_no_other_file(storage, tmp_path):
    data = os.urandom(3 << 20)
    path = f"{tmp_path}/a b/100%[é].bin"
    storage.write_bytes(path, b"replaced")
    storage.write_bytes(path, data)
    assert storage.read_bytes(path) == data
    assert len(list(tmp_path.glob("*/*"))) == 1
    assert storage.children(f"{tmp_path}/a b") == ["100%[é].bin"]


def test_rename_and_delete(storage, tmp_path):
    storage.touch(f"{tmp_path}/a/file")
    storage.rename(f"{tmp_path}/a", f"{tmp_path}/b")
    assert storage.children(f"{tmp_path}/a") == []
    assert storage.exists(f"{tmp_path}/b/file")
    storage.delete(f"{tmp_path}/b")
    storage.delete(f"{tmp_path}/b")
    assert storage.children(str(tmp_path)) == []


@pytest.mark.parametrize("name", ["out", "out:1", "deep/er"])
def test_a_relative_path_starts_at_the_working_folder(storage, name):
    assert storage.qualified(name) == f"{storage.qualified('.')}/{name}"
    assert storage.qualified(name).startswith("file:/")


def test_a_failure_is_one_line(storage, tmp_path):
    with pytest.raises(OSError, match=r"\A.*absent does not exist\Z"):
        storage.read_bytes(f"{tmp_path}/absent")
