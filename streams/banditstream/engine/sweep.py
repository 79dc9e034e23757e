"""A slow walk over a shard's rows: it expires what is old and replaces lists after a takedown."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from banditmodels.compiled import Ints, kernel
from banditstream.engine import joins
from banditstream.engine.clock import Moment
from banditstream.engine.keys import Lookup, find
from banditstream.engine.profile import LISTED, MARKS, Profile, Records, Rows, gather, load
from banditstream.engine.shard import Outcome, Shard
from banditstream.engine.store import ERASED, JOIN, MERGED, USER, Row

FINE, IDLE, STALE, OVERDUE = range(4)


class Sweep:
    def __init__(self, shard: Shard, chunk: int, swept_to: int = 0) -> None:
        self._shard, self._chunk = shard, chunk
        self._retention = round(shard.site.settings.user_retention * 1000)
        self._walk: Iterator[tuple[bytes, list[Row]]] | None = None
        self._takedowns = -1  # An article may have gone while nobody owned the shard.
        self.swept_to = swept_to  # The horizon of the last whole walk for expiry.
        self._horizon, self._events = swept_to, 0  # At the start of the last such walk.
        self._size = self._removed = self._live = 0
        self.rows_seen = 0  # In this walk, or else the last.
        self.republished = 0  # In the last step.

    @property
    def urgent(self) -> bool:
        """Whether an article was taken down since the last walk began."""
        return self._takedowns != self._shard.site.catalogue.takedowns

    @property
    def walking(self) -> bool:
        return self._walk is not None

    def expiry_due(self) -> bool:
        """Walks are paid for by events, or else rare, so their cost does not grow with users."""
        shard = self._shard
        passed = shard.clock.horizon - self._horizon
        busy = int(shard.ledger.counters.sum()) - self._events >= self._size // 2
        rarely = self._retention // 64
        return passed > (min(shard.site.terms.hold, rarely) if busy else rarely)

    def begin_at(self, clock: int) -> None:
        """A shard's first rows have nothing that expires before their own time."""
        if not self._horizon:
            self.swept_to = self._horizon = clock

    def freed_much(self) -> bool:
        """True once after walks have removed a quarter of the rows."""
        if self.walking or self._removed <= self._size // 4:
            return False
        self._removed = 0
        return True

    def step(self, moment: Moment, outcome: Outcome) -> bool:
        """Look at the next rows, starting a walk if need be. Returns whether anything changed."""
        changed, self.republished = False, 0
        if self._walk is None:
            self._walk, changed = self._start(moment)
        prefix, chunk = next(self._walk, (None, []))
        self.rows_seen += len(chunk)
        if prefix is None:
            self._walk, self._size, self.swept_to = None, self.rows_seen, self._horizon
            return changed
        if prefix == USER:
            return self._users(chunk, moment, outcome) or changed
        values = [value for _, value in chunk]
        if prefix == JOIN:
            doomed = joins.kept_until(values) < moment.horizon
        else:
            doomed = gather(values).heads()["time"] < moment.horizon - self._retention
        self._remove(chunk, doomed)
        return bool(doomed.any()) or changed

    def _start(self, moment: Moment) -> tuple[Iterator[tuple[bytes, list[Row]]], bool]:
        shard, site = self._shard, self._shard.site
        self._takedowns, self.rows_seen = site.catalogue.takedowns, 0
        self._live = int(site.catalogue.live(moment.now).sum())
        prefixes, forgotten = [USER], False
        if self.expiry_due():
            prefixes += [JOIN, ERASED]
            self._horizon, self._events = moment.horizon, int(shard.ledger.counters.sum())
            before = moment.horizon - site.terms.article_retention
            live = site.catalogue.index.keys[site.catalogue.facts["ends"] > moment.now]
            forgotten = any(map(len, shard.ledger.forget(before, live)))
            site.catalogue.forget(before)
            site.model.refresh(moment.clock)
        return ((p, rows) for p in prefixes for rows in shard.store.scan(p, self._chunk)), forgotten

    def _users(self, chunk: list[Row], moment: Moment, outcome: Outcome) -> bool:
        shard, catalogue = self._shard, self._shard.site.catalogue
        settings, states = shard.site.settings, np.empty(len(chunk), np.int64)
        _inspect(
            shard.site.profile,
            gather([value for _, value in chunk]),
            catalogue.index.lookup,
            catalogue.facts,
            moment,
            moment.horizon - self._retention,
            min(1 if settings.max_per_category else settings.top_k, self._live),
            states,
        )
        idle, stale, overdue = (
            [chunk[at][0][1:].decode() for at in np.flatnonzero(states == state).tolist()]
            for state in (IDLE, STALE, OVERDUE)
        )
        shard.refresh(stale, moment, outcome)
        shard.refresh(overdue, moment, Outcome())
        if idle:
            with shard.recounting(idle, moment):
                self._remove(chunk, states == IDLE)
            outcome.lists.update(dict.fromkeys(idle))
            if shard.users.any_merged:
                shard.store.put((MERGED + user.encode(), None) for user in idle)
        self.republished = len(stale)
        return bool(states.any())

    def _remove(self, chunk: list[Row], doomed: Records) -> None:
        self._shard.store.put((key, None) for key, _ in compress(chunk, doomed.tolist()))
        self._removed += int(doomed.sum())


@kernel
def _inspect(
    profile: Profile,
    rows: Rows,
    articles: Lookup,
    facts: Records,
    moment: Moment,
    idle_before: int,
    full_list: int,
    states: Ints,
) -> None:
    for user in range(len(states)):
        load(profile, rows.words, rows.starts[user])
        head = profile.head[0]
        states[user] = OVERDUE if joins.any_expired(profile, moment) else FINE
        for slot in range(profile.counts[LISTED] if head.valid_until > moment.now else 0):
            at = find(articles, profile.listed[slot])
            if at < 0 or facts[at].ends < head.valid_until or facts[at].starts > moment.now:
                states[user] = STALE
        if (
            head.valid_until > moment.now
            and profile.counts[LISTED] + profile.counts[MARKS] < full_list
        ):
            states[user] = STALE  # Its events came before the catalogue.
        if head.time < idle_before:
            states[user] = IDLE
