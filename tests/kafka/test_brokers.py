"""What other tests take for granted of a test broker."""

import subprocess
import sys
import time

import pytest
from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient

from tests.support.bare_topics import create_topic, read_until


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
