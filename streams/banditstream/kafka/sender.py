"""Produces events to the input topics, and keeps count of what the brokers took."""

from functools import partial

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from banditstream.events import Article, Click, Event, Impression
from banditstream.kafka.clients import client_config, look_up
from banditstream.kafka.partitioning import LIBRDKAFKA_NAMES
from banditstream.settings import Settings


class Sender:
    def __init__(self, settings: Settings) -> None:
        self.delivered = 0
        self.failed = 0
        self.failure: str | None = None  # The first one.
        self._settings = settings
        self._producer = Producer(
            client_config(settings)
            | {
                "enable.idempotence": True,
                "partitioner": LIBRDKAFKA_NAMES[settings.partitioner],
                "compression.type": "lz4",
                "message.timeout.ms": 60_000,
                "queue.buffering.max.kbytes": 64 * 1024,
                "log_level": 0,  # Every failure that matters ends in a delivery report.
            }
        )
        look_up(self._producer, settings.impressions_topic)

    def send(self, event: Event, record: bytes, line: int) -> None:
        """Queue the record that `event` was read from, as it is. Waits while the queue is full."""
        topic, key = self._route(event)
        report = partial(self._report, line, topic)
        while True:
            self._producer.poll(0)
            try:
                return self._producer.produce(topic, record, key, on_delivery=report)
            except BufferError:
                self._producer.poll(0.1)
            except KafkaException as error:
                return report(error.args[0], None)

    def flush(self) -> None:
        while self._producer.flush(0.5):  # In short waits, so that Ctrl-C is heard.
            pass

    def _route(self, event: Event) -> tuple[str, str]:
        if isinstance(event, Impression):
            return self._settings.impressions_topic, event.user_id
        if isinstance(event, Click):
            return self._settings.clicks_topic, event.user_id
        if isinstance(event, Article):
            return self._settings.articles_topic, event.article_id
        return self._settings.users_topic, event.user_id

    def _report(self, line: int, topic: str, error: KafkaError | None, _: Message | None) -> None:
        if error is None:
            self.delivered += 1
        else:
            self.failed += 1
            self.failure = self.failure or f"line {line} to {topic}: {error.str()}"
