"""Small output folders, laid out as release 0.1.0 published them unless a test says more."""

import json
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sparkcf.publishing import layout

DAY = date(2024, 5, 2)
DAY_BEFORE = date(2024, 5, 1)
SCRIPT = "<script>window.ran = true</script>"

# id, name, listeners
ITEMS = [
    (1, "The Beatles", 40),
    (2, "Björk", 30),
    (3, "+44", 12),
    (4, SCRIPT, 8),
    (5, "Nirvana", 1),
    (6, "Nirvana", 7),
    (7, None, 1),
    (8, "[red]:smile:\x1b[2J", 1),
]
TABLES = {
    layout.ITEM_NEIGHBOURS: (
        ["item_id", "neighbour_id", "similarity", "support", "rank"],
        [
            (1, 2, 0.75, 26, 1),
            (1, 4, 0.5, 8, 2),
            (1, 8, 0.125, 1, 3),
            (2, 1, 0.75, 26, 1),
            (3, 7, 0.25, 1, 1),
            (4, 1, 0.5, 8, 1),
            (5, 3, 0.3, 1, 1),
            (6, 2, 0.4, 6, 1),
        ],
    ),
    layout.USER_NEIGHBOURS: (
        ["user_id", "neighbour_id", "similarity", "support", "rank"],
        [(10, 20, 0.625, 2, 1), (20, 10, 0.625, 2, 1)],
    ),
    layout.ITEM_RECOMMENDATIONS: (
        ["user_id", "item_id", "score", "rank", "source", "because_item_id"],
        [
            (10, 4, 0.9, 1, "model", 1),
            (10, 3, None, 2, "popular", None),
            (20, 5, 0.7, 1, "model", 3),
            (20, 4, 0.2, 2, "model", 1),
            (30, 1, None, 1, "popular", None),
        ],
    ),
    layout.USER_RECOMMENDATIONS: (
        ["user_id", "item_id", "score", "rank", "source"],
        [(10, 3, 1.5, 1, "model"), (20, 6, 2.5, 1, "model")],
    ),
}
# user: {row in ITEMS: value}
HISTORIES = {10: {0: 5, 1: 1200}, 20: {0: 1, 1: 2, 2: 3}, 30: {}}


def write_files(folder, names, rows):
    """Two files with interleaved keys, and row groups so small that one list spans several."""
    folder.mkdir(parents=True, exist_ok=True)
    table = pa.table([[row[i] for row in rows] for i in range(len(names))], names=names)
    keys = sorted({row[0] for row in rows})
    for part in range(2):
        mine = pa.array([row[0] in keys[part::2] for row in rows], pa.bool_())
        pq.write_table(table.filter(mine), folder / f"part-{part}.parquet", row_group_size=2)
    (folder / "_SUCCESS").touch()


def publish(out, day=DAY, items=ITEMS, tables=TABLES, histories=HISTORIES, **record):
    for name, (columns, rows) in tables.items():
        write_files(out / layout.partition(name, day), columns, rows)
    history = out / layout.partition(layout.HISTORY, day)
    history.mkdir(parents=True, exist_ok=True)
    ids, names, listeners = zip(*items, strict=True)
    catalogue = {"item_id": ids, "name": pa.array(names, pa.string()), "listeners": listeners}
    pq.write_table(pa.table(catalogue), history / "items.parquet")
    model = out / layout.partition(f"{layout.MODELS}/item", day)
    model.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(catalogue), model / "items.parquet")
    if histories:
        packed = [
            (user, np.array(list(h), "<i4").tobytes(), np.array([*h.values()], "<f4").tobytes())
            for user, h in histories.items()
        ]
        write_files(history / "users", ["user_id", "items", "values"], packed)
    defaults = {
        "command": "run",
        "models": ["item", "user"],
        "package_version": "0.1.0",
        "spark_version": "4.0.0",
        "started_at": f"{day}T03:00:00+00:00",
        "finished_at": f"{day}T03:00:09+00:00",
        "settings": {"item": {"neighbours": 3}, "recommend": {"n": 2}},
        "input": {
            "location": "plays.csv",
            "rows_read": 107,
            "rows_used": 104,
            "rows_filtered": 2,
            "rows_rejected": 1,
            "users": 50,
            "items": len(items),
            "entries": 100,
            "users_by_length": [[1, 20], [2, 10], [3, 20]],
        },
        "tables": {name: {"rows": len(rows)} for name, (_, rows) in tables.items()},
        "stages": [{"name": "read", "seconds": 2.5}, {"name": "score", "seconds": 6.5}],
    }
    _write_record(out / layout.record_path(day), defaults | record)
    return out


def publish_evaluation(out, day=DAY, ndcg=0.25, more=(), **extra):
    names = ("model", "metric", "cutoff", "value", "low", "high", "users")
    results = [
        ("popular", "ndcg", 10, 0.08, 0.07, 0.09, 45),
        ("item", "ndcg", 10, ndcg, ndcg - 0.01, ndcg + 0.01, 45),
        ("item", "coverage", 10, 0.5, None, None, 45),
        ("user", "rmse", None, 0.9, None, None, 40),
        ("item", "rmse", None, None, None, None, 0),
        *more,
    ]
    record = {
        "input": {"location": "plays.csv"},
        "settings": {"evaluate": {"split": "fraction"}},
        "results": [dict(zip(names, result, strict=True)) for result in results],
    }
    _write_record(out / layout.record_path(day, evaluation=True), record | extra)
    return out


def with_rows(name, rows):
    return {name: (TABLES[name][0], rows)}


def _write_record(path, record):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"format_version": 1} | record))
