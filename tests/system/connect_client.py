"""Fits and recommends through Spark Connect, in a process with no JVM. See test_connect.py."""

import sys

import pandas as pd
from pyarrow import parquet
from pyspark.sql import SparkSession

from sparkcf import ItemKNN, UserKNN
from sparkcf.publishing import layout

if __name__ == "__main__":
    address, source = sys.argv[1:]
    spark = SparkSession.builder.remote(address).getOrCreate()
    plays = spark.createDataFrame(pd.read_csv(source))
    for model, neighbours, recommendations in (
        (ItemKNN().fit(plays), layout.ITEM_NEIGHBOURS, layout.ITEM_RECOMMENDATIONS),
        (UserKNN().fit(plays), layout.USER_NEIGHBOURS, layout.USER_RECOMMENDATIONS),
    ):
        parquet.write_table(model.neighbours.toArrow(), neighbours)
        parquet.write_table(model.recommend(plays, n=20).toArrow(), recommendations)
    spark.stop()
