"""Where a report or an export is written."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from sparkcf.errors import OutputError
from sparkcf.publishing import layout
from sparkcf.viewing.output import Location, OutputFolder

_PUBLISHED_FOLDERS = (
    layout.ITEM_NEIGHBOURS,
    layout.USER_NEIGHBOURS,
    layout.ITEM_RECOMMENDATIONS,
    layout.USER_RECOMMENDATIONS,
    layout.REJECTED_ROWS,
    layout.EVALUATION,
    layout.MODELS,
    layout.HISTORY,
    layout.RUNS,
)


def choose_destination(folder: OutputFolder, wanted: Location | None, default: str) -> Path:
    """`default` is relative to a local output folder, and else to the working directory."""
    root = folder.local_root
    if wanted is None:
        return (root or Path.cwd()) / default
    if "://" in str(wanted):
        raise OutputError(f"Cannot write to {wanted}. Give a local path, then upload the result.")
    path = Path(wanted).resolve()
    in_partition = any(part.startswith("run_date=") for part in path.parts[-2:])
    if in_partition or (root and any(path.is_relative_to(root / f) for f in _PUBLISHED_FOLDERS)):
        raise OutputError(
            f"{wanted} is inside a table's folder, where a stray file breaks the table's readers. "
            "Choose another place."
        )
    return path


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole."""
    draft = path.parent / f".{path.name}.{uuid4().hex}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(
            f"Cannot write {path}: {error.strerror}. Choose another place with --output."
        ) from error
