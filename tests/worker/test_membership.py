"""A worker that has nothing to fetch, stalls, cannot hear its group or has lost its consumer."""

import signal
import time
from functools import partial

import pytest
from aiokafka.consumer.fetcher import Fetcher
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.errors import KafkaConnectionError, KafkaError

from banditstream.worker import app, partition
from tests.support.audit import assert_exact
from tests.support.load import AUDITED, Load, loaded, send_all
from tests.support.workers import eventually

STALL = 3
ONE_PARTITION = AUDITED | {"partitions": 1, "session_timeout": 4}


@pytest.fixture
def deployment(deploy):
    return deploy(**ONE_PARTITION)


@pytest.fixture
def load(deployment):
    return loaded(deployment, Load(1))


def assert_it_counts_more(deployment, load) -> None:
    send_all(deployment, load, 500)
    assert_exact(deployment, load)


def with_little_patience(_) -> None:
    app._LONGEST_STALL = STALL


def with_a_long_restore(directory) -> None:
    restore = partition.restore

    def slowly(*arguments):
        time.sleep(2 * STALL)
        return restore(*arguments)

    with_little_patience(directory)
    partition.restore = slowly


def with_a_stall_on_signal(directory) -> None:
    def stall(*_) -> None:
        eventually(directory.with_suffix(".go-on").exists)

    with_little_patience(directory)
    signal.signal(signal.SIGUSR1, stall)


def with_a_group_that_can_be_cut_off(directory) -> None:
    send = GroupCoordinator._send_req

    async def unless_cut(coordinator, request):
        if directory.with_suffix(".cut").exists():
            raise KafkaConnectionError("cut off")
        return await send(coordinator, request)

    GroupCoordinator._send_req = unless_cut


def with_one_error(owner, method, error, directory) -> None:
    sound, trigger = getattr(owner, method), directory.with_suffix(".fail")

    def failing(*arguments):
        if trigger.exists():
            trigger.unlink()
            raise error
        return sound(*arguments)

    setattr(owner, method, failing)


@pytest.mark.parametrize(
    "place", [(Fetcher, "_get_actions_per_node"), (GroupCoordinator, "_maybe_do_autocommit")]
)
def test_a_worker_whose_consumer_has_died_exits_and_says_why(deploy_anywhere, place):
    bug = partial(with_one_error, *place, IndexError("a bug"))
    worker = deploy_anywhere(**ONE_PARTITION).start(prepare=bug).wait_ready()
    worker.directory.with_suffix(".fail").touch()
    assert worker.process.wait(120) == 1
    assert "consumer has stopped: IndexError('a bug" in worker.log().splitlines()[-1]


def test_a_passing_error_of_the_group_ends_no_worker(deployment, load):
    error = partial(with_one_error, GroupCoordinator, "_do_heartbeat", KafkaError("loading"))
    worker = deployment.start(prepare=error).wait_ready()
    worker.directory.with_suffix(".fail").touch()
    eventually(lambda: "loading" in worker.log(), "the error")
    assert_it_counts_more(deployment, load)
    assert worker.stop() == 0


def test_a_spare_takes_over_however_long_it_has_stood_idle(deployment, load):
    workers = [deployment.start(prepare=with_little_patience).wait_ready() for _ in range(2)]
    time.sleep(2 * STALL)
    [owner] = eventually(lambda: [worker for worker in workers if worker.running_partitions()])
    assert owner.stop() == 0
    assert_it_counts_more(deployment, load)


def test_a_long_restore_does_not_cost_a_worker_its_partitions(deployment, load):
    worker = deployment.start(prepare=with_a_long_restore)
    assert_it_counts_more(deployment, load)
    assert worker.log().count("assigned partitions") == 1


def test_a_stalled_worker_gives_its_partitions_up_and_later_comes_back(deployment, load):
    stalled = deployment.start(prepare=with_a_stall_on_signal).wait_ready()
    stalled.process.send_signal(signal.SIGUSR1)
    successor = deployment.start()
    assert_it_counts_more(deployment, load)
    stalled.directory.with_suffix(".go-on").touch()
    assert successor.stop() == 0
    assert_it_counts_more(deployment, load)


def test_a_worker_that_is_cut_off_from_its_group_does_not_fence_its_successor(deployment, load):
    replaced = deployment.start(prepare=with_a_group_that_can_be_cut_off).wait_ready()
    (cut := replaced.directory.with_suffix(".cut")).touch()
    successor = deployment.start().wait_ready()
    send_all(deployment, load, 500)
    eventually(lambda: "starts over" in replaced.log(), "the replaced worker to be fenced")
    time.sleep(2 * STALL)
    assert_it_counts_more(deployment, load)
    assert "starts over" not in successor.log()
    cut.unlink()
    assert successor.stop() == 0
    assert_it_counts_more(deployment, load)
