"""However the records are produced, and whatever happens to the workers, the counts are exact."""

import shutil
import signal
import threading

import numpy as np
import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from banditstream import service
from banditstream.engine.article_sums import Layout
from banditstream.engine.keys import keys_of
from banditstream.engine.store import JOIN
from banditstream.kafka.topics import log_ends
from banditstream.worker import partition
from banditstream.worker.app import Worker
from banditstream.worker.transactions import Transactions
from tests.support.audit import article_totals, assert_exact, audit, rows_by_partition, true_sums
from tests.support.load import AUDITED, Feeder, Load, loaded, send_all
from tests.support.scenes import article, click, counts, view
from tests.support.workers import COMMAND, Deployment, eventually


@pytest.mark.faults
@pytest.mark.timeout(900)
def test_two_workers_count_200_000_events_and_one_restores_them_all(kafka, tmp_path):
    with Deployment(kafka, tmp_path, **AUDITED, partitions=8) as deployment:
        load = loaded(deployment, Load(1))
        first, second = deployment.start_ready(2, command=COMMAND)
        send_all(deployment, load, 200_000)
        assert_exact(deployment, load)
        assert (first.stop(), second.stop()) == (0, 0)
        shutil.rmtree(first.directory)
        deployment.start(first.directory.name).wait_ready()
        assert deployment.drain() == load.totals
        send_all(deployment, load, 20_000)  # These add to what was restored.
        assert_exact(deployment, load)


def test_the_audit_finds_one_missing_event_in_every_check(deploy):
    deployment = deploy(**AUDITED)
    load = loaded(deployment, Load(2))
    deployment.start_ready()
    send_all(deployment, load, 2000)
    assert_exact(deployment, load)
    broken = load.totals["rejected"]
    while load.totals["rejected"] == broken:
        load.take(1)  # Counted, and never sent.
    assert all(audit(deployment, load).values())


def test_a_first_batch_is_counted_on_any_broker(deploy_anywhere):
    deployment = deploy_anywhere()
    deployment.start_ready()
    deployment.send([article("a"), article("b"), view("u", "a", name="i"), click("u", "a", "i")])
    assert counts(deployment.drain()) == {"impressions": 1, "views": 1, "clicks": 1}
    assert {"u", "__default__"} == deployment.lists().keys()


def test_sigterm_in_mid_stream_stops_cleanly_and_the_restart_carries_on(deploy):
    deployment = deploy(**AUDITED, session_timeout=600)  # So the worker must leave by itself.
    load = loaded(deployment, Load(3))
    send_all(deployment, load, 60_000)
    worker = deployment.start("same")
    eventually(lambda: worker.metrics().get('banditstream_events_total{type="impression"}'))
    assert worker.stop() == 0
    assert "stopped" in worker.log().splitlines()[-1]
    assert "WARNING" not in worker.log() and "ERROR" not in worker.log()
    deployment.start("same")
    assert_exact(deployment, load)


def test_sigterm_while_starting_is_a_clean_stop(deploy):
    worker = deploy().start()
    eventually((worker.directory / "lock").exists, pause=0.001)
    assert worker.stop() == 0
    assert "Traceback" not in worker.log()


def with_one_call_that_hangs(_) -> None:
    commit, first = Transactions.commit, threading.Lock()

    def hanging(self) -> None:
        if self.written and first.acquire(blocking=False):
            threading.Event().wait()
        commit(self)

    Transactions.commit = hanging
    partition._HUNG_AFTER = service._STOP_PATIENCE = 8


def test_a_call_to_kafka_that_never_returns_holds_up_neither_its_partition_nor_the_exit(deploy):
    deployment = deploy(**AUDITED)
    load = loaded(deployment, Load(7))
    send_all(deployment, load, 2000)
    worker = deployment.start(prepare=with_one_call_that_hangs)
    assert_exact(deployment, load)
    assert "a transaction hung" in worker.log()
    assert worker.stop() == 0


