"""Fits models on one training matrix, and shares work between them."""

from dataclasses import replace
from functools import partial

from sparkcf.kernels.selection import Top
from sparkcf.matrix.blocks import TaskInput
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.tasks import TaskResults
from sparkcf.models.base import Model
from sparkcf.models.catalogue import Catalogue
from sparkcf.models.item.model import ItemModel, fit_items
from sparkcf.models.item.similarity import Comparison, NeighbourBlocks, similar_items
from sparkcf.models.recommending import Lists, Request, Rules
from sparkcf.models.user.model import UserModel
from sparkcf.settings.job import Settings
from sparkcf.settings.models import ItemSettings, UserSettings


class Fitter:
    def __init__(
        self, training: InteractionMatrix, settings: Settings, most_neighbours: int = 0
    ) -> None:
        self._training, self._settings, self._most_neighbours = training, settings, most_neighbours
        self.catalogue = Catalogue.of(training, settings.filter.top_items is not None)
        self._similar: dict[object, NeighbourBlocks] = {}
        self._neighbourhoods: dict[UserSettings, UserModel] = {}
        self._learned: dict[ItemSettings, ItemModel] = {}

    def model(self, settings: ItemSettings | UserSettings) -> Model:
        return (
            self._items(settings) if isinstance(settings, ItemSettings) else self._users(settings)
        )

    def unpersist(self) -> None:
        for blocks in self._similar.values():
            blocks.cached.unpersist()
        for model in (*self._learned.values(), *self._neighbourhoods.values()):
            model.unpersist()
        self._similar, self._learned, self._neighbourhoods = {}, {}, {}

    def _items(self, settings: ItemSettings) -> ItemModel:
        training, own = self._training, self._settings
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
                self._training, self.catalogue, unscored, own.input.kind, own.engine
            )
        model = self._neighbourhoods[unscored]
        model.scorer = replace(model.scorer, vectors=replace(model.vectors, settings=settings))
        return model

    def popular_lists(self, history: InteractionMatrix, rules: Rules) -> TaskResults[Lists]:
        """The lists of no model at all: the most-listened items that the rules allow."""
        request = Request.of(replace(rules, backfill=True), self.catalogue, history)
        return TaskResults(history.blocks, partial(_popular, request), history.block_count)


def _popular(request: Request, task_input: TaskInput) -> Lists:
    users = next(task_input.read()).only_wanted()
    return request.finished(
        users, Top.nothing(len(users), request.n, False), request.excluded(users)
    )
