"""The rules that shape recommendation lists, for both models and for `Recommender`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkcf.errors import InputError
from sparkcf.kernels.lists import Fillers, backfill
from sparkcf.kernels.screen import NO_RULES, ItemRules, Screen
from sparkcf.kernels.selection import Top
from sparkcf.kernels.sparse import Csr, CsrArrays, grouped, one_per_row, united
from sparkcf.matrix.user_block import UserBlock
from sparkcf.models.catalogue import Catalogue
from sparkcf.reading.ids import distinct, positions, taken


@dataclass(frozen=True)
class Rules:
    """The `recommend.*` settings, with their files read. They go by id, and so fit any model."""

    n: int = 20
    backfill: bool = True
    allow_seen: bool = False
    deny: pa.Array | None = None
    allow: pa.Array | None = None
    groups: pa.Table | None = None  # item_id, value
    max_per_group: int | None = None
    item_segments: pa.Table | None = None  # item_id, segment

    def listed(self, item_ids: pa.Array) -> np.ndarray:
        """For each item, whether the deny and allow lists let it be published."""
        permitted = np.ones(len(item_ids), bool)
        if self.allow is not None:
            permitted &= positions(item_ids, self.allow) >= 0
        if self.deny is not None:
            permitted &= positions(item_ids, self.deny) < 0
        return permitted

    def group_of(self, item_ids: pa.Array) -> pa.Array:
        """Each item's group, or null."""
        assert self.groups is not None
        owners, groups = (column.combine_chunks() for column in self.groups.columns)
        return taken(groups, positions(item_ids, owners))

    def segments_of(self, item_ids: pa.Array) -> tuple[pa.Array, Csr]:
        """The sorted names of the segments, and a matrix of items by segments."""
        assert self.item_segments is not None
        owners, segments = (column.combine_chunks() for column in self.item_segments.columns)
        names, rows = distinct([segments.drop_null()]), positions(owners, item_ids)
        columns = positions(segments, names)
        known = (rows >= 0) & (columns >= 0)
        return names, grouped(rows[known], len(item_ids), columns[known], None)

    def added_to(self, items: pa.Table) -> pa.Table:
        """A saved model's items, with columns for what the rules say of each."""
        ids = items["item_id"].combine_chunks()
        items = items.append_column("permitted", [self.listed(ids)])
        if self.groups is not None:
            items = items.append_column("group", self.group_of(ids))
        if self.item_segments is not None:
            names, segments = self.segments_of(ids)
            offsets = segments.indptr.astype(np.int32)
            lists = pa.ListArray.from_arrays(offsets, names.take(segments.indices))
            items = items.append_column("segments", lists)
        return items

    @classmethod
    def stored_in(cls, items: pa.Table, job: Mapping[str, Any]) -> "Rules":
        """The reverse of `added_to`. `job` is the settings of the run that saved the items."""
        simple = ("n", "backfill", "allow_seen", "max_per_group")
        rules = {key: job[f"recommend.{key}"] for key in simple if f"recommend.{key}" in job}
        ids = items["item_id"].combine_chunks()
        if "permitted" in items.column_names:
            denied = ids.filter(pc.invert(items["permitted"].combine_chunks()))
            rules["deny"] = denied if len(denied) else None
        if "group" in items.column_names:
            rules["groups"] = items.select(["item_id", "group"])
        if "segments" in items.column_names:
            lists = items["segments"].combine_chunks()
            owners = ids.take(pc.list_parent_indices(lists))
            rules["item_segments"] = pa.table({"item_id": owners, "segment": lists.flatten()})
        return cls(**rules)


class Lists(NamedTuple):
    """The recommendations for a block of users."""

    users: UserBlock
    top: Top  # labels are the model's columns; a NaN score marks backfill
    reasons: np.ndarray | None  # like top.labels; -1 for none


@dataclass(frozen=True)
class ListRequest:
    """The rules as arrays over one model's columns, as tasks apply them to one history."""

    n: int
    allow_seen: bool
    permitted: np.ndarray
    item_rules: ItemRules
    fillers: Fillers
    column_of: np.ndarray  # the model's column for each of the history's items
    segment_of: np.ndarray | None  # the same for the history's segments

    @classmethod
    def of(
        cls, rules: Rules, catalogue: Catalogue, item_ids: pa.Array, segment_ids: pa.Array | None
    ) -> "ListRequest":
        """`item_ids` and `segment_ids` are what the history's columns stand for."""
        if (rules.item_segments is None) != (segment_ids is None):
            raise InputError("Segments need both user_segments and item_segments. Give both.")
        width, permitted = len(catalogue), rules.listed(catalogue.ids) & (catalogue.listeners > 0)
        groups, group_count, most = NO_RULES.groups, 0, rules.max_per_group or 0
        room = int(permitted.sum())
        if rules.groups is not None and most:
            coded = rules.group_of(catalogue.ids).dictionary_encode()
            groups = coded.indices.fill_null(-1).to_numpy().astype(np.int32)
            group_count, most = len(coded.dictionary) + 1, min(most, width)
            sizes = np.bincount(groups[permitted & (groups >= 0)])
            room -= int(np.maximum(sizes - most, 0).sum())

        # Without segments, every item and every user is in one.
        segments, segment_count, segment_of = one_per_row(np.zeros(width, np.int32)), 1, None
        if segment_ids is not None:
            names, segments = rules.segments_of(catalogue.ids)
            segment_count, segment_of = len(names), positions(segment_ids, names)
        popular = np.argsort(-catalogue.listeners, kind="stable").astype(np.int32)
        popular = popular[permitted[popular] & rules.backfill]
        by_segment = segments.take(popular).transposed(segment_count)

        checked = NO_RULES.segments if segment_of is None else CsrArrays.of(segments, False)
        return cls(
            min(rules.n, max(room, 1)),
            rules.allow_seen,
            permitted,
            ItemRules(groups, group_count, most, checked, segment_count),
            Fillers(popular, CsrArrays.of(by_segment, False)),
            catalogue.columns_of(item_ids),
            segment_of,
        )

    def screen(self, users: UserBlock) -> Screen:
        """The rules for one block of users."""
        excluded = users.blocked if self.allow_seen else users.plays
        if users.blocked.nnz and not self.allow_seen:
            excluded = united(excluded, users.blocked)
        excluded = excluded.with_data(None).relabelled(self.column_of)
        if self.segment_of is None or users.segments is None:
            segments = Csr(np.arange(len(users) + 1), np.zeros(len(users), np.int32))
        else:
            segments = users.segments.relabelled(self.segment_of)
        return Screen.of(self.item_rules, len(self.permitted), excluded, segments)

    def finished(
        self, users: UserBlock, top: Top, screen: Screen, reasons: np.ndarray | None = None
    ) -> Lists:
        """The model's lists, backfilled where they are short."""
        backfill(top, self.fillers, screen)
        return Lists(users, top, reasons)
