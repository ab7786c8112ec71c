"""The kernel cache under concurrent writers."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sparkcf.kernels import cache
from sparkcf.kernels.jit import kernel


def third_of_first(numbers):
    return numbers[0] / 3


def test_writers_of_different_signatures_never_share_a_file(tmp_path, monkeypatch):
    """Each dispatcher stands for a worker process that found the cache empty."""
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)
    arrays = [np.array([6], dtype) for dtype in (np.int8, np.float32, np.float64)]
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda array: kernel(third_of_first)(array), arrays * 2)) == {2}
    assert len(list(tmp_path.iterdir())) == len(arrays)

    later = kernel(third_of_first)
    assert [later(array) for array in arrays] == [2] * len(arrays)
    assert later.stats.cache_hits.total() == len(arrays)


def test_a_file_that_was_cut_short_is_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)
    kernel(third_of_first)(np.ones(1))
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:100])
    assert kernel(third_of_first)(np.array([9.0])) == 3
    assert file.stat().st_size > 100
