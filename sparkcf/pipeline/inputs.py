"""Reads and pivots the inputs of one job, and notes their counts in its record."""

from collections.abc import Callable, Mapping
from datetime import date
from functools import reduce
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from sparkcf.matrix.filters import Filtered, filtered
from sparkcf.matrix.inputs import tiling_for
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.pivot import Layer, pivot
from sparkcf.matrix.scan import Scan, all_scanned
from sparkcf.matrix.stats import MatrixStats
from sparkcf.reading.files import CATALOG_PREFIX, is_catalog_table
from sparkcf.reading.lookups import read_names
from sparkcf.reading.opening import open_pairs, open_source, open_user_segments, open_users
from sparkcf.reading.source import Source
from sparkcf.runtime.progress import log
from sparkcf.settings.job import Settings


class Inputs:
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
        self.published_id_types: dict[str, str] = {}
        self._with_bad_rows: list[Source] = []

    def source(
        self, location: str | Path, keep_time: bool = False, until_run_date: bool = True
    ) -> Source:
        return open_source(self.spark, location, self.settings.input, self.run_date, keep_time)

    def rule_sources(self) -> dict[Layer, Source]:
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
        with all_scanned(sources, tiling.pivot_rows) as scans:
            for layer, scan in scans.items():
                self._note_rows(role if layer == "plays" else layer, scan)
            plays = pivot(scans, self.settings.input.kind == "ratings", tiling, **options)
        self.on_exit(plays.unpersist)
        self._note_shape(role, f"The {role}", plays.stats, plays.stats.items)
        return plays

    def filtered(self, plays: InteractionMatrix) -> Filtered:
        result = filtered(plays, self.settings.filter)
        self.on_exit(result.unpersist)
        counts = self.record["input"]
        counts["filtered_by"] = {"time": counts["rows_filtered"], **result.rows_removed}
        for setting, rows in result.rows_removed.items():
            log.info("%s removed %s rows", setting, f"{rows:,}")
            if counts["layout"] == "long":  # a wide table loses cells, not rows
                counts["rows_used"] -= rows
                counts["rows_filtered"] += rows
        if result.rows_removed:
            self._note_shape("input", "Filtered, it", result.training.stats, result.items)
        return result

    def names(self, location: str | Path | None) -> pa.Table | None:
        return read_names(self.spark, str(location), self.settings.input) if location else None

    def rejected_rows(self) -> DataFrame | None:
        """file, reason and row for every bad row that was tolerated, or None without any."""
        frames = [source.rejected_rows() for source in self._with_bad_rows]
        return reduce(DataFrame.union, frames).repartition(1) if frames else None

    def _note_rows(self, role: str, scan: Scan) -> None:
        if scan.tally.rejected:
            self._with_bad_rows.append(scan.source)
        self.record[role] = {
            "location": scan.source.name,
            "layout": scan.source.layout,
            "rows_read": scan.tally.read,
            "rows_used": scan.tally.used,
            "rows_filtered": scan.tally.filtered,
            "rows_rejected": scan.tally.rejected,
        }

    def _note_shape(self, role: str, subject: str, stats: MatrixStats, items: int) -> None:
        log.info(
            "%s has %s users, %s items and %s entries",
            subject,
            *(f"{count:,}" for count in (stats.users, items, stats.nnz)),
        )
        self.record[role] |= {
            "users": stats.users,
            "items": items,
            "entries": stats.nnz,
            "users_by_length": sorted(map(list, stats.users_by_length.items())),
        }

    def paths(self, location: str) -> list[str]:
        if not is_catalog_table(location):
            return [location]
        try:
            files = self.spark.table(location.removeprefix(CATALOG_PREFIX)).inputFiles()
        except AnalysisException:  # reading it will say what is wrong
            return []
        return sorted({unquote(file).rpartition("/")[0] for file in files})
