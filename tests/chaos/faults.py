"""Each fault finds the workers `a` and `b` running under load. Afterwards they are brought back."""

import resource
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from banditstream.engine.store import POSITION
from banditstream.kafka.clients import connect
from banditstream.kafka.reading import LogReader
from tests.chaos.fleet import PATIENCE, Fleet
from tests.chaos.launcher import COMMIT_STEPS, RESTORE_STEP
from tests.support.brokers import KafkaCluster
from tests.support.workers import Deployment, eventually

PAIR = ("a", "b")


def kill_at_random(fleet: Fleet) -> None:
    time.sleep(fleet.random.random())
    fleet.kill(fleet.pick())


def kill_in_rebalance(fleet: Fleet) -> None:
    fleet.start("c")
    time.sleep(fleet.random.uniform(0.5, 2))
    fleet.kill(fleet.random.choice(PAIR))
    fleet.kill("c")


def kill_at(step: str, fleet: Fleet) -> None:
    name = fleet.pick()
    if step == RESTORE_STEP:
        fleet.kill(name)
        shutil.rmtree(fleet.deployment.directory / name)
    fleet.set_trap(name, step, signal.SIGKILL)
    if step == RESTORE_STEP:
        fleet.start(name)
    assert fleet.await_exit(name) == -signal.SIGKILL


def scale_one_three_one(fleet: Fleet) -> None:
    fleet.stop("b")
    fleet.recover("a")
    fleet.recover("a", "b", "c")
    fleet.stop("a", "c")
    fleet.recover("b")


def freeze(step: str, fleet: Fleet) -> None:
    """The woken worker tries to finish its transaction. Compaction must keep its successor's."""
    deployment, name = fleet.deployment, fleet.pick()
    starts = fleet.changelog_ends()
    frozen = fleet.running.pop(name)
    fleet.set_trap(name, step, signal.SIGSTOP)
    process = psutil.Process(frozen.process.pid)
    eventually(lambda: process.status() == psutil.STATUS_STOPPED, "the freeze", PATIENCE)
    fleet.recover("c")
    frozen.process.send_signal(signal.SIGCONT)
    fleet.running[name] = frozen
    fleet.recover()
    fleet.stop("c")
    _compact(deployment, starts, fleet.changelog_ends())
    fleet.kill(name)
    shutil.rmtree(frozen.directory)


def configure(deployment: Deployment, topic: str, values: dict[str, object]) -> None:
    entries = [
        ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
        for name, value in values.items()
    ]
    change = ConfigResource("topic", topic, incremental_configs=entries)
    admin = connect(deployment.settings)  # An older client may still be aimed at a lost broker.
    admin.incremental_alter_configs([change])[change].result()


def _compact(deployment: Deployment, starts: dict, ends: dict) -> None:
    """Until the positions written since `starts` are gone. Every transaction replaces its last."""
    changelog = deployment.topics.changelog

    def compacted() -> bool:
        for place in list(ends):
            with closing(LogReader(deployment.settings, {place: starts[place]})) as reader:
                records = (
                    record for batch in reader.catch_up({place: 1 << 62}) for record in batch
                )
                if next(r for r in records if r.key() == POSITION).offset() < ends[place]:
                    return False
            del ends[place]
        return True

    for topic in changelog, deployment.topics.statistics:
        configure(deployment, topic, {"segment.ms": 3000, "min.cleanable.dirty.ratio": 0.01})
    eventually(compacted, "compaction", PATIENCE, pause=1)
    for topic in changelog, deployment.topics.statistics:
        configure(deployment, topic, {"segment.ms": 3_600_000, "min.cleanable.dirty.ratio": 0.5})


def restart_broker(fleet: Fleet) -> None:
    node = fleet.random.choice(fleet.nodes)
    fleet.cluster.stop(node)
    fleet.cluster.start(node)
    fleet.cluster.await_replicas()


def lose_broker(take: Callable, give_back: Callable, fleet: Fleet) -> None:
    """While it is away, the workers must go on, and a killed one must restore."""
    node = fleet.random.choice(fleet.nodes)
    take(fleet.cluster, node)
    fleet.kill(fleet.pick())
    fleet.recover(*PAIR)
    give_back(fleet.cluster, node)
    fleet.cluster.await_replicas()


def kill_all_brokers(fleet: Fleet) -> None:
    for node in fleet.nodes:
        fleet.cluster.kill(node)
    fleet.cluster.start(*fleet.nodes)
    fleet.cluster.await_replicas()


