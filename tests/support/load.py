"""Seeded, untidy traffic that keeps its own count. It uses none of the product's code."""

import heapq
import json
import random
import time
from collections import Counter, defaultdict
from typing import NamedTuple

HEAVY_USER = "heavy"
CATEGORIES = 10
# Halves and quarters, so that sums over them are exact in any order.
CONTEXTS = [(age / 4, mobile, 1.0) for age in range(5) for mobile in (0.0, 1.0)]
# Under these, the stored counts are plain counts: LinUCB's sums have no weights, and nothing fades.
AUDITED = {
    "user_features": ["age", "device=mobile"],
    "variants": ["blend", "linucb"],
    "slow_half_life": "3650d",
    "top_k": 3,
}


class Sent(NamedTuple):
    kind: str
    key: str | None
    value: bytes


class Load:
    """A tenth comes from one user. Some events are repeated, early, late, misrouted or broken."""

    def __init__(self, seed: int, users=20_000, articles=200, step=1, age=3600) -> None:
        """Event time starts `age` seconds ago, and moves `step` milliseconds an impression."""
        self._random, self._users, self._step = random.Random(seed), users, step
        self._start, self._serial = (int(time.time()) - age) * 1000, 0
        self._waiting: list[tuple[int, float, Sent]] = []
        self.category_of = {f"a{n}": f"c{n % CATEGORIES}" for n in range(articles)}
        self._articles = list(self.category_of)
        self.sent = 0
        self.totals = dict.fromkeys(
            ["impressions", "views", "clicks", "organic_clicks", "duplicates", "rejected"], 0
        ) | {"erased": 0}
        self.user_views = defaultdict(Counter)  # By user and category.
        self.user_clicks = defaultdict(Counter)  # Organic ones too.
        self.user_joined = Counter()
        self.clicked = defaultdict(set)
        self.article_views = Counter()  # By article and context.
        self.article_clicks = Counter()
        self.broken = Counter()

    def catalogue(self) -> list[dict]:
        return [
            {"type": "article", "article_id": article, "ts": self._start, "categories": [category]}
            for article, category in self.category_of.items()
        ]

    def take(self, count: int) -> list[Sent]:
        records: list[Sent] = []
        while len(records) < count:
            self._visit()
            while self._waiting and self._waiting[0][0] <= self._serial:
                records.append(heapq.heappop(self._waiting)[2])
        self.sent += len(records)
        return records

    def rest(self) -> list[Sent]:
        """The delayed records. The count is right once these are sent too."""
        records, self._waiting = [entry[2] for entry in sorted(self._waiting)], []
        self.sent += len(records)
        return records

    def _visit(self) -> None:
        draw = self._random
        self._serial += 1
        user = HEAVY_USER if draw.random() < 0.1 else f"u{draw.randrange(self._users)}"
        ts, context = self._start + self._serial * self._step, draw.choice(CONTEXTS)
        items, name = draw.sample(self._articles, 3), f"i{self._serial}"
        features = {"age": context[0], "device": "mobile" if context[1] else "desktop"}
        shown = {"impression_id": name, "ts": ts, "items": items, "features": features}
        self._emit("impression", user, shown, delayed=draw.random() < 0.1)
        self.totals["impressions"] += 1
        self.totals["views"] += len(items)
        for article in items:
            self.user_views[user][self.category_of[article]] += 1
            self.article_views[article, context] += 1
            if draw.random() < 0.1:
                self._click(user, article, {"impression_id": name, "ts": ts + 500})
                self.totals["clicks"] += 1
                self.user_joined[user] += 1
                self.article_clicks[article, context] += 1
        if draw.random() < 0.02:
            self._click(user, draw.choice(self._articles), {"ts": ts})
            self.totals["organic_clicks"] += 1
        if draw.random() < 0.005:
            value = f'{{"user_id": "{user}", "cut short": {self._serial}'.encode()
            self._queue(draw.choice(["impression", "click"]), user, value, delayed=False)
            self.totals["rejected"] += 1
            self.broken[value] += 1

    def _click(self, user: str, article: str, fields: dict) -> None:
        self._emit("click", user, fields | {"article_id": article}, self._random.random() < 0.5)
        self.user_clicks[user][self.category_of[article]] += 1
        self.clicked[user].add(article)

    def _emit(self, kind: str, user: str, fields: dict, delayed: bool) -> None:
        value = json.dumps(fields | {"user_id": user}).encode()
        self._queue(kind, user, value, delayed)
        if self._random.random() < 0.02:
            self._queue(kind, user, value, delayed=True)
            self.totals["duplicates"] += 1

    def _queue(self, kind: str, user: str, value: bytes, delayed: bool) -> None:
        draw = self._random
        route = draw.random()
        key = None if route < 0.02 else f"not {user}" if route < 0.05 else user
        due = self._serial + (draw.randrange(2000) if delayed else 0)
        heapq.heappush(self._waiting, (due, draw.random(), Sent(kind, key, value)))


class Feeder:
    """A plain idempotent producer that waits out any outage and reports any loss."""

    def __init__(self, deployment, **config) -> None:
        self._topics = {kind: getattr(deployment.topics, f"{kind}s") for kind in _KINDS}
        self._errors: list[object] = []
        patient = {"message.timeout.ms": 0, "delivery.report.only.error": True, "log_level": 0}
        report = {"on_delivery": lambda error, _: self._errors.append(error)}
        self._producer = deployment.producer(**patient | report | config)

    def send(self, records: list[Sent]) -> None:
        for kind, key, value in records:
            self._producer.produce(self._topics[kind], value, key)
        self._producer.poll(0)

    def flush(self) -> None:
        assert self._producer.flush(180) == 0
        assert not self._errors


_KINDS = ("impression", "click")


def loaded(deployment, load: Load) -> Load:
    deployment.create_topics()
    deployment.send(load.catalogue())
    return load


def send_all(deployment, load: Load, count: int, **config) -> None:
    feeder = Feeder(deployment, **config)
    feeder.send(load.take(count) + load.rest())
    feeder.flush()
