"""Fits models of either family on one training matrix, and shares work between them."""

from dataclasses import replace
from functools import partial

from sparkcf.errors import InputError
from sparkcf.kernels.selection import Top
from sparkcf.matrix.blocks import TaskInput
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.tasks import TaskResults
from sparkcf.models.base import Model
from sparkcf.models.catalogue import Catalogue
from sparkcf.models.item.fitting import ItemFitter
from sparkcf.models.item.model import ItemModel
from sparkcf.models.rules import ListRequest, Lists, Rules
from sparkcf.models.user.model import UserModel
from sparkcf.settings.job import Settings
from sparkcf.settings.models import ItemSettings, UserSettings


class Fitter:
    """Owns what its models persist, until `unpersist`.

    `settings` gives all but the models' own settings. `most_neighbours` are found for each
    similarity, so that a later model that wants fewer can reuse them.
    """

    def __init__(
        self, training: InteractionMatrix, settings: Settings, most_neighbours: int = 0
    ) -> None:
        self._training, self._settings, self._most_neighbours = training, settings, most_neighbours
        closed = settings.filter.top_items is not None
        self.catalogue = Catalogue.of(training, closed, _liked_from(training, settings))
        self._items = ItemFitter(training, self.catalogue, settings, most_neighbours)
        self._users: dict[UserSettings, UserModel] = {}

    def model(self, settings: ItemSettings | UserSettings) -> Model:
        if isinstance(settings, ItemSettings):
            return self.item_model(settings, Rules())
        return self.user_model(settings)

    def item_model(self, settings: ItemSettings, rules: Rules) -> ItemModel:
        model = self._items.model(settings, rules)
        model.rules = rules
        return model

    def user_model(self, settings: UserSettings) -> UserModel:
        k, job = max(settings.neighbours, self._most_neighbours), self._settings
        searched = replace(settings, neighbours=k, exponent=1.0, scoring="sum")
        if searched not in self._users:
            self._users[searched] = UserModel(
                self._training, self.catalogue, searched, job.input.value_kind, job.engine
            )
        return self._users[searched].scored_by(settings)

    def popular_lists(self, history: InteractionMatrix, rules: Rules) -> TaskResults[Lists]:
        """The lists of no model at all: the most-listened items that the rules allow."""
        rules = replace(rules, backfill=True)
        request = ListRequest.of(rules, self.catalogue, history.item_ids, history.segment_ids)
        return TaskResults(history.blocks, partial(_popular, request), history.block_count)

    def unpersist(self) -> None:
        self._items.unpersist()
        while self._users:
            self._users.popitem()[1].unpersist()


def _liked_from(training: InteractionMatrix, settings: Settings) -> float | None:
    """The lowest rating that is a like: as set, or else the middle of the scale."""
    stats, given = training.stats, settings.input.liked_from
    if settings.input.kind != "ratings" or not stats.nnz:
        return None
    if given is not None and given > stats.highest_value:
        raise InputError(
            f"input.liked_from is {given:g}, but the highest rating is {stats.highest_value:g}. "
            "Lower it, or unset it for the middle of the scale."
        )
    return (stats.lowest_value + stats.highest_value) / 2 if given is None else given


def _popular(request: ListRequest, task_input: TaskInput) -> Lists:
    users = next(task_input.read()).only_wanted()
    return request.finished(users, Top.nothing(len(users), request.n, False), request.screen(users))
