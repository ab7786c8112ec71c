"""One run's way from staging to the output and the warehouse."""

import re
import secrets
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, nullcontext, suppress
from datetime import UTC, date, datetime
from functools import partial
from threading import Lock
from time import perf_counter
from types import TracebackType
from typing import Any, Self

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from sparkcf import __version__
from sparkcf.errors import OutputError, SettingsError
from sparkcf.publishing import layout
from sparkcf.publishing.catalog import CatalogSink
from sparkcf.publishing.catalog_output import CatalogOutput
from sparkcf.publishing.folder_output import FolderOutput
from sparkcf.publishing.jdbc import JdbcSink
from sparkcf.publishing.locations import CATALOG_PREFIX, is_catalog
from sparkcf.publishing.output import Change, Output, StagedTable
from sparkcf.publishing.parquet import parquet_bytes
from sparkcf.publishing.records import (
    DamagedError,
    Record,
    carried_over,
    read_json,
    read_record,
)
from sparkcf.publishing.retention import remove_old_dates
from sparkcf.publishing.sink import WAREHOUSE_TABLES, Sink
from sparkcf.publishing.views import LatestViews
from sparkcf.runtime.spark_errors import JVM_ERRORS
from sparkcf.settings.warehouse import WarehouseSettings

_NO_ROOM = re.compile(r"No space left on device|Disk quota exceeded|QuotaExceededException")


