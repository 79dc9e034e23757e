"""Lists for a batch of users."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from banditmodels.compiled import Floats, Ints, kernel
from banditmodels.draws import mix
from banditstream.engine import leanings, selection
from banditstream.engine.choice import (
    BLEND,
    BOUND,
    FACTORS,
    RANDOM,
    THOMPSON,
    Askers,
    Choice,
    Picks,
    Rules,
)
from banditstream.engine.clock import Moment
from banditstream.engine.forms import Form, Ranked
from banditstream.engine.keys import keys_of
from banditstream.engine.model import Model
from banditstream.engine.pools import Members, Pool, Pools
from banditstream.engine.profile import (
    FEATURES,
    LISTED,
    Profile,
    Rows,
    load,
    new_profile,
    save,
    write_context,
)
from banditstream.engine.variants import Experiment, Variant
from banditstream.events import UNIFORM_LIST
from banditstream.settings import Settings

_METHODS = {"blend": BLEND, "thompson": THOMPSON, "random": RANDOM}
_THOMPSON_VARIETY = 1.0, 0.5  # It spreads a list over the top categories.
_NO_LIMIT = 2**31
_NO_KEYS = np.empty(0, np.int64)


class Query(NamedTuple):
    k: int
    candidates: Sequence[str] | None = None
    category: str | None = None
    exclude: Sequence[str] = ()
    explore: bool = True


class Audience(NamedTuple):
    ids: Sequence[str]
    askers: Askers
    contexts: Floats

    def only(self, users: Ints) -> Audience:
        rows, *columns = self.askers
        askers = Askers(rows.only(users), *(column[users] for column in columns))
        return Audience([self.ids[user] for user in users.tolist()], askers, self.contexts[users])


class Ranker:
    def __init__(
        self,
        settings: Settings,
        experiment: Experiment,
        model: Model,
        pools: Pools,
        feature_keys: Ints,
    ) -> None:
        self._settings, self._experiment, self._model = settings, experiment, model
        self.pools, self._feature_keys = pools, feature_keys
        self._profile = new_profile()

    def audience(
        self, ids: Sequence[str], keys: Ints, rows: Rows, moment: Moment, times: Ints | None = None
    ) -> Audience:
        """`times` dates each list, in place of the moment."""
        seeds, nows, fade_to = np.empty((3, len(ids)), np.int64)
        nows[:], fade_to[:] = (moment.now, moment.latest) if times is None else (times, times)
        askers = Askers(rows, seeds, nows, fade_to)
        contexts = np.empty((len(ids), len(self._feature_keys) + 1))
        _prepare(self._profile, askers, keys, self._settings.seed, self._feature_keys, contexts)
        return Audience(ids, askers, contexts)

    def rank[L](
        self,
        form: Form[L],
        audience: Audience,
        variants: Ints,
        query: Query,
        remember: bool = False,
    ) -> list[L]:
        """With `remember`, each list is noted in its user's row, for takedowns."""
        if len(self._experiment.variants) == 1 or len(variants) == 1:
            variant = self._experiment.variants[variants[0]]
            return self.rank_as(form, variant, audience, query, remember)
        lists: dict[int, L] = {}
        for number, variant in enumerate(self._experiment.variants):
            if len(users := np.flatnonzero(variants == number)):
                part = audience.only(users)
                made = self.rank_as(form, variant, part, query, remember)
                lists.update(zip(users.tolist(), made, strict=True))
                audience.askers.rows.ends[users] = part.askers.rows.ends
        return [lists[user] for user in range(len(variants))]

    def rank_as[L](
        self,
        form: Form[L],
        variant: Variant,
        audience: Audience,
        query: Query,
        remember: bool = False,
        whole: bool = False,
    ) -> list[L]:
        pool = self.pool_for(variant.policy, audience, query, whole)
        picks = self.choose(variant.policy, pool, audience, query).picks
        askers, ttl = audience.askers, round(self._settings.list_ttl * 1000)
        valid_until = np.empty(len(picks.counts), np.int64)
        _close_lists(self._profile, askers, pool.members, picks, ttl, remember, valid_until)
        uniform = variant.policy == "random" and not self._is_steered(pool, query)
        suffix = UNIFORM_LIST * uniform
        lists = form(Ranked(audience.ids, askers, valid_until, picks, pool, variant, suffix))
        if pool.complete:
            return lists
        # Someone who has used up the shortlist still gets a full list.
        if len(short := np.flatnonzero((picks.counts < query.k) & (picks.capped == 0))):
            part = audience.only(short)
            refilled = self.rank_as(form, variant, part, query, remember, whole=True)
            for user, full in zip(short.tolist(), refilled, strict=True):
                lists[user] = full
            askers.rows.ends[short] = part.askers.rows.ends
        return lists

    def _is_steered(self, pool: Pool, query: Query) -> bool:
        narrowed = query.candidates is not None or query.category or query.exclude
        return bool(narrowed or len(pool.members.pins) or self._settings.max_per_category)

    def pool_for(self, policy: str, audience: Audience, query: Query, whole: bool = False) -> Pool:
        now = int(audience.askers.nows.min())
        if query.candidates is not None:
            return self.pools.of_candidates(query.candidates, now, query.category)
        return self.pools.of_catalogue(policy, now, query.category, whole)

    def contexts_for(self, policy: str, audience: Audience) -> Floats:
        if policy == "random":
            return audience.contexts[:, -1:]
        if policy.startswith("linucb"):
            return audience.contexts
        return self._model.pooled.standardised(audience.contexts)

    def choose(self, policy: str, pool: Pool, audience: Audience, query: Query) -> Choice:
        settings, beliefs, users = self._settings, self._model.beliefs, len(audience.ids)
        bounds = self.pools.bounds(pool, policy, query.explore)
        k, recipe = min(query.k, bounds.articles), beliefs.recipe
        counts, capped = np.empty((2, users), np.int64)
        choice = Choice(
            pool.members,
            beliefs,
            Rules(
                _METHODS.get(policy, BOUND),
                recipe.draw_width * query.explore,
                *{
                    "blend": (recipe.variety_from * k, recipe.variety),
                    "thompson": _THOMPSON_VARIETY,
                }.get(policy, (1.0, 1.0)),
                settings.max_per_category or _NO_LIMIT,
                settings.max_unclicked_views or _NO_LIMIT,
                keys_of(query.exclude) if query.exclude else _NO_KEYS,
            ),
            self._profile,
            bounds.tournament,
            np.empty((len(beliefs.priors), FACTORS)),
            np.empty((len(beliefs.leaning_keys) * (policy == "blend"), leanings.COLUMNS)),
            np.empty(len(pool.members.group_categories), np.float32),
            np.empty(bounds.articles, np.float32),
            np.empty(bounds.articles, np.int32),
            Picks(np.zeros((users, k), np.int64), np.zeros((users, k)), counts, capped),
        )
        for first, means, variances in bounds.tiles(self.contexts_for(policy, audience)):
            selection.select(choice, audience.askers, first, means, variances)
        return choice


