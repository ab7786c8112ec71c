"""The generated data sets."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from sparkcf.cli.synthetic import Shape, generate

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


@dataclass(frozen=True)
class Data:
    folder: Path
    seed: int

    def path(self, name: str, form: str = "parquet") -> Path:
        """A folder of shuffled rows, made on first use. `form` is parquet, csv or strings."""
        target = self.folder / f"{name}-{self.seed}-{form}"
        if not target.exists():
            partial, shape = target.with_name("partial"), SHAPES[name]
            partial.mkdir(parents=True, exist_ok=True)
            for leftover in partial.iterdir():
                leftover.unlink()
            for first in range(0, shape.users, USERS_PER_FILE):
                users = range(first, min(first + USERS_PER_FILE, shape.users))
                _write(generate(shape, self.seed, users), partial / f"part-{first}", form)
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
