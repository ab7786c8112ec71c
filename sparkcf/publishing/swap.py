"""A list of renames that can be finished by whoever finds it half done.

The list is saved in the staging folder as `journal.N.json`: the first N renames are done, and the
next may be. Progress is itself a rename, so nothing needs room on the disk once a swap has begun.
"""

import json
import re
from typing import Self

from sparkcf.errors import OutputError
from sparkcf.publishing import layout
from sparkcf.publishing.file_system import FileSystem

STAGING_PREFIX = "_staging."
_JOURNAL = re.compile(r"journal\.(\d+)\.json")

Move = tuple[str, str]


def write_whole(storage: FileSystem, path: str, content: object) -> None:
    """Save JSON so that the file is complete or absent."""
    text = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
    storage.write_bytes(f"{path}.part", text.encode())
    storage.rename(f"{path}.part", path)


def journal_steps(storage: FileSystem, staging: str) -> list[int]:
    """Empty unless a swap is under way in this staging folder."""
    return sorted(
        int(found[1]) for found in map(_JOURNAL.fullmatch, storage.children(staging)) if found
    )


class Swap:
    """Paths are relative to the output folder. The last move installs the run record."""

    def __init__(
        self, storage: FileSystem, output: str, staging: str, moves: list[Move], done: int = 0
    ) -> None:
        self._storage = storage
        self._output = output
        self._staging = staging
        self._moves = moves
        self._done = done

    @classmethod
    def found_in(cls, storage: FileSystem, output: str, staging: str) -> Self | None:
        steps = journal_steps(storage, f"{output}/{staging}")
        if not steps:
            return None
        journal = json.loads(storage.read_bytes(f"{output}/{staging}/journal.{steps[-1]}.json"))
        if journal["format_version"] > layout.FORMAT_VERSION:
            raise OutputError(
                f"A newer sparkcf was interrupted while it published to {output}. "
                "Run that version again, or upgrade this one."
            )
        return cls(storage, output, staging, journal["moves"], steps[-1])

    def begin(self) -> None:
        """From here on the swap will be finished, by this run or by the next."""
        journal = {"format_version": layout.FORMAT_VERSION, "moves": self._moves}
        write_whole(self._storage, self._journal(0), journal)

    def move_tables(self) -> None:
        self._advance(len(self._moves) - 1)

    def finish(self) -> None:
        """Without a staged record the tables are swapped and the date stays incomplete."""
        self._advance(len(self._moves))
        self._close()

    def undo(self) -> None:
        for step in range(min(self._done, len(self._moves) - 1), -1, -1):
            self._note(step)
            source, target = self._moves[step]
            self._move(target, source)
        self._close()

    def _advance(self, end: int) -> None:
        for step in range(self._done, end):
            self._move(*self._moves[step])
            self._note(step + 1)

    def _move(self, source: str, target: str) -> None:
        old, new = f"{self._output}/{source}", f"{self._output}/{target}"
        if not self._storage.exists(old):
            return
        if not self._storage.exists(new):
            self._storage.rename(old, new)
            return
        # An object store renames by copying and deleting whole files, and was stopped half way.
        for name in self._storage.children(old):
            self._move(f"{source}/{name}", f"{target}/{name}")
        self._storage.delete(old)

    def _note(self, done: int) -> None:
        if done != self._done:
            self._storage.rename(self._journal(self._done), self._journal(done))
            self._done = done

    def _close(self) -> None:
        # Oldest first: an object store can leave two, and the older must never be replayed.
        for done in journal_steps(self._storage, f"{self._output}/{self._staging}"):
            self._storage.delete(self._journal(done))

    def _journal(self, done: int) -> str:
        return f"{self._output}/{self._staging}/journal.{done}.json"
