"""Reads the rules that the `recommend.*` settings name."""

import pyarrow as pa
from pyspark.sql import SparkSession

from sparkcf.models.rules import Rules
from sparkcf.reading.ids import count_known
from sparkcf.reading.lookups import read_item_ids, read_item_segments
from sparkcf.settings.job import RecommendSettings


def rules_from(spark: SparkSession, settings: RecommendSettings, groups: pa.Table | None) -> Rules:
    """The rules about items. Those about users are side tables of the pivot."""
    segments = settings.item_segments
    return Rules(
        settings.n,
        settings.backfill,
        settings.allow_seen,
        read_item_ids(spark, settings.deny) if settings.deny else None,
        read_item_ids(spark, settings.allow) if settings.allow else None,
        groups,
        settings.max_per_group,
        read_item_segments(spark, segments) if segments else None,
    )


def count_listed(rules: Rules, item_ids: pa.Array) -> dict[str, dict[str, int]]:
    """How many items each rule lists, and how many the data has. Warns where it has none."""
    tables = {"group": rules.groups, "item_segments": rules.item_segments}
    lists = {"deny": rules.deny, "allow": rules.allow}
    lists |= {key: table["item_id"].unique() for key, table in tables.items() if table is not None}
    return {
        key: {"items": len(ids), "known": count_known(f"recommend.{key}", ids, item_ids)}
        for key, ids in lists.items()
        if ids is not None
    }