class Publication:
    """A context manager that holds the date's lock. Readers see nothing until `commit`.

    Tables and saved folders may be staged from several threads at once.
    """

    def __init__(
        self,
        spark: SparkSession,
        output: str,
        run_date: date,
        inputs: Iterable[str] = (),
        warehouse: WarehouseSettings | None = None,
        keep_dates: int | None = None,
    ) -> None:
        self._spark, self._run_date, self._keep_dates = spark, run_date, keep_dates
        self._inputs = list(inputs)
        self._warehouse = warehouse or WarehouseSettings()
        copies = f"{CATALOG_PREFIX}{self._warehouse.catalog_database}"
        if output.lower() == copies.lower() and not self._warehouse.table_prefix:
            raise SettingsError(
                f"The output is {output} already. Unset warehouse.catalog_database."
            )
        kind = CatalogOutput if is_catalog(output) else FolderOutput
        self.output: Output = kind(spark, output, run_date)
        self._run_id = secrets.token_hex(6)
        self._sinks: list[Sink] = []
        self._one_at_a_time = Lock()
        self._schemas: dict[str, StructType] = {}
        self._counts: dict[str, dict[str, int]] = {}
        self._saved: list[str] = []
        self._dropped: list[str] = []

    def __enter__(self) -> Self:
        spark, warehouse, day = self._spark, self._warehouse, self._run_date
        with ExitStack() as cleanup:
            cleanup.enter_context(self.output.opened(self._inputs))
            if warehouse.jdbc_url:
                self._sinks.append(JdbcSink(spark, warehouse, day, self.output.stored.location))
                cleanup.callback(self._sinks[-1].close)
            if warehouse.catalog_database:
                self._sinks.append(CatalogSink(spark, warehouse, day))
                cleanup.callback(self._sinks[-1].close)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._cleanup.close()
        if isinstance(error, (OSError, *JVM_ERRORS)) and (full := _NO_ROOM.search(str(error))):
            raise OutputError(
                f"A disk filled up ({full[0]}), and nothing was published. Make room under "
                f"{self.output.stored.location} or in Spark's scratch folder (spark.local.dir), "
                "and run again."
            ) from error

    def earlier_today(self) -> Record | None:
        """The date's present record, or what is left of it after a rerun that did not finish."""
        stored, day = self.output.stored, self._run_date
        with self.output.errors(), suppress(DamagedError):  # a rerun mends a damaged record
            if stored.exists(layout.record_path(day)):
                return read_record(stored, day)
            if stored.exists(layout.carried_path(day)):
                return read_json(stored, layout.carried_path(day))
        return None

    def refuse_foreign(self, names: Iterable[str]) -> None:
        """Refuse now, and not at the commit, to replace what sparkcf did not write."""
        with self.output.errors():
            self.output.refuse_foreign(names)

    def published_id_types(self) -> dict[str, str]:
        """The Spark types of `user_id` and `item_id` on the output's other dates, if it has any."""
        found: dict[str, str] = {}
        with self.output.errors():
            for name in layout.RESULTS:
                types = self.output.published_types(name) or {}
                found = {key: types[key] for key in ("user_id", "item_id") if key in types} | found
                if len(found) == 2:
                    break
        return found

    def stage_table(self, name: str, frame: DataFrame, allow_empty: bool = False) -> int:
        """Compute and write the frame as it is partitioned and sorted. Returns its row count."""
        schema = frame.schema
        with self._one_at_a_time, self.output.errors():
            self.output.check_schema(name, schema)
            for sink in self._sinks if name in WAREHOUSE_TABLES else []:
                sink.check(name, schema)
        counts = self.output.stage_table(name, frame)
        if not counts["rows"] and not allow_empty:
            raise OutputError(
                f"The table {name} came out empty, so nothing was published. "
                "Check the input, and loosen the filters and thresholds."
            )
        self._schemas[name], self._counts[name] = schema, counts
        return counts["rows"]

    def stage_saved(
        self, name: str, files: Mapping[str, bytes], tables: Mapping[str, DataFrame]
    ) -> None:
        """Stage a folder of small files and tables, such as a model. The first of a name stays."""
        with self._one_at_a_time:
            if name in self._saved:
                return
            self._saved.append(name)
        self.output.stage_saved(name, files, tables)

    def stage_history(self, items: pa.Table, users: DataFrame | None) -> None:
        tables = {} if users is None else {"users": users}
        self.stage_saved(layout.HISTORY, {layout.ITEMS_FILE: parquet_bytes(items)}, tables)

    def staged_rows(self, name: str) -> DataFrame:
        """A table that was staged, read back without computing it again."""
        return self.output.read_table(name, self._schemas[name], published=False)

    def has_staged(self, name: str) -> bool:
        return name in self._counts or name in self._saved

    def drop(self, name: str) -> None:
        """Remove the date's rows of this table at the commit, unless new ones are staged."""
        self._dropped.append(name)

    def commit(self, record: Mapping[str, Any], evaluation: bool = False) -> Record:
        """Replace the tables, fill the warehouse, and write the record last. Returns the record."""
        started = perf_counter()
        # A table by key is a copy of its result, and must never outlive it.
        twins = [name + layout.BY_KEY for name in layout.RESULTS if name in self._counts]
        staged = [*self._counts, *self._saved]
        dropped = [name for name in dict.fromkeys(self._dropped + twins) if name not in staged]
        earlier = None if evaluation else self.earlier_today()
        carried = carried_over(earlier, [*staged, *dropped])
        final: Record = {}

        def finished() -> Record:
            final.update(self._record(record, carried, perf_counter() - started))
            return final

        results = [name for name in self._counts if name in WAREHOUSE_TABLES]
        sinks = self._sinks if results else []
        fill = partial(self._fill_warehouse, results, dropped) if sinks else None
        with self.output.errors():
            self.output.refuse_foreign([*staged, *dropped])
            for name, schema in self._schemas.items():  # another date may have come meanwhile
                self.output.check_schema(name, schema)
            for sink in sinks:
                sink.prepare(self._tables(results, published=False))
        # A catalog shows a partition while it is being overwritten, and a transaction does not.
        catalogs = [sink for sink in sinks if isinstance(sink, CatalogSink)]
        in_catalog = is_catalog(self.output.stored.location)
        views = partial(LatestViews, self.output, names=results, run_date=self._run_date)
        is_overwritten = earlier and results and (catalogs or in_catalog)
        with (
            views(catalogs).stepped_back() if is_overwritten else nullcontext(),
            self.output.errors(),
        ):
            self.output.publish(Change(staged, dropped, carried, evaluation, finished, fill))
        if sinks or (results and in_catalog):
            views(sinks).advance()
        if self._keep_dates and not evaluation:
            remove_old_dates(self.output, self._sinks, self._keep_dates, self._run_date)
        return final

    def _tables(self, names: list[str], published: bool) -> dict[str, StagedTable]:
        return {
            name: StagedTable(
                schema := self._schemas[name],
                self._counts[name]["rows"],
                partial(self.output.read_table, name, schema, published),
            )
            for name in names
        }

    def _fill_warehouse(self, results: list[str], dropped: list[str]) -> None:
        try:
            for sink in self._sinks:
                sink.commit(self._tables(results, published=True))
                sink.remove_dates(set(dropped) & set(WAREHOUSE_TABLES), [self._run_date])
        except OutputError as error:
            raise type(error)(
                f"{error}\nThe output has the new rows of {self._run_date}, but the warehouse may "
                "still hold the old ones, so the date has no run record. Run it again."
            ) from None

    def _record(self, record: Mapping[str, Any], carried: Record, seconds: float) -> Record:
        made = {"run_id": self._run_id}
        return {
            "format_version": layout.FORMAT_VERSION,
            "run_date": self._run_date.isoformat(),
            **made,
            "package_version": __version__,
            "spark_version": self._spark.version,
            "finished_at": datetime.now(UTC).isoformat(timespec="seconds"),
            **record,
            "tables": carried["tables"] | {name: own | made for name, own in self._counts.items()},
            "saved": carried["saved"] | dict.fromkeys(self._saved, made),
            "earlier_runs": carried["earlier_runs"],
            "stages": [
                *record.get("stages", []),
                {"name": "publishing", "seconds": round(seconds, 3)},
            ],
        }
