"""Saved models as they are stored. Nothing here needs Spark."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import pyarrow as pa

Table = TypeVar("Table")


@dataclass(frozen=True)
class SavedModel(Generic[Table]):
    """All that a model needs to be restored. docs/tables.md gives the format."""

    description: dict[str, Any]
    items: pa.Table  # one row an item, sorted by id
    tables: Mapping[str, Table]  # "weights" and "neighbours", or the user model's "plays"
