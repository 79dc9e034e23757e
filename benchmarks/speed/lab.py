"""What the measures of one run share: a broker, a directory and the standard job's events."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from confluent_kafka import Producer

from banditstream.settings import Settings
from banditstream.warm_up import warm_up
from benchmarks.speed.workload import Job, Record, Traffic
from tests.support.brokers import KafkaCluster
from tests.support.workers import Deployment

PARTITIONS = 8
STANDARD_EVENTS = 1_000_000


class Stage(Deployment):
    """Fresh topics that hold a catalogue, and a plain producer for them."""

    def __init__(self, brokers: str, directory: Path, traffic: Traffic) -> None:
        super().__init__(brokers, directory, partitions=PARTITIONS, **traffic.job.settings)
        self.traffic = traffic
        self.create_topics()
        # With few requests in flight, as in Java's producer, a busy broker gets larger batches.
        queueing = {"max.in.flight": 5, "queue.buffering.max.messages": 0}
        self.sender = Producer({"bootstrap.servers": brokers} | queueing)
        self._topic_of = {
            "impression": self.topics.impressions,
            "click": self.topics.clicks,
            "article": self.topics.articles,
        }
        for topic in self._topic_of.values():  # Or the first records wait for their topic's leader.
            self.sender.list_topics(topic, 30)
        self.publish(traffic.catalogue())

    def offer(self, records: Sequence[Record]) -> None:
        produce, topic_of = self.sender.produce, self._topic_of
        for kind, key, value in records:
            produce(topic_of[kind], value, key)
        self.sender.poll(0)

    def publish(self, records: Sequence[Record]) -> None:
        for first in range(0, len(records), 10_000):
            self.offer(records[first : first + 10_000])
        if self.sender.flush(120):
            raise RuntimeError("the broker did not take the events")

    def delete_topics(self) -> None:
        prefix = self.settings.group
        names = [name for name in self.admin.list_topics(timeout=30).topics if prefix in name]
        del self.sender
        for deletion in self.admin.delete_topics(names).values():
            deletion.result()


class Lab(ExitStack):
    def __init__(self, scale: float) -> None:
        super().__init__()
        self.scale = scale
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        self._results: dict[Callable[..., Any], Any] = {}

    def scaled(self, count: int, least: int = 2000) -> int:
        return max(round(count * self.scale), least)

    def seconds(self, seconds: float, least: float = 2.0) -> float:
        return max(seconds * self.scale, least)

    def once[T](self, experiment: Callable[[Lab], T]) -> T:
        if experiment not in self._results:
            self._results[experiment] = experiment(self)
        return self._results[experiment]

    @cached_property
    def brokers(self) -> str:
        warm_up(Settings(**Job().settings))  # A worker that compiled would show it in its memory.
        # Compaction would hide bytes from the counts, and take a core at random moments.
        quiet = {"log.cleaner.backoff.ms": 86_400_000}
        return self.enter_context(KafkaCluster(properties=quiet)).address

    def traffic(self, job: Job, events: int = STANDARD_EVENTS) -> Traffic:
        return Traffic(job, job.impressions_in(self.scaled(events)))

    @cached_property
    def standard(self) -> Traffic:
        return self.traffic(Job())

    @contextmanager
    def stage(self, traffic: Traffic) -> Iterator[Stage]:
        with tempfile.TemporaryDirectory(dir=self.directory) as directory:
            with Stage(self.brokers, Path(directory), traffic) as stage:
                yield stage
            stage.delete_topics()
