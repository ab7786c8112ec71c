"""Each similarity, as a formula for the top-k operation."""

from dataclasses import dataclass

import numpy as np

from sparkcf.kernels.sparse import Csr
from sparkcf.kernels.top_k import Formula


@dataclass(frozen=True)
class Similarity:
    """A vector enters a formula through its dot products and one number, its mass."""

    name: str
    shrink: float = 0.0  # added to the divisor
    damping: float = 0.0  # multiplies by n / (n + damping)
    min_support: int = 1
    asymmetry: float = 0.5
    alpha: float = 1.0
    beta: float = 0.0
    positive_only: bool = True

    def entries(self, by_user: Csr) -> Csr:
        """The entries whose dot products are taken."""
        if self.name == "jaccard":
            return by_user.with_data(None)
        if self.name == "rp3beta":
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
        return masses ** {"jaccard": 1, "rp3beta": self.alpha}.get(self.name, 1 - self._own_share)

    def formula(self, masses: np.ndarray, lengths: np.ndarray, signed: bool) -> Formula:
        """For queries of these masses and numbers of entries."""
        jaccard = self.name == "jaccard"
        scale = lengths**self.beta if self.name == "rp3beta" else masses**self._own_share
        return Formula(
            scale=1.0 if jaccard else scale,
            offset=self.shrink + (masses if jaccard else 0.0),
            overlap=float(jaccard),
            damping=self.damping,
            correlation=self.name == "pearson",
            min_support=self.min_support,
            signed=signed,
            positive_only=self.positive_only,
        )

    @property
    def _own_share(self) -> float:
        return self.asymmetry if self.name == "asymmetric" else 0.5
