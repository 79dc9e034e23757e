"""The bookkeeping that baselines share: live articles, who clicked what, and the click join."""

from collections import OrderedDict, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from banditstream.events import LATEST_TIME, Article, Click, Event, Impression
from banditstream.features import FeatureReader, Matrix
from banditstream.settings import Settings

Arms = NDArray[np.int64]  # Articles, numbered as they were first met.


class Feedback(NamedTuple):
    """One row for each view and one for each joined click, so that neither waits for the other."""

    arms: Arms
    contexts: Matrix
    clicks: Matrix  # 0 for a view, 1 for a click.
    read: Arms  # The articles of all clicks, organic ones too.
    elapsed: float  # Seconds since the last batch.


class History:
    def __init__(self, settings: Settings) -> None:
        self.ids: list[str] = []
        self.articles: dict[int, Article] = {}
        self.clicked: defaultdict[str, set[int]] = defaultdict(set)
        self.now = 0
        self._arms: dict[str, int] = {}
        self._lives = np.zeros((0, 2), dtype=np.int64)
        self._announced = np.zeros(0, dtype=np.bool_)
        self._reader = FeatureReader("user_features", settings.user_features)
        self._features: dict[str, Mapping[str, Any]] = {}
        self._window = round(1000 * settings.join_window)
        self._pending: OrderedDict[tuple[str, str], tuple[Impression, Matrix, set[str]]]
        self._pending = OrderedDict()
        self._early: list[Click] = []

    def arms(self, ids: Sequence[str]) -> Arms:
        try:
            return np.array([self._arms[name] for name in ids], dtype=np.int64)
        except KeyError:
            new = [name for name in dict.fromkeys(ids) if name not in self._arms]
        self._arms.update({name: len(self.ids) + n for n, name in enumerate(new)})
        self.ids += new
        self._lives = np.vstack([self._lives, [(0, LATEST_TIME)] * len(new)])
        self._announced = grown(self._announced, len(self.ids))
        return self.arms(ids)

    def catalogue(self, earliest: int, latest: int) -> Arms:
        """The announced articles that are live at some time between the two."""
        starts, ends = self._lives.T
        return np.flatnonzero(self._announced & (starts <= latest) & (earliest < ends))

    def dead(self, arms: Arms, times: NDArray[np.int64]) -> NDArray[np.bool_]:
        starts, ends = self._lives[arms].T
        dead: NDArray[np.bool_] = (times[:, None] < starts) | (ends <= times[:, None])
        return dead

    def contexts(self, visits: Sequence[Any]) -> Matrix:
        """For impressions or requests: the user's features, given or remembered, then a 1."""
        features = [visit.features or self._features.get(visit.user_id, {}) for visit in visits]
        return np.column_stack([self._reader.read(features)[0], np.ones(len(visits))])

    def read(self, events: Sequence[Event]) -> Feedback:
        before, clicks, impressions = self.now, [], {}
        for event in events:
            if isinstance(event, Impression):
                if (key := (event.user_id, event.impression_id)) not in self._pending:
                    impressions[key] = event
                if event.features:
                    self._features[event.user_id] = event.features
            elif isinstance(event, Click):
                clicks.append(event)
            elif isinstance(event, Article):
                self._announce(event)
        self.now = max([before, *(event.ts for event in events)])

        shown = list(impressions.values())
        contexts = self.contexts(shown)
        for (key, impression), context in zip(impressions.items(), contexts, strict=True):
            self._pending[key] = (impression, context, set())
        read = self.arms([click.article_id for click in clicks])
        for click, arm in zip(clicks, read.tolist(), strict=True):
            self.clicked[click.user_id].add(arm)
        joined, joined_contexts = self._join(self._early + clicks)

        viewed = [item for impression in shown for item in impression.items]
        view_contexts = contexts.repeat([len(impression.items) for impression in shown], axis=0)
        return Feedback(
            arms=self.arms(viewed + joined),
            contexts=np.vstack([view_contexts, *joined_contexts]),
            clicks=np.repeat([0.0, 1.0], [len(viewed), len(joined)]),
            read=read,
            elapsed=(self.now - before) / 1000,
        )

    def _announce(self, article: Article) -> None:
        arm = int(self.arms([article.article_id])[0])
        if arm in self.articles and article.ts < self.articles[arm].ts:
            return
        ends = LATEST_TIME if article.expires_at is None else article.expires_at
        self._lives[arm] = (
            article.publish_at or 0,
            0 if article.deleted or article.blocked else ends,
        )
        self._announced[arm] = True
        self.articles[arm] = article

    def _join(self, clicks: list[Click]) -> tuple[list[str], list[Matrix]]:
        articles: list[str] = []
        contexts: list[Matrix] = []
        self._early = []
        horizon = self.now - self._window
        for click in clicks:
            if click.impression_id is None:
                continue
            if (found := self._pending.get((click.user_id, click.impression_id))) is None:
                if click.ts >= horizon:
                    self._early.append(click)
                continue
            impression, context, counted = found
            in_time = abs(click.ts - impression.ts) <= self._window
            if in_time and click.article_id in impression.items and click.article_id not in counted:
                counted.add(click.article_id)
                articles.append(click.article_id)
                contexts.append(context)
        while self._pending and next(iter(self._pending.values()))[0].ts < horizon:
            self._pending.popitem(last=False)
        return articles, contexts


def grown(table: NDArray[Any], rows: int | np.integer) -> NDArray[Any]:
    """The table, with rows of zeros added for the articles that are new."""
    if len(table) >= rows:
        return table
    return np.concatenate([table, np.zeros((rows - len(table), *table.shape[1:]), table.dtype)])


def segments(contexts: Matrix) -> Arms:
    """A user's segment is their largest feature, as with memberships or one-hot features."""
    if contexts.shape[1] == 1:
        return np.zeros(len(contexts), dtype=np.int64)
    largest: Arms = contexts[:, :-1].argmax(axis=1)
    return largest
