"""The generated data sets."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from sparkcf.cli.synthetic import Shape, generate, items_by_popularity

SHAPES = {
    "warm-up": Shape(users=4_000, items=2_000, draws=61, groups=10),
    "music-2M": Shape(users=40_000, items=18_000, draws=62, groups=40),
    "music-7M": Shape(users=140_000, items=160_000, draws=60, groups=100),
    "music-18M": Shape(users=360_000, items=160_000, draws=60, groups=100),
    "music-180M": Shape(users=3_600_000, items=160_000, draws=60, groups=100),
    "music-10k-users": Shape(users=10_000, items=160_000, draws=60, groups=100),
    "films-16M": Shape(users=138_000, items=27_000, draws=164, groups=20, spread=1.1, loyalty=0.4),
    "skewed": Shape(users=40_000, items=27_000, draws=400, groups=20, spread=1.6, loyalty=0.4),
}
USERS_PER_FILE = 360_000
LAST_DAY = date(2025, 12, 31)


@dataclass(frozen=True)
class Data:
    """Each method returns a folder, which is made on first use."""

    folder: Path
    seed: int
    scale: float = 1.0  # of the users and items

    def path(self, name: str, form: str = "parquet") -> Path:
        """Shuffled rows. `form` is parquet, csv or strings, which is Parquet with text ids."""

        def write(folder: Path) -> None:
            shape = self._shape(name)
            for first in range(0, shape.users, USERS_PER_FILE):
                users = range(first, min(first + USERS_PER_FILE, shape.users))
                _write(generate(shape, self.seed, users), folder / f"part-{first}", form)

        return self._made(name, form, write)

    def daily(self, name: str, days: int) -> Path:
        """The last `days` of a year of plays: a timestamp column, and a partition for each date."""

        def write(folder: Path) -> None:
            year = pq.read_table(self.path(name))
            per_day = len(year) // 365
            for age in range(days):
                day, rows = LAST_DAY - timedelta(age), year.slice(age * per_day, per_day)
                seconds = np.random.default_rng([self.seed, age]).integers(86_400, size=per_day)
                times = pa.array(np.datetime64(day, "s") + seconds, pa.timestamp("s", "UTC"))
                (partition := folder / f"date={day}").mkdir()
                _write(rows.append_column("timestamp", times), partition / "part", "parquet")

        return self._made(name, f"{days}-days", write)

    def attributes(self, name: str) -> Path:
        """Tables for rules: items with their artists, user_segments and item_segments.

        An artist has ten items of one taste group, so that a limit on artists changes the lists.
        A user is in one of four regions, and an item is sold in each region with even chances.
        """

        def write(folder: Path) -> None:
            shape, random = self._shape(name), np.random.default_rng(self.seed)
            items, ranks = items_by_popularity(shape, self.seed), np.arange(shape.items)
            artists = ranks // (10 * shape.groups) * shape.groups + ranks % shape.groups
            sold, regions = np.nonzero(random.random((shape.items, 4)) < 0.5)
            users = np.arange(shape.users)
            tables: dict[str, dict[str, np.ndarray]] = {
                "items": {"item_id": items, "name": items.astype(str), "artist": artists},
                "user_segments": {"user_id": users, "segment": users % 4},
                "item_segments": {"item_id": sold, "segment": regions},
            }
            for table, columns in tables.items():
                _write(pa.table(columns), folder / table, "parquet")

        return self._made(name, "attributes", write)

    def _shape(self, name: str) -> Shape:
        shape = SHAPES[name]
        users, items = (max(round(size * self.scale), 500) for size in (shape.users, shape.items))
        return replace(shape, users=users, items=items)

    def _made(self, name: str, form: str, write: Callable[[Path], None]) -> Path:
        """Written under another name first, so that an interrupted set is never taken as whole."""
        scaled = "" if self.scale == 1 else f"-times-{self.scale:g}"
        target = self.folder / f"{name}-{self.seed}-{form}{scaled}"
        if not target.exists():
            partial = target.with_name(f"partial-{target.name}")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            write(partial)
            partial.rename(target)
        return target


def _write(rows: pa.Table, stem: Path, form: str) -> None:
    if form == "csv":
        csv.write_csv(rows, stem.with_suffix(".csv"))
        return
    if form == "strings":
        for position, prefix in enumerate(("user-", "artist-")):
            ids = pc.binary_join_element_wise(prefix, rows[position].cast(pa.string()), "")
            rows = rows.set_column(position, rows.column_names[position], ids)
    pq.write_table(rows, stem.with_suffix(".parquet"))
