"""A list of renames that can be finished by whoever finds it half done.

The list is saved in the staging folder as `journal.N.json`: the first N renames are done, and the
next may be. Progress is itself a rename, so nothing needs room on the disk once a swap has begun.
"""

import json
import re
from collections.abc import Iterable
from typing import Self

from sparkcf.errors import OutputError, TryAgainError
from sparkcf.publishing import layout
from sparkcf.publishing.file_system import renames_by_copying
from sparkcf.publishing.hadoop_folder import HadoopFolder

STAGING_PREFIX = "_staging."
_JOURNAL = re.compile(r"journal\.(\d+)\.json")

# A source and a target, relative to the output folder. Without a target the source is deleted.
Move = tuple[str, str | None]


def journal_steps(folder: HadoopFolder, staging: str) -> list[int]:
    """The N of each journal in a staging folder. Empty unless a swap is under way there."""
    return sorted(
        int(found[1]) for found in map(_JOURNAL.fullmatch, folder.children(staging)) if found
    )


class Swap:
    """Its last move installs the file that marks the rest as whole, such as the run record."""

    def __init__(self, folder: HadoopFolder, staging: str, moves: list[Move], done: int = 0):
        self._folder, self._storage = folder, folder.storage
        self._staging = staging
        self._moves = moves
        self._done = done

    @classmethod
    def planned(
        cls, folder: HadoopFolder, staging: str, changes: Iterable[tuple[str, str | None]]
    ) -> Self:
        """The swap that gives each path, in order, its staged replacement or none.

        It creates the folders that the replacements need.
        """
        moves: list[Move] = []
        gone = set()
        for path, staged in changes:
            if path not in gone and folder.exists(path):
                # Old files are set aside so that a failed swap can be undone. Where that would
                # copy them they are deleted, and a failed swap is finished by the next run.
                aside = f"{staging}/old.{len(moves)}"
                moves.append((path, None if renames_by_copying(folder.location) else aside))
            gone.add(path)
            if staged:
                folder.storage.make_folder(folder.at(path.rpartition("/")[0]))
                moves.append((staged, path))
        return cls(folder, staging, moves)

    @classmethod
    def found_in(cls, folder: HadoopFolder, staging: str) -> Self | None:
        steps = journal_steps(folder, staging)
        if not steps:
            return None
        journal = json.loads(folder.read_bytes(f"{staging}/journal.{steps[-1]}.json"))
        if journal["format_version"] > layout.FORMAT_VERSION:
            raise OutputError(
                f"A newer sparkcf was interrupted while it published to {folder.location}. "
                "Run that version again, or upgrade this one."
            )
        return cls(folder, staging, journal["moves"], steps[-1])

    def run(self) -> None:
        """Make all the moves. If one fails, undo the others where that is possible."""
        self.begin()
        try:
            self.move_tables()
            self.finish()
        except OSError as error:
            if any(target is None for _, target in self._moves):
                raise TryAgainError(
                    f"Cannot move the new files into {self._folder.location}: {error}\n"
                    "They are safe in staging, and the next run there puts them in place."
                ) from error
            self._undo()
            raise
        for _, target in self._moves:  # at once, since the run still has small files to write
            if target and target.startswith(self._staging):
                self._folder.delete(target)

    def begin(self) -> None:
        """Save the journal. From here on the swap will be finished, by this run or the next."""
        journal = {"format_version": layout.FORMAT_VERSION, "moves": self._moves}
        self._folder.write_json(self._journal(0), journal, self._staging)

    def move_tables(self) -> None:
        """Make every move but the last."""
        self._advance(len(self._moves) - 1)

    def finish(self) -> None:
        self._advance(len(self._moves))
        self._close()

    def _undo(self) -> None:
        for step in range(min(self._done, len(self._moves) - 1), -1, -1):
            self._note(step)
            source, target = self._moves[step]
            self._move(str(target), source)
        self._close()

    def _advance(self, end: int) -> None:
        for step in range(self._done, end):
            self._move(*self._moves[step])
            self._note(step + 1)

    def _move(self, source: str, target: str | None) -> None:
        folder = self._folder
        if not folder.exists(source):
            return
        if target and not folder.exists(target):
            self._storage.rename(folder.at(source), folder.at(target))
            return
        # An object store renames by copying and deleting whole files, and may stop half way.
        for name in folder.children(source) if target else []:
            self._move(f"{source}/{name}", f"{target}/{name}")
        folder.delete(source)

    def _note(self, done: int) -> None:
        if done != self._done:
            old, new = (self._folder.at(self._journal(step)) for step in (self._done, done))
            self._storage.rename(old, new)
            self._done = done

    def _close(self) -> None:
        # Oldest first: an object store can leave two, and the older must never be replayed.
        for done in journal_steps(self._folder, self._staging):
            self._folder.delete(self._journal(done))

    def _journal(self, done: int) -> str:
        return f"{self._staging}/journal.{done}.json"
