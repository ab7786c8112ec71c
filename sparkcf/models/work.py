"""Estimates a model's work before it starts, and names the users or items that cause it."""

from collections.abc import Collection

import numpy as np

from sparkcf.errors import InputError
from sparkcf.matrix.interactions import InteractionMatrix
from sparkcf.matrix.stats import HEAVIEST
from sparkcf.models.catalogue import Catalogue
from sparkcf.runtime.progress import log

# One user or item is worth a warning when it causes this share of the work, unless the whole
# takes only a second or so.
DOMINANT_SHARE = 0.2
NOTICEABLE_PAIRS = 1e9


def check_work(
    families: Collection[str],
    training: InteractionMatrix,
    catalogue: Catalogue,
    history: InteractionMatrix,
    max_pairs: float,
) -> None:
    if "item" in families:
        check_item_work(training, max_pairs)
    if "user" in families:
        check_user_work(catalogue, history, max_pairs)


def check_item_work(training: InteractionMatrix, max_pairs: float) -> None:
    """Refuse or warn of the item model's work. A user with n items makes n² pairs."""
    causes = [
        (float(length) ** 2, f"user {user!r} ({length:,} items)")
        for length, user in training.stats.heaviest_users
        if length
    ]
    pairs = float(training.stats.pairs.sum())
    _check("item", pairs, causes, "filter.max_user_items", max_pairs)


def check_user_work(catalogue: Catalogue, history: InteractionMatrix, max_pairs: float) -> None:
    """Refuse or warn of the user model's work.

    An item makes a pair of each of its listeners who is scored with each of those in the model.
    """
    stats = history.stats
    listeners = np.append(catalogue.listeners, 0)[catalogue.columns_of(history.item_ids)]
    wanted_share = stats.counts["wanted_entries"] / max(stats.nnz, 1)
    pairs = wanted_share * stats.listeners * listeners
    causes = [
        (pairs[item], f"item {history.item_ids[item].as_py()!r} ({listeners[item]:,} listeners)")
        for item in np.argsort(-pairs, kind="stable")[:HEAVIEST].tolist()
        if pairs[item]
    ]
    _check("user", float(pairs.sum()), causes, "filter.max_item_listeners", max_pairs)


def _check(
    model: str, pairs: float, causes: list[tuple[float, str]], cap: str, max_pairs: float
) -> None:
    heaviest = ", ".join(f"{cause} {share / pairs:.0%}" for share, cause in causes)
    if pairs > max_pairs:
        raise InputError(
            f"The {model} model would multiply {pairs:.2g} pairs, and engine.max_pairs is "
            f"{max_pairs:.2g}.\nThe heaviest, with their share: {heaviest}.\n"
            f"Remove them from the input, cap them with {cap}, or raise engine.max_pairs."
        )
    log.info("The %s model will multiply about %.2g pairs", model, pairs)
    if pairs > NOTICEABLE_PAIRS and causes[0][0] > DOMINANT_SHARE * pairs:
        log.warning("Much of that is due to a few: %s. %s would cap them.", heaviest, cap)
