"""A worker under the limits, variables and paths that a server may give it."""

import os
import resource
import sys
from functools import partial

from tests.support.brokers import free_port
from tests.support.scenes import view


def with_open_files(soft: int, hard: int, _) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_only_a_hard_limit_on_open_files_stops_a_worker_and_it_costs_no_directory(deploy):
    deployment = deploy(partitions=16)
    deployment.create_topics()
    deployment.send(view(f"u{n}", "a") for n in range(100))
    worker = deployment.start("worker", partial(with_open_files, 128, 1024)).wait_ready()
    assert deployment.drain()["impressions"] == 100
    assert worker.stop() == 0
    worker = deployment.start("worker", partial(with_open_files, 200, 200))
    assert worker.process.wait(180) == 1
    assert "raise the hard limit" in worker.log().splitlines()[-1]
    assert len(list(worker.directory.glob("partition-*/CURRENT"))) == 16
    assert "restored anew" not in worker.log()


def with_foreign_variables(_) -> None:
    os.environ.update(BROKER_URL=f"amqp://127.0.0.1:{free_port()}", APP_DEBUG="verbose")


def test_the_variables_of_faust_and_other_programs_are_ignored(deploy_anywhere):
    deployment = deploy_anywhere()
    worker = deployment.start(prepare=with_foreign_variables).wait_ready()
    deployment.send([view("u", "a")])
    assert deployment.drain()["impressions"] == 1
    assert worker.stop() == 0


def from_above(directory) -> None:
    os.chdir(directory.parent)
    sys.argv.append(f"--data-dir=var/{directory.name}")


def test_a_data_directory_may_be_relative_and_have_any_name(deploy_anywhere, tmp_path):
    name = "my {site} [1] é%s"
    assert deploy_anywhere().start(name, from_above).wait_ready().stop() == 0
    made = {path.name.partition("-")[0] for path in (tmp_path / "var" / name).iterdir()}
    assert made == {"lock", "partition"}
