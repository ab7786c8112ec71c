"""Reads and pivots the inputs of one job, and notes their counts in its record."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from sparkcf.errors import InputError
from sparkcf.matrix.filters import Filtered, filtered
from sparkcf.matrix.inputs import tiling_for
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.pivot import Layer, pivot
from sparkcf.matrix.scan import Scan, all_scanned
from sparkcf.matrix.stats import MatrixStats
from sparkcf.publishing.locations import CATALOG_PREFIX, is_catalog
from sparkcf.reading.ids import count_known, positions
from sparkcf.reading.listing import readable_path
from sparkcf.reading.lookups import read_names
from sparkcf.reading.opening import open_pairs, open_source, open_user_segments, open_users
from sparkcf.reading.request import Locations, each_location
from sparkcf.reading.source import Source
from sparkcf.reading.status import FILTERED, Status
from sparkcf.runtime.progress import log
from sparkcf.runtime.spark_errors import JVM_ERRORS
from sparkcf.settings.job import Settings

_FILTER_NAMES = {
    Status.ZERO: "zero",
    Status.AFTER_RUN_DATE: "run_date",
    Status.OUTSIDE_WINDOW: "time",
    Status.UNWANTED: "input.where",
    Status.MISSING: "input.missing",
}


class Inputs:
    """The inputs of one job. `on_exit` takes what must be freed when the job ends."""

    def __init__(
        self,
        spark: SparkSession,
        settings: Settings,
        run_date: date,
        record: dict[str, Any],
        on_exit: Callable[[Callable[[], object]], None],
    ) -> None:
        self.spark, self.settings, self.run_date = spark, settings, run_date
        self.record, self.on_exit = record, on_exit
        # "long" or "string" for "user" and "item", if the output has earlier dates to agree with.
        self.published_id_types: dict[str, str] = {}
        self._names: tuple[str, pa.Array] | None = None  # the `--items` table and its ids
        self._fitted_items: pa.Array | None = None
        self._with_bad_rows: list[Source] = []

    def source(
        self, location: Locations, keep_time: bool = False, until_run_date: bool = True
    ) -> Source:
        """Open plays under the `input.*` settings. `keep_time` takes their times to the blocks."""
        settings = self.settings.input
        return open_source(self.spark, location, settings, self.run_date, keep_time, until_run_date)

    def rule_sources(self) -> dict[Layer, Source]:
        """Open the rules' tables of users, as layers for `pivoted`."""
        rules = self.settings.recommend
        sources: dict[Layer, Source] = {}
        if rules.blocks:
            sources["blocked"] = open_pairs(self.spark, rules.blocks)
        if rules.users:
            sources["wanted"] = open_users(self.spark, rules.users)
        if rules.user_segments:
            sources["segments"] = open_user_segments(self.spark, rules.user_segments)
        return sources

    def pivoted(
        self, role: str, sources: Mapping[Layer, Source], **options: Any
    ) -> InteractionMatrix:
        """Scan and pivot, and note the counts in the record under `role`."""
        tiling = tiling_for(self.spark, self.settings.engine)
        own = replace(sources["plays"], published_id_types=self.published_id_types)
        options.setdefault("model_items", self._fitted_items)
        with all_scanned({**sources, "plays": own}, tiling.pivot_rows) as scans:
            for layer, scan in scans.items():
                self._note_rows(role if layer == "plays" else layer, scan.source)
            plays = pivot(scans, self.settings.input.kind == "ratings", tiling, **options)
        self.on_exit(plays.unpersist)
        self._fitted_items, source = plays.item_ids, scans["plays"].source
        ids = source.described_ids(plays.stats.users, plays.stats.items)
        log.info("The %s has %s, and %s entries", role, ids, f"{plays.stats.nnz:,}")
        self._note_shape(role, plays.stats, plays.stats.items)
        if role == "input":
            known = options["model_items"]
            self._match_names(scans["plays"], plays.item_ids if known is None else known)
        return plays

    def filtered(self, plays: InteractionMatrix) -> Filtered:
        """Apply the `filter.*` settings, and note in the record what each removed."""
        result = filtered(plays, self.settings.filter)
        self.on_exit(result.unpersist)
        counts = self.record["input"]
        counts["filtered_by"] |= result.rows_removed
        for setting, rows in result.rows_removed.items():
            log.info("%s removed %s rows", setting, f"{rows:,}")
            if counts["layout"] == "long":  # a wide table loses cells, not rows
                counts["rows_used"] -= rows
                counts["rows_filtered"] += rows
        if result.rows_removed:
            stats = result.training.stats
            log.info(
                "Filtered, it has %s users, %s items and %s entries",
                *(f"{count:,}" for count in (stats.users, result.items, stats.nnz)),
            )
            self._note_shape("input", stats, result.items)
        return result

    def names(self, location: Locations | None) -> pa.Table | None:
        """item_id and name from the `--items` table, if there is one and it has names."""
        if location is None or (isinstance(location, str) and not location):
            return None
        names = read_names(self.spark, location, self.settings.input, self.settings.recommend.group)
        if names is not None:
            name = location if isinstance(location, str) else "The table of items"
            self._names = name, names["item_id"].combine_chunks()
        return names

    def rejected_rows(self) -> DataFrame | None:
        """file, reason and row for every bad row that was tolerated, or None without any."""
        frames = [source.rejected_rows() for source in self._with_bad_rows]
        return reduce(lambda a, b: a.union(b), frames).repartition(1) if frames else None

    def paths(self, location: Locations) -> list[str]:
        """The files and folders that an input is read from, as far as Spark tells."""
        paths = []
        for own in each_location(location):
            if isinstance(own, str) and not is_catalog(own):
                paths.append(own)
                continue
            with suppress(*JVM_ERRORS):  # reading it will say what is wrong
                paths += self._table_paths(own) if isinstance(own, str) else _paths_of(own)
        return paths

    def _table_paths(self, location: str) -> list[str]:
        name = location.removeprefix(CATALOG_PREFIX)
        table = self.spark.table(name)
        table.schema  # noqa: B018 (now the name is known to be no more than a table's)
        described = self.spark.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()
        places = [row[1] for row in described[len(table.columns) :] if row[0] == "Location"]
        return [readable_path(places[-1])] if places else _paths_of(table)

    def _match_names(self, scan: Scan, item_ids: pa.Array) -> None:
        if self._names is None:
            return
        (name, ids), source = self._names, scan.source
        as_users = np.mean(positions(scan.contents.sampled_users, ids) >= 0)
        as_items = np.mean(positions(item_ids, ids) >= 0)
        if source.layout == "wide" and not source.settings.layout and as_users > 0.9 > 9 * as_items:
            raise InputError(
                f"{name} names the rows of {source.name}, and not its columns. Set "
                "input.layout=transposed if each column is a user, or wide if each is an item."
            )
        count_known(name, ids, item_ids)

    def _note_rows(self, role: str, source: Source) -> None:
        tally, settings = source.tally, source.settings
        if tally.rejected:
            self._with_bad_rows.append(source)
        filtered_by = {_FILTER_NAMES[s]: tally.statuses[s] for s in FILTERED if tally.statuses[s]}
        self.record[role] = {
            "location": source.name,
            "layout": source.layout,
            "rows_read": tally.read,
            "rows_used": tally.used,
            "rows_filtered": tally.filtered,
            "rows_rejected": tally.rejected,
            "filtered_by": {"time": 0} | filtered_by,
        }
        if settings.has_window:
            self.record[role]["rows_by_day"] = source.rows_by_day()
        if settings.window_days or (settings.since and settings.until):
            last_day = min(settings.days(self.run_date)[1], self.run_date)
            self.record[role]["last_day"] = last_day.isoformat()

    def _note_shape(self, role: str, stats: MatrixStats, items: int) -> None:
        self.record[role] |= {
            "users": stats.users,
            "items": items,
            "entries": stats.nnz,
            "users_by_length": sorted(map(list, stats.users_by_length.items())),
        }


def _paths_of(frame: DataFrame) -> list[str]:
    """A frame's files. The parts that Spark wrote stand for their folder, and others do not."""
    files = map(readable_path, frame.inputFiles())
    return sorted({re.sub(r"(/[^/]*=[^/]*)+/[^/]*$|/part-[^/]*$", "", file) for file in files})
