"""Reads the rules of one job, and notes in its record what they matched."""

from typing import Any

import pyarrow as pa

from sparkcf.errors import SettingsError
from sparkcf.models.rule_files import count_listed, rules_from
from sparkcf.models.rules import Rules
from sparkcf.models.store import SavedModel
from sparkcf.pipeline.job import Job
from sparkcf.reading.lookups import read_item_column
from sparkcf.runtime.progress import log


def read_rules(
    job: Job, item_ids: pa.Array, items: Any = None, saved: SavedModel[Any] | None = None
) -> Rules:
    """`items` is the `--items` table. Without it, groups come from the `saved` model."""
    rules = rules_from(job.spark, job.settings.recommend, _groups(job, items, saved))
    for key, counts in count_listed(rules, item_ids).items():
        log.info("recommend.%s lists %d items; the data has %d of them", key, *counts.values())
        job.record[key] = {"location": job.record["settings"]["recommend"][key], **counts}
    return rules


def _groups(job: Job, items: Any, saved: SavedModel[Any] | None) -> pa.Table | None:
    column = job.settings.recommend.group
    if column is None:
        return None
    if items is not None:
        return read_item_column(job.spark, items, job.settings.input, column)
    if saved and saved.description["job"].get("recommend.group") == column:
        return Rules.stored_in(saved.items, {}).groups
    raise SettingsError(
        f"recommend.group is {column!r}, which must be a column of the --items table of `run` or "
        "`recommend`. Give that table, or unset recommend.group and recommend.max_per_group."
    )
