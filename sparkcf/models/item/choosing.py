"""Chooses the walk's share and the popularity penalty on held-out training rows.

Both act after the fit, so one small fit in one task serves for the whole grid. Every random choice
is a hash of the ids, so the same input gives the same settings however it is partitioned.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from sparkcf.kernels.products import products_at
from sparkcf.kernels.screen import Screen
from sparkcf.kernels.selection import ranks
from sparkcf.kernels.sparse import Csr, stacked
from sparkcf.kernels.weighting import Corpus, weighted
from sparkcf.matrix import tasks
from sparkcf.matrix.blocks import Block, Role, TaskInput
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.models.item.comparison import Comparison
from sparkcf.models.item.learning import WALK_NEIGHBOURS, Learner, walk_comparison
from sparkcf.models.item.rows import ItemRows, added_up
from sparkcf.models.item.scoring import CandidateBlock, ItemScorer
from sparkcf.reading.ids import as_fractions, hashed
from sparkcf.runtime.progress import log
from sparkcf.settings.models import AUTO, ItemSettings

WALKS, PENALTIES = (0.0, 0.1, 0.2, 0.4, 0.6), (0.0, 0.1, 0.2, 0.3, 0.4)
WITHOUT_EVIDENCE = 0.2  # for both, where there is too little data to choose
# Held-out rows hardly tell the walk's shares apart, so another must beat this one clearly.
USUAL_WALK, CLEAR_LEAD = 0.4, 2.0  # the lead is in standard errors
SAMPLED_ENTRIES = 1_000_000
JUDGED_USERS, LEAST_JUDGED_USERS = 5000, 200
HELD_OUT_PART = 5  # of a judged user's items, one in so many
SHORTLIST, CUTOFF = 200, 20


def with_choices(
    settings: ItemSettings, comparison: Comparison, plays: InteractionMatrix
) -> ItemSettings:
    """The settings with a number in place of each `auto`."""
    walk, penalty = settings.walk, settings.popularity_penalty
    trials = [
        replace(settings, walk=share, popularity_penalty=power)
        for share in (WALKS if walk == AUTO else [walk])
        for power in (PENALTIES if penalty == AUTO else [penalty])
    ]
    first = replace(
        settings,
        walk=WITHOUT_EVIDENCE if walk == AUTO else walk,
        popularity_penalty=WITHOUT_EVIDENCE if penalty == AUTO else penalty,
    )
    if first == settings:
        return settings
    chosen = first
    if plays.stats.users >= LEAST_JUDGED_USERS:
        share = SAMPLED_ENTRIES / plays.stats.nnz
        sample = tasks.shuffle_to_tasks(tasks.map_blocks(plays.blocks, partial(_sample, share)), 1)
        item_hashes, block_size = hashed(plays.item_ids), plays.tiling.block_size
        validate = partial(_validate, first, comparison, trials, item_hashes, block_size)
        chosen = tasks.summed(sample, validate, 1) or first
    log.info(
        "Chose item.walk=%g and item.popularity_penalty=%g", chosen.walk, chosen.popularity_penalty
    )
    return chosen


def _fractions(hashes: np.ndarray) -> np.ndarray:
    """Hashes as numbers from 0 to 1, mixed again so that they are unlike `evaluate`'s split."""
    return as_fractions(pd.util.hash_array(~hashes))


def _sample(share: float, task_input: TaskInput) -> Iterator[Block]:
    for users in task_input.read():
        hashes = hashed(users.ids)
        sampled = _fractions(hashes) < share
        yield Block(
            0, Role.QUERY, task_input.task, (hashes[sampled], users.plays.keep_rows(sampled))
        )


