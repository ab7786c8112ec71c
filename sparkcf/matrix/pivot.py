"""From scanned rows to blocks of users: the only shuffle of single rows in a job.

Each chunk is cut into pieces by ranges of user ids, and each range's pieces are assembled into one
block. Side tables are further layers of the same blocks, so a block has all about its users.
"""

from collections.abc import Iterator, Mapping
from functools import partial, reduce
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkcf.errors import InputError
from sparkcf.kernels.sparse import grouped
from sparkcf.matrix import tasks
from sparkcf.matrix.assembling import LAYERS, Piece, Plan, assembled
from sparkcf.matrix.assembling import Layer as Layer
from sparkcf.matrix.blocks import Block, Role, TaskInput
from sparkcf.matrix.interactions import InteractionMatrix, built
from sparkcf.matrix.planning import Tiling, even_edges
from sparkcf.matrix.scan import Scan
from sparkcf.matrix.stats import MatrixStats
from sparkcf.reading.ids import as_integers, count_known, distinct, positions, warn_none_known
from sparkcf.reading.source import ID_ROLES

MOST_ITEMS = 50_000_000
# The models square values and multiply the squares' sums, which must stay within a double.
LARGEST_TOTAL = 1e50
SMALLEST_VALUE = 1e-50


def pivot(
    scans: Mapping[Layer, Scan],
    ratings: bool,
    tiling: Tiling,
    test_from: float | None = None,
    text_users: bool = False,
    known_items: pa.Array | None = None,
    model_items: pa.Array | None = None,
) -> InteractionMatrix:
    """The scans as one matrix, whose id types are those of the plays. The caller unpersists it.

    Plays from the time `test_from` on become the test layer. `known_items` fixes the columns.
    `model_items` are items that a side table may name although these plays lack them.
    """
    plays = scans["plays"]
    user_type = pa.string() if text_users else plays.source.id_type("user")
    item_type = plays.source.id_type("item")
    if model_items is not None and model_items.type == pa.string():
        item_type = pa.string()
    users = {
        k: _typed(s, plays, "user", s.contents.sampled_users, user_type) for k, s in scans.items()
    }
    items = {
        layer: _typed(scan, plays, "item", scan.contents.item_ids, item_type)
        for layer, scan in scans.items()
        if layer != "segments"
    }
    item_ids = distinct(list(items.values())) if known_items is None else known_items
    if known_items is None:
        _check_size(plays, item_ids)
    segment_ids = None
    if "segments" in scans:
        segment_ids = distinct([scans["segments"].contents.item_ids.cast(pa.string())])
    first_ids = _block_edges(scans, users, tiling)
    netted, listed = plays.source.settings.value_kind == "events", "wanted" in scans
    plan = Plan(item_ids, segment_ids, first_ids, ratings, netted, listed, test_from)

    pieces = [
        tasks.map_blocks(
            tasks.only(chunks, Role.QUERY),
            partial(_cut, plan, layer, set(filter(scan.source.has_integer_ids, ID_ROLES))),
        )
        for layer, scan in scans.items()
        for chunks in scan.chunks
    ]
    blocks = len(first_ids) + 1
    arrived = tasks.shuffle_to_tasks(reduce(lambda a, b: a.union(b), pieces), blocks)
    cached, stats = built(arrived, partial(assembled, plan), blocks, len(item_ids))
    totals = np.nan_to_num(np.abs(stats.values.high), nan=np.inf)
    if totals.max(initial=0) > LARGEST_TOTAL or stats.lowest_value < -LARGEST_TOTAL:
        cached.unpersist()
        raise InputError(
            f"{plays.source.name}: the values of item {item_ids[totals.argmax()].as_py()!r} are "
            f"too large to square. The limit for their sum is {LARGEST_TOTAL:g}. Check "
            "input.value, or scale them down."
        )
    _warn_of_unknown_users(scans, users, stats)
    if "blocked" in scans:
        known = items["plays"] if model_items is None else model_items
        count_known(f"{scans['blocked'].source.name} (its items)", items["blocked"], known)
    return InteractionMatrix(cached, item_ids, user_type, stats, tiling, listed, segment_ids)


