"""sparkcf's kernels without Spark, on a matrix in memory, a thread for each core: INPUT."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from time import perf_counter

import numpy as np
import pyarrow.parquet as pq

from sparkcf.kernels.screen import Screen
from sparkcf.kernels.similarity import Similarity
from sparkcf.kernels.sparse import Csr, grouped
from sparkcf.kernels.weighting import Corpus
from sparkcf.matrix.planning import assign_tasks, even_edges
from sparkcf.models.item.comparison import Comparison, Search
from sparkcf.models.item.rows import ItemRows, together
from sparkcf.models.item.scoring import CandidateBlock, ItemScorer
from sparkcf.settings.job import EngineSettings
from sparkcf.settings.models import ItemSettings

THREADS = os.cpu_count() or 1
SETTINGS, BLOCK_SIZE = ItemSettings(neighbours=100), EngineSettings().block_size


def fit_and_recommend(plays: Csr, width: int) -> ItemRows:
    listeners = plays.column_counts(width)
    corpus, masses = Corpus(listeners, listeners, len(plays)), listeners.astype(float)
    comparison = Comparison(Similarity("cosine"), "binary", corpus)
    scorer = ItemScorer(SETTINGS, corpus, 1.0, None)
    search = Search(SETTINGS.neighbours, 0, listeners > 0, BLOCK_SIZE)

    def nearest(share: int) -> ItemRows:
        items = np.flatnonzero(assign_tasks(listeners, THREADS) == share)
        return comparison.nearest(items, listeners > 0, lambda: [plays], masses, search).scored

    def recommend(users: Csr) -> None:
        scorer.best(
            users, [CandidateBlock(weights, scorer)], Screen.without_rules(width, users), 10
        )

    with ThreadPoolExecutor(THREADS) as pool:
        weights = together(list(pool.map(nearest, range(THREADS))))
        shares = (plays.between(*edge) for edge in pairwise(even_edges(plays.lengths, THREADS)))
        list(pool.map(recommend, shares))
    return weights


rows = pq.read_table(sys.argv[1], columns=["user_id", "item_id"])
users, items = (column.to_numpy().astype(np.int32) for column in rows.columns)
matrix = grouped(items, items.max() + 1, users, None).transposed(users.max() + 1)
fit_and_recommend(matrix.between(0, 100), items.max() + 1)  # loads the compiled kernels
started = perf_counter()
found = fit_and_recommend(matrix, items.max() + 1)
seconds = perf_counter() - started
checksum = found.matrix.keep_rows(found.items < 1000).data_or_ones.sum()
print(json.dumps({"seconds": seconds, "checksum": checksum}))
