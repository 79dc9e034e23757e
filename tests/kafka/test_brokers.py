"""What other tests take for granted of the test brokers, and admin requests in an outage."""

import subprocess
import sys
import time
import uuid

import pytest
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from banditstream import Settings
from banditstream.kafka.topics import ensure_topics, log_ends
from tests.support.brokers import KafkaCluster
from tests.support.workers import eventually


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


def replicas_of_a_new_changelog(address: str) -> int:
    admin = AdminClient({"bootstrap.servers": address, "log_level": 0})
    eventually(lambda: len(admin.list_topics(timeout=60).brokers) == 2, "a broker to be missed")
    name = ensure_topics(admin, Settings(brokers=address, partitions=1)).topics.changelog
    described = eventually(lambda: admin.list_topics(timeout=60).topics.get(name), "the topic")
    return len(described.partitions[0].replicas)


def test_three_brokers_commit_and_replicate_without_any_one_of_them(needs_kafka):
    with KafkaCluster(brokers=3) as cluster:
        topic = create_topic(cluster.address, {})
        config = {"bootstrap.servers": cluster.address, "transactional.id": topic, "log_level": 0}
        producer = Producer(config)
        producer.init_transactions(120)
        for node, end in enumerate([cluster.kill, cluster.stop, cluster.kill]):
            end(node)
            producer.begin_transaction()
            producer.produce(topic, b"without %d" % node)
            producer.commit_transaction(120)
            if end == cluster.stop:
                assert replicas_of_a_new_changelog(cluster.address) == 3
            cluster.start(node)
        values = read_until(cluster.address, topic, b"without 2")
    assert values == [b"without 0", b"without 1", b"without 2"]


def test_a_commit_reaches_a_partition_that_has_no_leader_just_then(needs_kafka):
    """Brokers with KAFKA-20734 leave the record open, and the next abort takes it along."""
    with KafkaCluster(brokers=3) as cluster:
        topic = create_topic(
            cluster.address, {"min.insync.replicas": "1"}, replica_assignment=[[2]]
        )
        config = {"bootstrap.servers": cluster.address, "transactional.id": topic, "log_level": 0}
        producer = Producer(config)

        def write(value: bytes) -> None:
            producer.begin_transaction()
            producer.produce(topic, value)
            assert producer.flush(120) == 0

        producer.init_transactions(120)
        write(b"committed")
        cluster.stop(2)
        producer.commit_transaction(120)
        cluster.start(2)
        write(b"aborted")
        producer.abort_transaction(120)
        write(b"last")
        producer.commit_transaction(120)
        assert read_until(cluster.address, topic, b"last") == [b"committed", b"last"]


def test_the_ends_of_logs_are_right_just_after_their_leader_died(needs_kafka):
    with KafkaCluster(brokers=3) as cluster:
        client = {"bootstrap.servers": cluster.address, "log_level": 0}
        admin, producer = AdminClient(client), Producer(client)
        topic = ensure_topics(admin, Settings(brokers=cluster.address, partitions=3)).topics.clicks
        for number in range(30):
            producer.produce(topic, b"", partition=number % 3)
        assert producer.flush(120) == 0
        true = {(topic, number): 10 for number in range(3)}
        assert log_ends(admin, [topic], range(3)) == true
        cluster.kill(admin.list_topics(topic, 60).topics[topic].partitions[0].leader)
        assert log_ends(admin, [topic], range(3)) == true


def test_compaction_can_be_forced(kafka):
    eager = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    topic = create_topic(kafka, eager)
    producer = Producer({"bootstrap.servers": kafka})
    producer.produce(topic, b"old", key=b"key")
    for attempt in range(200):
        producer.produce(topic, b"%d" % attempt, key=b"key")
        producer.flush(30)
        values = read_until(kafka, topic, b"%d" % attempt)
        if b"old" not in values:
            break
    assert b"old" not in values


def test_a_broker_dies_with_the_process_that_started_it(needs_kafka, pytestconfig, tmp_path):
    script = (
        f"import tempfile; tempfile.tempdir = {str(tmp_path)!r}\n"
        "from tests.support.brokers import KafkaCluster\n"
        "with KafkaCluster() as cluster: print(cluster.address, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=pytestconfig.rootpath, **pipes
    ) as own:
        admin = AdminClient({"bootstrap.servers": own.stdout.readline().strip(), "log_level": 0})
        assert admin.list_topics(timeout=30).brokers
        own.kill()
    with pytest.raises(KafkaException):
        for _ in range(120):
            admin.list_topics(timeout=2)
            time.sleep(0.5)
