"""Each similarity, as a formula for the top-k operation. docs/methods.md has the formulas."""

from dataclasses import dataclass, replace

import numpy as np

from sparkcf.kernels.sequences import step_weights
from sparkcf.kernels.sparse import Csr
from sparkcf.kernels.top_k import Formula

# For sequences: the powers of the two items' listeners in the divisor.
PLAYED_POWER, FOLLOWER_POWER = 0.5, 0.1


@dataclass(frozen=True)
class Similarity:
    """How two vectors are compared.

    A vector enters a formula through its dot products and one number, its mass. For cosine that
    is its squared norm. Besides the similarities of the settings there is "walk": the chance of
    going from one item to another through a shared listener.
    """

    name: str
    shrink: float = 0.0  # added to the divisor
    damping: float = 0.0  # multiplies by n / (n + damping)
    min_support: int = 1
    asymmetry: float = 0.5
    alpha: float = 1.0
    beta: float = 0.0
    positive_only: bool = True
    window: int = 0  # for sequences, as is the next
    decay: float = 1.0

    def entries(self, by_user: Csr) -> Csr:
        """The entries whose dot products are taken."""
        if self.name == "jaccard":
            return by_user.with_data(None)
        if self.name in ("rp3beta", "walk"):
            # Both sides carry half of the user's divisor, so one matrix serves as both.
            totals = by_user.reduce_rows(by_user.data_or_ones)
            halves = by_user.spread(np.sqrt(np.where(totals > 0, totals, 1)))
            return by_user.with_data((by_user.data_or_ones / halves) ** self.alpha)
        return by_user

    def mass_terms(self, by_user: Csr) -> np.ndarray:
        """What each entry adds to its vector's mass."""
        return by_user.data_or_ones ** {"jaccard": 0, "rp3beta": 1}.get(self.name, 2)

    def sizes(self, masses: np.ndarray) -> np.ndarray:
        """The targets' part of the divisor."""
        if self.name == "sequence":
            return (masses + self.shrink) ** FOLLOWER_POWER
        powers = {"jaccard": 1, "rp3beta": self.alpha, "walk": 0}
        return masses ** powers.get(self.name, 1 - self._own_share)

    def formula(self, masses: np.ndarray, lengths: np.ndarray, signed: bool) -> Formula:
        """The formula for queries of these masses and numbers of entries."""
        common = Formula(
            offset=self.shrink,
            damping=self.damping,
            min_support=self.min_support,
            signed=signed,
            positive_only=self.positive_only,
        )
        match self.name:
            case "pearson":
                return replace(common, correlation=True)
            case "jaccard":
                return replace(common, offset=self.shrink + masses, overlap=1.0)
            case "rp3beta":
                return replace(common, scale=lengths**self.beta)
            case "walk":
                return replace(common, scale=masses)
            case "sequence":
                scale = (masses + self.shrink) ** PLAYED_POWER
                steps = step_weights(self.window, self.decay)
                return replace(common, scale=scale, offset=0.0, steps=steps)
        return replace(common, scale=masses**self._own_share)

    @property
    def _own_share(self) -> float:
        return self.asymmetry if self.name == "asymmetric" else 0.5
