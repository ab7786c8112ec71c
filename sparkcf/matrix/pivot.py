"""From scanned rows to blocks of users: the only shuffle of row-level data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkcf.errors import InputError
from sparkcf.kernels.repeats import Merged, merge_repeats
from sparkcf.kernels.sparse import Csr, empty, grouped
from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import Block, Role, TaskInput
from sparkcf.matrix.interactions import InteractionMatrix, built
from sparkcf.matrix.planning import Tiling, even_edges
from sparkcf.matrix.scan import Scan
from sparkcf.matrix.user_block import UserBlock
from sparkcf.reading.ids import distinct, first_non_integer, positions

Layer = Literal["plays", "blocked", "test", "wanted", "segments"]
MOST_ITEMS = 50_000_000
LARGEST_TOTAL = 1e50


@dataclass(frozen=True)
class Piece:
    """The rows of one chunk that belong to one block, by user."""

    layer: Layer
    ids: pa.Array
    rows: Csr
    times: np.ndarray | None


@dataclass(frozen=True)
class Plan:
    item_ids: pa.Array
    first_ids: pa.Array  # of every block but the first
    ratings: bool
    test_from: float | None  # plays from this time on become the test layer
    segment_ids: pa.Array | None

    def columns(self, layer: Layer) -> pa.Array:
        return self.segment_ids if layer == "segments" else self.item_ids


def pivot(
    scans: Mapping[Layer, Scan],
    ratings: bool,
    tiling: Tiling,
    test_from: float | None = None,
    text_users: bool = False,
    known_items: pa.Array | None = None,
    model_items: pa.Array | None = None,
) -> InteractionMatrix:
    """Side tables are pivoted along with the plays, so that one block has all about its users."""
    user_type = pa.string() if text_users else scans["plays"].user_type
    user_type, item_type = _types(scans, user_type)
    found = [s.contents.item_ids.cast(item_type) for key, s in scans.items() if key != "segments"]
    segment_ids = None
    if "segments" in scans:
        segment_ids = distinct([scans["segments"].contents.item_ids.cast(pa.string())])
    item_ids = distinct(found) if known_items is None else known_items
    if len(item_ids) > MOST_ITEMS:
        raise InputError(
            f"{scans['plays'].source.name} has {len(item_ids):,} items, and the limit is "
            f"{MOST_ITEMS:,}. Check input.item, or drop the rarest items first."
        )
    first_ids = _block_edges(scans, user_type, tiling)
    plan, blocks = Plan(item_ids, first_ids, ratings, test_from, segment_ids), len(first_ids) + 1
    pieces = [
        tasks.map_blocks(tasks.only(scan.chunks, Role.QUERY), partial(_cut, plan, layer, number))
        for number, (layer, scan) in enumerate(scans.items())
    ]
    arrived = tasks.shuffle_to_tasks(reduce(lambda a, b: a.union(b), pieces), blocks)
    listed = "wanted" in scans
    cached, stats = built(arrived, partial(_assemble, plan, listed), blocks, len(item_ids))
    totals = np.nan_to_num(np.abs(stats.values.high), nan=np.inf)
    if totals.max(initial=0) > LARGEST_TOTAL or stats.lowest_value < -LARGEST_TOTAL:
        cached.unpersist()
        raise InputError(
            f"{scans['plays'].source.name}: the values of item "
            f"{item_ids[totals.argmax()].as_py()!r} are too large to square. The limit for their "
            f"sum is {LARGEST_TOTAL:g}. Check input.value, or scale them down."
        )
    return InteractionMatrix(cached, item_ids, user_type, stats, tiling, listed, segment_ids)


def _types(scans: Mapping[Layer, Scan], user_type: pa.DataType) -> tuple[pa.DataType, pa.DataType]:
    """The plays set the id types, because a side table must not change a published schema."""
    plays = scans["plays"]
    item_type = plays.item_type
    for layer, scan in scans.items():
        found = scan.contents
        textual_item = found.item_ids.type == pa.string() and first_non_integer(found.item_ids)
        for role, kind, text in (
            ("user", user_type, found.textual_user),
            ("item", item_type, layer != "segments" and textual_item),
        ):
            if text and kind != pa.string():
                raise InputError(
                    f"{scan.source.name} has the {role} id {text!r}, but the {role} ids of "
                    f"{plays.source.name} are integers. Write them the same way in both."
                )
    return user_type, item_type


def _block_edges(scans: Mapping[Layer, Scan], user_type: pa.DataType, tiling: Tiling) -> pa.Array:
    sample = pa.concat_arrays([s.contents.sampled_users.cast(user_type) for s in scans.values()])
    order = pc.sort_indices(sample).to_numpy()
    rows = np.concatenate([scan.contents.rows_per_sample for scan in scans.values()])[order]
    edges = even_edges(rows, tiling.tasks(round(rows.sum()), tiling.pivot_rows))[1:-1]
    return distinct([sample.take(order[edges[edges < len(order)]])])


def _cut(plan: Plan, layer: Layer, layer_number: int, task_input: TaskInput) -> Iterator[Block]:
    for part in task_input.parts():
        chunk = task_input.open(part)
        own_ids = chunk.user_ids.cast(plan.first_ids.type)
        # Sorted in among the ids, each block's first id marks where that block starts.
        order = pc.sort_indices(pa.concat_arrays([plan.first_ids, own_ids])).to_numpy()
        is_mark = order < len(plan.first_ids)
        edges = np.flatnonzero(is_mark) - np.arange(len(plan.first_ids))
        order = order[~is_mark].astype(np.int64) - len(plan.first_ids)
        row_of = np.empty(len(order), np.int32)
        row_of[order] = np.arange(len(order))

        column_of = np.append(positions(chunk.item_ids, plan.columns(layer)), np.int32(-1))
        rows, columns = row_of[chunk.users], column_of[chunk.items]
        values, times = chunk.values.astype(float), chunk.times
        played = (columns >= 0) & ((values != 0) | plan.ratings | (layer == "blocked"))
        if not played.all():
            rows, columns, values = rows[played], columns[played], values[played]
            times = None if times is None else times[played]
        by_user = grouped(rows, len(order), columns, values)
        if times is not None:
            times = grouped(rows, len(order), columns, np.array(times)).data
        for block, (first, last) in enumerate(pairwise([0, *edges, len(order)])):
            if first < last:
                span = slice(by_user.indptr[first], by_user.indptr[last])
                piece = Piece(
                    layer,
                    own_ids.take(order[first:last]),
                    by_user.between(first, last),
                    None if times is None else times[span],
                )
                yield Block(block, Role.QUERY, part * 8 + layer_number, piece)


def _assemble(plan: Plan, listed: bool, task_input: TaskInput) -> UserBlock:
    pieces: list[Piece] = list(task_input.read())
    ids = distinct([piece.ids for piece in pieces])
    rows = positions(pa.concat_arrays([piece.ids for piece in pieces]), ids)
    placed = list(
        zip(pieces, np.split(rows, np.cumsum([len(p.ids) for p in pieces])), strict=False)
    )

    def merged(layer: Layer, since: float | None = None, before: float | None = None) -> Merged:
        own = [(piece, rows) for piece, rows in placed if piece.layer == layer]
        if not own:
            return Merged(empty(len(ids)), None, None)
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

        times = None if times is None else in_order(times).data
        return merge_repeats(in_order(values), times, plan.ratings)

    wanted = np.zeros(len(ids), bool)
    for piece, rows in placed:
        wanted[rows] |= piece.layer == ("wanted" if listed else "plays")
    plays, times, repeats = merged("plays", before=plan.test_from)
    test = merged("test") if plan.test_from is None else merged("plays", since=plan.test_from)
    blocked = merged("blocked").plays
    segments = None if plan.segment_ids is None else merged("segments").plays
    return UserBlock(ids, plays, blocked, test.plays, wanted, times, repeats, segments)
