"""Where compiled kernels are kept, in a form that concurrent workers cannot corrupt.

Numba's own cache numbers its data files and lists them in a shared index, without a lock. Two
workers that compile different signatures at once can leave the index pointing at the wrong code.
Here there is no index: a file is named by a hash of what it holds, and appears by one rename.
"""

import atexit
import os
import pickle
import shutil
import sys
import tempfile
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps


def scratch_folder() -> str | None:
    """Spark's own scratch disk on an executor, which Spark clears when the job ends."""
    return os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None


@cache
def cache_folder() -> Path:
    """A folder named by the source of all kernels, since one kernel holds the code of others."""
    sources = sorted(files(__package__).iterdir(), key=lambda source: source.name)
    digest = sha256(b"".join(s.read_bytes() for s in sources if s.name.endswith(".py")))
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache
    folder = Path(root, "sparkcf", digest.hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        # No home. The cache holds code, so it must not have a guessable name in a shared folder.
        folder = Path(tempfile.mkdtemp(prefix="sparkcf-kernels-", dir=scratch_folder()))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


class KernelCache(NullCache):
    """The compiled versions of one kernel: a file for each signature, processor and compiler."""

    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        try:
            stored = pickle.loads(self._path(sig, target_context.codegen()).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):  # not there, or cut by a power failure
            return None
        return CompileResult._rebuild(target_context, *stored)

    def save_overload(self, sig: Any, cres: Any) -> None:
        path = self._path(sig, cres.codegen)
        with suppress(OSError), tempfile.TemporaryDirectory(dir=path.parent) as own:
            (draft := Path(own, path.name)).write_bytes(dumps(cres._reduce()))
            draft.replace(path)

    def _path(self, signature: Any, codegen: Any) -> Path:
        identity = (signature, codegen.magic_tuple(), numba.__version__, sys.version)
        return cache_folder() / f"{self._name}-{sha256(repr(identity).encode()).hexdigest()[:32]}"
