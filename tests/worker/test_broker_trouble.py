"""A worker whose only broker goes away, or answers late."""

import pytest
from confluent_kafka import KafkaError

from banditstream import service
from tests.support.audit import assert_exact
from tests.support.brokers import KafkaCluster
from tests.support.delaying_broker import DelayingBroker
from tests.support.forked import ForkedDeployment
from tests.support.load import AUDITED, Load, loaded, send_all
from tests.support.scenes import view

pytestmark = pytest.mark.faults
END_TRANSACTION = 26


def with_little_patience(_) -> None:
    service._STOP_PATIENCE = 5


def test_sigterm_ends_a_worker_whose_broker_is_gone(needs_kafka, tmp_path):
    with KafkaCluster() as kafka, ForkedDeployment(kafka.address, tmp_path) as deployment:
        worker = deployment.start(prepare=with_little_patience).wait_ready()
        deployment.send(view(f"u{n}", "a") for n in range(20_000))
        kafka.kill(0)
        assert worker.stop() == 0
        assert "Traceback" not in worker.log()


def test_a_lone_brokers_restart_leaves_no_transaction_hanging(needs_kafka, tmp_path):
    with (
        KafkaCluster() as kafka,
        ForkedDeployment(kafka.address, tmp_path, **AUDITED) as deployment,
    ):
        load = loaded(deployment, Load(8))
        [worker] = deployment.start_ready()
        send_all(deployment, load, 2000)
        deployment.drain()
        kafka.stop(0)
        kafka.start(0)
        send_all(deployment, load, 2000)
        assert_exact(deployment, load)
        assert "a transaction hung" not in worker.log()


def test_a_commit_that_arrives_after_its_retry_cannot_end_a_later_transaction(
    needs_kafka, tmp_path
):
    # With one partition, the last event must wait for the commit that is held.
    with (
        DelayingBroker() as kafka,
        ForkedDeployment(kafka.address, tmp_path, partitions=1) as deployment,
    ):
        [worker] = deployment.start_ready()
        deployment.send([view("u", "a")])
        deployment.drain()
        kafka.hold_next(END_TRANSACTION)
        deployment.send([view("u", "a")])
        late = kafka.held.get(timeout=120)
        deployment.send([view("u", "a")])
        assert deployment.drain()["impressions"] == 3
        assert worker.metrics()['banditstream_events_total{type="impression"}'] == 3
        error = int.from_bytes(kafka.deliver(late)[-2:])
        assert error in (KafkaError.INVALID_PRODUCER_EPOCH, KafkaError.PRODUCER_FENCED)
