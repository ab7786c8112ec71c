"""What every job does: read and pivot its inputs, time its stages, and keep its record."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, Self

from pyspark.sql import SparkSession

from sparkcf.pipeline.inputs import Inputs
from sparkcf.publishing import layout
from sparkcf.publishing.publication import Publication
from sparkcf.runtime.executors import check_executors
from sparkcf.runtime.progress import Stages
from sparkcf.settings.dates import as_date
from sparkcf.settings.job import Settings
from sparkcf.settings.loading import as_json


class Job:
    """A context manager that leaves nothing cached in the caller's session."""

    def __init__(
        self, spark: SparkSession, command: str, settings: Settings, run_date: date | str | None
    ) -> None:
        self.spark, self.settings, self.run_date = spark, settings, as_date(run_date)
        self.stages = Stages(spark)
        self.record: dict[str, Any] = {
            "command": command,
            "started_at": datetime.now(UTC).isoformat(timespec="seconds"),
            "settings": as_json(settings),
            "stages": self.stages.times,
        }
        self._cleanup = ExitStack()
        self.inputs = Inputs(spark, settings, self.run_date, self.record, self.on_exit)

    def __enter__(self) -> Self:
        check_executors(self.spark)
        return self

    def __exit__(self, *error: Any) -> None:
        self._cleanup.__exit__(*error)

    def on_exit(self, release: Callable[[], object]) -> None:
        self._cleanup.callback(release)

    def publishing(self, output: str | Path, inputs: Iterable[str | Path | None]) -> Publication:
        rules = self.settings.recommend
        read = [*inputs, rules.deny, rules.allow, rules.blocks, rules.users]
        paths = [path for location in read if location for path in self.inputs.paths(str(location))]
        return self._cleanup.enter_context(
            Publication(self.spark, str(output), self.run_date, paths, self.settings.warehouse)
        )

    def stage_rejected_rows(self, publication: Publication) -> None:
        publication.drop(layout.REJECTED_ROWS)
        if (rows := self.inputs.rejected_rows()) is not None:
            publication.stage_table(layout.REJECTED_ROWS, rows)