def _restart_alone(fleet: Fleet, name: str, change: Callable[[Path], None]) -> None:
    """Alone, the worker gets every partition, and so opens whatever was changed."""
    fleet.kill(name)
    fleet.stop(*fleet.running)
    change(fleet.deployment.directory / name)
    fleet.recover(name)


def delete_directory(fleet: Fleet) -> None:
    _restart_alone(fleet, fleet.pick(), shutil.rmtree)


def delete_directory_in_use(fleet: Fleet) -> None:
    worker = fleet.running[fleet.pick()]
    restored = "is restored anew"
    before = worker.log().count(restored)
    shutil.rmtree(worker.directory, ignore_errors=True)  # It may be making a file just now.
    eventually(lambda: worker.log().count(restored) > before, "a restore", PATIENCE)


def stale_directory(fleet: Fleet) -> None:
    name, copy = fleet.pick(), fleet.deployment.directory / "old-copy"
    if not copy.exists():  # It is kept, so it is staler each time.
        fleet.stop(name)
        shutil.copytree(fleet.deployment.directory / name, copy)
        fleet.recover(*PAIR)

    def put_back(directory: Path) -> None:
        shutil.rmtree(directory)
        shutil.copytree(copy, directory)

    _restart_alone(fleet, name, put_back)


def corrupt_directory(fleet: Fleet) -> None:
    """Each partition's directory gets its own kind of damage."""
    draw = fleet.random

    def overwrite(path: Path) -> None:
        data = bytearray(path.read_bytes())
        at = draw.randrange(len(data) + 1)
        data[at : at + 64] = draw.randbytes(64)
        path.write_bytes(data)

    def cut(path: Path) -> None:
        path.write_bytes(path.read_bytes()[: draw.randrange(path.stat().st_size + 1)])

    def damage(directory: Path) -> None:
        for partition in sorted(directory.glob("partition-*")):
            harm = draw.choice([overwrite, cut, Path.unlink])
            files = draw.choice(["*.sst", "*.sst", "MANIFEST-*", "CURRENT", "*.json", "*"])
            for path in sorted(partition.glob(files)):
                harm(path)

    _restart_alone(fleet, fleet.pick(), damage)


def fill_disk(fleet: Fleet) -> None:
    """The worker must say so and exit, and carry on from the same files once there is room."""
    directory = fleet.deployment.directory / "cramped"
    directory.mkdir()
    mounted = _run("mount", "-t", "tmpfs", "-o", "size=512k", "tmpfs", directory)
    fleet.notes.add(f"full disk: {'a tmpfs of 512 kB' if mounted else 'RLIMIT_FSIZE'}")
    try:
        worker = fleet.start(directory.name)
        if not mounted:
            resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (2**16, 2**16))
        assert fleet.await_exit(directory.name) == 1
        assert "is full" in worker.log().splitlines()[-1], worker.log()[-3000:]
        assert not mounted or _run("mount", "-o", "remount,size=2g", directory)
        fleet.recover(directory.name)
        fleet.stop(directory.name)
    finally:
        assert not mounted or _run("umount", "--lazy", directory)
    shutil.rmtree(directory)
    directory.with_suffix(".log").write_text("")  # Or it could outgrow the next file size limit.


def _run(*command: object) -> bool:
    found = shutil.which(str(command[0]))
    return bool(found) and subprocess.run(command, capture_output=True).returncode == 0


# By name: the fault, and its weight among those that follow one of each.
FAILOVERS = {
    "lose a broker": (partial(lose_broker, KafkaCluster.kill, KafkaCluster.start), 0.5),
    "freeze a broker": (partial(lose_broker, KafkaCluster.freeze, KafkaCluster.wake), 0.5),
}
BROKER_FAULTS = {
    "restart a broker": (restart_broker, 0.5),
    **FAILOVERS,
    "kill all brokers": (kill_all_brokers, 0),
}
FAULTS: dict[str, tuple[Callable[[Fleet], None], float]] = {
    "kill at random": (kill_at_random, 8),
    **{f"kill {step}": (partial(kill_at, step), 4) for step in (*COMMIT_STEPS, RESTORE_STEP)},
    "kill in a rebalance": (kill_in_rebalance, 3),
    "scale 1, 3, 1": (scale_one_three_one, 1),
    "freeze after-sending": (partial(freeze, "after-sending"), 0.5),
    "freeze after-learning": (partial(freeze, "after-learning"), 0.5),
    **BROKER_FAULTS,
    "delete a directory": (delete_directory, 1),
    "delete a directory in use": (delete_directory_in_use, 1),
    "stale directory": (stale_directory, 1),
    "corrupt directory": (corrupt_directory, 2),
    "full disk": (fill_disk, 0.5),
}
