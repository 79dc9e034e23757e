"""Faults of three brokers. They are slow to start, so these tests share them."""

import pytest
from confluent_kafka import Producer

from banditstream.kafka.topics import log_ends
from tests.chaos.faults import BROKER_FAULTS
from tests.chaos.trial import plan, run_trial
from tests.support.bare_topics import create_topic, read_until
from tests.support.brokers import KafkaCluster
from tests.support.workers import Deployment, eventually

pytestmark = pytest.mark.faults


@pytest.fixture(scope="module")
def shared(needs_kafka):
    with KafkaCluster(brokers=3) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared):
    shared.start(*shared.ended_nodes())
    shared.await_replicas()
    return shared


def transactional_producer(cluster: KafkaCluster, name: str) -> Producer:
    config = {"bootstrap.servers": cluster.address, "transactional.id": name, "log_level": 0}
    producer = Producer(config)
    producer.init_transactions(120)
    return producer


def replicas_of_a_new_changelog(site: Deployment) -> int:
    admin = site.admin
    eventually(lambda: len(admin.list_topics(timeout=60).brokers) == 2, "a broker to be missed")
    name = site.create_topics().topics.changelog
    described = eventually(lambda: admin.list_topics(timeout=60).topics.get(name), "the topic")
    return len(described.partitions[0].replicas)


def test_they_commit_and_replicate_without_any_one_of_them(cluster, tmp_path):
    topic = create_topic(cluster.address, {})
    producer = transactional_producer(cluster, topic)
    for node, end in enumerate([cluster.kill, cluster.stop, cluster.kill]):
        end(node)
        producer.begin_transaction()
        producer.produce(topic, b"without %d" % node)
        producer.commit_transaction(120)
        if end == cluster.stop:
            with Deployment(cluster.address, tmp_path, partitions=1) as site:
                assert replicas_of_a_new_changelog(site) == 3
        cluster.start(node)
    values = read_until(cluster.address, topic, b"without 2")
    assert values == [b"without 0", b"without 1", b"without 2"]


def test_a_commit_reaches_a_partition_that_has_no_leader_just_then(cluster):
    """Brokers with KAFKA-20734 leave the record open, and the next abort takes it along."""
    topic = create_topic(cluster.address, {"min.insync.replicas": "1"}, replica_assignment=[[2]])
    producer = transactional_producer(cluster, topic)

    def write(value: bytes) -> None:
        producer.begin_transaction()
        producer.produce(topic, value)
        assert producer.flush(120) == 0

    write(b"committed")
    cluster.stop(2)
    producer.commit_transaction(120)
    cluster.start(2)
    write(b"aborted")
    producer.abort_transaction(120)
    write(b"last")
    producer.commit_transaction(120)
    assert read_until(cluster.address, topic, b"last") == [b"committed", b"last"]


@pytest.mark.timeout(900)
def test_each_of_their_faults_loses_and_doubles_nothing(cluster, tmp_path):
    faults = [name for name in plan(0, 0) if name in BROKER_FAULTS]
    assert not run_trial(cluster, tmp_path, 0, faults, events=50_000, rate=1000).failures


def test_the_ends_of_logs_are_right_just_after_their_leader_died(cluster, tmp_path):
    with Deployment(cluster.address, tmp_path, partitions=3) as site:
        topic, producer = site.create_topics().topics.clicks, site.producer(log_level=0)
        for number in range(30):
            producer.produce(topic, b"", partition=number % 3)
        assert producer.flush(120) == 0
        true = {(topic, number): 10 for number in range(3)}
        assert log_ends(site.admin, [topic], range(3)) == true
        cluster.kill(site.admin.list_topics(topic, 60).topics[topic].partitions[0].leader)
        assert log_ends(site.admin, [topic], range(3)) == true
