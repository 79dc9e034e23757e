"""The articles, as columns. Retired ones stay for a while, so that stale updates stay out."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from banditmodels.compiled import Floats, Ints
from banditstream.engine.keys import KeyIndex, category_keys, keys_of
from banditstream.engine.tables import with_room
from banditstream.errors import BadEvent
from banditstream.events import LATEST_TIME, Article
from banditstream.features import FeatureReader
from banditstream.settings import Settings

RETRACTED = -1
# A version this far ahead of its update came from a wrong clock, and must not block it.
_BELIEVED_LEAD = 365 * 86_400_000
_FACTS = np.dtype(
    [
        ("version", "i8"),
        ("starts", "i8"),
        ("ends", "i8"),
        ("pin", "f8"),
        ("partition", "i8"),
        ("sent", "i8"),
        ("born", "i8"),
    ]
)


class Catalogue:
    def __init__(self, settings: Settings, reader: FeatureReader) -> None:
        self._reader, self._top_k = reader, settings.top_k
        self.feature_names = reader.names
        self._blocked = set(settings.blocked_articles)
        self._pins = {name: float(at) for at, name in enumerate(settings.pinned_articles)}
        self.index = KeyIndex()
        self.category_index = KeyIndex()
        self.category_names: list[str] = []
        self._signatures: dict[tuple[str, ...], tuple[int, Ints]] = {}
        self.ids: NDArray[Any] = np.empty(0, object)
        self._facts = np.zeros(0, _FACTS)
        self.features: Floats = np.zeros((0, len(reader.names)))
        self.categories: Ints = np.zeros((0, 1), np.int32)  # -1 ends a row.
        self.groups: Ints = np.zeros(0, np.int64)  # Articles of a group have the same categories.
        self.version = 0
        self.numbering = 0  # Grows when positions change.
        self.takedowns = 0  # Grows when a published list may be outdated.
        self._changed: list[Ints] = []

    def __len__(self) -> int:
        return self.index.count

    @property
    def facts(self) -> NDArray[Any]:
        """`version` is the article's `ts`. It is live from `starts` to `ends`. Pins sort first."""
        return self._facts[: len(self)]

    def live(self, now: int) -> NDArray[np.bool_]:
        live: NDArray[np.bool_] = (self.facts["starts"] <= now) & (now < self.facts["ends"])
        return live

    def category_names_of(self, position: int) -> list[str]:
        return [self.category_names[at] for at in self.categories[position].tolist() if at >= 0]

    def take_changed(self) -> Ints:
        changed, self._changed = self._changed, []
        return np.concatenate(changed) if changed else np.empty(0, np.int64)

    def update(
        self,
        articles: Sequence[Article],
        sources: Sequence[tuple[int, int]] | None = None,
        tombstones: Container[int] = (),
    ) -> dict[int, BadEvent]:
        """Apply articles in order, and return what is wrong with those that were refused.

        The higher `ts` wins. A tombstone has none, so it and what follows it go by order of
        sending: `sources` holds each record's partition and Kafka timestamp.
        """
        # A takedown must not fail on features that nobody will use.
        given = [{} if article.deleted else article.features or {} for article in articles]
        features, problems = self._reader.read(given)
        numbers = [at for at in range(len(articles)) if at not in problems or articles[at].blocked]
        known = len(self)
        positions = self.index.add(keys_of([articles[at].article_id for at in numbers]))
        self._make_room(max((len(articles[at].categories) for at in numbers), default=0))
        self._facts[known : len(self)] = (0, 0, RETRACTED, np.inf, 0, 0, LATEST_TIME)
        for at, position in zip(numbers, positions.tolist(), strict=True):
            source = sources[at] if sources else (0, 0)
            self._apply(articles[at], position, features[at], source, at in tombstones)
        self.takedowns += known < min(self._top_k, len(self))  # Short lists can now be filled.
        self._changed.append(positions)
        self.version += 1
        return problems

    def _apply(
        self,
        article: Article,
        position: int,
        features: Floats,
        source: tuple[int, int],
        tombstone: bool,
    ) -> None:
        version, started, ended, _, partition, sent, born = self._facts[position].item()
        if tombstone or not version or article.ts == version:
            if source[0] != partition and source[1] < sent:
                return
        elif article.ts < version <= article.ts + _BELIEVED_LEAD:
            return
        starts = article.publish_at or 0
        ends = LATEST_TIME if article.expires_at is None else article.expires_at
        if article.deleted or article.blocked or article.article_id in self._blocked:
            ends = RETRACTED
        self.takedowns += ended != RETRACTED and (ends < ended or starts > started)
        # The settings' pins come first, in their order, then the others, newest first.
        own_pin = 2.0 * LATEST_TIME - article.ts if article.pinned else np.inf
        pin = self._pins.get(article.article_id, own_pin)
        born = born if article.deleted else starts or min(born, article.ts)
        self._facts[position] = (article.ts, starts, ends, pin, *source, born)
        self.ids[position] = article.article_id
        if not article.deleted:  # A retired article's terms stay in the shared model.
            self.features[position] = features
            self._set_categories(position, tuple(article.categories))

    def _set_categories(self, position: int, names: tuple[str, ...]) -> None:
        if names not in self._signatures:
            categories = self.category_index.add(category_keys(names))
            for name, category in zip(names, categories.tolist(), strict=True):
                if category == len(self.category_names):
                    self.category_names.append(name)
            self._signatures[names] = len(self._signatures) + 1, categories
        self.groups[position], categories = self._signatures[names]
        self.categories[position] = -1
        self.categories[position, : len(categories)] = categories

    def _make_room(self, categories: int) -> None:
        if (extra := categories - self.categories.shape[1]) > 0:
            self.categories = np.pad(self.categories, ((0, 0), (0, extra)), constant_values=-1)
        self.ids = with_room(self.ids, len(self), None)
        self._facts = with_room(self._facts, len(self))
        self.features = with_room(self.features, len(self))
        self.categories = with_room(self.categories, len(self), -1)
        self.groups = with_room(self.groups, len(self))

    def forget(self, before: int) -> None:
        """Drop the articles that were retired before this time, and their categories."""
        facts = self.facts
        changed = np.where(facts["version"], facts["version"], facts["sent"])
        kept = np.flatnonzero(np.maximum(facts["ends"], changed) >= before)
        if (
            len(self) - len(kept) <= len(self) // 16
        ):  # Renumbering costs as much for one as for all.
            return
        names = [tuple(self.category_names_of(position)) for position in kept.tolist()]
        self.index = KeyIndex(self.index.keys[kept])
        self.ids, self._facts, self.features = (
            self.ids[kept],
            self._facts[kept],
            self.features[kept],
        )
        self.categories, self.groups = self.categories[kept], self.groups[kept]
        self.category_index, self.category_names, self._signatures = KeyIndex(), [], {}
        for position, article_names in enumerate(names):
            self._set_categories(position, article_names)
        self._changed = []
        self.version += 1
        self.numbering += 1
