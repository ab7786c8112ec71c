"""A target block laid out for scoring.

The candidates are cut into stripes of 512, whose sums fit the fastest cache. A feature's
entries in one stripe are a piece, whose largest value bounds what the feature can add to any
candidate there.
"""

from typing import NamedTuple

import numpy as np

from sparkcf.kernels.jit import kernel, unsigned
from sparkcf.kernels.sparse import Csr, CsrArrays

STRIPE_BITS = 9
STRIPE = 1 << STRIPE_BITS
# A piece this long is padded with zeros to the whole stripe, and added with vector instructions.
WORTH_PADDING = 192
ROUND_UP = 1 + 1e-6  # so that a bound still holds as a float32

HEAD = np.dtype([("stripe", "u4"), ("bound", "f4"), ("first", "u4")], align=True)


def clustered(by_target: Csr, width: int) -> np.ndarray:
    """An order of the candidates that puts those with the same features side by side.

    That makes pieces long and few. Candidates are sorted by the commonest feature that each has.
    """
    place = np.argsort(np.argsort(by_target.column_counts(width))).astype(np.int32)
    places = place[by_target.indices]
    return np.lexsort((by_target.reduce_rows(places), by_target.reduce_rows(places, np.maximum)))


class Pieces(NamedTuple):
    """A matrix of features by candidates, with each row cut where a stripe ends."""

    starts: np.ndarray  # each feature's first piece
    heads: np.ndarray  # one more than there are pieces
    places: np.ndarray  # each entry's place in its stripe
    values: np.ndarray
    homes: np.ndarray  # each feature's weightiest stripe
    per_stripe: np.ndarray

    @classmethod
    def of(cls, matrix: Csr, sizes: np.ndarray) -> "Pieces":
        room = matrix.nnz + 1  # the pages that stay untouched take no memory
        padded_room = room * STRIPE // WORTH_PADDING
        pieces = cls(
            np.zeros(len(matrix) + 1, np.int64),
            np.empty(room, HEAD),
            np.empty(padded_room, np.uint16),
            np.empty(padded_room),
            np.zeros(len(matrix), np.uint32),
            np.zeros(len(sizes) // STRIPE, np.int64),
        )
        _cut(CsrArrays.of(matrix), ROUND_UP / np.where(sizes > 0, sizes, 1), pieces)
        return pieces


@kernel
def _cut(matrix: CsrArrays, factors: np.ndarray, pieces: Pieces) -> None:
    starts, columns, values = matrix
    count, stored = 0, 0
    for feature in range(len(starts) - 1):
        first, end, most = starts[feature], starts[feature + 1], 0.0
        while first < end:
            stripe = columns[unsigned(first)] >> STRIPE_BITS
            last, bound = first, 0.0
            while last < end and columns[unsigned(last)] >> STRIPE_BITS == stripe:
                column = np.uint32(columns[unsigned(last)])
                bound = max(bound, abs(values[unsigned(last)]) * factors[column])
                at = unsigned(stored + last - first)
                pieces.places[at], pieces.values[at] = column % STRIPE, values[unsigned(last)]
                last += 1
            length = last - first
            if bound * length > most:
                most, pieces.homes[feature] = bound * length, stripe
            if length >= WORTH_PADDING:
                length = STRIPE
                for place in range(STRIPE):
                    pieces.values[unsigned(stored + place)] = 0.0
                for entry in range(unsigned(first), unsigned(last)):
                    pieces.values[unsigned(stored + columns[entry] % STRIPE)] = values[entry]
            head = pieces.heads[unsigned(count)]
            head.stripe, head.first = stripe, stored
            head.bound = bound + 1e-37  # which cannot round to zero
            pieces.per_stripe[stripe] += 1
            count, stored, first = count + 1, stored + length, last
        pieces.starts[feature + 1] = count
    pieces.heads[count].first = stored
