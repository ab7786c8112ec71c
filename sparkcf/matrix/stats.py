"""What the driver knows of the plays: a few numbers for each item, and none for each user."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparkcf.kernels.sparse import Csr, narrow
from sparkcf.kernels.sums import ColumnSums
from sparkcf.matrix.user_block import UserBlock

HEAVIEST = 5
_BY_ITEM = ("listeners", "values", "pairs")


@dataclass(frozen=True)
class MatrixStats:
    """The statistics of one block or, added up, of the whole matrix."""

    listeners: np.ndarray  # for each item, as are the next two
    values: ColumnSums
    pairs: np.ndarray  # the entries of all its listeners together, which is the work of its row
    users_by_length: Counter[int]
    heaviest_users: list[tuple[int, Any]]  # number of items, id
    block_heights: dict[int, int]  # each block's number of users
    counts: Counter[str]  # see `of`
    lowest_value: float
    highest_value: float

    @classmethod
    def of(cls, block: int, users: UserBlock, width: int) -> "MatrixStats":
        plays, lengths = users.plays, users.plays.lengths
        longest = np.argsort(-lengths, kind="stable")[:HEAVIEST]
        return cls(
            plays.column_counts(width),
            ColumnSums.of(plays.indices, plays.data_or_ones, width),
            ColumnSums.of(plays.indices, plays.spread(lengths.astype(float)), width).totals,
            Counter(lengths[lengths > 0].tolist()),
            list(zip(lengths[longest].tolist(), users.ids.take(longest).to_pylist(), strict=True)),
            {block: len(users)},
            Counter(
                rows=plays.nnz if users.repeats is None else int(users.repeats.sum()),
                wanted_users=int(users.wanted.sum()),
                wanted_entries=int(lengths[users.wanted].sum()),
                untimed_entries=plays.nnz if users.times is None else 0,
                varying_users=_varying(plays),
                test_entries=users.test.nnz,
                users_without_segment=_without_segment(users),
            )
            + users.counts,
            float(plays.data_or_ones.min(initial=np.inf)),
            float(plays.data_or_ones.max(initial=-np.inf)),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the items that were played: a block has few of a large catalogue's."""
        played = np.flatnonzero(self.listeners).astype(np.int32)
        by_item = (self.listeners, self.values.high, self.values.low, self.pairs)
        others = {key: value for key, value in vars(self).items() if key not in _BY_ITEM}
        return _unpacked, (
            len(self.listeners),
            played,
            [narrow(a[played]) for a in by_item],
            others,
        )

    def __add__(self, other: "MatrixStats") -> "MatrixStats":
        heaviest = sorted(self.heaviest_users + other.heaviest_users, key=lambda u: (-u[0], u[1]))
        return MatrixStats(
            self.listeners + other.listeners,
            self.values + other.values,
            self.pairs + other.pairs,
            self.users_by_length + other.users_by_length,
            heaviest[:HEAVIEST],
            self.block_heights | other.block_heights,
            self.counts + other.counts,
            min(self.lowest_value, other.lowest_value),
            max(self.highest_value, other.highest_value),
        )

    @property
    def users(self) -> int:
        return self.users_by_length.total()

    @property
    def items(self) -> int:
        return int(np.count_nonzero(self.listeners))

    @property
    def nnz(self) -> int:
        return int(self.listeners.sum())

    def first_positions(self) -> dict[int, int]:
        """Where each block starts among all users in order of id."""
        blocks = sorted(self.block_heights)
        firsts = np.cumsum([0] + [self.block_heights[block] for block in blocks])
        return dict(zip(blocks, firsts.tolist(), strict=False))


def _varying(plays: Csr) -> int:
    """How many users have two different values."""
    lowest, highest = (
        plays.reduce_rows(plays.data_or_ones, end) for end in (np.minimum, np.maximum)
    )
    return int((lowest < highest).sum())


def _without_segment(users: UserBlock) -> int:
    return 0 if users.segments is None else int((users.segments.lengths == 0)[users.wanted].sum())


def _unpacked(
    width: int, played: np.ndarray, by_item: list[np.ndarray], others: dict[str, Any]
) -> MatrixStats:
    listeners, high, low, pairs = np.zeros(width, np.int64), *np.zeros((3, width))
    listeners[played], high[played], low[played], pairs[played] = by_item
    return MatrixStats(listeners, ColumnSums(high, low), pairs, **others)
