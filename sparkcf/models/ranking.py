"""The window function that ranks neighbours and cuts them to the published top k."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from sparkcf.kernels.selection import NOISE
from sparkcf.matrix.planning import Tiling

ROWS_PER_FILE = 8_000_000  # about 150 MB


def top_neighbours(
    candidates: DataFrame, k: int, signed: bool, tiling: Tiling, rows: int
) -> DataFrame:
    """Each key's k best candidates with their rank, sorted by key and rank.

    `candidates` has the key, neighbour_id, similarity, support and perhaps names, and about
    `rows` rows. One key's candidates may come from several tasks, each with its own best k.
    Noise is relative, so similarities are compared on a logarithmic scale. `signed` says that they
    are sums of either sign, whose noise near zero is absolute, as it is on the scale of asinh.
    """
    key, similarity = candidates.columns[0], F.col("similarity")
    # Similarities that differ only by floating-point noise are ties, and go by id. Rounding would
    # not do, because two such values can fall on either side of a rounding step. So a candidate's
    # level is the number of others that beat it by more than the noise.
    in_noise_units = (F.asinh if signed else F.log)(similarity) / NOISE
    better = Window.partitionBy(key).orderBy(-in_noise_units)
    clearly_better = better.rangeBetween(Window.unboundedPreceding, -1)
    by_rank = Window.partitionBy(key).orderBy("level", "neighbour_id")
    return (
        candidates.repartition(tiling.tasks(rows, ROWS_PER_FILE), key)
        .withColumn("level", F.count("*").over(clearly_better))
        .withColumn("rank", F.row_number().over(by_rank))
        .where(F.col("rank") <= k)
        .select(*candidates.columns[:4], "rank", *candidates.columns[4:])
    )
