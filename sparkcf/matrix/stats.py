"""What the driver knows of the plays: a few numbers for each item, and none for each user."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparkcf.kernels.sums import ColumnSums
from sparkcf.matrix.user_block import UserBlock

HEAVIEST = 5


@dataclass(frozen=True)
class MatrixStats:
    listeners: np.ndarray
    values: ColumnSums
    pairs: np.ndarray  # for each item, the plays of all its listeners: the work of its row
    users_by_length: Counter[int]
    heaviest_users: list[tuple[int, Any]]  # number of items, id
    block_heights: dict[int, int]
    counts: Counter[str]  # rows, wanted_users, wanted_entries, test_entries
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
                test_entries=users.test.nnz,
            ),
            float(plays.data_or_ones.min(initial=np.inf)),
            float(plays.data_or_ones.max(initial=-np.inf)),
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
