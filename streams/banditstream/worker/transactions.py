"""A partition's transactional producer. A new owner has the same id, and so fences the old."""

import time
from collections.abc import Mapping
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from banditstream.engine.store import ARTICLE, CENSUS, POSITION, SUMMARY
from banditstream.kafka.clients import REQUEST_TIMEOUT, client_config, look_up
from banditstream.kafka.partitioning import LIBRDKAFKA_NAMES
from banditstream.kafka.topics import Cluster
from banditstream.settings import Settings
from banditstream.worker.records import dead_letter
from banditstream.worker.task import Writes

TIMEOUT = 30.0
_SHARED = ARTICLE + CENSUS + SUMMARY


class Transactions:
    def __init__(self, settings: Settings, cluster: Cluster, partition: int) -> None:
        self._cluster, self._partition = cluster, partition
        self.written: dict[str, int] = {}  # The offset after each changelog's last record.
        self._commit_took = 0.0
        self._producer = Producer(
            client_config(settings)
            | {
                "transactional.id": f"{settings.group}-{partition}",
                "transaction.timeout.ms": int(2000 * TIMEOUT),
                "partitioner": LIBRDKAFKA_NAMES[settings.partitioner],
                "linger.ms": 500,  # A commit sends at once.
                "batch.size": min(cluster.output_bytes, cluster.dead_letter_bytes, 1_000_000),
                "message.max.bytes": 2**24,
                # A batch is bounded already, and must never be turned away half-way.
                "queue.buffering.max.messages": 0,
                "queue.buffering.max.kbytes": 2**31 - 1,
                "retry.backoff.ms": 10,
            }
        )

    def fence(self) -> None:
        """Blocks until the last owner's open transaction is settled and it can write no more."""
        look_up(self._producer, self._cluster.topics.changelog)
        self._producer.init_transactions(TIMEOUT)
        self._producer.begin_transaction()

    def send(self, writes: Writes, rows: Mapping[bytes, bytes | None]) -> None:
        if (took := self._commit_took) >= REQUEST_TIMEOUT:
            # A request that timed out may still arrive, and would commit half of this
            # transaction. The next `fence` shuts it out.
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, f"a commit took {took:.0f} s"))
        topics, partition, produce = self._cluster.topics, self._partition, self._producer.produce
        lists, changelog, statistics = topics.recommendations, topics.changelog, topics.statistics
        for user, made in writes.lists.items():
            produce(lists, made, user)
        for key, value in rows.items():
            topic = statistics if key[0] in _SHARED else changelog
            if len(key) == 1 and key in (POSITION, SUMMARY):  # Each is its topic's last record.
                produce(topic, value, key, partition, on_delivery=self._note_offset)
            else:
                produce(topic, value, key, partition)
        for home, parcel in writes.sorter.parcels():
            produce(topics.forwarded, parcel, None, home)
        for record, problem in writes.sorter.dead:
            letter = dead_letter(record, problem, self._cluster.dead_letter_bytes)
            produce(topics.dead_letters, **letter)

    def _note_offset(self, error: Any, message: Any) -> None:
        # A retried write may be confirmed without its offset. The bookmark then stays behind.
        if not error and (message.offset() or -1) >= 0:
            self.written[message.topic()] = message.offset() + 1

    def commit(self) -> None:
        began = time.monotonic()
        self._producer.commit_transaction(TIMEOUT)
        self._commit_took = time.monotonic() - began
        self._producer.begin_transaction()  # It blocks too. Kafka hears at the first write.

    def close(self) -> None:
        """What is left open is aborted by the next `fence`."""
        self._producer.purge(blocking=False)
        del self._producer
