"""The standard job's events, and its variations.

There are 1,000 live articles in 20 categories, and 200,000 users with 5 features each. The user of
rank r makes an impression with chance proportional to 1 / (r + 100), so the top 1% make 40% of
them. An impression shows 5 different articles, drawn evenly from the whole catalogue. 5% of views
are clicked, so one event in five is a click. Articles differ in their click rates.

Impressions are dated 2,000 a second, and a click follows its impression after an exponential delay
with a mean of 10 s. Events come in time order and end at the present, so no pending join expires.
"""

import json
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

TAIL_OFFSET = 100
IMPRESSIONS_A_SECOND = 2000
MEAN_DELAY_MS = 10_000
_FEATURE_SETS = 4096  # Users share these, so that each is encoded once.

Record = tuple[str, bytes, bytes]  # The event's type, its key and its value.


@dataclass(frozen=True)
class Job:
    articles: int = 1000
    categories: int = 20
    users: int = 200_000
    items: int = 5
    features: int = 5
    article_features: int = 0
    click_rate: float = 0.05
    top_k: int = 10
    long_tail: bool = True  # Otherwise users take turns, so that all of them appear.

    @property
    def settings(self) -> dict[str, Any]:
        """All that differs from the defaults."""
        return {
            "top_k": self.top_k,
            "user_features": [f"f{n}" for n in range(self.features)],
            "article_features": [f"g{n}" for n in range(self.article_features)],
        }

    def impressions_in(self, events: int) -> int:
        return round(events / (1 + self.items * self.click_rate))

    def article(self, number: int, ts: int, **fields: Any) -> Record:
        categories = [f"category-{number % self.categories}"]
        event = {"article_id": f"a{number}", "ts": ts, "categories": categories, **fields}
        if names := self.settings["article_features"]:
            values = np.random.default_rng(number).random(len(names)).round(3).tolist()
            event["features"] = dict(zip(names, values, strict=True))
        return "article", b"a%d" % number, json.dumps(event).encode()


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def as_line(record: Record) -> bytes:
    """The event as files and `Recommender` take it."""
    return b'{"type":"%s",%s' % (record[0].encode(), record[2][1:])


class Traffic:
    """Held as arrays, and encoded a stretch at a time."""

    def __init__(self, job: Job, impressions: int, seed: int = 0) -> None:
        self.job, rng = job, np.random.default_rng(seed)
        self._users = self._draw_users(rng, impressions)
        first = rng.integers(job.articles, size=(impressions, 1))
        stride = rng.integers(1, job.articles // job.items + 1, size=(impressions, 1))
        self._items = (first + stride * np.arange(job.items)) % job.articles
        appeal = rng.gamma(4, size=job.articles)
        rates = job.click_rate * appeal / appeal.mean()
        clicked, slots = np.nonzero(rng.random(self._items.shape) < rates[self._items])

        shown_at = np.arange(impressions) * 1000 // IMPRESSIONS_A_SECOND
        # A short run would otherwise have all of its clicks at the end.
        delays = rng.exponential(min(MEAN_DELAY_MS, shown_at[-1] / 20), len(clicked))
        times = np.concatenate([shown_at, shown_at[clicked] + 1 + delays.astype(np.int64)])
        order = np.argsort(times, kind="stable")
        self.times = times[order] + now_ms() - times.max()
        self._impressions = np.concatenate([np.arange(impressions), clicked])[order]
        self._slots = np.concatenate([np.full(impressions, -1), slots])[order]

        names = job.settings["user_features"]
        self._features = [
            json.dumps(dict(zip(names, values, strict=True)), separators=(",", ":")).encode()
            for values in rng.random((_FEATURE_SETS, job.features)).round(3).tolist()
        ]

    def _draw_users(self, rng: np.random.Generator, count: int) -> np.ndarray:
        users = self.job.users
        if not self.job.long_tail:
            return np.resize(rng.permutation(users), count)
        weights = 1 / (np.arange(1, users + 1) + TAIL_OFFSET)
        return rng.choice(users, count, p=weights / weights.sum())

    def __len__(self) -> int:
        return len(self.times)

    def catalogue(self) -> list[Record]:
        published = int(self.times[0]) - 60_000
        return [self.job.article(number, published) for number in range(self.job.articles)]

    def records(self, start: int = 0, stop: int | None = None) -> list[Record]:
        numbers = self._impressions[start:stop]
        columns = self.times[start:stop], self._slots[start:stop], self._users[numbers]
        items = zip(*self._items[numbers].T.tolist(), strict=True)
        head = b'{"impression_id":"i%d","user_id":"%s","ts":%d,'
        click = head + b'"article_id":"a%d"}'
        listed = b",".join([b'"a%d"'] * self.job.items)
        impression = head + b'"items":[' + listed + b'],"features":%s}'
        records = []
        rows = zip(numbers.tolist(), *(column.tolist() for column in columns), items, strict=True)
        for number, ts, slot, user, shown in rows:
            key = b"u%d" % user
            if slot < 0:
                features = self._features[user % _FEATURE_SETS]
                value = impression % (number, key, ts, *shown, features)
                records.append(("impression", key, value))
            else:
                records.append(("click", key, click % (number, key, ts, shown[slot])))
        return records

    def user_ids(self, stop: int | None = None) -> list[str]:
        return [f"u{user}" for user in np.unique(self._users[self._impressions[:stop]]).tolist()]

    def check(self, system: str, totals: dict[str, int], stop: int, duplicates: int = 0) -> None:
        """Raise unless these are the totals of the first `stop` events."""
        slots = self._slots[:stop]
        impressions = int((slots < 0).sum())
        true = {
            "impressions": impressions,
            "views": impressions * self.job.items,
            "clicks": len(slots) - impressions,
            "duplicates": duplicates,
        }
        if any(totals[name] != count for name, count in true.items()):
            raise RuntimeError(f"{system} counted {totals}, but the truth is {true}")