@kernel
def _prepare(
    profile: Profile, askers: Askers, keys: Ints, seed: int, feature_keys: Ints, contexts: Floats
) -> None:
    for user in range(len(keys)):
        load(profile, askers.rows.words, askers.rows.starts[user])
        state = mix(profile.head[0].revision, askers.nows[user])
        askers.seeds[user] = mix(mix(keys[user], seed), state)
        write_context(profile.features, profile.counts[FEATURES], feature_keys, contexts[user])


@kernel
def _close_lists(
    profile: Profile,
    askers: Askers,
    members: Members,
    picks: Picks,
    ttl: int,
    remember: bool,
    valid_until: Ints,
) -> None:
    """A list is valid until the first of its articles expires."""
    rows = askers.rows
    for user in range(len(valid_until)):
        load(profile, rows.words, rows.starts[user])
        valid_until[user] = askers.nows[user] + ttl
        for slot in range(picks.counts[user]):
            member = picks.members[user, slot]
            valid_until[user] = min(valid_until[user], members.ends[member])
            profile.listed[slot] = members.lookup.keys[member]
        if remember:
            profile.counts[LISTED] = picks.counts[user]
            profile.head[0].valid_until = valid_until[user]
            rows.ends[user] = save(profile, rows.words, rows.starts[user])
