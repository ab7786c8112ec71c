"""The rules that decide, user by user, which items may be on a list."""

from typing import NamedTuple

import numpy as np

from sparkcf.kernels.jit import inlined, kernel, unsigned
from sparkcf.kernels.selection import Pool, Top, place_in_row, sort_with_row
from sparkcf.kernels.sparse import NO_DATA, Csr, CsrArrays, empty


class ItemRules(NamedTuple):
    """What the rules know of each item. An empty array turns its rule off."""

    groups: np.ndarray  # each item's group, or -1 for none
    group_count: int
    most_per_group: int
    segments: CsrArrays  # items by segments
    segment_count: int


NO_RULES = ItemRules(
    np.empty(0, np.int32), 0, 0, CsrArrays(np.empty(0, np.int64), np.empty(0, np.int32), NO_DATA), 1
)


class Screen(NamedTuple):
    """The rules for a block of users, and scratch arrays that describe the current user."""

    items: ItemRules
    excluded: CsrArrays  # users by items: seen or blocked
    user_segments: CsrArrays
    is_excluded: np.ndarray  # by item
    is_member: np.ndarray  # by segment
    cursors: np.ndarray  # by segment, for the backfill
    on_list: np.ndarray  # by group

    @classmethod
    def of(cls, items: ItemRules, width: int, excluded: Csr, user_segments: Csr) -> "Screen":
        return cls(
            items,
            CsrArrays.of(excluded, False),
            CsrArrays.of(user_segments, False),
            np.zeros(width, bool),
            np.zeros(items.segment_count, bool),
            np.zeros(items.segment_count, np.int64),
            np.zeros(items.group_count, np.int64),
        )

    @classmethod
    def without_rules(cls, width: int, excluded: Csr) -> "Screen":
        return cls.of(NO_RULES, width, excluded, empty(len(excluded)))


@inlined
def mark_user(screen: Screen, user: int, marked: bool) -> None:
    """Set the scratch arrays for this user, or with False clear them again."""
    excluded, segments = screen.excluded, screen.user_segments
    for entry in range(excluded.indptr[user], excluded.indptr[user + 1]):
        screen.is_excluded[np.uint32(excluded.indices[unsigned(entry)])] = marked
    for entry in range(segments.indptr[user], segments.indptr[user + 1]):
        screen.is_member[segments.indices[entry]] = marked


@inlined
def admits(screen: Screen, item: int) -> bool:
    """Whether the marked user may get this item, leaving aside the limit on its group."""
    segments = screen.items.segments
    shares_one = len(segments.indptr) == 0
    if not shares_one:
        for entry in range(segments.indptr[item], segments.indptr[item + 1]):
            shares_one |= screen.is_member[segments.indices[entry]]
    return shares_one and not screen.is_excluded[unsigned(item)]


@inlined
def take_group_place(screen: Screen, item: int) -> bool:
    """Count the item towards its group's limit. False if the group is already full."""
    group = screen.items.groups[item] if len(screen.items.groups) else -1
    has_room = group < 0 or screen.on_list[group] < screen.items.most_per_group
    if group >= 0 and has_room:
        screen.on_list[group] += 1
    return has_room


@inlined
def free_group_places(screen: Screen, top: Top, user: int) -> None:
    for place in range(top.found[user] if len(screen.items.groups) else 0):
        screen.on_list[max(screen.items.groups[top.labels[user, place]], 0)] = 0


@kernel
def merge_within_groups(pool: Pool, waiting: int, top: Top, user: int, screen: Screen) -> None:
    """Merge the waiting candidates into a list, passing over those whose group is full.

    This gives what ranking every item first would give. An item that is passed over has enough
    better ones of its group ahead of it, and later candidates can only replace those by better.
    """
    n = top.labels.shape[1]
    needed = waiting + n if len(screen.items.groups) else n
    listed = 0
    for position in range(sort_with_row(pool, waiting, top, user, needed)):
        at = pool.order[position]
        if listed < n and take_group_place(screen, pool.labels[at]):
            place_in_row(pool, at, top, user, listed)
            listed += 1
    top.found[user] = listed
    free_group_places(screen, top, user)
