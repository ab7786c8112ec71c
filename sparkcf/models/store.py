"""Saved models as they are stored, and how they are found. Nothing here needs Spark."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from io import BytesIO
from typing import Any, Generic, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from sparkcf.errors import InputError
from sparkcf.publishing import layout
from sparkcf.publishing.arrow_folder import ArrowFolder
from sparkcf.publishing.records import Readable, choose_date, read_errors, read_json, read_record
from sparkcf.settings.dates import as_date

Table = TypeVar("Table")
NEIGHBOUR_COLUMNS = ("item_id", "neighbour_id", "similarity", "support", "rank")


@dataclass(frozen=True)
class SavedModel(Generic[Table]):
    """All that a model needs to be restored. docs/tables.md gives the format."""

    description: dict[str, Any]
    items: pa.Table  # one row an item, sorted by id
    tables: Mapping[str, Table]  # "weights" and "neighbours", or the user model's "plays"


def open_model(
    location: str | os.PathLike[str], family: str, run_date: date | str | None = None
) -> SavedModel[pa.Table]:
    """A saved model's folder, or a run's output at its latest complete date or at `run_date`.

    The folder may be local or remote. A table is read whenever it is looked up in `tables`.
    """
    folder = ArrowFolder(location)
    with read_errors(folder):
        if folder.exists(f"model/{layout.MODEL_FILE}") and folder.exists("metadata"):
            folder = ArrowFolder(f"{os.fspath(location)}/model")  # as `sparkcf.ml` saves one
    return find_models(folder, [family], run_date)[family]


def find_models(
    source: Readable[Table], families: Sequence[str] | None, run_date: date | str | None
) -> dict[str, SavedModel[Table]]:
    """Each family's model, or without `families` all that were saved.

    In a run's output the date's record says which models there are.
    """
    with read_errors(source):
        if source.exists(layout.MODEL_FILE):
            model = _read_model(source, "")
            family = model.description["family"]
            _require(families, [family], source.location)
            return {family: model}
        day = choose_date(source, as_date(run_date) if run_date else None)
        record = read_record(source, day)
        saved = [family for family, name in layout.MODEL_OF.items() if name in record["saved"]]
        _require(families, saved, f"{source.location} for {day}")
        models = {
            family: _read_model(source, f"{layout.partition(layout.MODEL_OF[family], day)}/")
            for family in families or saved
        }
        for family, model in models.items():
            model.description["run_id"] = record["saved"][layout.MODEL_OF[family]]["run_id"]
        if not source.exists(layout.record_path(day)) or read_record(source, day) != record:
            raise InputError(f"The run of {day} was replaced while it was read. Try again.")
    return models


def table_paths(description: Mapping[str, Any]) -> dict[str, str]:
    """Where each of a model's tables is, relative to the model's folder."""
    if description["format_version"] > 1:
        return dict(description["table_paths"])
    if description["family"] == "user":
        return {"plays": "plays"}
    return {"weights": description["weights"]["path"], "neighbours": description["neighbours"]}


def _require(families: Sequence[str] | None, saved: list[str], where: str) -> None:
    if not saved:
        raise InputError(f"There is no model in {where}. Name the output of `sparkcf run`.")
    if missing := [family for family in families or [] if family not in saved]:
        raise InputError(f"There is no {missing[0]} model in {where}. Run with --models item,user.")


def _read_model(source: Readable[Table], prefix: str) -> SavedModel[Table]:
    description = read_json(source, prefix + layout.MODEL_FILE)
    description["location"] = f"{source.location.rstrip('/')}/{prefix}".rstrip("/")
    items = pq.ParquetFile(BytesIO(source.read_bytes(prefix + layout.ITEMS_FILE))).read()
    paths = table_paths(description)
    readers = {name: source.open_table(prefix + path) for name, path in paths.items()}
    return SavedModel(description, items, _LazyTables(source, readers))


class _LazyTables(Mapping[str, Table]):
    """Reads a table when it is looked up, because few callers need them all."""

    def __init__(self, source: Readable[Table], readers: dict[str, Callable[[], Table]]) -> None:
        self._source, self._readers = source, readers

    def __getitem__(self, name: str) -> Table:
        with read_errors(self._source):
            return self._readers[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._readers

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)
