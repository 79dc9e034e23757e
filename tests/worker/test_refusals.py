"""What a worker cannot work with, it refuses in a line that says what to do."""

import shutil
import socket
import subprocess

import pytest
from confluent_kafka.admin import NewPartitions, NewTopic

from banditstream.engine.store import FORMAT, POSITION, SUMMARY, USER
from banditstream.kafka.partitioning import partition_of
from tests.support.brokers import KafkaCluster
from tests.support.forked import ForkedDeployment
from tests.support.scenes import refusal, view
from tests.support.workers import COMMAND, eventually


def message_for(tmp_path, *arguments: str) -> str:
    command = [*COMMAND, "run", f"--data-dir={tmp_path}", "--port=0", *arguments]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.returncode == 1
    [line] = ended.stderr.splitlines()
    return line


def create(deployment, *topics: NewTopic) -> None:
    for future in deployment.admin.create_topics(list(topics)).values():
        future.result()
    names = {topic.topic for topic in topics}
    eventually(lambda: names <= deployment.admin.list_topics(timeout=30).topics.keys())


def test_an_unreachable_broker(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        line = message_for(tmp_path, f"--brokers={address}", "--connect-timeout=1")
    assert f"cannot connect to Kafka at {address}" in line


def test_a_lone_broker_that_wants_three_replicas_of_its_own_topics(needs_kafka, tmp_path):
    factors = "offsets.topic.replication.factor", "transaction.state.log.replication.factor"
    with (
        KafkaCluster(properties=dict.fromkeys(factors, 3)) as kafka,
        ForkedDeployment(kafka.address, tmp_path) as deployment,
    ):
        assert f"set {' and '.join(factors)} to 1" in refusal(deployment.start())
        assert not deployment.admin.list_topics(timeout=30).topics


def test_a_bad_setting(tmp_path):
    assert "bad setting top_k" in message_for(tmp_path, "--top-k=0")


def test_a_data_directory_that_another_worker_uses(deploy_anywhere):
    deployment = deploy_anywhere()
    first = deployment.start("shared").wait_ready()
    assert "give each its own --data-dir" in refusal(deployment.start("shared"))
    assert first.get("/readyz")[0] == 200


def test_input_topics_with_unequal_partition_counts(deploy):
    deployment = deploy()
    topics = deployment.topics
    create(deployment, NewTopic(topics.impressions, 6), NewTopic(topics.clicks, 2))
    line = refusal(deployment.start())
    assert f"{topics.clicks} has 2" in line and "Raise them all to 6" in line


@pytest.mark.parametrize("internal_too", [False, True])
def test_a_partition_count_that_has_changed(deploy, internal_too):
    deployment = deploy()
    [worker] = deployment.start_ready()
    assert worker.stop() == 0
    names = deployment.topics.inputs + internal_too * deployment.topics.internal
    for future in deployment.admin.create_partitions([NewPartitions(n, 6) for n in names]).values():
        future.result()
    topics = lambda: deployment.admin.list_topics(timeout=30).topics  # noqa: E731
    eventually(lambda: all(len(topics()[name].partitions) == 6 for name in names))
    line = refusal(deployment.start())
    assert "from 4 to 6" in line and "new --group" in line


def test_a_partitioner_that_has_changed(deploy):
    deployment = deploy()
    [worker] = deployment.start_ready()
    assert worker.stop() == 0
    assert "set --partitioner crc32" in refusal(deployment.start(partitioner="murmur2"))


@pytest.mark.parametrize(
    ("topic", "policy"),
    [
        ("clicks", "compact"),
        ("changelog", "compact,delete"),
        ("dead_letters", "compact"),
        ("articles", "delete"),
        ("articles", "compact,delete"),
    ],
)
def test_a_cleanup_policy_that_would_drop_records(deploy, topic, policy):
    deployment = deploy()
    name = getattr(deployment.topics, topic)
    create(deployment, NewTopic(name, 4, config={"cleanup.policy": policy}))
    assert f"{name} has cleanup.policy={policy}" in refusal(deployment.start())


def test_an_uncompacted_catalogue_that_is_kept_for_ever_is_accepted(deploy):
    deployment = deploy()
    kept = {"cleanup.policy": "delete", "retention.ms": "-1"}
    create(deployment, NewTopic(deployment.topics.articles, 4, config=kept))
    deployment.create_topics()
    deployment.start_ready()
    deployment.send([view("u", "a")])
    assert deployment.drain()["impressions"] == 1


@pytest.mark.parametrize("key", [SUMMARY, POSITION, USER + b"u"])
def test_state_that_a_newer_release_wrote(deploy, key):
    deployment = deploy()
    [worker] = deployment.start_ready()
    deployment.send([view("u", "a")])
    deployment.drain()
    assert worker.stop() == 0
    topic = deployment.topics.statistics if key == SUMMARY else deployment.topics.changelog
    producer, newer = deployment.producer(), bytes([FORMAT + 1]) + deployment.table(topic)[key][1:]
    producer.produce(topic, newer, key, partition_of("u", "crc32", 4))
    assert producer.flush(60) == 0
    shutil.rmtree(worker.directory)
    deployment.send([view("u", "b")])
    assert f"format {FORMAT + 1}" in refusal(deployment.start())


def test_a_topic_that_is_deleted_under_a_worker(deploy):
    deployment = deploy()
    [worker], name = deployment.start_ready(), deployment.topics.users
    deployment.admin.delete_topics([name])[name].result()
    assert f"there is no topic {name}" in refusal(worker)


def test_a_topic_that_is_replaced_under_a_worker_is_read_from_its_start_after_a_restart(deploy):
    deployment = deploy()
    [worker], name = deployment.start_ready(), deployment.topics.impressions
    deployment.send([view("u", "a") for _ in range(10)])
    deployment.drain()
    deployment.admin.delete_topics([name])[name].result()
    create(deployment, NewTopic(name, 4))
    deployment.send([view("u", "a") for _ in range(3)])
    assert name in refusal(worker)  # It finds the topic either missing or made again.
    deployment.start_ready()
    assert eventually(lambda: deployment.drain()["impressions"] == 13)
