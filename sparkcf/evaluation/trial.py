"""Measures models on one held-out split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sparkcf.errors import InputError
from sparkcf.evaluation.given_lists import GivenLists, Judge, id_pairs
from sparkcf.evaluation.metrics import Measures, contains, measure_lists, measure_ratings
from sparkcf.evaluation.splits import HeldOut
from sparkcf.kernels.sparse import Csr
from sparkcf.matrix.user_block import UserBlock
from sparkcf.models.base import Model
from sparkcf.models.fitter import Fitter
from sparkcf.models.item.model import ItemModel
from sparkcf.models.pairs import PairValues
from sparkcf.models.rules import Lists, Rules
from sparkcf.models.work import check_work
from sparkcf.settings.job import Settings
from sparkcf.settings.models import ItemSettings, UserSettings


@dataclass(frozen=True)
class Relevance:
    """Decides which test entries a good list should hold."""

    least: float | None  # None for counts, where any value above zero is relevant
    allow_seen: bool

    def of(self, users: UserBlock) -> Csr:
        values = users.test.data_or_ones
        relevant = values > 0 if self.least is None else values >= self.least
        if not self.allow_seen:  # no list can hold an item that its user has played
            relevant &= ~contains(users.plays, users.test)
        return users.test.keep(relevant & users.test.spread(users.wanted))


class Trials:
    """Fits models on a split's training side and measures them on its test side.

    `most_neighbours` are found once for each similarity, so that trials with fewer reuse them.
    """

    def __init__(
        self,
        data: HeldOut,
        settings: Settings,
        rules: Rules,
        most_neighbours: int = 0,
    ) -> None:
        if not data.history.stats.counts["test_entries"] or not data.training.stats.nnz:
            raise InputError(
                "The split leaves no test rows or no training rows. Check the evaluate.* and "
                "filter.* settings against the data."
            )
        self._history, self._rules = data.history, rules
        self.fitter = Fitter(data.training, settings, most_neighbours)
        catalogue = self.fitter.catalogue
        self._training, self._max_pairs = data.training, settings.engine.max_pairs
        self._checked: set[str] = set()
        good = settings.evaluate.good_rating
        self._relevance = Relevance(
            catalogue.liked_from if good is None else good, rules.allow_seen
        )
        # Training and history come from one pivot, so an item has the same column in both.
        self._trained = catalogue.listeners > 0
        self._surprisal = -np.log2(np.maximum(catalogue.listeners, 1) / catalogue.corpus.users)

    @property
    def least_relevant(self) -> float | None:
        """The lowest test value that is relevant, or None where any above zero is."""
        return self._relevance.least

    def model(self, settings: ItemSettings | UserSettings) -> Model:
        """Fits a model, unless that is more work than `engine.max_pairs` allows."""
        family = "item" if isinstance(settings, ItemSettings) else "user"
        is_linear = isinstance(settings, ItemSettings) and settings.uses_order
        if family not in self._checked and not is_linear:
            catalogue = self.fitter.catalogue
            check_work([family], self._training, catalogue, self._history, self._max_pairs)
            self._checked.add(family)
        return self.fitter.model(settings)

    def ranking(self, model: Model | None, cutoffs: Sequence[int], backfill: bool) -> Measures:
        """The accuracy of a model's lists or, without a model, of the popularity list."""
        rules = replace(self._rules, n=max(cutoffs), backfill=backfill)
        lists = (model.top_lists if model else self.fitter.popular_lists)(self._history, rules)
        measures = lists.summed(partial(_measure, tuple(cutoffs), self._relevance, self._surprisal))
        if not measures or not measures.count("ndcg", cutoffs[0]):
            least = self.least_relevant
            raise InputError(
                "No test row is relevant: each is in the training data already, or its user is "
                "not in recommend.users"
                + ("." if least is None else f", or it is below {least:g} (evaluate.good_rating).")
            )
        return measures.with_coverage(self._trained)

    def given(self, lists: GivenLists, cutoffs: Sequence[int]) -> Measures:
        """The accuracy of another recommender's lists, for the same users and relevant items."""
        history = self._history
        rarest = np.log2(self.fitter.catalogue.corpus.users)  # for items that nobody has
        judge = Judge(tuple(cutoffs), history.item_ids, np.append(self._surprisal, rarest))
        relevant = id_pairs(history.table(self._relevance.of), "The test rows")
        played = id_pairs(history.table(), "The training rows")
        measures = lists.measured(judge, relevant, played, self._relevance.allow_seen)
        return measures.with_coverage(np.append(self._trained, False))

    def ratings(self, model: Model) -> "RatingErrors":
        """The errors of a model's predictions for the test pairs, and of the bias baseline's."""
        return model.predictions(self._history).summed(RatingErrors.of)


@dataclass(frozen=True)
class RatingErrors:
    """A model's errors beside those of the bias baseline, which one pass gives together."""

    model: Measures
    baseline: Measures

    @classmethod
    def of(cls, found: PairValues) -> "RatingErrors":
        assert found.baseline is not None
        actual = found.users.test.data_or_ones
        return cls(measure_ratings(found.values, actual), measure_ratings(found.baseline, actual))

    def __add__(self, other: "RatingErrors") -> "RatingErrors":
        return RatingErrors(self.model + other.model, self.baseline + other.baseline)


def fitted_settings(
    asked: ItemSettings | UserSettings, model: Model
) -> ItemSettings | UserSettings:
    """The settings that were asked for, with what the fit chose in place of each `auto`."""
    chosen: dict[str, Any] = model.chosen if isinstance(model, ItemModel) else {}
    return replace(asked, **chosen)


def _measure(
    cutoffs: Sequence[int], relevance: Relevance, surprisal: np.ndarray, lists: Lists
) -> Measures:
    users = lists.users
    return measure_lists(
        lists.top.matrix(), relevance.of(users), cutoffs, surprisal, users.plays.lengths > 0
    )