def _typed(scan: Scan, plays: Scan, role: str, ids: pa.Array, kind: pa.DataType) -> pa.Array:
    """A scan's ids in the type of the plays, because a side table must not change a schema."""
    text = scan.source.tally.ids.get((role, "text"))
    if text is not None and kind != pa.string():
        raise InputError(
            f"{scan.source.name} has the {role} id {text!r}, but the {role} ids of "
            f"{plays.source.name} are integers. Write them the same way in both, or set "
            f"input.{role}_type=string."
        )
    try:
        return _converted(ids, scan.source.has_integer_ids(role), kind)
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{scan.source.name} has a {role} id that is too large for those of "
            f"{plays.source.name} ({error}). Remove it, or set input.{role}_type=long."
        ) from None


def _converted(ids: pa.Array, are_integers: bool, kind: pa.DataType) -> pa.Array:
    is_read = ids.type == pa.string() and (are_integers or kind != pa.string())
    return (as_integers(ids) if is_read else ids).cast(kind)


def _check_size(plays: Scan, item_ids: pa.Array) -> None:
    name, (smallest, item) = plays.source.name, plays.contents.smallest
    if len(item_ids) > MOST_ITEMS:
        raise InputError(
            f"{name} has {len(item_ids):,} items, and the limit is {MOST_ITEMS:,}. Check "
            "input.item, or drop the rarest items first."
        )
    if smallest < SMALLEST_VALUE:
        raise InputError(
            f"{name}: a value of item {item!r}, {smallest:g}, is too small to square. The limit "
            f"is {SMALLEST_VALUE:g}. Check input.value, or scale the values up."
        )


def _warn_of_unknown_users(
    scans: Mapping[Layer, Scan], users: Mapping[Layer, pa.Array], stats: MatrixStats
) -> None:
    for layer, scan in scans.items():
        count = stats.counts[f"{layer}_layer_users"]
        if count and not stats.counts[f"{layer}_layer_known"] and len(users["plays"]):
            examples = (pc.min(users[own]).as_py() for own in (layer, "plays"))
            warn_none_known(f"{scan.source.name} (its users)", count, *examples)


def _block_edges(
    scans: Mapping[Layer, Scan], users: Mapping[Layer, pa.Array], tiling: Tiling
) -> pa.Array:
    """The first user id of every block but the first, so that blocks get equally many rows."""
    sample = pa.concat_arrays(list(users.values()))
    order = pc.sort_indices(sample).to_numpy()
    rows = np.concatenate([scan.contents.rows_per_sample for scan in scans.values()])[order]
    edges = even_edges(rows, tiling.tasks(round(rows.sum()), tiling.pivot_rows))[1:-1]
    return distinct([sample.take(order[edges[edges < len(order)]])])


def _cut(plan: Plan, layer: Layer, integers: set[str], task_input: TaskInput) -> Iterator[Block]:
    """Each chunk as a piece for every block. `integers` are the roles whose text ids are so."""
    for part in task_input.parts():
        chunk = task_input.open(part)
        own_ids = _converted(chunk.user_ids, "user" in integers, plan.first_ids.type)
        # Sorted in among the ids, each block's first id marks where that block starts.
        order = pc.sort_indices(pa.concat_arrays([plan.first_ids, own_ids])).to_numpy()
        is_mark = order < len(plan.first_ids)
        edges = np.flatnonzero(is_mark) - np.arange(len(plan.first_ids))
        order = order[~is_mark].astype(np.int64) - len(plan.first_ids)
        row_of = np.empty(len(order), np.int32)
        row_of[order] = np.arange(len(order))

        is_read = "item" in integers and layer != "segments"
        own_items = as_integers(chunk.item_ids) if is_read else chunk.item_ids
        column_of = np.append(positions(own_items, plan.columns(layer)), np.int32(-1))
        rows, columns = row_of[chunk.users], column_of[chunk.items]
        values, times = chunk.values.astype(float), chunk.times
        played = (columns >= 0) & ((values != 0) | plan.ratings | plan.netted)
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
                yield Block(block, Role.QUERY, part * len(LAYERS) + LAYERS.index(layer), piece)
