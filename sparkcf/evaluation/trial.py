"""Measures models on one held-out split, reusing what earlier trials computed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sparkcf.errors import InputError
from sparkcf.evaluation.metrics import Measures, contains, measure_lists, measure_ratings
from sparkcf.evaluation.splits import HeldOut
from sparkcf.kernels.selection import Top
from sparkcf.matrix.blocks import TaskInput
from sparkcf.matrix.tasks import TaskResults
from sparkcf.models.base import Model
from sparkcf.models.catalogue import Catalogue
from sparkcf.models.item.model import ItemModel, fit_items
from sparkcf.models.item.similarity import Comparison, NeighbourBlocks, similar_items
from sparkcf.models.recommending import Lists, Request, Rules
from sparkcf.models.user.model import UserModel
from sparkcf.models.work import check_work
from sparkcf.settings.job import Settings
from sparkcf.settings.models import ItemSettings, UserSettings

POPULAR = "popular"


class Trials:
    """`most_neighbours` are found once for each similarity, and trials take what they need."""

    def __init__(
        self,
        data: HeldOut,
        families: Sequence[str],
        settings: Settings,
        rules: Rules,
        most_neighbours: int = 0,
    ) -> None:
        if not data.history.stats.counts["test_entries"] or not data.training.stats.nnz:
            raise InputError(
                "The split leaves no test rows or no training rows. Check the evaluate.* and "
                "filter.* settings against the data."
            )
        self._data, self._settings, self._rules = data, settings, rules
        self._most_neighbours = most_neighbours
        self.catalogue = Catalogue.of(data.training, settings.filter.top_items is not None)
        check_work(families, data.training, self.catalogue, data.history, settings.engine.max_pairs)
        self._similar: dict[object, NeighbourBlocks] = {}
        self._neighbourhoods: dict[UserSettings, UserModel] = {}
        self._learned: dict[ItemSettings, ItemModel] = {}

    def model(self, settings: ItemSettings | UserSettings) -> Model:
        return (
            self._items(settings) if isinstance(settings, ItemSettings) else self._users(settings)
        )

    def ranking(self, model: Model | None, cutoffs: Sequence[int], backfill: bool) -> Measures:
        """Without a model, of the popularity list."""
        history, catalogue = self._data.history, self.catalogue
        rules = replace(self._rules, n=max(cutoffs), backfill=backfill or model is None)
        request = Request.of(rules, catalogue, history)
        popular = TaskResults(history.blocks, partial(_popular, request), history.block_count)
        surprisal = -np.log2(np.maximum(catalogue.listeners, 1) / catalogue.corpus.users)
        good = self._settings.evaluate.good_rating
        measure = partial(_measure, tuple(cutoffs), good, rules.allow_seen, surprisal)
        measures = (model.lists(history, request) if model else popular).summed(measure)
        if not measures or not measures.sums["ndcg", cutoffs[0]][0]:
            raise InputError(
                "No test row is relevant: each is in the training data already, or is below "
                "evaluate.good_rating, or its user is not in recommend.users."
            )
        return measures.with_coverage(self._data.training.stats.items)

    def ratings(self, model: Model) -> Measures:
        return model.predictions(self._data.history).summed(
            lambda found: measure_ratings(found.ratings, found.users.test.data_or_ones)
        )

    def unpersist(self) -> None:
        for blocks in self._similar.values():
            blocks.cached.unpersist()
        for model in (*self._learned.values(), *self._neighbourhoods.values()):
            model.unpersist()
        self._similar, self._learned, self._neighbourhoods = {}, {}, {}

    def _items(self, settings: ItemSettings) -> ItemModel:
        training, own = self._data.training, self._settings
        comparison = Comparison.of(settings, self.catalogue)
        k = max(settings.neighbours_needed, self._most_neighbours)
        key = (comparison.similarity, comparison.weighting, k)
        if key not in self._similar:
            self._similar[key] = similar_items(training, comparison, k)
        fit = partial(fit_items, training, self.catalogue, settings, own.input.kind, own.engine)
        if settings.scoring != "learned":
            return fit(self._similar[key])
        unscored = replace(settings, popularity_penalty=0.0)
        if unscored not in self._learned:
            self._learned[unscored] = fit(self._similar[key])
        model = self._learned[unscored]
        model.scorer = replace(model.scorer, settings=settings)
        return model

    def _users(self, settings: UserSettings) -> UserModel:
        k = max(settings.neighbours, self._most_neighbours)
        unscored, own = replace(settings, neighbours=k, exponent=1.0, scoring="sum"), self._settings
        if unscored not in self._neighbourhoods:
            self._neighbourhoods[unscored] = UserModel(
                self._data.training, self.catalogue, unscored, own.input.kind, own.engine
            )
        model = self._neighbourhoods[unscored]
        model.scorer = replace(model.scorer, vectors=replace(model.vectors, settings=settings))
        return model


def _popular(request: Request, task_input: TaskInput) -> Lists:
    users = next(task_input.read()).only_wanted()
    return request.finished(
        users, Top.nothing(len(users), request.n, False), request.excluded(users)
    )


def _measure(
    cutoffs: Sequence[int],
    good: float | None,
    allow_seen: bool,
    surprisal: np.ndarray,
    lists: Lists,
) -> Measures:
    """Training and history come from one pivot, so their columns are the same."""
    test = lists.users.test
    relevant = test.data_or_ones >= (-np.inf if good is None else good)
    if not allow_seen:  # no list can hold an item that its user has played
        relevant &= ~contains(lists.users.plays, test)
    return measure_lists(lists.top.matrix(), test.keep(relevant), cutoffs, surprisal)
