"""One partition's users: a batch of events in, changed rows and refreshed lists out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from banditmodels import calibration
from banditmodels.compiled import Floats, Ints
from banditstream import limits
from banditstream.engine import census, joins, leanings, learning, profile, views
from banditstream.engine.batch import Batch, make_batch
from banditstream.engine.clock import Clock, Moment
from banditstream.engine.forms import Form
from banditstream.engine.interests import TRUST
from banditstream.engine.keys import keys_of, store_keys
from banditstream.engine.learning import TRIAL, Findings, Work
from banditstream.engine.ledger import Ledger, Lesson
from banditstream.engine.profile import Rows, gather
from banditstream.engine.ranking import Query
from banditstream.engine.site import Site
from banditstream.engine.store import JOIN, Store
from banditstream.engine.users import Transfer, Users, row_keys
from banditstream.errors import BadEvent
from banditstream.events import Click, Impression, User

ShardEvent = Impression | Click | User | Transfer
BATCH = 8192  # Events in one call of `process`, at most. It bounds the scratch memory.
_TOO_LATE = "the impression is older than join_window plus lateness, so it could be a repeat"


@dataclass
class Outcome[L = Any]:
    form: Form[L] | None = None  # Without one, no lists are made.
    lists: dict[str, L | None] = field(default_factory=dict)  # None withdraws one.
    rejected: list[tuple[ShardEvent, BadEvent]] = field(default_factory=list)
    transfers: list[Transfer] = field(default_factory=list)


class Shard:
    def __init__(self, site: Site, store: Store, ledger: Ledger) -> None:
        self.site, self.store, self.ledger = site, store, ledger
        self.users = Users(store)
        self.clock = Clock()

    def process(self, events: Sequence[ShardEvent], moment: Moment, outcome: Outcome) -> None:
        """Learn from the events. Each of their users gets a list in `outcome`."""
        impressions = [event for event in events if isinstance(event, Impression)]
        clicks = [event for event in events if isinstance(event, Click)]
        if len(impressions) + len(clicks) == len(events):
            self._learn(impressions, clicks, (), moment, outcome)
            return
        # Topics are read at their own pace, so time decides what came before an erasure or merge.
        orders = sorted((e for e in events if isinstance(e, User | Transfer)), key=lambda e: e.ts)
        last = {order.user_id: order.ts for order in orders if isinstance(order, User)}
        activity: list[Impression | Click] = [*impressions, *clicks]
        before = [event for event in activity if event.ts <= last.get(event.user_id, -1)]
        after = [event for event in activity if event.ts > last.get(event.user_id, -1)]
        self.process(before, moment, outcome)
        with self.recounting(list({order.user_id: None for order in orders}), moment):
            merged = self._obey(orders, moment, outcome)
        self._learn([], [], merged, moment, outcome)
        self.process(after, moment, outcome)

    def refresh(self, ids: Sequence[str], moment: Moment, outcome: Outcome) -> None:
        """Rewrite rows without their expired parts, and make new lists."""
        self._learn([], [], ids, moment, outcome)

    def reject(self, count: int) -> None:
        self.ledger.counters[learning.REJECTED] += count

    @contextmanager
    def recounting(self, ids: list[str], moment: Moment) -> Iterator[None]:
        """Keep the census right while these users' rows are changed by hand."""
        keys = row_keys(ids)
        old = gather(self.store.get(keys))
        yield
        change = census.census_change(self.site.profile, old, gather(self.store.get(keys)))
        contexts = np.empty((0, self.ledger.layout.dimensions), np.float32)
        times = np.empty(0, np.int64)
        self.ledger.add(Lesson(np.empty(0, TRIAL), contexts, times, *change, moment.ceiling))

    def _obey(self, orders: list[User | Transfer], moment: Moment, outcome: Outcome) -> list[str]:
        """Erase and merge, and return the accounts that grew."""
        grown: dict[str, None] = {}
        for order in orders:
            time = order.ts if order.ts <= max(moment.ceiling, moment.now) else moment.now
            if isinstance(order, Transfer):
                if self.users.receive(order, self.site.model.beliefs):
                    grown[order.user_id] = None
            elif order.deleted:
                self.users.erase(order.user_id, time)
                outcome.lists[order.user_id] = None
                grown.pop(order.user_id, None)
            elif order.merge_into is not None:
                self.users.note_merge(order.user_id, order.merge_into, time)
                outcome.transfers += filter(None, [self.users.hand_over(order.user_id)])
        return list(grown)

    def _learn(
        self,
        impressions: list[Impression],
        clicks: list[Click],
        more_users: Sequence[str],
        moment: Moment,
        outcome: Outcome,
    ) -> None:
        site = self.site
        impressions, features = self._with_features(impressions, outcome)
        if not impressions and not clicks and not more_users:
            return
        ids, batch = make_batch(impressions, clicks, features, more_users)
        keys = row_keys(ids)
        old = self.users.read(keys, batch.user_keys)
        variants = site.experiment.assign(batch.user_keys)

        found, new = self._apply(batch, old, site.experiment.keys[variants], moment)
        found.refreshed[: len(more_users)] = 1
        for late in np.flatnonzero(found.verdicts == learning.TOO_LATE).tolist():
            outcome.rejected.append((impressions[late], BadEvent("late", _TOO_LATE)))
            self.reject(1)

        # An erased user must not get a row back from events that were ignored.
        kept = (found.refreshed > 0) | (new.heads()["revision"] > 0)
        contexts, trials = found.sizes.tolist()
        change = census.census_change(site.profile, old.only(kept), new.only(kept))
        if len(leaning_keys := site.model.beliefs.leaning_keys):
            change = (
                np.append(change[0], leaning_keys[:, TRUST]),
                np.vstack([change[1], found.leaning_evidence]),
            )
        lesson = found.trials[:trials], found.contexts[:contexts], found.times[:contexts]
        self.ledger.add(Lesson(*lesson, *change, moment.ceiling))
        calibration.forget_old(self.ledger.evidence)
        if self.ledger is site.ledger:  # A worker's model hears through the statistics topic.
            site.model.refresh(moment.clock)

        if outcome.form and len(users := np.flatnonzero(found.refreshed)):
            names, rows = list(compress(ids, found.refreshed.tolist())), new.only(users)
            audience = site.ranker.audience(names, batch.user_keys[users], rows, moment)
            query = Query(site.settings.top_k)
            lists = site.ranker.rank(outcome.form, audience, variants[users], query, remember=True)
            outcome.lists.update(zip(names, lists, strict=True))
            new.ends[users] = rows.ends
        self.store.put(compress(zip(keys, new.split(), strict=True), kept.tolist()))
        if self.users.any_merged and len(batch.ts):
            self._pass_on_late(ids, batch, new, moment, outcome)

    def _with_features(
        self, impressions: list[Impression], outcome: Outcome
    ) -> tuple[list[Impression], Floats]:
        features, problems = self.site.user_features.read([i.features or {} for i in impressions])
        if not problems:
            return impressions, features
        outcome.rejected += [(impressions[at], problem) for at, problem in problems.items()]
        self.reject(len(problems))
        good = [at for at in range(len(impressions)) if at not in problems]
        return [impressions[at] for at in good], features[good]

    def _apply(
        self, batch: Batch, old: Rows, variants: Ints, moment: Moment
    ) -> tuple[Findings, Rows]:
        site, users, events, items = self.site, len(old.starts), len(batch.ts), len(batch.items)
        owners, entries = np.empty((2, events + items), np.int64)
        count = joins.wanted_spills(batch, old, site.profile, moment, owners, entries)
        fetched = self.store.get(store_keys(JOIN, owners[:count], entries[:count])) if count else []
        arena = joins.new_arena(batch, old, list(set(filter(None, fetched))), moment)
        d, leaned = self.ledger.layout.dimensions, len(site.model.beliefs.leaning_keys)
        found = Findings(
            totals=self.ledger.counters,
            evidence=self.ledger.evidence,
            verdicts=np.empty(events, np.int64),
            refreshed=np.zeros(users, np.int64),
            sizes=np.zeros(2, np.int64),
            contexts=np.empty((events + items, d), np.float32),
            times=np.empty(events + items, np.int64),
            trials=np.empty(2 * items, TRIAL),
            leaning_evidence=np.zeros((leaned, census.WIDTH)),
            views=np.empty((views.ROWS, limits.IMPRESSION_ITEMS)),
            leanings=np.empty((leaned, leanings.COLUMNS)),
        )
        growth = (
            d
            + profile.JOIN_WORDS
            + 3 * limits.USER_CATEGORIES
            + limits.USER_RECENT
            + site.terms.list_room
        )
        starts, ends = np.empty((2, users), np.int64)
        new = Rows(np.empty(len(old.words) + users * growth + 2 * items, np.int64), starts, ends)
        work = Work(batch, site.model.beliefs, site.terms, moment, site.profile, arena, found)
        learning.learn(work, variants, old, new)
        owners, entries, values = joins.spilled_entries(arena)
        if values:
            self.store.put(zip(store_keys(JOIN, owners, entries), values, strict=True))
        return found, new

    def _pass_on_late(
        self, ids: list[str], batch: Batch, rows: Rows, moment: Moment, outcome: Outcome
    ) -> None:
        """What a visitor did before their merge follows them, even if it arrives after it."""
        earliest = batch.ts[batch.by_user[batch.user_starts[:-1]]]
        if visitors := list(compress(ids, (earliest <= rows.heads()["merged_at"]).tolist())):
            with self.recounting(visitors, moment):
                outcome.transfers += filter(None, map(self.users.hand_over, visitors))

    def rows_of(self, ids: Sequence[str]) -> tuple[Ints, Rows]:
        return keys_of(ids), gather(self.store.get(row_keys(ids)))
