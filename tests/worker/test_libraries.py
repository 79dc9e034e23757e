"""What the worker assumes of the libraries under it."""

import asyncio
import inspect
import random
import uuid

import aiokafka
import pytest
from aiokafka.consumer.fetcher import Fetcher
from aiokafka.consumer.group_coordinator import GroupCoordinator
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic
from faust import App
from faust.tables.manager import TableManager
from faust.transport.drivers import aiokafka as driver
from faust.types.tuples import ConsumerMessage
from faust.web.drivers.aiohttp import Web

from banditstream.kafka.partitioning import LIBRDKAFKA_NAMES, partition_of, partitions_of

PARTITIONS = 13


@pytest.mark.parametrize(
    ("owner", "name", "parameters"),
    [
        (driver.AIOKafkaConsumerThread, "_create_worker_consumer", ["transport"]),
        (driver.AIOKafkaConsumerThread, "_ensure_consumer", []),
        (driver.Consumer, "_new_consumer_thread", []),
        (driver.Consumer, "getmany", ["timeout"]),
        (driver.Consumer, "perform_seek", []),
        (driver.Consumer, "verify_event_path", ["now", "tp"]),
        (TableManager, "on_start", []),
        (App, "_create_directories", []),
        (Web, "_create_site", []),
        (Web, "init_server", []),
        (Fetcher, "fetched_records", ["partitions", "timeout", "max_records"]),
        (GroupCoordinator, "_do_heartbeat", []),
        (GroupCoordinator, "_do_commit_offsets", ["assignment", "offsets"]),
    ],
)
def test_the_private_methods_that_are_overridden_or_called(owner, name, parameters):
    """An override of a renamed method would be ignored in silence."""
    assert list(inspect.signature(getattr(owner, name)).parameters) == ["self", *parameters]


def test_a_message_takes_its_fields_in_the_order_that_they_are_given():
    assert list(inspect.signature(ConsumerMessage).parameters)[:12] == [
        *("topic", "partition", "offset", "timestamp", "timestamp_type", "headers", "key"),
        *("value", "checksum", "serialized_key_size", "serialized_value_size", "tp"),
    ]


@pytest.fixture(scope="module")
def users() -> list[str]:
    draw = random.Random(0)
    return ["".join(draw.choices("ab7-é記😀", k=1 + n % 40)) for n in range(1000)]


@pytest.fixture(scope="module")
def topic(kafka) -> str:
    admin, name = AdminClient({"bootstrap.servers": kafka}), uuid.uuid4().hex
    admin.create_topics([NewTopic(name, PARTITIONS)])[name].result()
    return name


@pytest.mark.parametrize(
    ("partitioner", "config"),
    [("crc32", {}), *((ours, {"partitioner": name}) for ours, name in LIBRDKAFKA_NAMES.items())],
)
def test_users_are_placed_as_librdkafka_places_them(kafka, topic, users, partitioner, config):
    producer, placed = Producer({"bootstrap.servers": kafka} | config), {}
    for user in users:
        producer.produce(topic, key=user, on_delivery=lambda _, m: placed.update({m.key(): m}))
    assert producer.flush(60) == 0
    theirs = [placed[user.encode()].partition() for user in users]
    assert partitions_of(users, partitioner, PARTITIONS).tolist() == theirs
    assert [partition_of(user, partitioner, PARTITIONS) for user in users] == theirs


def test_murmur2_places_users_as_aiokafka_does(kafka, topic, users):
    async def place() -> list[int]:
        async with aiokafka.AIOKafkaProducer(bootstrap_servers=kafka) as producer:
            sent = [await producer.send(topic, b"", user.encode()) for user in users]
            return [(await future).partition for future in sent]

    assert partitions_of(users, "murmur2", PARTITIONS).tolist() == asyncio.run(place())
