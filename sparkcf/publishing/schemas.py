"""Whether new rows belong with the ones already published."""

from datetime import date

from pyspark.sql.types import StructType

from sparkcf.errors import OutputError
from sparkcf.publishing import layout
from sparkcf.publishing.file_system import FileSystem
from sparkcf.publishing.parquet import data_files, stored_schema

_LOSSLESS = {("int", "bigint"), ("float", "double")}


def check_other_dates(storage: FileSystem, table: str, run_date: date, schema: StructType) -> None:
    """Every date passed this check in its turn, so the newest speaks for them all."""
    for day in reversed(layout.partition_dates(storage.children(table))):
        if day != run_date and (files := data_files(storage, layout.partition(table, day))):
            new, old = _types(schema), _types(stored_schema(storage, files[0]))
            if differing := [name for name in new | old if new.get(name) != old.get(name)]:
                raise OutputError(
                    f"The new rows do not fit {layout.partition(table, day)}: "
                    f"{_describe(differing, new, old)}. Readers could not combine the dates. "
                    "Give the same kind of input as before, or choose a new output folder."
                )
            return


def check_warehouse_table(table: str, existing: StructType, schema: StructType) -> None:
    """A warehouse table may have more columns and wider numbers, in any order."""
    new, old = _types(schema), _types(existing)
    differing = [
        name
        for name, kind in new.items()
        if kind != old.get(name) and (kind, old.get(name)) not in _LOSSLESS
    ]
    if differing:
        raise OutputError(
            f"The new rows do not fit the table {table}: {_describe(differing, new, old)}. "
            "Alter the table, or publish to new tables with warehouse.table_prefix."
        )


def _types(schema: StructType) -> dict[str, str]:
    return {field.name.lower(): field.dataType.simpleString() for field in schema}


def _describe(names: list[str], new: dict[str, str], old: dict[str, str]) -> str:
    return "; ".join(
        f"{name} is {new.get(name, 'missing')} here and {old.get(name, 'missing')} there"
        for name in names
    )
