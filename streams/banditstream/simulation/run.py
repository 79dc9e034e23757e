"""One policy serves one simulated site, and learns as it goes."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from banditstream.events import Click, Event, Impression
from banditstream.policy import Policy, Request
from banditstream.simulation.newsroom import Newsroom
from banditstream.simulation.readers import NOTHING, Readers
from banditstream.simulation.traffic import Step, draw_traffic
from banditstream.simulation.worlds import World

DELAY_SPREAD = 1.0  # Of the log of a click's delay.

_time = attrgetter("ts")


@dataclass
class Outcome:
    impressions: int = 0
    views: int = 0
    clicks: int = 0
    expected_clicks: float = 0.0  # The sum of the true chances: the same mean, with less noise.
    organic_clicks: int = 0

    @property
    def click_rate(self) -> float:
        return self.clicks / max(self.views, 1)

    @property
    def expected_click_rate(self) -> float:
        return self.expected_clicks / max(self.views, 1)


def simulate(
    world: World,
    policy: Policy,
    seed: int = 0,
    record: Callable[[Sequence[Event]], None] | None = None,
) -> Outcome:
    """`record` gets the events that the policy gets, in time order."""
    return _Run(world, policy, seed, record).finish()


class _Run:
    def __init__(
        self,
        world: World,
        policy: Policy,
        seed: int,
        record: Callable[[Sequence[Event]], None] | None,
    ) -> None:
        self.world, self.policy, self.seed, self.record = world, policy, seed, record
        self.newsroom = Newsroom(world, seed)
        self.readers = Readers(self.newsroom, seed)
        self.delays = np.random.default_rng([seed, 5])
        self.outcome = Outcome()
        self.undelivered: list[Event] = []

    def finish(self) -> Outcome:
        published_until = 0
        for step in draw_traffic(self.readers, self.seed):
            self.undelivered += self.newsroom.events(step.start, after=published_until)
            published_until = step.start
            self.readers.interests[step.users] = step.interests
            self.land(step)
            self.deliver(step.start)
            self.serve(step)
        self.deliver(max(map(_time, self.undelivered), default=0))
        return self.outcome

    def land(self, step: Step) -> None:
        users = step.users[step.landed]
        articles = self.readers.land(users, step.start)
        for user, article in zip(users.tolist(), articles.tolist(), strict=True):
            if article != NOTHING:
                user_id, article_id = self.readers.ids[user], self.newsroom.ids[article]
                self.undelivered.append(Click(user_id, step.start, article_id))
                self.outcome.organic_clicks += 1

    def deliver(self, now: int) -> None:
        self.undelivered.sort(key=_time)
        due = bisect_right(self.undelivered, now, key=_time)
        events, self.undelivered = self.undelivered[:due], self.undelivered[due:]
        self.policy.learn(events)
        if self.record:
            self.record(events)

    def serve(self, step: Step) -> None:
        readers, outcome, slots = self.readers, self.outcome, self.world.slots
        user_ids = [readers.ids[user] for user in step.users.tolist()]
        times, features = step.times.tolist(), readers.features_of(step.users)
        lists = self.policy.choose(
            list(map(Request, user_ids, times, features, strict=True)), slots
        )
        chances, clicked = readers.show(step.users, readers.numbered(lists, slots), step.start)

        ids = [f"i{outcome.impressions + row}" for row in range(len(lists))]
        self.undelivered += map(Impression, user_ids, times, ids, lists, features, strict=True)
        factors = self.delays.lognormal(0, DELAY_SPREAD, clicked.shape)
        for row, slot in np.argwhere(clicked).tolist():
            ts = times[row] + int(1000 * self.world.median_delay_seconds * factors[row, slot])
            self.undelivered.append(Click(user_ids[row], ts, lists[row][slot], ids[row]))

        outcome.impressions += len(lists)
        outcome.views += sum(map(len, lists))
        outcome.clicks += int(clicked.sum())
        outcome.expected_clicks += float(chances.sum())
