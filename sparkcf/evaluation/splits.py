"""Splits interactions into a training side and a test side.

Random choices are hashes of the ids, so no split depends on row order or partitioning. What is held
out is an entry: a (user, item) pair with its repeated rows merged.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, time
from functools import partial

import numpy as np
import pandas as pd

from sparkcf.errors import InputError
from sparkcf.kernels.selection import ranks
from sparkcf.kernels.sparse import Csr, empty
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.user_block import UserBlock
from sparkcf.reading.ids import as_fractions, hashed
from sparkcf.settings.evaluation import EvaluateSettings


@dataclass(frozen=True)
class HeldOut:
    """The two sides of a split. They are one matrix unless the test users are not trained on."""

    training: InteractionMatrix
    history: InteractionMatrix  # what lists are made from; its test layer has the held-out entries

    def unpersist(self) -> None:
        self.training.unpersist()
        self.history.unpersist()


def needs_time(settings: EvaluateSettings) -> bool:
    return settings.split in ("time", "last")


def require_time(settings: EvaluateSettings, name: str, has_time: bool) -> None:
    if needs_time(settings) and not has_time:
        raise InputError(
            f"evaluate.split = {settings.split} needs a time column, and none was found in "
            f"{name}. Name it with input.time, or choose another split."
        )


def test_start(settings: EvaluateSettings) -> float | None:
    """When the test period starts, in epoch seconds, or None unless the split is by time.

    The pivot makes that split, because it must come before repeated rows are merged.
    """
    moment = settings.test_from
    if settings.split != "time" or moment is None:
        return None
    moment = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def held_out(plays: InteractionMatrix, settings: EvaluateSettings | None, fold: int = 0) -> HeldOut:
    """Holds out one fold's test entries. The caller unpersists the result.

    Without settings, or for the split by time, they are the test layer that `plays` already has.
    """
    if settings is None or settings.split == "time":
        change = partial(_want_tested, plays.users_listed)
    else:
        change = partial(_hold_out, settings, fold, hashed(plays.item_ids), plays.users_listed)
    history = replace(plays.changed(change), users_listed=True)
    if settings is None or settings.split != "given":
        return HeldOut(history, history)
    return HeldOut(history.changed(partial(_without_test_users, settings)), history)


def _want_tested(listed: bool, block: int, users: UserBlock) -> UserBlock:
    return replace(users, wanted=(users.test.lengths > 0) & (users.wanted | (not listed)))


def _hold_out(
    settings: EvaluateSettings,
    fold: int,
    item_hashes: np.ndarray,
    listed: bool,
    block: int,
    users: UserBlock,
) -> UserBlock:
    plays, user_hashes = users.plays, _user_hashes(settings, users)
    chances = as_fractions(
        pd.util.hash_array(plays.spread(user_hashes) ^ item_hashes[plays.indices])
    )
    rank = ranks(plays.with_data(chances))
    if settings.split == "last":
        rank = _latest_first(plays.with_data(users.times), rank)
    if settings.split == "kfold":
        turn = plays.spread((as_fractions(user_hashes) * settings.folds).astype(np.int64))
        held = (rank + turn) % settings.folds == fold
    elif settings.split == "given":
        held = (rank >= settings.given) & plays.spread(_are_test_users(settings, users))
    else:
        share = np.floor(settings.fraction * plays.lengths + 0.5)
        count = settings.last if settings.split == "last" else share
        held = rank < plays.spread(np.minimum(count, plays.lengths - 1))
    return _want_tested(listed, block, replace(users.keep_plays(~held), test=plays.keep(held)))


def _latest_first(times: Csr, shuffled: np.ndarray) -> np.ndarray:
    """Each entry's rank by time. Equal times keep their `shuffled` order, and not that of ids."""
    # Measured from each user's latest, since `ranks` takes nearly equal numbers for ties.
    recency = times.data_or_ones - times.spread(times.reduce_rows(times.data_or_ones, np.maximum))
    return ranks(Csr(times.indptr, shuffled.astype(np.int32), recency), signed=True)


def _without_test_users(settings: EvaluateSettings, block: int, users: UserBlock) -> UserBlock:
    trains = users.plays.spread(~_are_test_users(settings, users))
    return replace(users.keep_plays(trains), test=empty(len(users)))


def _are_test_users(settings: EvaluateSettings, users: UserBlock) -> np.ndarray:
    return as_fractions(_user_hashes(settings, users)) < settings.fraction


def _user_hashes(settings: EvaluateSettings, users: UserBlock) -> np.ndarray:
    seed = pd.util.hash_array(np.array([settings.seed + 1], np.uint64))
    return pd.util.hash_array(hashed(users.ids) ^ seed)
