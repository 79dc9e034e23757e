"""The worker's engine, in memory and without Kafka."""

import gc
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from banditstream import limits
from banditstream.engine.clock import Moment
from banditstream.engine.forms import Form, as_json, as_objects
from banditstream.engine.ranking import Query
from banditstream.engine.recipe import Recipe
from banditstream.engine.shard import BATCH, Outcome, Shard, ShardEvent
from banditstream.engine.site import Site
from banditstream.engine.store import MemoryStore
from banditstream.engine.sweep import Sweep
from banditstream.errors import BadEvent
from banditstream.events import (
    DEFAULT_USER,
    Article,
    Click,
    Event,
    Impression,
    Recommendation,
    Totals,
    UserKeyed,
    read_event,
    read_id,
    read_time,
)
from banditstream.policy import Request
from banditstream.settings import Settings

RawEvent = bytes | str | Mapping[str, Any] | Event
OnReject = Callable[[int, BadEvent], None]
_LONGEST_WAIT = 86_400_000  # For impressions or clicks that trail the other kind.


class _Expiry(msgspec.Struct, gc=False):
    """Of a list. Its items would take most of the time to decode."""

    user_id: str
    valid_until: int


_read_expiry = msgspec.json.Decoder(_Expiry).decode


class Recommender:
    """Its clock is the events' time, so an old log gives the same result on any day.

    >>> recommender = Recommender(Settings(top_k=1))
    >>> lists = recommender.ingest([
    ...     {"type": "article", "article_id": "a", "ts": 1700000000},
    ...     {"type": "article", "article_id": "b", "ts": 1700000000},
    ...     {"type": "click", "user_id": "u1", "article_id": "a", "ts": 1700000005},
    ... ])
    >>> lists[0].items[0].article_id
    'b'
    """

    def __init__(self, settings: Settings | None = None, recipe: Recipe | None = None) -> None:
        self.settings = settings or Settings()
        self.site = Site(self.settings, recipe)
        self.shard = Shard(self.site, MemoryStore(), self.site.ledger)
        self._sweep = Sweep(self.shard, BATCH)
        self._catalogue_time = 0
        self._latest: dict[type, int] = {Impression: 0, Click: 0}

    def ingest(
        self, events: Iterable[RawEvent] | bytes, on_reject: OnReject | None = None
    ) -> list[Recommendation]:
        """Learn from mappings or JSON lines, and return one refreshed list for each user in them.

        A bad event is counted in `rejected`. `on_reject` is told its position and its cause.
        """
        return self._consume(events, on_reject, as_objects)

    def ingest_to_json(
        self, events: Iterable[RawEvent] | bytes, on_reject: OnReject | None = None
    ) -> list[bytes]:
        """As `ingest`, with each list as a worker publishes it."""
        return self._consume(events, on_reject, as_json)

    def learn(self, events: Iterable[RawEvent] | bytes, on_reject: OnReject | None = None) -> None:
        """As `ingest`, but it makes no lists."""
        self._consume(events, on_reject, None)

    def recommend(
        self,
        user_id: str | int,
        k: int | None = None,
        candidates: Iterable[str | int] | None = None,
        features: Mapping[str, Any] | None = None,
        ts: float | str | None = None,
        *,
        category: str | None = None,
        exclude: Iterable[str | int] = (),
    ) -> Recommendation:
        """A list for one user. It learns nothing, so asking again gives the same list."""
        if isinstance(candidates, str) or isinstance(exclude, str):
            raise TypeError("candidates and exclude are lists of ids, not one string")
        query = Query(
            _checked_k(self.settings.top_k if k is None else k),
            None if candidates is None else [read_id(article) for article in candidates],
            category,
            [read_id(article) for article in exclude],
        )
        request = Request(read_id(user_id), None if ts is None else read_time(ts), features)
        if request.user_id == DEFAULT_USER:
            moment = self._moment()
            return self.site.default_list(query, moment._replace(now=request.ts or moment.now))
        return self._answer([request], query)[0]

    def choose(self, requests: Sequence[Request], k: int, explore: bool = True) -> list[list[str]]:
        """Article ids for many requests. Those that share their candidates are ranked together."""
        groups: dict[int, list[int]] = {}
        for at, request in enumerate(requests):
            groups.setdefault(id(request.candidates), []).append(at)
        chosen: list[list[str]] = [[]] * len(requests)
        for group in groups.values():
            query = Query(_checked_k(k), requests[group[0]].candidates, explore=explore)
            lists = self._answer([requests[at] for at in group], query)
            for at, made in zip(group, lists, strict=True):
                chosen[at] = [item.article_id for item in made.items]
        return chosen

    def totals(self) -> Totals:
        return self.site.ledger.totals()

    def _moment(self) -> Moment:
        return self.shard.clock.moment(at_first=self._catalogue_time)

    def _answer(self, requests: Sequence[Request], query: Query) -> list[Recommendation]:
        site, moment = self.site, self._moment()
        ids = [request.user_id for request in requests]
        keys, rows = self.shard.rows_of(ids)
        times = np.array([moment.now if r.ts is None else r.ts for r in requests], np.int64)
        audience = site.ranker.audience(ids, keys, rows, moment, times)
        if given := [at for at, request in enumerate(requests) if request.features]:
            features, problems = site.user_features.read(
                [requests[at].features or {} for at in given]
            )
            for problem in problems.values():
                raise problem
            audience.contexts[given, :-1] = features
        return site.ranker.rank(as_objects, audience, site.experiment.assign(keys), query)

    def _consume[L: (bytes, Recommendation)](
        self,
        events: Iterable[RawEvent] | bytes,
        on_reject: OnReject | None,
        form: Form[L] | None,
    ) -> list[L]:
        if isinstance(events, bytes | str):
            events = events.splitlines() if isinstance(events, bytes) else events.split("\n")
        elif isinstance(events, Mapping):
            events = [events]
        outcome, source, first, version = Outcome(form), iter(events), 0, 0
        while chunk := list(islice(source, BATCH)):
            with _collector_paused():
                problems = self._consume_chunk(chunk, outcome)
            if on_reject:
                for at in sorted(problems):
                    on_reject(first + at, problems[at])
            version = version if first else self.site.catalogue.version
            first += len(chunk)
        if first > BATCH:  # A later chunk may have outdated an earlier one's lists.
            moment, changed = self._moment(), version != self.site.catalogue.version
            made = map(_expiry_of, filter(None, outcome.lists.values()))
            stale = [old.user_id for old in made if changed or old.valid_until <= moment.now]
            for at in range(0, len(stale), BATCH):
                self.shard.refresh(stale[at : at + BATCH], moment, outcome)
        return list(filter(None, outcome.lists.values()))

    def _consume_chunk(self, chunk: list[RawEvent], outcome: Outcome) -> dict[int, BadEvent]:
        shard = self.shard
        events, problems = read_event.many(chunk)
        problems = {at: problem for at, problem in problems.items() if not _is_blank(chunk[at])}
        shard.reject(len(problems))
        activity = [event for event in events if isinstance(event, UserKeyed)]
        shard.clock.observe(activity)
        if len(activity) < len(events):
            problems |= self._update_catalogue(events)
        moment = self._moment()
        pending: Sequence[ShardEvent] = activity
        while pending:
            shard.process(pending, moment, outcome)
            pending, outcome.transfers = outcome.transfers, []
        if outcome.rejected:
            positions = {id(event): at for at, event in enumerate(events)}
            problems |= {positions[id(event)]: problem for event, problem in outcome.rejected}
            outcome.rejected = []
        self._expire(activity, moment)
        return problems

    def _update_catalogue(self, events: Sequence[Event | None]) -> dict[int, BadEvent]:
        articles = {at: event for at, event in enumerate(events) if isinstance(event, Article)}
        if not articles:
            return {}
        numbers, refused = list(articles), self.site.catalogue.update(list(articles.values()))
        self.shard.reject(len(refused))
        self._catalogue_time = statistics.median_low(article.ts for article in articles.values())
        self.site.model.refresh(self._moment().clock)
        return {numbers[at]: problem for at, problem in refused.items()}

    def _expire(self, activity: Sequence[UserKeyed], moment: Moment) -> None:
        """Impressions and clicks may come from two files, so the join waits for the slower kind."""
        for kind in self._latest:
            last = next((e.ts for e in reversed(activity) if isinstance(e, kind)), None)
            self._latest[kind] = self._latest[kind] if last is None else last
        slowest = max(min(self._latest.values()), moment.clock - _LONGEST_WAIT)
        self.shard.clock.release(min(moment.clock, slowest))
        if self._sweep.expiry_due():
            moment = self._moment()
            self._sweep.step(moment, Outcome())
            while self._sweep.walking:
                self._sweep.step(moment, Outcome())


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Events and lists form no cycles, but so many would set off walks of the caller's heap."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()


def _expiry_of(made: bytes | Recommendation) -> _Expiry | Recommendation:
    return _read_expiry(made) if isinstance(made, bytes) else made


def _is_blank(raw: RawEvent) -> bool:
    return isinstance(raw, bytes | str) and not raw.strip()


def _checked_k(k: int) -> int:
    if not 0 <= k <= limits.TOP_K:
        raise ValueError(f"k is {k}; it must lie between 0 and {limits.TOP_K}")
    return int(k)
