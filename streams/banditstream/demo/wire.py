"""The simulated site's two ends of Kafka: events go in, and lists come back."""

from collections.abc import Iterable, Mapping
from contextlib import closing

import msgspec
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from banditstream.errors import UserError
from banditstream.events import Article, Click, Impression, Recommendation
from banditstream.kafka.clients import client_config
from banditstream.kafka.partitioning import LIBRDKAFKA_NAMES
from banditstream.kafka.reading import BATCH, LogReader, Place
from banditstream.kafka.topics import TIMEOUT, Topics, log_ends
from banditstream.settings import Settings

_MARK = ("banditstream.simulated", b"true")  # A header on every record that the demo sends.
_SAMPLE = 1000  # The last records of each partition, in which other traffic is looked for.
_read_list = msgspec.json.Decoder(Recommendation).decode


def claim_topics(admin: AdminClient, settings: Settings) -> set[str]:
    """Refuse topics that hold anyone else's records. Returns the articles of earlier demos."""
    topics, articles = Topics(settings), set[str]()
    ends = _ends(admin, [topics.articles, *topics.inputs])
    starts = {
        place: end - _SAMPLE if end > _SAMPLE and place[0] != topics.articles else None
        for place, end in ends.items()
    }
    with closing(LogReader(settings, starts, hurried=True)) as reader:
        for records in reader.catch_up(ends):
            for record in records:
                if _MARK not in (record.headers() or ()):
                    raise UserError(
                        f"the topic {record.topic()} holds records that are not the demo's, and "
                        "simulated readers would mix with them: name other topics for the demo"
                    )
                if record.topic() == topics.articles:
                    note = articles.add if record.value() else articles.discard
                    note(record.key().decode())
    return articles


def _ends(admin: AdminClient, topics: Iterable[str]) -> Mapping[Place, int]:
    ends: dict[Place, int] = {}
    for topic in topics:
        ends |= log_ends(admin, [topic], admin.list_topics(topic, TIMEOUT).topics[topic].partitions)
    return ends


class Wire:
    def __init__(self, admin: AdminClient, settings: Settings) -> None:
        self.events_sent = self.lists_read = 0
        self._topics, config = Topics(settings), client_config(settings) | {"log_level": 0}
        self._producer = Producer(
            config
            | {"enable.idempotence": True, "partitioner": LIBRDKAFKA_NAMES[settings.partitioner]}
        )
        self._consumer = Consumer(
            config
            | {
                "group.id": f"{settings.group}-reader",
                "enable.auto.commit": False,
                "isolation.level": "read_committed",
                "fetch.wait.max.ms": 50,  # The embedded broker sits out the whole wait.
            }
        )
        ends = _ends(admin, [self._topics.recommendations])
        self._consumer.assign([TopicPartition(*place, end) for place, end in ends.items()])

    def send(self, events: Iterable[Article | Impression | Click]) -> None:
        for event in events:
            if isinstance(event, Article):
                topic, key = self._topics.articles, event.article_id
            else:
                topic = self._topics.clicks if type(event) is Click else self._topics.impressions
                key = event.user_id
            self._producer.produce(topic, msgspec.json.encode(event), key, headers=[_MARK])
            self.events_sent += 1
        self._producer.poll(0)

    def withdraw(self, articles: Iterable[str]) -> None:
        for article in articles:
            self._producer.produce(self._topics.articles, None, article, headers=[_MARK])

    def receive(self, seconds: float) -> list[Recommendation]:
        records = self._consumer.consume(BATCH, seconds)
        lists = [_read_list(value) for r in records if not r.error() and (value := r.value())]
        self.lists_read += len(lists)
        return lists

    def close(self) -> None:
        self._producer.flush(5)
        self._consumer.close()
