"""Which articles are scored: all the live ones, a request's own, or a large catalogue's leaders."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from banditmodels import sums
from banditmodels.bounds import Bounds
from banditmodels.compiled import Floats, Ints
from banditstream.engine.catalogue import Catalogue
from banditstream.engine.keys import KeyIndex, Lookup, category_keys, keys_of
from banditstream.engine.model import REFIT_AFTER, Model
from banditstream.engine.rendering import Quoted, quoted
from banditstream.events import LATEST_TIME
from banditstream.settings import Settings

_MOST_CACHED = 256


class Members(NamedTuple):
    """A pool's articles, as the selection kernel reads them."""

    lookup: Lookup
    positions: Ints  # In the catalogue.
    starts: Ints
    ends: Ints
    groups: Any  # Unsigned, which spares each lookup the check for a negative index.
    group_categories: Ints
    categories: Ints  # Those that occur.
    pins: Ints


class Pool:
    def __init__(self, catalogue: Catalogue, positions: Ints, now: int, complete: bool) -> None:
        self.positions, self.complete = positions, complete
        self.ids = catalogue.ids[positions]
        facts = catalogue.facts[positions]
        _, examples, groups = np.unique(
            catalogue.groups[positions], return_index=True, return_inverse=True
        )
        categories = catalogue.categories[positions[examples]]
        pins = np.flatnonzero(facts["pin"] < np.inf)
        self.members = Members(
            KeyIndex(catalogue.index.keys[positions]).lookup,
            positions,
            facts["starts"].copy(),
            facts["ends"].copy(),
            groups.astype(np.uint32),
            categories,
            np.unique(categories[categories >= 0]),
            pins[np.argsort(facts["pin"][pins], kind="stable")],
        )
        self.since, self.until = now, int(self.members.ends.min(initial=LATEST_TIME))
        self.bounds: dict[bool, tuple[int, Bounds]] = {}

    @cached_property
    def quoted_ids(self) -> Quoted:
        return quoted(self.ids.tolist())


class Pools:
    def __init__(self, settings: Settings, catalogue: Catalogue, model: Model) -> None:
        self._settings, self._catalogue, self._model = settings, catalogue, model
        self._cached: dict[tuple[str, str | None, bool], Pool] = {}
        self._state = (-1, -1)
        self._width = model.recipe.bound_width * settings.exploration
        self._leaders: dict[str | None, tuple[int, Ints]] = {}

    def of_candidates(self, ids: Sequence[str], now: int, category: str | None = None) -> Pool:
        positions = np.unique(self._catalogue.index.find(keys_of(ids)))
        return Pool(
            self._catalogue, self._eligible(positions[positions >= 0], now, category), now, True
        )

    def of_catalogue(self, policy: str, now: int, category: str | None, whole: bool) -> Pool:
        state = self._catalogue.version, self._model.fits
        if state[1] != self._state[1] or len(self._leaders) > _MOST_CACHED:
            self._leaders = {}
            self._cached = {key: pool for key, pool in self._cached.items() if pool.complete}
        if state[0] != self._state[0] or len(self._cached) > _MOST_CACHED:
            self._cached = {}
        self._state = state
        pool = self._cached.get((policy, category, whole))
        if pool is None or not pool.since <= now < pool.until:
            pool = self._cached[policy, category, whole] = self._new(policy, now, category, whole)
        return pool

    def bounds(self, pool: Pool, policy: str, explore: bool) -> Bounds:
        version, bounds = pool.bounds.get(explore, (-1, None))
        if bounds is None or version != self._model.version:
            bounds = self._new_bounds(pool.positions, policy, explore)
            pool.bounds[explore] = self._model.version, bounds
        return bounds

    def _new_bounds(self, positions: Ints, policy: str, explore: bool) -> Bounds:
        settings, solved = self._settings, self._model.coefficients
        if policy == "random":
            return Bounds(np.zeros((len(positions), sums.width(1))), 0.0, np.float32)
        if policy.startswith("linucb"):
            return Bounds(solved[policy].take(positions, axis=0), settings.alpha * explore)
        width = self._width * explore
        return Bounds(solved["blend"].take(positions, axis=0), width, np.float32)

    def _eligible(self, positions: Ints, now: int, category: str | None) -> Ints:
        catalogue = self._catalogue
        positions = positions[catalogue.facts["ends"][positions] > now]
        if category is None:
            return positions
        wanted = int(catalogue.category_index.find(category_keys([category]))[0])
        inside = (catalogue.categories[positions] == wanted).any(axis=1) & (wanted >= 0)
        return positions.compress(inside)

    def _new(self, policy: str, now: int, category: str | None, whole: bool) -> Pool:
        catalogue, size = self._catalogue, self._settings.shortlist
        positions = self._eligible(np.arange(len(catalogue)), now, category)
        if whole or len(positions) <= size or policy.startswith("linucb"):
            return Pool(catalogue, positions, now, complete=True)
        facts = catalogue.facts
        due = positions[facts["starts"][positions] <= now + REFIT_AFTER]
        if policy == "random":
            generator = np.random.default_rng([self._settings.seed, now])
            chosen = generator.choice(due, min(size, len(due)), replace=False)
        else:
            chosen = self._current_leaders(due, category)
        pinned = positions[facts["pin"][positions] < np.inf]
        pool = Pool(catalogue, np.union1d(chosen, pinned), now, complete=False)
        pool.until = min(pool.until, now + (1000 if policy == "random" else REFIT_AFTER))
        return pool

    def _current_leaders(self, due: Ints, category: str | None) -> Ints:
        """The last choice of leaders and the articles that are new since, until those pile up."""
        size = self._settings.shortlist
        known, leaders = self._leaders.get(category, (0, due[:0]))
        leaders, new = leaders[np.isin(leaders, due)], due[due >= known]
        if len(new) <= size // 8 and len(leaders) >= size - size // 8:
            return np.concatenate([leaders, new])
        leaders = self._choose_leaders(due)
        self._leaders[category] = len(self._catalogue), leaders
        return leaders

    def _choose_leaders(self, positions: Ints) -> Ints:
        """Each category's most promising articles, and more of the better categories'."""
        size = self._settings.shortlist
        if len(positions) <= size:
            return positions
        generator = np.random.default_rng([self._settings.seed, self._model.fits])
        promise = self._promise(positions) * generator.uniform(1, 1.001, len(positions))
        by_promise = np.argsort(-promise)
        first_categories = self._catalogue.categories[positions[by_promise], 0]
        by_category = np.argsort(first_categories, kind="stable")
        ordered = first_categories[by_category]
        ranks = np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
        order = by_promise[by_category]
        best = np.argpartition(-promise[order] / np.sqrt(1 + ranks), size)[:size]
        leaders: Ints = positions[order[best]]
        return leaders

    def _promise(self, positions: Ints) -> Floats:
        """An article's bound for a user whom it suits better than most."""
        d = self._model.ledger.layout.dimensions
        solved = self._model.coefficients["blend"].take(positions, axis=0)
        variance = solved[:, np.arange(1, d + 1).cumsum() - 1].sum(axis=1)
        slopes = solved[:, -d:-1]
        suited = solved[:, -1] + np.sqrt(np.einsum("ai,ai->a", slopes, slopes))
        bonus = self._width * np.sqrt(np.abs(variance))
        promise: Floats = np.maximum(suited + bonus, 0.01)
        return promise
