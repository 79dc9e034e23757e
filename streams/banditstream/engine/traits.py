"""Articles' categories and features, on the scales that the shared model and leanings use."""

import numpy as np

from banditmodels import leaning
from banditmodels.compiled import Floats, Ints
from banditmodels.pooled import Traits
from banditstream import limits
from banditstream.engine.catalogue import Catalogue
from banditstream.engine.keys import category_keys

_BENDS = (-1.0, 0.0, 1.0)  # Standard scores at which the effect of a numeric feature may turn.


class Scales:
    """They are taken from the catalogue as it is now, and serve for later articles too."""

    def __init__(self, catalogue: Catalogue, bends: bool, leanings: bool) -> None:
        self._catalogue = catalogue
        features = catalogue.features[: len(catalogue)]
        if not len(features):
            features = np.zeros((1, features.shape[1]))
        spread = features.std(axis=0)
        self._centre = features.mean(axis=0)
        self._scale = 1 / np.where(spread > 1e-9, spread, np.inf)
        between = (features > features.min(axis=0)) & (features < features.max(axis=0))
        numeric = np.flatnonzero(between.any(axis=0))
        self._bent = numeric if bends else numeric[:0]
        self._leaned = numeric[: limits.LEANING_FEATURES * leanings]
        self.feature_traits = len(spread) + len(_BENDS) * len(self._bent)
        names = [catalogue.feature_names[at] for at in self._leaned.tolist()]
        sides = (f"\0{side} {name}" for name in names for side in ("low", "high", "trust"))
        self.leaning_keys = category_keys(sides).reshape(-1, 3)

    def _scores(self, positions: Ints) -> Floats:
        centred = self._catalogue.features[positions] - self._centre
        scores: Floats = np.clip(centred * self._scale, -4, 4)
        return scores

    def levels(self, positions: Ints) -> Floats:
        return leaning.levels(self._scores(positions)[:, self._leaned])

    def traits(self, positions: Ints) -> Traits:
        """The constant, the standardised features, then the categories."""
        categories, m = self._catalogue.categories[positions], self.feature_traits
        index = np.empty((len(positions), 1 + m + categories.shape[1]), np.int32)
        value = np.ones(index.shape)
        index[:, : 1 + m] = np.arange(1 + m)
        index[:, 1 + m :] = np.where(categories < 0, -1, categories + 1 + m)
        if m:
            scores = self._scores(positions)
            bent = (np.abs(scores[:, self._bent] - bend) / 2 for bend in _BENDS)
            value[:, 1 : 1 + m] = np.hstack([scores, *bent])
        if categories.shape[1] > 1:
            value[:, 1 + m :] = np.maximum((categories >= 0).sum(axis=1, keepdims=True), 1) ** -0.5
        return Traits(index, value)
