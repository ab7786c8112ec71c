"""Writes a report, an export or the demo's sample, and never over someone else's file."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from hashlib import file_digest, sha256
from pathlib import Path
from uuid import uuid4

from sparkcf.errors import OutputError
from sparkcf.publishing import layout
from sparkcf.publishing.locations import shown
from sparkcf.viewing.output import Location, OutputFolder

# The digests of the files that sparkcf wrote into a folder, one on each line.
WRITTEN_LIST = ".sparkcf-written"

_PUBLISHED_FOLDERS = (
    *layout.RESULTS,
    *(name + layout.BY_KEY for name in layout.RESULTS),
    layout.REJECTED_ROWS,
    layout.EVALUATION,
    layout.EVALUATION_REJECTED_ROWS,
    layout.MODELS,
    layout.HISTORY,
    layout.RUNS,
)


def choose_destination(folder: OutputFolder, wanted: Location | None, default: str) -> Path:
    """The wanted path, or else `default` under the output folder.

    If that folder is remote, `default` is under the working directory.
    """
    root = folder.local_root
    if wanted is None:
        return (root or Path.cwd()) / default
    if "://" in str(wanted):
        raise OutputError(
            f"Cannot write to {shown(str(wanted))}. Give a local path, then upload the result."
        )
    path = Path(wanted).resolve()
    in_partition = any(part.startswith("run_date=") for part in path.parts[-2:])
    if in_partition or (root and any(path.is_relative_to(root / f) for f in _PUBLISHED_FOLDERS)):
        raise OutputError(
            f"{wanted} is inside a table's folder, where a stray file breaks the table's readers. "
            "Choose another place."
        )
    return path


def write_signed(path: Path, content: bytes, signature: bytes) -> None:
    """Write one file. What is there already must be empty, or have `signature` near its start."""
    with _write_errors(path):
        if path.exists():
            if not path.is_file():
                raise _not_ours(path)
            with path.open("rb") as file:
                start = file.read(4096)
            if start and signature not in start:
                raise _not_ours(path)
        _replace(path, content)


def write_files(folder: Path, files: Mapping[str, bytes], stale: Collection[str] = ()) -> None:
    """Write these files into a folder, and remove those named in `stale`.

    A file is replaced or removed only while it is exactly as sparkcf wrote it, so one that was
    edited in a spreadsheet is safe too. If any is in the way, nothing is written.
    """
    listing = folder / WRITTEN_LIST
    new = {_entry(name, sha256(content).hexdigest()) for name, content in files.items()}
    with _write_errors(folder):
        written = new | set(listing.read_text("utf-8").splitlines() if listing.exists() else ())
        for name in files:
            if (folder / name).exists() and not _is_among(folder / name, written):
                raise _not_ours(folder / name)
        # First the list, with old and new digests, so that it is true wherever this is cut short.
        _replace(listing, "".join(f"{entry}\n" for entry in sorted(written)).encode())
        for name, content in files.items():
            _replace(folder / name, content)
        for name in stale:
            if _is_among(folder / name, written):
                (folder / name).unlink()


def _entry(name: str, digest: str) -> str:
    return f"{digest}  {name}"


def _is_among(path: Path, written: set[str]) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _entry(path.name, file_digest(file, "sha256").hexdigest()) in written


def _not_ours(path: Path) -> OutputError:
    return OutputError(
        f"{path} is in the way, and is not as sparkcf wrote it. Move it away, or choose another "
        "place with --output."
    )


def _replace(path: Path, content: bytes) -> None:
    """Write under another name first, so that `path` is never half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.parent / f".{path.name}.{uuid4().hex}"
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"Cannot write {path}: {error.strerror}. Choose another place with --output."
        ) from error
