"""Long restores, whose files a helper process writes."""

import os
import random
import sys
import threading

import psutil
import pytest
from confluent_kafka import KafkaException

from banditstream.worker import drafts, helpers, restore
from banditstream.worker.rocks import RocksStore


class Changelog:
    """Enough for two files and a part of a third, written in transactions."""

    def __init__(self, deployment, path) -> None:
        self._deployment, self._cluster = deployment, deployment.create_topics()
        self.path, self.cancelled, self.rows = path, threading.Event(), {}
        self.helpers = helpers.Helpers()
        draw, topic = random.Random(0), deployment.topics.changelog
        producer = deployment.producer(**{"transactional.id": topic})
        producer.init_transactions()
        for transaction in range(10):
            keys = (b"u%d" % draw.randrange(5000) for _ in range(3000))
            rows = {key: draw.randbytes(5000) if draw.random() < 0.9 else None for key in keys}
            producer.begin_transaction()
            for key, value in rows.items():
                producer.produce(topic, value, key, 0)
            if transaction == 8:
                producer.flush()
                producer.abort_transaction()
            else:
                producer.commit_transaction()
                self.rows |= rows

    def check_restore(self) -> None:
        given = self._deployment.settings, self._cluster, self._deployment.admin
        store, bookmark = restore.restore(*given, 0, self.path, self.helpers, self.cancelled)
        rows = {key: value for chunk in store.scan(b"u", 1000) for key, value in chunk}
        assert rows == {key: value for key, value in self.rows.items() if value}
        assert bookmark == store.bookmark()
        assert not list(self.path.glob("*.draft"))
        store.close()


@pytest.fixture
def changelog(deploy, tmp_path, monkeypatch):
    monkeypatch.setattr(restore, "_WORTH_A_HELPER", 1000)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    changelog = Changelog(deploy(), tmp_path / "partition-0")
    yield changelog
    changelog.helpers.dismiss_idle()
    assert not running_helpers()


def running_helpers():
    children = psutil.Process().children()
    alive = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in alive if helpers.__name__ in child.cmdline()]


def after_each_file(monkeypatch, action):
    load = RocksStore.load
    monkeypatch.setattr(RocksStore, "load", lambda *given: (load(*given), action()))


def test_a_helper_writes_all_the_files_and_ends_when_its_worker_is_gone(changelog, monkeypatch):
    monkeypatch.setattr(drafts, "write_draft", lambda *_: pytest.fail("the worker wrote a file"))
    changelog.check_restore()
    [process] = running_helpers()
    changelog.helpers._idle[0].pipe.close()
    process.wait(60)


def test_the_worker_finishes_what_a_killed_helper_began(changelog, monkeypatch):
    after_each_file(monkeypatch, lambda: [process.kill() for process in running_helpers()])
    changelog.check_restore()


def test_a_helper_that_cannot_start_is_reported_and_done_without(changelog, monkeypatch, caplog):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    changelog.check_restore()
    assert "without a helper process" in caplog.text


def test_a_cancelled_restore_ends_its_helper_and_can_be_taken_up(changelog, monkeypatch):
    with monkeypatch.context() as patch:
        after_each_file(patch, changelog.cancelled.set)
        with pytest.raises(KafkaException, match="did not finish"):
            changelog.check_restore()
    assert not running_helpers()
    changelog.cancelled.clear()
    changelog.check_restore()
