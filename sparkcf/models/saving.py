"""Writes saved models through Spark, and finds them again as DataFrames."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from sparkcf import __version__
from sparkcf.errors import InputError, OutputError
from sparkcf.models.store import SavedModel, find_models, table_paths
from sparkcf.publishing import layout
from sparkcf.publishing.catalog_database import CatalogDatabase
from sparkcf.publishing.hadoop_folder import HadoopFolder
from sparkcf.publishing.locations import is_catalog
from sparkcf.publishing.parquet import parquet_bytes, write_parquet
from sparkcf.publishing.publication import Publication
from sparkcf.publishing.records import DamagedError, as_bytes, read_json
from sparkcf.publishing.recovery import is_lock_or_staging, locked, recover, staging_of
from sparkcf.publishing.swap import Swap
from sparkcf.publishing.written import SPARK_PART, is_written
from sparkcf.runtime.progress import described

_OF_A_RUN = re.compile(rf"/{layout.MODELS}/\w+/run_date=[\d-]+$")


def stage_model(publication: Publication, saved: SavedModel[DataFrame], run_date: date) -> None:
    """Stage a run's model. It points at the run's own neighbour table, and has no second copy."""
    pointers = {}
    if "neighbours" in saved.tables and publication.has_staged(layout.ITEM_NEIGHBOURS):
        pointers["neighbours"] = f"../../../{layout.partition(layout.ITEM_NEIGHBOURS, run_date)}"
    tables = {name: saved.tables[name] for name in saved.tables if name not in pointers}
    name = layout.MODEL_OF[saved.description["family"]]
    publication.stage_saved(name, _small_files(saved, pointers), tables)


def save_model(
    spark: SparkSession, saved: SavedModel[DataFrame], folder: str, overwrite: bool = False
) -> None:
    """Write a folder that stands alone. With `overwrite` it may hold a saved model already.

    The old model stays whole until the new one is written, so a model can replace its own source.
    """
    if is_catalog(folder):
        raise OutputError(f"Save to a folder. Only `sparkcf run` saves a model to {folder}.")
    try:
        target = HadoopFolder(spark, folder)
        recover(target)
        _replaceable(target, overwrite)
        with locked(target, None) as lock, described(spark, "saving the model"):
            staging, files = staging_of(lock), _small_files(saved, {})
            for name, table in saved.tables.items():
                write_parquet(table, target.at(f"{staging}/{name}"))
            for name, content in files.items():
                target.storage.write_bytes(target.at(f"{staging}/{name}"), content)
            lock.confirm()
            # model.json goes first and comes last, because it marks the folder as a whole model.
            old = [layout.MODEL_FILE, *_replaceable(target, overwrite)]
            new = [(name, f"{staging}/{name}") for name in (*saved.tables, *files)]
            Swap.planned(target, staging, [*((name, None) for name in old), *new]).run()
    except OSError as error:
        raise OutputError(
            f"Cannot save the model to {folder}: {error}. Check that it is a folder with free "
            "space that this user may write to."
        ) from error


def find_saved(
    spark: SparkSession, path: str, families: Sequence[str] | None, run_date: date | str | None
) -> dict[str, SavedModel[DataFrame]]:
    """Each family's model, or all there are: from a folder, or from `table:DATABASE`."""
    with described(spark, "opening the saved models"):
        if is_catalog(path):
            return find_models(CatalogDatabase(spark, path), families, run_date)
        try:
            folder = HadoopFolder(spark, path)
            recover(folder)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error}. Check the path.") from error
        return find_models(folder, families, run_date)


def _small_files(saved: SavedModel[DataFrame], pointers: Mapping[str, str]) -> dict[str, bytes]:
    description: dict[str, Any] = {
        "job": {},
        **saved.description,
        "format_version": layout.FORMAT_VERSION,
        "package_version": __version__,
        "table_paths": {name: pointers.get(name, name) for name in saved.tables},
    }
    return {layout.ITEMS_FILE: parquet_bytes(saved.items), layout.MODEL_FILE: as_bytes(description)}


def _replaceable(target: HadoopFolder, overwrite: bool) -> list[str]:
    """The names in the folder. Raises unless they are a saved model's that may be replaced."""
    where, storage = target.location, target.storage
    if storage.exists(where) and not storage.is_folder(where):
        raise OutputError(f"{where} exists, and is a file. Save to a new folder.")
    names = [name for name in target.children() if not is_lock_or_staging(name)]
    if not names:
        return []
    if not overwrite:
        raise OutputError(f"{where} exists. Save to a new folder, or overwrite a saved model.")
    if _OF_A_RUN.search(where):
        raise OutputError(f"{where} belongs to a run's output. Save to another folder.")
    own: list[str] = []
    if layout.MODEL_FILE in names:
        with suppress(DamagedError, KeyError):
            tables = table_paths(read_json(target, layout.MODEL_FILE)).values()
            parts = [f"{table}/{SPARK_PART}*.parquet" for table in tables]
            own = [layout.MODEL_FILE, layout.ITEMS_FILE, *parts]
    for name in names:
        for file in storage.files_under(target.at(name)):
            if not is_written(path := f"{name}/{file.name}".rstrip("/"), own):
                raise OutputError(
                    f"{target.at(path)} is no part of a saved model, so {where} is not "
                    "overwritten. Move it away, or save to another folder."
                )
    return names
