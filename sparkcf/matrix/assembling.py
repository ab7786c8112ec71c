"""The second half of the pivot: the pieces that arrive for one range of users become a block."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pyarrow as pa

from sparkcf.kernels.repeats import Merged, merge_repeats
from sparkcf.kernels.sparse import Csr, empty, grouped, united
from sparkcf.matrix.blocks import TaskInput
from sparkcf.matrix.user_block import UserBlock
from sparkcf.reading.ids import distinct, positions

Layer = Literal["plays", "blocked", "test", "wanted", "segments"]
LAYERS: tuple[Layer, ...] = get_args(Layer)
# 0.1 + 0.2 - 0.3 is not quite zero. A net below this share of its terms' sizes counts as zero.
ROUNDING = 1e-12


@dataclass(frozen=True)
class Piece:
    """The rows of one chunk that belong to one block, by user."""

    layer: Layer
    ids: pa.Array
    rows: Csr
    times: np.ndarray | None


@dataclass(frozen=True)
class Plan:
    """What every task of the pivot needs to know."""

    item_ids: pa.Array
    segment_ids: pa.Array | None
    first_ids: pa.Array  # of every block but the first
    ratings: bool
    netted: bool  # whether values are events, which may cancel out
    users_listed: bool
    test_from: float | None  # plays from this time on become the test layer

    def columns(self, layer: Layer) -> pa.Array:
        return self.segment_ids if layer == "segments" else self.item_ids


def assembled(plan: Plan, task_input: TaskInput) -> UserBlock:
    pieces: list[Piece] = list(task_input.read())
    ids = distinct([piece.ids for piece in pieces])
    rows = positions(pa.concat_arrays([piece.ids for piece in pieces]), ids)
    ends = np.cumsum([len(piece.ids) for piece in pieces])
    placed = list(zip(pieces, np.split(rows, ends), strict=False))

    def entries(
        layer: Layer, since: float | None = None, before: float | None = None
    ) -> tuple[Csr, np.ndarray | None]:
        """A layer's rows by user and then by column, repeats included, and their times."""
        own = [(piece, rows) for piece, rows in placed if piece.layer == layer]
        if not own:
            return empty(len(ids)), None
        rows = np.concatenate([piece.rows.spread(rows) for piece, rows in own])
        columns = np.concatenate([piece.rows.indices for piece, _ in own])
        values = np.concatenate([piece.rows.data_or_ones for piece, _ in own])
        timed = own[0][0].times is not None
        times = np.concatenate([piece.times for piece, _ in own]) if timed else None
        if times is not None and (since, before) != (None, None):
            chosen = times < before if since is None else times >= since
            rows, columns, values, times = (a[chosen] for a in (rows, columns, values, times))

        def in_order(numbers: np.ndarray) -> Csr:
            return grouped(columns, len(plan.columns(layer)), rows, numbers).transposed(len(ids))

        return in_order(values), None if times is None else in_order(times).data

    def pairs(layer: Layer) -> Csr:
        return merge_repeats(*entries(layer), ratings=False).plays

    plays, cancelled = _merged(plan, *entries("plays", before=plan.test_from))
    held_out = entries("test") if plan.test_from is None else entries("plays", plan.test_from)
    blocked = pairs("blocked")
    if cancelled.nnz:
        both = united(blocked, cancelled).transposed(len(plan.item_ids)).transposed(len(ids))
        blocked = merge_repeats(both, None, ratings=False).plays

    has_rows = {piece.layer: np.zeros(len(ids), bool) for piece in pieces}
    for piece, rows in placed:
        has_rows[piece.layer][rows] = True
    nobody, counts = np.zeros(len(ids), bool), Counter[str]()
    for layer in has_rows.keys() - {"plays"}:
        counts[f"{layer}_layer_users"] = int(has_rows[layer].sum())
        counts[f"{layer}_layer_known"] = int(
            (has_rows[layer] & has_rows.get("plays", nobody)).sum()
        )
    return UserBlock(
        ids,
        plays.plays,
        blocked,
        _merged(plan, *held_out)[0].plays,
        has_rows.get("wanted" if plan.users_listed else "plays", nobody),
        plays.times,
        plays.repeats,
        None if plan.segment_ids is None else pairs("segments"),
        counts=counts,
    )


def _merged(plan: Plan, rows: Csr, times: np.ndarray | None) -> tuple[Merged, Csr]:
    """One entry for each user and item, and apart from them those whose events net to nothing."""
    merged = merge_repeats(rows, times, plan.ratings)
    if not plan.netted:
        return merged, empty(len(rows))
    sizes = merge_repeats(rows.with_data(np.abs(rows.data_or_ones)), None, False).plays.data_or_ones
    kept = ~(merged.plays.data_or_ones <= ROUNDING * sizes) | ~np.isfinite(sizes)
    times, repeats = (None if own is None else own[kept] for own in merged[1:])
    return Merged(merged.plays.keep(kept), times, repeats), merged.plays.keep(~kept)