def _validate(
    settings: ItemSettings,
    comparison: Comparison,
    trials: list[ItemSettings],
    item_hashes: np.ndarray,
    block_size: int,
    task_input: TaskInput,
) -> ItemSettings:
    hash_parts, play_parts = zip(*task_input.read(), strict=True)
    user_hashes, plays = np.concatenate(hash_parts), stacked(play_parts)
    eligible = np.flatnonzero(plays.lengths >= HELD_OUT_PART)
    if len(eligible) < LEAST_JUDGED_USERS:
        return settings
    judged = np.zeros(len(plays), bool)
    judged[eligible[_fractions(user_hashes[eligible]).argsort(kind="stable")[:JUDGED_USERS]]] = True
    lots = _fractions(plays.spread(user_hashes) ^ item_hashes[plays.indices])
    held_counts = np.where(judged, np.floor(plays.lengths / HELD_OUT_PART + 0.5), 0)
    held = ranks(plays.with_data(lots)) < plays.spread(held_counts)

    training = plays.keep(~held)
    fitted = _fit(settings, comparison, training, len(item_hashes), block_size)
    quality = _judge(*fitted, training.keep_rows(judged), plays.keep(held).keep_rows(judged))
    return _winner({trial: quality(trial) for trial in trials})


def _winner(per_user: dict[ItemSettings, np.ndarray]) -> ItemSettings:
    def mean(trial: ItemSettings) -> float:
        return round(float(per_user[trial].mean()), 9)

    best = max(per_user, key=mean)
    usual = max((trial for trial in per_user if trial.walk == USUAL_WALK), key=mean, default=best)
    lead = per_user[best] - per_user[usual]
    return best if lead.mean() > CLEAR_LEAD * lead.std() / np.sqrt(len(lead)) else usual


def _judge(
    scorer: ItemScorer, learned: ItemRows, walk: ItemRows, known: Csr, test: Csr
) -> Callable[[ItemSettings], np.ndarray]:
    """A function that gives each judged user's recall plus nDCG under some settings.

    It only reorders a shortlist, which is far quicker than scoring every item for each trial.
    """
    width, share = scorer.width, float(scorer.settings.walk)
    inputs = scorer.inputs(known, np.arange(width))
    mixed = CandidateBlock(added_up([learned.scaled(1 - share), walk.scaled(share)], width), scorer)
    shortlist = scorer.best(inputs, [mixed], Screen.without_rules(width, known), SHORTLIST).matrix()
    by_learned, by_walk = (
        products_at(inputs, part.matrix.transposed(width).relabelled(part.items), width, shortlist)
        for part in (learned, walk)
    )
    listed, relevant = (
        m.row_numbers().astype(np.int64) * width + m.indices for m in (shortlist, test)
    )
    is_hit = np.isin(listed, relevant)
    discounts = 1 / np.log2(np.arange(SHORTLIST) + 2)
    ideal = discounts.cumsum()[np.minimum(test.lengths, CUTOFF) - 1]

    def quality(trial: ItemSettings) -> np.ndarray:
        divisors = replace(scorer, settings=trial).popularity_divisors(np.arange(width))[
            shortlist.indices
        ]
        scores = ((1 - float(trial.walk)) * by_learned + float(trial.walk) * by_walk) / divisors
        rank = ranks(shortlist.with_data(scores), signed=True)
        hits = is_hit & (rank < CUTOFF)
        recall = shortlist.reduce_rows(hits) / test.lengths
        return recall + shortlist.reduce_rows(hits * discounts[rank]) / ideal

    return quality


def _fit(
    settings: ItemSettings, comparison: Comparison, plays: Csr, width: int, block_size: int
) -> tuple[ItemScorer, ItemRows, ItemRows]:
    """The scorer, the learned weights and the walk, each with a row for each candidate."""
    totals = np.bincount(plays.indices, plays.data_or_ones, width)
    corpus = Corpus(plays.column_counts(width), totals, len(plays))
    inputs = weighted(plays, settings.learned_weighting, corpus, "items")
    mean_input = float(np.abs(inputs.data_or_ones).mean()) or 1.0
    learner = Learner(settings, corpus, mean_input, block_size)
    comparison = replace(comparison, corpus=corpus)
    candidates = comparison.nearest_in_memory(plays, min(settings.candidates, width), block_size)
    slab = learner.slab(plays)
    learned = learner.weights(candidates, lambda: [slab])
    walk = walk_comparison(corpus).nearest_in_memory(plays, WALK_NEIGHBOURS, block_size)
    return ItemScorer(settings, corpus, mean_input, None), learned, walk.transposed(width)
