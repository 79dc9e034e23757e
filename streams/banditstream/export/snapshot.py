"""The topics as they stood at one moment."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from banditstream.kafka.clients import connect
from banditstream.kafka.reading import LogReader
from banditstream.kafka.topics import ensure_topics, log_ends
from banditstream.settings import Settings


class Snapshot:
    def __init__(self, settings: Settings) -> None:
        self._settings, admin = settings, connect(settings)
        cluster = ensure_topics(admin, settings, create=False)
        self.topics = topics = cluster.topics
        self._ends = log_ends(admin, [*topics.inputs, topics.changelog], range(cluster.partitions))
        self._ends |= log_ends(admin, [topics.articles], range(cluster.article_partitions))

    def batches(self, topic: str) -> Iterator[list[Any]]:
        """The topic's committed records."""
        ends = {place: end for place, end in self._ends.items() if place[0] == topic}
        with closing(LogReader(self._settings, dict.fromkeys(ends), hurried=True)) as reader:
            for records in reader.catch_up(ends):
                yield [r for r in records if r.offset() < ends[topic, r.partition()]]
