"""Reading partitions directly, outside the consumer group."""

import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from banditstream.kafka.clients import client_config, look_up
from banditstream.settings import Settings

BATCH = 10_000
PATIENCE = 30.0
_FINAL = {KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError._BAD_COMPRESSION}

Place = tuple[str, int]


class LogReader:
    """Committed records of some partitions, each from an offset or, with None, from its start."""

    def __init__(
        self, settings: Settings, starts: Mapping[Place, int | None], hurried: bool = False
    ) -> None:
        """A `hurried` reader stops at the end, so it lets no fetch wait there."""
        self._consumer = Consumer(
            client_config(settings)
            | {
                "group.id": f"{settings.group}-reader",
                "enable.auto.commit": False,
                "enable.auto.offset.store": False,
                "enable.partition.eof": True,
                "auto.offset.reset": "earliest",
                "isolation.level": "read_committed",
                "queued.max.messages.kbytes": 16_384,
                "fetch.queue.backoff.ms": 2 if hurried else 10,
                "fetch.wait.max.ms": 20 if hurried else 500,
                "max.partition.fetch.bytes": 2**22 if hurried else 2**20,
            }
        )
        self._reached = dict.fromkeys(starts, -1)
        for topic in {topic for topic, _ in starts}:
            look_up(self._consumer, topic)
        self.add(starts)

    def add(self, starts: Mapping[Place, int | None]) -> None:
        self._consumer.incremental_assign(
            [
                TopicPartition(*place, OFFSET_BEGINNING if start is None else start)
                for place, start in starts.items()
            ]
        )

    def poll(self, timeout: float = 0.0) -> list[Any]:
        messages = self._consumer.consume(BATCH, timeout)
        if not (errors := list(filter(Message.error, messages))):
            return messages
        for message in errors:
            error: Any = message.error()
            if error.code() == KafkaError._PARTITION_EOF:
                place: Any = message.topic(), message.partition()
                self._reached[place] = message.offset() or 0
            elif error.fatal() or error.code() in _FINAL:  # librdkafka retries the others.
                raise KafkaException(error)
        return [message for message in messages if not message.error()]

    def catch_up(
        self, ends: Mapping[Place, int], cancelled: threading.Event | None = None
    ) -> Iterator[list[Any]]:
        """Batches of records, until each partition has been read to this offset at least."""
        deadline = time.monotonic() + PATIENCE
        while any(self._reached[place] < end for place, end in ends.items() if end):
            messages = self.poll(0.02)
            # The end of a log is announced only after a fetch has waited there in vain.
            for place, at in self.positions().items():
                self._reached[place] = max(self._reached[place], at)
            if messages:
                yield messages
                deadline = time.monotonic() + PATIENCE
            if time.monotonic() > deadline or (cancelled and cancelled.is_set()):
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "reading did not finish"))

    def positions(self) -> dict[Place, int]:
        """The offset after the last record that was returned, where one was."""
        places = self._consumer.position([TopicPartition(*place) for place in self._reached])
        return {(at.topic, at.partition): at.offset for at in places if at.offset >= 0}

    def close(self) -> None:
        self._consumer.close()
