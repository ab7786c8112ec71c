"""Uses the Python API through Spark Connect, and saves what it sees. See test_connect.py."""

import sys

import pandas as pd
from pyarrow import parquet
from pyspark.sql import SparkSession

from sparkcf import ItemKNN, ItemModel, UserKNN
from sparkcf.publishing import layout

if __name__ == "__main__":
    address, source = sys.argv[1:]
    spark = SparkSession.builder.remote(address).getOrCreate()
    plays = spark.createDataFrame(pd.read_csv(source))
    loaded = ItemModel.load(spark, "table:music")
    frames = {f"loaded.{layout.ITEM_RECOMMENDATIONS}": loaded.recommend(plays)}
    for model in (ItemKNN().fit(plays), UserKNN().fit(plays)):
        lists = f"{model.family}_based_recommendations"
        frames[f"fitted.{model.family}_neighbours"] = model.neighbours
        frames[f"fitted.{lists}"] = model.recommend(plays, n=20)
        for table in (f"music.{model.family}_neighbours", f"music.{lists}", f"today.{lists}"):
            frames[table] = spark.table(f"{table}_latest").drop("run_date")
    frames |= {table: spark.table(table) for table in ("music.evaluation", "music.sparkcf_runs")}
    for name, frame in frames.items():
        parquet.write_table(frame.toArrow(), name)
    spark.stop()
