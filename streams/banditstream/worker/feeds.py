"""What every worker reads in full: the catalogue, and every partition's statistics."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from confluent_kafka.admin import AdminClient

from banditstream.engine.sharing import SharedLedger
from banditstream.engine.site import Site
from banditstream.errors import BadEvent
from banditstream.events import Article, read_article
from banditstream.kafka.reading import LogReader
from banditstream.kafka.topics import Cluster, log_ends
from banditstream.settings import Settings
from banditstream.worker.records import Record
from banditstream.worker.task import article_source

_CLOCK_SKEW = 300_000


class StatisticsFeed:
    def __init__(self, settings: Settings, cluster: Cluster, shared: SharedLedger) -> None:
        self._cluster, self.shared = cluster, shared
        places = [(cluster.topics.statistics, number) for number in range(cluster.partitions)]
        self.reader = LogReader(settings, dict.fromkeys(places))
        self.heard_at = time.monotonic()

    def load(self, admin: AdminClient, cancelled: threading.Event | None = None) -> None:
        ends = log_ends(admin, [self._cluster.topics.statistics], range(self._cluster.partitions))
        for records in self.reader.catch_up(ends, cancelled):
            self._apply(records)

    def poll(self) -> None:
        self._apply(self.reader.poll())

    def _apply(self, records: Sequence[Any]) -> None:
        for record in records:
            self.shared.update(record.partition(), record.key(), record.value())
            self.heard_at = time.monotonic()


class CatalogueFeed:
    def __init__(self, site: Site, cluster: Cluster) -> None:
        self._catalogue, self._cluster = site.catalogue, cluster
        self._partitions = cluster.article_partitions
        places = [(cluster.topics.articles, number) for number in range(self._partitions)]
        self.reader = LogReader(site.settings, dict.fromkeys(places))
        # Bad records, by the partition whose transaction sends their dead letters.
        self.refused: dict[int, deque[tuple[Record, BadEvent]]] = defaultdict(deque)

    def load(self, admin: AdminClient, cancelled: threading.Event | None = None) -> None:
        ends = log_ends(admin, [self._cluster.topics.articles], range(self._partitions))
        for records in self.reader.catch_up(ends, cancelled):
            self._apply(records)

    def follow(self, partitions: int) -> None:
        """Read the partitions that were added to the topic too."""
        added = range(self._partitions, partitions)
        self.reader.add(dict.fromkeys((self._cluster.topics.articles, n) for n in added))
        self._partitions = max(self._partitions, partitions)

    def poll(self) -> bool:
        """Whether anything came."""
        records = self.reader.poll()
        self._apply(records)
        return bool(records)

    def forget_sent(self, shared: SharedLedger) -> None:
        for owner, waiting in self.refused.items():
            offsets = shared.positions[owner].offsets if owner in shared.positions else {}
            while waiting and waiting[0][0].offset < offsets.get(article_source(waiting[0][0]), 0):
                waiting.popleft()

    def _apply(self, messages: Sequence[Any]) -> None:
        articles: dict[int, Article] = {}
        problems: dict[int, BadEvent] = {}
        for at, message in enumerate(messages):
            try:
                articles[at] = _article_in(message)
            except BadEvent as problem:
                problems[at] = problem.with_traceback(None)
        if articles:
            numbers = list(articles)
            sources = [(messages[at].partition(), messages[at].timestamp()[1]) for at in numbers]
            tombstones = {n for n, at in enumerate(numbers) if messages[at].value() is None}
            refused = self._catalogue.update(list(articles.values()), sources, tombstones)
            problems |= {numbers[at]: problem for at, problem in refused.items()}
        for at in sorted(problems):
            m = messages[at]
            place = m.topic(), m.partition(), m.offset(), m.timestamp()[1]
            record = Record(*place, m.key(), m.value(), _headers_of(m))
            self.refused[record.partition % self._cluster.partitions].append((record, problems[at]))


def _headers_of(message: Any) -> Any:
    try:
        return message.headers() or ()
    except UnicodeDecodeError, SystemError:  # A name is not UTF-8.
        return ()


def _article_in(message: Any) -> Article:
    if message.value() is None:
        key = (message.key() or b"").decode(errors="replace")
        return read_article({"article_id": key, "ts": 0, "deleted": True})
    article = read_article(message.value())
    if (sent := message.timestamp()[1]) > 0:  # A version from the future would block its updates.
        article.ts = min(article.ts, sent + _CLOCK_SKEW)
    return article