def test_every_compression_and_partitioner_and_the_groups_offsets(deploy):
    deployment = deploy(**AUDITED)
    load = loaded(deployment, Load(4))
    deployment.start_ready(2)
    for codec in "gzip", "snappy", "lz4", "zstd":
        java = Feeder(deployment, partitioner="murmur2_random", **{"compression.type": codec})
        librdkafka = Feeder(deployment, partitioner="consistent_random")
        records = load.take(3000) + load.rest()
        java.send([record for record in records if record.kind == "impression"])
        librdkafka.send([record for record in records if record.kind == "click"])
        java.flush()
        librdkafka.flush()
    assert_exact(deployment, load)

    ends = log_ends(deployment.admin, deployment.topics.sources, range(4))
    group = deployment.settings.group

    def committed() -> dict:
        asked = deployment.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])
        return {(p.topic, p.partition): p.offset for p in asked[group].result().topic_partitions}

    assert eventually(lambda: committed() == ends, "the group's offsets to reach the ends")


def test_an_aborted_transaction_is_not_counted(deploy):
    deployment = deploy()
    deployment.start_ready()
    producer = deployment.producer(**{"transactional.id": f"{deployment.settings.group}-site"})
    producer.init_transactions(60)
    for name, finish in ("kept", producer.commit_transaction), ("lost", producer.abort_transaction):
        producer.begin_transaction()
        for event in article(name), *(view(f"{name}{n}", name) for n in range(20)):
            deployment.produce(producer, event)
        assert producer.flush(60) == 0
        finish(60)
    deployment.send([view(f"later{n}", "kept") for n in range(20)])
    eventually(lambda: deployment.drain()["impressions"] >= 40)
    assert counts(deployment.drain()) == {"impressions": 40, "views": 40}
    assert "lost" not in str(deployment.lists())


def with_hasty_timers(_) -> None:
    """So that expiry gets many chances, however soon the backlog is done."""
    every = Worker._every
    Worker._every = lambda self, seconds, work: every(self, min(seconds, 0.5), work)


def test_a_backlog_of_hours_gives_the_totals_of_a_live_run_and_then_expires(deploy):
    deployment = deploy(**AUDITED, join_window="1m", lateness="1m", user_retention="1d")
    load = loaded(deployment, Load(5, step=200, age=4 * 3600))
    send_all(deployment, load, 80_000)
    assert load.totals["impressions"] * 200 > 3 * 3_600_000
    deployment.start(prepare=with_hasty_timers)
    assert_exact(deployment, load)

    def spilled_joins() -> dict:
        return rows_by_partition(deployment, deployment.topics.changelog, JOIN)

    deployment.send(view(f"present{n}") for n in range(200))
    eventually(lambda: not spilled_joins(), "the heavy user's joins to expire", pause=1)


def test_topics_whose_oldest_records_kafka_has_deleted(deploy):
    """Both when the worker starts and, as here with a frozen worker, while it is running."""
    deployment = deploy(partitions=2, session_timeout=120)
    deployment.create_topics()

    def send_and_delete_clicks() -> None:
        deployment.send([click(f"u{n}", "a") for n in range(50)])
        ends = log_ends(deployment.admin, [deployment.topics.clicks], range(2))
        places = [TopicPartition(*place, end) for place, end in ends.items()]
        for deletion in deployment.admin.delete_records(places).values():
            deletion.result()

    send_and_delete_clicks()
    deployment.send([click(f"u{n}", "b") for n in range(30)])
    [worker] = deployment.start_ready()
    assert counts(deployment.drain()) == {"organic_clicks": 30}
    worker.process.send_signal(signal.SIGSTOP)
    send_and_delete_clicks()  # A fetch that was on its way may bring the first of these.
    send_and_delete_clicks()
    deployment.send([view(f"u{n}", "a") for n in range(10)] + [click("last", "c")])
    worker.process.send_signal(signal.SIGCONT)
    assert deployment.drain()["impressions"] == 10
    assert "last" in deployment.lists()


@pytest.mark.parametrize("other", [["device=mobile"], ["new", "device=mobile", "age"]])
def test_workers_with_different_feature_lists_side_by_side(deploy, other):
    deployment = deploy(**AUDITED)
    load = loaded(deployment, Load(6))
    old = deployment.start()
    new = deployment.start(user_features=other)
    deployment.wait_shared([old, new])
    send_all(deployment, load, 5000)
    deployment.drain()
    assert old.stop() == 0  # The rolling restart ends.
    send_all(deployment, load, 5000)
    found = audit(deployment, load)
    assert not found["totals"] + found["users"] + found["lists"]
    common = article_totals(deployment, Layout(("device=mobile",), True, True))
    for name, key in zip(load.category_of, keys_of(load.category_of).tolist(), strict=True):
        np.testing.assert_array_equal(common[key], true_sums(load, name, columns=(1, 2)))
