"""Checks one history that is given in Python, and merges it as the pivot would."""

from collections.abc import Iterable, Mapping
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sparkcf.errors import InputError
from sparkcf.kernels.repeats import merge_repeats
from sparkcf.kernels.sparse import Csr
from sparkcf.models.catalogue import Catalogue, require_non_negative
from sparkcf.reading.single_id import as_id, as_integer
from sparkcf.settings.models import ItemSettings

LARGEST_VALUE = 1e50
_NO_ITEMS, _THE_ONE_SEGMENT = np.empty(0, np.int32), np.zeros(1, np.int32)


class History(NamedTuple):
    plays: Csr  # one row, sorted by the model's columns
    times: np.ndarray | None
    blocked: np.ndarray
    segments: np.ndarray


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
        try:
            columns = [*map(self._column_of.get, items, repeat(-1))]
        except TypeError:  # an id that is a list or an array
            columns = [-1] * len(items)
        if -1 in columns:  # it may be the same id in another type, such as "7" for 7
            columns = [
                self._respelt(item, argument) if column < 0 else column
                for item, column in zip(items, columns, strict=True)
            ]
        return np.array(columns, np.int32)

    def read(
        self,
        history: Mapping[Any, float] | Iterable[Any],
        times: Iterable[float] | None,
        blocked: Iterable[Any] | None,
        segments: Iterable[Any] | None,
    ) -> History:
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
        order = columns.argsort()
        # A count of zero is no play. An item that the model does not know is no evidence.
        if -1 in columns[order[:1]].tolist() or (self._kind == "counts" and not values.all()):
            order = order[(columns[order] >= 0) & ((values[order] != 0) | (self._kind != "counts"))]
        plays = Csr(np.array([0, len(order)]), columns[order], values[order])
        moments = None if moments is None else moments[order]
        if len(set(plays.indices.tolist())) < len(order):
            plays, moments, _ = merge_repeats(plays, moments, self._kind == "ratings")

        barred = _NO_ITEMS
        if blocked is not None:
            barred = self.columns(_listed(blocked, "blocked"), "blocked")
            barred = barred[barred >= 0]
        if self._kind == "events":  # a net of zero or less is never recommended
            is_evidence = plays.data_or_ones > 0
            barred = np.append(barred, plays.indices[~is_evidence])
            plays, moments = (
                plays.keep(is_evidence),
                None if moments is None else moments[is_evidence],
            )
        return History(plays, moments, barred, self._segments(segments))

    def _values(self, items: list[Any], given: list[Any]) -> np.ndarray:
        values = _numbers(given, items, "value")
        lowest = values[values.argmin()] if items else 0.0
        if lowest < 0 and self._kind == "counts":
            raise InputError(
                f"The history gives {items[values.argmin()]!r} the count {lowest:g}, and counts "
                "cannot be negative. To keep an item off the list, pass it in blocked=."
            )
        if self._kind == "ratings":
            weighting = self._settings.scoring_weighting
            require_non_negative(lowest, "item.weighting", weighting, self._liked_from)
        return values

    def _segments(self, segments: Iterable[Any] | None) -> np.ndarray:
        if (segments is None) != (self._segment_of is None):
            raise InputError(
                "This model's run has recommend.item_segments. Pass the user's as segments=."
                if segments is None
                else "This model's run has no recommend.item_segments. Leave segments= out."
            )
        if segments is None or self._segment_of is None:
            return _THE_ONE_SEGMENT
        names = {str(as_id(name, "segments")) for name in _listed(segments, "segments")}
        known = [self._segment_of[name] for name in names & self._segment_of.keys()]
        return np.array(known, np.int32)

    def _respelt(self, item: Any, argument: str) -> int:
        found = as_id(item, argument)
        if found is None:
            raise InputError(f"{argument} has the empty id {item!r}. Leave it out.")
        return self._column_of.get(
            as_integer(str(found)) if self._has_integer_ids else str(found), -1
        )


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
    place = int(np.abs(numbers).argmax()) if items else 0  # or that of the first NaN
    if items and not abs(numbers[place]) < LARGEST_VALUE:
        raise InputError(
            f"The history gives {items[place]!r} the {what} {given[place]!r}. Give a finite "
            f"number below {LARGEST_VALUE:g}."
        )
    return numbers
