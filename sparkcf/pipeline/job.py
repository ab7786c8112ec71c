"""What every job has: its settings, inputs, timed stages and record, and a way to publish."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from copy import copy
from datetime import UTC, date, datetime
from os import PathLike, fspath
from typing import Any, Self

from pyspark.sql import SparkSession

from sparkcf.pipeline.inputs import Inputs
from sparkcf.publishing import layout
from sparkcf.publishing.checks import check_input, previous_rows
from sparkcf.publishing.locations import as_location, is_catalog, refuse_credentials
from sparkcf.publishing.publication import Publication
from sparkcf.publishing.records import shown_settings
from sparkcf.runtime.executors import check_executors
from sparkcf.runtime.progress import Stages
from sparkcf.settings.dates import as_date
from sparkcf.settings.job import Settings
from sparkcf.settings.loading import as_json

_ID_TYPES = {"int": "long", "bigint": "long", "string": "string"}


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
            "settings": shown_settings(as_json(settings)),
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

    def under(self, settings: Settings) -> Self:
        """A part of this job that has other settings, and so its own inputs and record."""
        part = copy(self)
        part.settings, part.record = settings, {"settings": shown_settings(as_json(settings))}
        part.inputs = Inputs(self.spark, settings, self.run_date, part.record, self.on_exit)
        part.inputs.published_id_types = dict(self.inputs.published_id_types)
        return part

    def rule_locations(self) -> list[str]:
        rules = self.settings.recommend
        return [location for key in rules.locations if (location := getattr(rules, key))]

    def publishing(self, output: str | PathLike[str], inputs: Iterable[Any]) -> Publication:
        """Lock the output's date until the job ends. An input may be None, a list or a frame."""
        output, read = as_location(output, "output"), [*_each(inputs), *self.rule_locations()]
        named = [fspath(own) for own in read if isinstance(own, str | PathLike)]
        for location in (output, *named):
            refuse_credentials(location)
        if not is_catalog(output):  # a table or a DataFrame may be made of files in the folder
            named = [path for own in read for path in self.inputs.paths(own)]
        warehouse = None if self.record["command"] == "evaluate" else self.settings.warehouse
        publication = Publication(
            self.spark, output, self.run_date, named, warehouse, self.settings.output.keep_dates
        )
        self._cleanup.enter_context(publication)
        self.inputs.published_id_types |= {
            column.removesuffix("_id"): _ID_TYPES[kind]
            for column, kind in publication.published_id_types().items()
            if kind in _ID_TYPES
        }
        return publication

    def check_input(self, publication: Publication, families: Iterable[str]) -> None:
        """Raise CheckError if the input that was just read fails a `check.*` setting."""
        with publication.output.errors():
            previous = previous_rows(
                publication.output.stored, self.run_date, self.record["command"], list(families)
            )
        self.record["checks"] = check_input(self.settings.check, self.record["input"], previous)

    def stage_rejected_rows(
        self, publication: Publication, table: str = layout.REJECTED_ROWS
    ) -> None:
        """Stage the bad rows that were tolerated. Without any, the date's old ones go."""
        publication.drop(table)
        if not publication.has_staged(table) and (rows := self.inputs.rejected_rows()) is not None:
            publication.stage_table(table, rows)


def _each(inputs: Iterable[Any]) -> Iterable[Any]:
    for own in inputs:
        if isinstance(own, list | tuple):
            yield from _each(own)
        elif own is not None:
            yield fspath(own) if isinstance(own, PathLike) else own
