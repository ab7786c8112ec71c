"""Seeded plays that look like real ones: Zipf popularity inside taste groups."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Shape:
    users: int
    items: int
    draws: float  # mean draws a user; drawing an item twice gives one row
    groups: int
    spread: float = 0.2  # sigma of the log-normal history length
    loyalty: float = 0.7  # share of draws from the user's own group
    zipf: float = 0.96


def items_by_popularity(shape: Shape, seed: int) -> np.ndarray:
    """Item ids by popularity rank. Rank r belongs to group r % groups."""
    return np.random.default_rng(seed).permutation(shape.items)


def generate(shape: Shape, seed: int, users: range | None = None) -> pa.Table:
    """Shuffled rows of user_id, item_id, value. `users` makes a large set piece by piece."""
    users = users or range(shape.users)
    random = np.random.default_rng([seed, users.start])
    mu = np.log(shape.draws) - shape.spread**2 / 2
    lengths = random.lognormal(mu, shape.spread, len(users)).astype(np.int64)
    user = np.repeat(np.arange(len(users)), lengths.clip(1, shape.items // 2))

    def ranks(among: int, count: int) -> np.ndarray:
        weights = np.cumsum(np.arange(1, among + 1) ** -shape.zipf)
        return np.searchsorted(weights, random.random(count) * weights[-1])

    loyal = random.random(len(user)) < shape.loyalty
    group = random.integers(shape.groups, size=len(users))[user[loyal]]
    rank = np.empty(len(user), np.int64)
    rank[loyal] = ranks(shape.items // shape.groups, len(group)) * shape.groups + group
    rank[~loyal] = ranks(shape.items, len(user) - len(group))

    pairs = np.sort(user * shape.items + items_by_popularity(shape, seed)[rank])
    pairs = random.permutation(pairs[np.diff(pairs, prepend=-1) > 0])
    return pa.table(
        {
            "user_id": pairs // shape.items + users.start,
            "item_id": pairs % shape.items,
            "value": np.ceil(random.lognormal(3, 1.5, len(pairs))).astype(np.int64),
        }
    )
