"""A block of users with their plays: the unit that every model reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from sparkcf.kernels.sparse import Csr, stacked


@dataclass(frozen=True)
class UserBlock:
    """Sorted by id. Every matrix has a row for each, sorted by column."""

    ids: pa.Array
    plays: Csr
    blocked: Csr  # items never to recommend to the user
    test: Csr  # held-out items, or those to predict ratings for
    wanted: np.ndarray  # whether the user is to get results
    # One for each entry of plays. Only filters and splits need them, so they travel no further.
    times: np.ndarray | None = None
    repeats: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def keep_plays(self, wanted: np.ndarray) -> "UserBlock":
        return replace(
            self,
            plays=self.plays.keep(wanted),
            times=None if self.times is None else self.times[wanted],
            repeats=None if self.repeats is None else self.repeats[wanted],
        )

    def only_wanted(self) -> "UserBlock":
        return self._rows(self.ids.filter(self.wanted), lambda rows: rows.keep_rows(self.wanted))

    def between(self, first: int, last: int) -> "UserBlock":
        # Not a slice of the ids, which would be pickled with the whole of its buffer.
        ids = self.ids.take(np.arange(first, last))
        return self._rows(ids, lambda rows: rows.between(first, last))

    def _rows(self, ids: pa.Array, choose: Callable[[Csr], Csr]) -> "UserBlock":
        plays, blocked, test = map(choose, (self.plays, self.blocked, self.test))
        return UserBlock(ids, plays, blocked, test, np.ones(len(ids), bool))


def concatenated(blocks: Sequence[UserBlock]) -> UserBlock:
    return UserBlock(
        pa.concat_arrays([block.ids for block in blocks]),
        stacked([block.plays for block in blocks]),
        stacked([block.blocked for block in blocks]),
        stacked([block.test for block in blocks]),
        np.concatenate([block.wanted for block in blocks]),
    )
