"""How a user's plays become the vector that is compared, and the values that vote."""

from dataclasses import dataclass, replace

import numpy as np

from sparkcf.kernels.similarity import Similarity
from sparkcf.kernels.sparse import Csr
from sparkcf.kernels.weighting import Corpus, normalised, weighted
from sparkcf.models.catalogue import Catalogue, require_non_negative
from sparkcf.models.ratings import only_liked
from sparkcf.runtime.progress import log
from sparkcf.settings.models import UserSettings


@dataclass(frozen=True)
class UserVectors:
    """How a user's plays become a vector."""

    settings: UserSettings
    corpus: Corpus  # with one more item, which stands for all that the model does not know
    closed: bool
    liked_from: float | None  # set where the ratings below it are left out

    @classmethod
    def of(cls, settings: UserSettings, catalogue: Catalogue, varies: bool = True) -> "UserVectors":
        """`varies` says whether any training user has two different values."""
        if not varies and settings.weighting not in ("tfidf", "bm25"):
            if settings.similarity == "pearson":
                log.warning(
                    "Pearson correlation is undefined on this data, because no user's values vary. "
                    "The user model finds no neighbours, and its lists are only the most popular "
                    "items. Set user.similarity to cosine or jaccard."
                )
            else:  # centring would leave nothing but zeros
                settings = replace(settings, normalise="none")
        # A correlation or a centred rating tells a dislike from a like. A plain rating does not.
        tells_apart = settings.similarity == "pearson" or settings.normalise != "none"
        liked_from = None if tells_apart else catalogue.liked_from
        require_non_negative(
            catalogue.lowest_value, "user.weighting", settings.weighting, liked_from
        )
        listeners, totals, users = catalogue.corpus
        corpus = Corpus(np.append(listeners, 0), np.append(totals, 0), users)
        return cls(settings, corpus, catalogue.closed, liked_from)

    @property
    def width(self) -> int:
        return len(self.corpus.listeners) - 1

    @property
    def similarity(self) -> Similarity:
        own = self.settings
        return Similarity(
            own.similarity,
            damping=own.shrink,
            min_support=own.min_overlap,
            asymmetry=own.asymmetry,
            positive_only=own.positive_only,
        )

    def whole(self, plays: Csr, column_of: np.ndarray) -> Csr:
        """The plays in the model's columns, where unknown items share the last one.

        They match nobody's, but still count towards the user's mean, deviation and norm.
        """
        unknown = -1 if self.closed else self.width
        return plays.relabelled(np.where(column_of < 0, unknown, column_of))

    def votes(self, plays: Csr) -> Csr:
        """What these users add to the scores of their neighbours."""
        return normalised(self._weighted(plays), self.settings.normalise)

    def compared(self, plays: Csr) -> tuple[Csr, np.ndarray]:
        """The entries that are compared, and each vector's mass."""
        # Normalising cannot change a correlation, and would only add noise to it.
        pearson = self.settings.similarity == "pearson"
        vectors = self._weighted(plays) if pearson else self.votes(plays)
        entries = self.similarity.entries(vectors)
        return entries, vectors.reduce_rows(self.similarity.mass_terms(vectors))

    def _weighted(self, plays: Csr) -> Csr:
        evidence = only_liked(plays, self.liked_from)
        return weighted(evidence, self.settings.weighting, self.corpus, "users")
