"""Recommends for one 50-item history at a time: LIBRARY INPUT MODEL.

For sparkcf, MODEL is a run's output. implicit is fitted on INPUT and saved in MODEL first. Its
histories are made into sparse rows before the clock starts; sparkcf's are plain dictionaries.
"""

import json
import os
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

HISTORIES, HISTORY_LENGTH, WARM_UP_CALLS = 5_000, 50, 100
NEIGHBOURS, N = 100, 10
Recommend = Callable[[Any], Any]


def with_sparkcf(histories: list[list[int]]) -> tuple[Callable[[], Recommend], list[Any]]:
    """A function that loads the model, and each history as the loaded model takes it."""
    from sparkcf import Recommender

    def load() -> Recommend:
        recommender = Recommender.load(model_folder)
        return lambda history: recommender.recommend(history, n=N)

    return load, [dict.fromkeys(items, 1.0) for items in histories]


def with_implicit(histories: list[list[int]]) -> tuple[Callable[[], Recommend], list[Any]]:
    from implicit.nearest_neighbours import CosineRecommender
    from scipy import sparse

    plays = sparse.csr_matrix((np.ones(len(rows)), (rows.user_id, rows.item_id)))
    fitted = CosineRecommender(K=NEIGHBOURS + 1, num_threads=os.cpu_count())
    fitted.fit(plays, show_progress=False)
    fitted.save(f"{model_folder}/model.npz")

    def load() -> Recommend:
        model = CosineRecommender.load(f"{model_folder}/model.npz")
        return lambda history: model.recommend(0, history, N=N)

    shape = (1, plays.shape[1])
    return load, [
        sparse.csr_matrix((np.ones(len(items)), sorted(items), [0, len(items)]), shape)
        for items in histories
    ]


def seconds_of(request: Any) -> float:
    started = perf_counter()
    recommend(request)
    return perf_counter() - started


library, source, model_folder = sys.argv[1:]
rows = pd.read_parquet(source, columns=["user_id", "item_id"])
lengths = rows.groupby("user_id").size()
users = lengths.index[lengths >= HISTORY_LENGTH][:HISTORIES]
if users.empty:
    sys.exit(f"No user of {source} has {HISTORY_LENGTH} items. Raise --scale.")
chosen = rows[rows.user_id.isin(users)].groupby("user_id").item_id.agg(list)
prepare = {"sparkcf": with_sparkcf, "implicit": with_implicit}[library]
load, requests = prepare([items[:HISTORY_LENGTH] for items in chosen])

started = perf_counter()
recommend = load()
load_seconds = perf_counter() - started
warm_up = [seconds_of(request) for request in requests[:WARM_UP_CALLS]]
times = [seconds_of(request) for request in requests]
median, slow = np.percentile(times, [50, 99]) * 1000
figures = {"seconds": sum(times), "load_seconds": load_seconds, "first_call_seconds": warm_up[0]}
figures |= {"median_ms": median, "p99_ms": slow, "calls": len(times)}
print(json.dumps({name: round(value, 3) for name, value in figures.items()}))
