"""Turns one history, given in Python, into the block that the pivot would have made of it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from sparkcf.errors import InputError
from sparkcf.kernels.repeats import merge_repeats
from sparkcf.kernels.sparse import Csr, empty
from sparkcf.matrix.user_block import UserBlock
from sparkcf.models.catalogue import Catalogue, require_non_negative
from sparkcf.reading.single_id import as_id, as_integer
from sparkcf.settings.models import ItemSettings

LARGEST_VALUE = 1e50
_ONE_USER, _WANTED, _NOTHING = pa.array([0]), np.ones(1, bool), empty(1)


class HistoryReader:
    def __init__(
        self, catalogue: Catalogue, kind: str, settings: ItemSettings, segment_ids: pa.Array | None
    ) -> None:
        self._kind, self._settings, self._liked_from = kind, settings, catalogue.liked_from
        self._column_of = {item: column for column, item in enumerate(catalogue.ids.to_pylist())}
        self._has_integer_ids = pa.types.is_integer(catalogue.ids.type)
        names = None if segment_ids is None else segment_ids.to_pylist()
        self._segment_of = None if names is None else {name: n for n, name in enumerate(names)}

    def columns(self, items: list[Any], argument: str) -> np.ndarray:
        """Each item's column, or -1 for one that the model does not know."""
        columns = [self._column_of.get(item, -1) for item in items]
        if -1 in columns:  # it may be the same id in another type, such as "7" for 7
            columns = [
                self._respelt(item, argument) if column < 0 else column
                for item, column in zip(items, columns, strict=True)
            ]
        return np.array(columns, np.int32)

    def user(
        self,
        history: Mapping[Any, float] | Iterable[Any],
        times: Iterable[float] | None,
        blocked: Iterable[Any],
        segments: Iterable[Any] | None,
    ) -> UserBlock:
        items = _listed(history, "history")
        if isinstance(history, Mapping):
            values = self._values(items, list(history.values()))
        elif self._kind == "ratings":
            raise InputError(
                "This model was fitted on ratings. Give the history as {item: rating}."
            )
        else:
            values = np.ones(len(items))
        moments = None
        if self._settings.uses_order or times is not None:
            moments = _numbers(range(len(items)) if times is None else list(times), items, "time")

        columns = self.columns(items, "history")
        order = columns.argsort(kind="stable")
        # A count of zero is no play. An item that the model does not know is no evidence.
        order = order[(columns[order] >= 0) & ((values[order] != 0) | (self._kind != "counts"))]
        rows = _row(columns[order], values[order])
        plays, moments, _ = merge_repeats(
            rows, None if moments is None else moments[order], self._kind == "ratings"
        )
        barred = self.columns(_listed(blocked, "blocked"), "blocked")
        user = UserBlock(
            _ONE_USER,
            plays,
            _NOTHING,
            _NOTHING,
            _WANTED,
            moments,
            segments=self._segments(segments),
        )
        if self._kind == "events":  # a net of zero or less is never recommended
            is_evidence = plays.data_or_ones > 0
            barred = np.append(barred, plays.indices[~is_evidence])
            user = user.keep_plays(is_evidence)
        return replace(user, blocked=_row(barred[barred >= 0])) if len(barred) else user

    def _values(self, items: list[Any], given: list[Any]) -> np.ndarray:
        values = _numbers(given, items, "value")
        lowest = values.min(initial=0)
        if lowest < 0 and self._kind == "counts":
            raise InputError(
                f"The history gives {items[values.argmin()]!r} the count {lowest:g}, and counts "
                "cannot be negative. To keep an item off the list, pass it in blocked=."
            )
        if self._kind == "ratings":
            weighting = self._settings.scoring_weighting
            require_non_negative(lowest, "item.weighting", weighting, self._liked_from)
        return values

    def _segments(self, segments: Iterable[Any] | None) -> Csr | None:
        if (segments is None) != (self._segment_of is None):
            raise InputError(
                "This model's run has recommend.item_segments. Pass the user's as segments=."
                if segments is None
                else "This model's run has no recommend.item_segments. Leave segments= out."
            )
        if segments is None or self._segment_of is None:
            return None
        names = {str(as_id(name, "segments")) for name in _listed(segments, "segments")}
        known = [self._segment_of[name] for name in names & self._segment_of.keys()]
        return _row(np.array(known, np.int32))

    def _respelt(self, item: Any, argument: str) -> int:
        found = as_id(item, argument)
        if found is None:
            raise InputError(f"{argument} has the empty id {item!r}. Leave it out.")
        return self._column_of.get(
            as_integer(str(found)) if self._has_integer_ids else str(found), -1
        )


def _row(columns: np.ndarray, values: np.ndarray | None = None) -> Csr:
    return Csr(np.array([0, len(columns)]), columns, values)


def _listed(given: Any, argument: str) -> list[Any]:
    # Iterating over a pandas Series would take its values for ids.
    if (
        isinstance(given, str | bytes)
        or not isinstance(given, Iterable)
        or (argument == "history" and hasattr(given, "to_dict"))
    ):
        raise InputError(
            f"{argument} cannot be a {type(given).__name__}. Give a list"
            + (", or a dictionary of item: value." if argument == "history" else ".")
        )
    return list(given)


def _numbers(given: Any, items: list[Any], what: str) -> np.ndarray:
    try:
        numbers = np.array(given, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Each {what} of the history must be a number: {error}.") from None
    if numbers.shape != (len(items),):
        raise InputError(f"The history has {len(items)} items, and needs one {what} for each.")
    if not (usable := np.abs(numbers) < LARGEST_VALUE).all():
        place = int(usable.argmin())
        raise InputError(
            f"The history gives {items[place]!r} the {what} {given[place]!r}. Give a finite "
            f"number below {LARGEST_VALUE:g}."
        )
    return numbers
