"""What both models share when they recommend: the rules, the backfill and the table's rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sparkcf.kernels.lists import backfill
from sparkcf.kernels.selection import Top
from sparkcf.kernels.sparse import Csr, united
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.rows import row_runs, schema, spark_type
from sparkcf.matrix.tasks import TaskResults
from sparkcf.matrix.user_block import UserBlock
from sparkcf.models.catalogue import Catalogue
from sparkcf.reading.ids import positions, taken

SOURCES = pa.array(["model", "popular"])


@dataclass(frozen=True)
class Rules:
    n: int = 20
    backfill: bool = True
    allow_seen: bool = False
    deny: pa.Array | None = None
    allow: pa.Array | None = None

    @property
    def restrict_items(self) -> bool:
        return self.deny is not None or self.allow is not None

    def permitted(self, catalogue: Catalogue) -> np.ndarray:
        """For each column, whether it may be published."""
        permitted = catalogue.listeners > 0
        if self.allow is not None:
            permitted &= positions(catalogue.ids, self.allow) >= 0
        if self.deny is not None:
            permitted &= positions(catalogue.ids, self.deny) < 0
        return permitted


@dataclass(frozen=True)
class Lists:
    users: UserBlock
    top: Top  # labels are the model's columns; a NaN score marks backfill
    reasons: np.ndarray | None


@dataclass(frozen=True)
class Request:
    """Rules as tasks apply them to one history."""

    n: int
    allow_seen: bool
    permitted: np.ndarray
    fillers: np.ndarray  # in order
    column_of: np.ndarray  # the model's column for each of the history's

    @classmethod
    def of(cls, rules: Rules, catalogue: Catalogue, history: InteractionMatrix) -> "Request":
        permitted = rules.permitted(catalogue)
        popular = np.argsort(-catalogue.listeners, kind="stable").astype(np.int32)
        return cls(
            min(rules.n, max(int(permitted.sum()), 1)),
            rules.allow_seen,
            permitted,
            popular[permitted[popular] & rules.backfill],
            catalogue.columns_of(history.item_ids),
        )

    def excluded(self, users: UserBlock) -> Csr:
        barred = users.blocked if self.allow_seen else users.plays
        if users.blocked.nnz and not self.allow_seen:
            barred = united(barred, users.blocked)
        return barred.with_data(None).relabelled(self.column_of)

    def finished(
        self, users: UserBlock, top: Top, excluded: Csr, reasons: np.ndarray | None = None
    ) -> Lists:
        backfill(top, self.fillers, excluded, len(self.permitted))
        return Lists(users, top, reasons)


def recommendation_table(
    lists: TaskResults[Lists],
    history: InteractionMatrix,
    item_ids: pa.Array,
    names: pa.Array | None,
    with_reasons: bool,
) -> DataFrame:
    item = spark_type(item_ids)
    columns: dict[str, Any] = {"user_id": spark_type(history.user_type), "item_id": item}
    columns |= {"score": "double", "rank": "int", "source": "string"}
    if with_reasons:
        columns["because_item_id"] = item
    if names is not None:
        columns |= dict.fromkeys(["item_name", "because_item_name"][: 1 + with_reasons], "string")
    return lists.to_rows(partial(_rows, item_ids, names), schema(**columns))


def _rows(item_ids: pa.Array, names: pa.Array | None, lists: Lists) -> Iterator[pa.RecordBatch]:
    reasons = None if lists.reasons is None else lists.top.filled(lists.reasons)
    for rows, span, part in row_runs(lists.top.matrix()):
        filler = np.isnan(part.data_or_ones)
        columns = {
            "user_id": lists.users.ids.take(rows),
            "item_id": item_ids.take(part.indices),
            "score": pa.array(part.data_or_ones, mask=filler),
            "rank": (part.places() + 1).astype(np.int32),
            "source": SOURCES.take(filler.view(np.int8)),
        }
        if reasons is not None:
            columns["because_item_id"] = taken(item_ids, reasons[span])
        if names is not None:
            columns["item_name"] = names.take(part.indices)
            if reasons is not None:
                columns["because_item_name"] = taken(names, reasons[span])
        yield pa.record_batch(columns)
