"""One-partition topics, made and read with none of the product's code."""

import uuid

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic


def create_topic(address: str, config: dict[str, str], **placing) -> str:
    name = uuid.uuid4().hex
    admin = AdminClient({"bootstrap.servers": address, "log_level": 0})
    admin.create_topics([NewTopic(name, 1, config=config, **placing)])[name].result()
    return name


def read_until(address: str, topic: str, last: bytes) -> list[bytes]:
    consumer = Consumer({"bootstrap.servers": address, "group.id": topic, "log_level": 0})
    consumer.assign([TopicPartition(topic, 0, 0)])
    values = []
    while last not in values:
        values += [record.value() for record in consumer.consume(10, 0.2) if not record.error()]
    consumer.close()
    return values
