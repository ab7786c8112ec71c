"""Fits item models on one training matrix. A step that two models share is computed once."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.user_block import UserBlock
from sparkcf.models.catalogue import Catalogue, require_non_negative
from sparkcf.models.item.choosing import with_choices
from sparkcf.models.item.comparison import Comparison
from sparkcf.models.item.learned_stages import learned_weights, mean_input
from sparkcf.models.item.learning import WALK_NEIGHBOURS, Learner, walk_comparison
from sparkcf.models.item.model import ItemModel, require_times
from sparkcf.models.item.row_blocks import RowBlocks, gather
from sparkcf.models.item.scoring import ItemScorer
from sparkcf.models.item.similarity import SimilarItems, similar_items
from sparkcf.models.ratings import liked
from sparkcf.models.rules import Rules
from sparkcf.runtime.progress import log
from sparkcf.settings.job import Settings
from sparkcf.settings.models import ItemSettings

Step = TypeVar("Step")


class ItemFitter:
    def __init__(
        self,
        training: InteractionMatrix,
        catalogue: Catalogue,
        job: Settings,
        most_neighbours: int,
    ) -> None:
        self._training, self._catalogue, self._job = training, catalogue, job
        self._most_neighbours = most_neighbours
        self._steps: dict[Hashable, Any] = {}
        self._releases: list[Callable[[], object]] = []

    def model(self, requested: ItemSettings, rules: Rules) -> ItemModel:
        """`rules` say which items may be published as neighbours."""
        plays, catalogue = self._evidence(requested)
        if requested.uses_order:
            require_times(plays)
        comparison = Comparison.of(requested, catalogue)
        k = max(requested.neighbours, requested.neighbours_scored, self._most_neighbours)
        published = min(requested.neighbours, self._job.output.neighbours or requested.neighbours)
        similar = self._similar(plays, comparison, k, published, rules.listed(catalogue.ids))

        settings, mean = requested, 1.0
        if requested.scoring == "learned":
            weighting = requested.learned_weighting
            require_non_negative(catalogue.lowest_value, "item.learned_weighting", weighting)
            settings = with_choices(requested, comparison, plays)
            mean = self._once(
                ("mean", requested.fits_on_likes, weighting),
                partial(mean_input, plays, weighting, catalogue.corpus),
            )
            learner = Learner(settings, catalogue.corpus, mean, plays.tiling.block_size)
            weights = self._learned(plays, similar, learner)
        elif requested.scoring == "recent":
            # Here a score runs over the neighbours of the played item, not of the candidate.
            followers = _transposed(similar, requested.neighbours, 1.0, len(catalogue))
            weights = self._persisted(
                gather([followers], _appearances(similar, plays), plays.tiling)
            )
        else:
            weights = similar.scored(requested.neighbours)
            weights = self._persisted(weights) if similar.plan.is_split else weights

        scorer = ItemScorer(settings, catalogue.corpus, mean, catalogue.liked_from)
        table = partial(similar.table, published, catalogue.ids)
        kind, engine = self._job.input.value_kind, self._job.engine
        return ItemModel(catalogue, requested, scorer, weights, table, kind, engine)

    def unpersist(self) -> None:
        self._steps.clear()
        while self._releases:
            self._releases.pop()()

    def _evidence(self, settings: ItemSettings) -> tuple[InteractionMatrix, Catalogue]:
        """The plays to fit on. Of ratings, those are the likes."""
        training, liked_from = self._training, self._catalogue.liked_from
        if (
            liked_from is None
            or not settings.fits_on_likes
            or training.stats.lowest_value >= liked_from
        ):
            return training, self._catalogue

        def likes() -> tuple[InteractionMatrix, Catalogue]:
            plays = training.changed(partial(_only_likes, liked_from))
            self._releases.append(plays.unpersist)
            log.info(
                "%s of %s ratings are %g or more, and so count as likes (input.liked_from)",
                *(f"{plays.stats.nnz:,}", f"{training.stats.nnz:,}", liked_from),
            )
            return plays, self._catalogue.of_likes(plays)

        return self._once("likes", likes)

    def _similar(
        self,
        plays: InteractionMatrix,
        comparison: Comparison,
        k: int,
        published: int = 0,
        permitted: np.ndarray | None = None,
    ) -> SimilarItems:
        def find() -> SimilarItems:
            found = similar_items(plays, comparison, k, published, permitted)
            self._releases.append(found.cached.unpersist)
            return found

        return self._once((comparison.similarity, comparison.weighting, k, plays.stats.nnz), find)

    def _learned(
        self, plays: InteractionMatrix, similar: SimilarItems, learner: Learner
    ) -> RowBlocks:
        settings, share = learner.settings, float(learner.settings.walk)
        regression = replace(settings, walk=0.0, popularity_penalty=0.0, popularity_offset=0.0)
        learned = self._once(
            regression,
            lambda: self._persisted(learned_weights(plays, similar.scored(), learner)),
        )
        if not share:
            return learned

        def mixed() -> RowBlocks:
            walk = self._similar(plays, walk_comparison(learner.corpus), WALK_NEIGHBOURS)
            parts = [
                learned.changed(lambda rows: rows.scaled(1 - share)),
                _transposed(walk, WALK_NEIGHBOURS, share, len(plays.item_ids)),
            ]
            entries = np.minimum(similar.rows, learner.candidate_counts()) + _appearances(
                walk, plays
            )
            return self._persisted(gather(parts, entries, plays.tiling))

        return self._once((regression, share), mixed)

    def _persisted(self, rows: RowBlocks) -> RowBlocks:
        persisted = rows.persisted()
        self._releases.append(persisted.blocks.unpersist)
        return persisted

    def _once(self, key: Hashable, compute: Callable[[], Step]) -> Step:
        if key not in self._steps:
            self._steps[key] = compute()
        return self._steps[key]


def _only_likes(liked_from: float, block: int, users: UserBlock) -> UserBlock:
    return users.keep_plays(liked(users.plays, liked_from))


def _transposed(similar: SimilarItems, k: int, factor: float, width: int) -> RowBlocks:
    """Each item's k neighbours, turned so that the neighbour is the candidate."""
    return similar.scored(k).changed(lambda rows: rows.scaled(factor).transposed(width))


def _appearances(similar: SimilarItems, plays: InteractionMatrix) -> np.ndarray:
    """About how many lists each item is on, which goes with its listeners."""
    return plays.stats.listeners * (similar.rows.sum() / max(plays.stats.nnz, 1))
