"""Tunes Spark's ALS on validation rows, then measures it once on a test file.

Arguments: TRAIN TEST CUTOFF RESULTS. Every fit's metrics are kept in the JSON file RESULTS, and
are not computed again. The validation rows come from TRAIN: each user's latest row where it has a
timestamp, and otherwise a random fifth.
"""

import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pyspark.ml.recommendation import ALS
from pyspark.sql import DataFrame, SparkSession

VALIDATION_USERS = 5_000
USERS_AT_ONCE = 500


class Setting(NamedTuple):
    rank: int
    regParam: float
    alpha: float


def read(path: str) -> pd.DataFrame:
    rows = pd.read_csv(path) if path.endswith(".csv") else pd.read_parquet(path)
    return rows.rename(columns={"user_id": "user", "item_id": "item"})


def validation_split(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    random = np.random.default_rng(0)
    if "timestamp" in rows:
        held = rows.timestamp == rows.groupby("user").timestamp.transform("max")
    else:
        held = random.random(len(rows)) < 0.2
    sampled = random.permutation(rows.user[held].unique())[:VALIDATION_USERS]
    return rows[~held], rows[held & rows.user.isin(sampled)]


def factors(table: DataFrame) -> tuple[pd.Index, np.ndarray]:
    rows: pd.DataFrame = table.toPandas()
    return pd.Index(rows["id"]), np.stack(rows["features"]).astype(np.float32)


def measured(setting: Setting, train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    """Ranks the whole catalogue without the seen items. A user unknown to ALS is a miss."""
    spark = (
        SparkSession.builder.master(os.environ.get("SPARKCF_ALS_MASTER", "local[*]"))
        .config("spark.driver.memory", "3g")
        .config("spark.sql.execution.arrow.pyspark.enabled", "true")
        .config("spark.ui.enabled", "false")
        .getOrCreate()
    )
    als = ALS(implicitPrefs=True, numUserBlocks=2, numItemBlocks=2, seed=0)
    played = spark.createDataFrame(train[["user", "item"]].assign(rating=1.0))
    model = als.setParams(**setting._asdict()).fit(played)
    users, user_factors = factors(model.userFactors)
    items, item_factors = factors(model.itemFactors)
    seen = train.assign(item=items.get_indexer(train.item)).groupby("user").item.agg(list)
    relevant = test.groupby("user").item.agg(list)
    known = relevant.index.intersection(users)
    discounts, totals = 1 / np.log2(np.arange(cutoff) + 2), np.zeros(3)
    for first in range(0, len(known), USERS_AT_ONCE):
        some = known[first : first + USERS_AT_ONCE]
        all_scores = user_factors[users.get_indexer(some)] @ item_factors.T
        for user, scores in zip(some, all_scores, strict=True):
            scores[seen[user]] = -np.inf
            best = np.argpartition(scores, -cutoff)[-cutoff:]
            hits = np.isin(items[best[np.argsort(-scores[best])]], relevant[user])
            count = len(relevant[user])
            totals += hits @ discounts / discounts[:count].sum(), hits.sum() / count, hits.any()
    means = (totals / len(relevant)).tolist()
    return dict(zip(("ndcg", "recall", "hit_rate"), means, strict=True))


def remembered(side: str, setting: Setting) -> dict[str, float]:
    key = f"{side} {setting}"
    if key not in kept:
        kept[key] = measured(setting, *sides[side])
        results.write_text(json.dumps(kept, indent=1))
    return kept[key]


def best_of(*settings: Setting) -> Setting:
    return max(settings, key=lambda setting: remembered("validation", setting)["ndcg"])


training_rows, test_rows = read(sys.argv[1]), read(sys.argv[2])
cutoff, results = int(sys.argv[3]), Path(sys.argv[4])
sides = {"validation": validation_split(training_rows), "test": (training_rows, test_rows)}
kept = json.loads(results.read_text()) if results.exists() else {}

# One setting at a time. regParam follows alpha, because their ratio decides how much is shrunk.
chosen = best_of(*(Setting(64, regularisation, 20) for regularisation in (0.1, 0.5, 2)))
scaled = (Setting(64, round(chosen.regParam * by, 3), chosen.alpha * by) for by in (0.4, 3))
chosen = best_of(chosen, *scaled)
chosen = best_of(chosen, chosen._replace(rank=128))
print(json.dumps({"settings": chosen._asdict(), **remembered("test", chosen)}))
