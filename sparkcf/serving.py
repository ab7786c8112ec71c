"""`Recommender`: a saved item model that answers for one history at a time, without Spark."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from math import isnan
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from sparkcf.errors import InputError, SettingsError
from sparkcf.kernels.one_user import ListMaker, make_list
from sparkcf.kernels.sparse import Csr, indptr_of
from sparkcf.models.catalogue import Catalogue
from sparkcf.models.item.rows import stored_weights
from sparkcf.models.item.scoring import CandidateBlock, ItemScorer
from sparkcf.models.rules import ListRequest, Rules
from sparkcf.models.single_history import HistoryReader
from sparkcf.models.store import NEIGHBOUR_COLUMNS, SavedModel, open_model
from sparkcf.reading.ids import as_ids, count_known, positions

Id = int | str


class Recommendation(NamedTuple):
    item_id: Id
    score: float | None  # None for backfill
    rank: int
    source: str  # "model", or "popular" for backfill
    because_item_id: Id | None
    item_name: str | None


class Neighbour(NamedTuple):
    item_id: Id
    score: float  # the similarity
    support: int
    rank: int
    item_name: str | None


class Recommender:
    """Gives a history the list that the batch job would give it, from the same kernels.

    It needs neither Spark nor Java. Any number of threads may call one Recommender.
    """

    def __init__(self, saved: SavedModel[pa.Table], rules: Rules) -> None:
        """Use `load`."""
        catalogue = Catalogue.restored(saved.items, saved.description)
        self._scorer = ItemScorer.restored(catalogue, saved.description)
        self._ids, self._names = catalogue.ids.to_pylist(), saved.items["name"].to_pylist()

        has_segments = rules.item_segments is not None
        segment_ids = rules.segments_of(catalogue.ids)[0] if has_segments else None
        longest = replace(rules, n=len(catalogue))
        self._request = ListRequest.of(longest, catalogue, catalogue.ids, segment_ids)
        self._reader = HistoryReader(
            catalogue, saved.description["kind"], self._scorer.settings, segment_ids
        )
        weights = stored_weights(saved.tables["weights"], catalogue.ids)
        permitted = weights.keep(self._request.permitted[weights.items])
        self._block = CandidateBlock(permitted, self._scorer)
        self._idle_makers: list[ListMaker] = []  # a call takes one, and then puts it back

        # Read now, because tonight's run may replace the files.
        table = saved.tables["neighbours"].select(list(NEIGHBOUR_COLUMNS))
        owners, others = (positions(table[n].combine_chunks(), catalogue.ids) for n in (0, 1))
        order = np.lexsort((table["rank"].to_numpy(), owners))
        order = order[self._request.permitted[others[order]]]
        indptr = indptr_of(np.bincount(owners[order], minlength=len(catalogue)))
        self._neighbours = Csr(indptr, others[order], table["similarity"].to_numpy()[order])
        self._support = table["support"].to_numpy()[order]

        # Lays the weights out and loads the kernels, so that the first real call is quick too.
        self.recommend(dict.fromkeys(self._ids[:1], 1), segments=[] if has_segments else None)

    @classmethod
    def load(
        cls,
        path: str | Path,
        run_date: date | str | None = None,
        *,
        deny: Iterable[Any] | None = None,
        allow: Iterable[Any] | None = None,
    ) -> Self:
        """From a run's output (its latest complete date, or `run_date`) or from `save`'s folder.

        The run's rules apply as they stood when it ran. `deny` and `allow` narrow them further.
        """
        saved = open_model(path, "item", run_date)
        job, ids = saved.description["job"], saved.items["item_id"].combine_chunks()
        rules = Rules.stored_in(saved.items, job)
        if not job:
            rules = replace(rules, backfill=saved.description.get("backfill", True))
        lists = {"deny": deny, "allow": allow}
        for key, listed in lists.items():
            if (
                job.get(f"recommend.{key}")
                and listed is None
                and "permitted" not in saved.items.column_names
            ):
                raise InputError(
                    f"The model in {path} was saved by sparkcf 0.1.0, which did not store the "
                    f"items of its recommend.{key}. Pass them as {key}=, or run the job again."
                )
        given = {key: as_ids(listed, key) for key, listed in lists.items() if listed is not None}
        for key, listed in given.items():
            count_known(key, listed, ids)
        permitted = rules.listed(ids) & replace(Rules(), **given).listed(ids)
        return cls(saved, replace(rules, deny=ids.filter(~permitted)))

    def recommend(
        self,
        history: Mapping[Any, float] | Iterable[Any],
        n: int = 10,
        *,
        times: Iterable[float] | None = None,
        blocked: Iterable[Any] | None = None,
        segments: Iterable[Any] | None = None,
    ) -> list[Recommendation]:
        """The best n items for a history: {item: value}, or a list of items that each count 1.

        A model of the preset `next` takes the history as oldest first, unless `times` gives a
        number for each item. `blocked` items are never recommended. `segments` are the user's,
        for a run with `recommend.item_segments`.
        """
        plays, moments, excluded, own_segments = self._reader.read(
            history, times, blocked, segments
        )
        inputs = self._scorer.inputs(plays, self._request.column_of, moments)
        if not self._request.allow_seen:
            excluded = np.concatenate((excluded, plays.indices))
        maker = self._maker(min(_length(n), self._request.n))
        found = make_list(maker, inputs.indices, inputs.data_or_ones, excluded, own_segments)
        columns = (maker.top.labels, maker.top.scores, maker.reasons)
        rows = zip(*[column[0, :found].tolist() for column in columns], strict=True)
        self._idle_makers.append(maker)

        ids, names = self._ids, self._names
        return [
            Recommendation(ids[item], None, rank, "popular", None, names[item])
            if isnan(score)
            else Recommendation(
                ids[item], score, rank, "model", ids[why] if why >= 0 else None, names[item]
            )
            for rank, (item, score, why) in enumerate(rows, 1)
        ]

    def similar(self, item: Any, n: int = 10) -> list[Neighbour]:
        """The item's first n published neighbours. Raises InputError for an unknown item."""
        (column,) = self._reader.columns([item], "item")
        if column < 0:
            raise InputError(f"The model has no item {item!r}. Its ids are like {self._ids[0]!r}.")
        first, end = self._neighbours.indptr[column : column + 2]
        span = slice(first, min(end, first + _length(n)))
        columns = (self._neighbours.indices, self._neighbours.data_or_ones, self._support)
        rows = zip(*(column[span].tolist() for column in columns), strict=True)
        return [
            Neighbour(self._ids[other], similarity, support, rank, self._names[other])
            for rank, (other, similarity, support) in enumerate(rows, 1)
        ]

    def _maker(self, n: int) -> ListMaker:
        """Scratch arrays that no other thread is using. Making them takes longer than a list."""
        try:
            maker = self._idle_makers.pop()
        except IndexError:
            maker = ListMaker.of(
                self._block.layout,
                self._block.weights.matrix,
                self._block.row_of_item,
                self._request.item_rules,
                self._request.fillers,
                self._scorer.signed,
            )
        return maker if maker.reasons.shape[1] == n else maker.for_length(n)


def _length(n: int) -> int:
    if not isinstance(n, int | np.integer) or n < 1:
        raise SettingsError(f"n cannot be {n!r}. Give a whole number from 1 up.")
    return int(n)
