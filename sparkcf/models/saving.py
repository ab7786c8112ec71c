"""Writes saved models through Spark, and finds them again."""

import json
from collections.abc import Sequence
from datetime import date
from io import BytesIO
from typing import Any

import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from sparkcf import __version__
from sparkcf.errors import InputError, OutputError
from sparkcf.models.store import SavedModel
from sparkcf.publishing import layout
from sparkcf.publishing.file_system import FileSystem
from sparkcf.publishing.parquet import write_items, write_parquet
from sparkcf.publishing.records import complete_dates
from sparkcf.publishing.recovery import recover
from sparkcf.settings.dates import as_date


def write_model(
    storage: FileSystem, saved: SavedModel[DataFrame], folder: str, neighbours: str | None = None
) -> None:
    """A run points at its own `neighbours`, relative to `folder`, and writes no second copy."""
    description: dict[str, Any] = {
        "format_version": layout.FORMAT_VERSION,
        "package_version": __version__,
    }
    description |= {"job": {}, **saved.description}
    if "weights" in saved.tables:
        description |= {"neighbours": neighbours or "neighbours", "weights": {"path": "weights"}}
    for name, table in saved.tables.items():
        if not (neighbours and name == "neighbours"):
            write_parquet(table, f"{folder}/{name}")
    write_items(storage, folder, saved.items)
    # Last, because it marks the folder as a whole model.
    storage.write_bytes(f"{folder}/{layout.MODEL_FILE}", json.dumps(description, indent=2).encode())


def save_model(spark: SparkSession, saved: SavedModel[DataFrame], folder: str) -> None:
    storage = FileSystem(spark)
    if storage.children(folder) or (storage.exists(folder) and not storage.is_folder(folder)):
        raise OutputError(f"{folder} exists. Save to a new folder, or remove that one first.")
    write_model(storage, saved, storage.qualified(folder))


def _read(storage: FileSystem, folder: str) -> SavedModel[DataFrame]:
    description = _read_description(storage, folder)
    description["location"] = folder
    items = pq.ParquetFile(BytesIO(storage.read_bytes(f"{folder}/{layout.ITEMS_FILE}"))).read()
    paths = {"plays": "plays"}
    if description["family"] == "item":
        paths = {"weights": description["weights"]["path"], "neighbours": description["neighbours"]}
    read = storage.spark.read.parquet
    tables = {name: read(storage.qualified(f"{folder}/{path}")) for name, path in paths.items()}
    return SavedModel(description, items, tables)


def find_saved(
    spark: SparkSession, path: str, families: Sequence[str] | None, run_date: date | str | None
) -> dict[str, SavedModel[DataFrame]]:
    """Each family's model. Without `families`, those that are there."""
    storage = FileSystem(spark)
    path = storage.qualified(path)
    if storage.exists(f"{path}/{layout.MODEL_FILE}"):
        found, where = {_read_description(storage, path)["family"]: path}, path
    else:
        recover(spark, path)
        day = _chosen_date(complete_dates(storage, path), run_date, path)
        folders = {
            family: f"{path}/{layout.partition(f'{layout.MODELS}/{family}', day)}"
            for family in ("item", "user")
        }
        found = {family: folder for family, folder in folders.items() if storage.exists(folder)}
        where = f"{path} for {day}"
    if missing := [family for family in families or [] if family not in found]:
        raise InputError(f"There is no {missing[0]} model in {where}. Run with --models item,user.")
    if not found:
        raise InputError(f"There is no model in {where}. Name the output of `sparkcf run`.")
    return {family: _read(storage, found[family]) for family in families or found}


def _chosen_date(complete: list[date], wanted: date | str | None, path: str) -> date:
    if not complete:
        raise InputError(f"{path} holds no saved model and no complete run. Check the path.")
    day = as_date(wanted or complete[-1])
    if day not in complete:
        latest = ", ".join(map(str, complete[-5:]))
        raise InputError(f"{path} has no complete run for {day}. Its latest are {latest}.")
    return day


def _read_description(storage: FileSystem, folder: str) -> dict[str, Any]:
    try:
        description = json.loads(storage.read_bytes(f"{folder}/{layout.MODEL_FILE}"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {folder}/{layout.MODEL_FILE}: {error}. Fit it again."
        ) from None
    layout.check_format(description["format_version"], folder)
    return description
