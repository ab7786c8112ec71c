"""Cuts the item-by-item matrix into tiles of about equal work, one for each task.

Most items are put in groups, and one task compares a group with all targets. An item that alone
has more than half a task's work would be a straggler, and its task would be sent most of the
plays. Such heavy items have their targets cut into ranges, and the window merges their lists:

                    targets
                  0     1     2
    heavy items [ t0 |  t1 |  t2 ]     t1 is sent the listeners of the heavy items,
    group       [       t3       ]     and of their plays only those in range 1
    group       [       t4       ]
"""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np

from sparkcf.matrix.planning import assign_tasks


class Tile(NamedTuple):
    group: int
    target_range: int | None  # None for all targets


@dataclass(frozen=True)
class TilePlan:
    tiles: list[Tile]  # task t computes tiles[t]
    group_of: np.ndarray  # for each item, or -1 where it has no listeners
    range_of: np.ndarray  # for each item as a target

    @classmethod
    def of(cls, work: np.ndarray, listeners: np.ndarray, tasks: int) -> "TilePlan":
        """`work` estimates what each item's whole row costs. The plan has about `tasks` tiles."""
        share = max(work.sum() / tasks, 1)
        # A task's targets may have as many entries as it has work. If all fit, nothing is split.
        ranges = min(ceil(listeners.sum() / share), tasks)
        heavy = (work > share / 2) & (ranges > 1)
        light = (listeners > 0) & ~heavy
        heavy_groups = ceil(work[heavy].sum() / share / max(ranges, 1))
        light_groups = max(round(work[light].sum() / share), 1)

        group_of = np.full(len(work), -1, np.int32)
        if heavy_groups:
            group_of[heavy] = assign_tasks(work[heavy], heavy_groups)
        group_of[light] = heavy_groups + assign_tasks(work[light], light_groups)
        tiles = [Tile(group, part) for group in range(heavy_groups) for part in range(ranges)]
        tiles += [Tile(heavy_groups + group, None) for group in range(light_groups)]
        range_of = assign_tasks(listeners, ranges) if heavy_groups else np.empty(0, np.int32)
        return cls(tiles, group_of, range_of)

    @property
    def group_count(self) -> int:
        return self.tiles[-1].group + 1

    @property
    def is_split(self) -> bool:
        """Whether some item's neighbours are found by more than one task."""
        return self.tiles[0].target_range is not None

    def items(self, tile: Tile) -> np.ndarray:
        return np.flatnonzero(self.group_of == tile.group).astype(np.int32)

    def targets(self, tile: Tile) -> np.ndarray:
        """For each item, whether it is a target of the tile."""
        if tile.target_range is None:
            return self.group_of >= 0
        return self.range_of == tile.target_range
