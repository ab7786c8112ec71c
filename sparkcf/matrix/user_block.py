"""A block of users with their plays: the unit that every model reads."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from sparkcf.kernels.sparse import Csr, stacked


@dataclass(frozen=True)
class UserBlock:
    """Some users in order of id. Every matrix has a row for each user, sorted by column."""

    ids: pa.Array
    plays: Csr
    blocked: Csr  # items never to recommend to the user
    test: Csr  # held-out items, or those to predict ratings for
    wanted: np.ndarray  # whether the user is to get results
    times: np.ndarray | None = None  # for each entry of plays, the time of its latest row
    repeats: np.ndarray | None = None  # for each entry of plays, its number of input rows
    segments: Csr | None = None  # columns are positions in InteractionMatrix.segment_ids
    counts: Counter[str] = field(default_factory=Counter)  # what the pivot found, for MatrixStats

    def __len__(self) -> int:
        return len(self.ids)

    def keep_plays(self, wanted: np.ndarray) -> "UserBlock":
        """The same users with only the wanted entries of `plays`."""
        return replace(
            self,
            plays=self.plays.keep(wanted),
            times=None if self.times is None else self.times[wanted],
            repeats=None if self.repeats is None else self.repeats[wanted],
        )

    def only_wanted(self) -> "UserBlock":
        """The users who are to get results."""
        return self._rows(self.ids.filter(self.wanted), lambda rows: rows.keep_rows(self.wanted))

    def between(self, first: int, last: int) -> "UserBlock":
        """The users in rows first to last - 1."""
        # Not a slice of the ids, which would be pickled with the whole of its buffer.
        ids = self.ids.take(np.arange(first, last))
        return self._rows(ids, lambda rows: rows.between(first, last))

    def _rows(self, ids: pa.Array, choose: Callable[[Csr], Csr]) -> "UserBlock":
        return UserBlock(
            ids,
            choose(self.plays),
            choose(self.blocked),
            choose(self.test),
            np.ones(len(ids), bool),
            times=None if self.times is None else choose(self.plays.with_data(self.times)).data,
            segments=None if self.segments is None else choose(self.segments),
        )


def concatenated(blocks: Sequence[UserBlock]) -> UserBlock:
    """One block of the users of several, which come in order of id."""
    times = [block.times for block in blocks if block.times is not None]
    segments = [block.segments for block in blocks if block.segments is not None]
    return UserBlock(
        pa.concat_arrays([block.ids for block in blocks]),
        stacked([block.plays for block in blocks]),
        stacked([block.blocked for block in blocks]),
        stacked([block.test for block in blocks]),
        np.concatenate([block.wanted for block in blocks]),
        times=np.concatenate(times) if times else None,
        segments=stacked(segments) if segments else None,
    )
