"""The workers and brokers that faults act on, and the wait for their recovery."""

import random
import signal
from collections.abc import Callable

from banditstream.kafka.topics import log_ends
from tests.chaos.launcher import trap_file
from tests.support.brokers import KafkaCluster
from tests.support.forked import ForkedDeployment
from tests.support.workers import Worker, eventually

PATIENCE = 240
_COUNTED = 'banditstream_events_total{type="impression"}'


class Fleet:
    def __init__(
        self, cluster: KafkaCluster | None, deployment: ForkedDeployment, seed: int, patch: Callable
    ) -> None:
        self.cluster, self.deployment, self._patch = cluster, deployment, patch
        self.random = random.Random(seed)
        self.running: dict[str, Worker] = {}
        self.nodes = range(len(deployment.settings.brokers.split(",")))
        self.notes: set[str] = set()

    def start(self, name: str) -> Worker:
        self.running[name] = self.deployment.start(name, self._patch)
        return self.running[name]

    def pick(self) -> str:
        return self.random.choice(sorted(self.running))

    def kill(self, name: str) -> None:
        self.running.pop(name).kill()

    def stop(self, *names: str) -> None:
        workers = [self.running.pop(name) for name in names]
        for worker in workers:
            worker.process.send_signal(signal.SIGTERM)
        for worker in workers:
            assert worker.process.wait(PATIENCE) == 0, worker.log()[-3000:]

    def set_trap(self, name: str, step: str, number: signal.Signals) -> None:
        trap_file(self.deployment.directory / name, step).write_text(str(number.value))

    def await_exit(self, name: str) -> int:
        return self.running.pop(name).process.wait(PATIENCE)

    def recover(self, *names: str) -> None:
        """Start those that are down. Wait until all run their share and have committed anew."""
        for name in names:
            if name not in self.running:
                self.start(name)
        before = {name: self._counted(name) for name in self.running}
        ends = self.changelog_ends()

        def working() -> bool:
            shares = [worker.running_partitions() for worker in self.running.values()]
            moved = [self._counted(name) > count for name, count in before.items()]
            return all(moved) and all(shares) and sum(shares) == self.deployment.settings.partitions

        def committing() -> bool:
            return all(end > ends[place] for place, end in self.changelog_ends().items())

        eventually(working, "the workers to recover", PATIENCE, pause=0.3)
        eventually(committing, "every partition to commit", PATIENCE, pause=0.3)

    def changelog_ends(self) -> dict[tuple[str, int], int]:
        deployment = self.deployment
        numbers = range(deployment.settings.partitions)
        return log_ends(deployment.admin, [deployment.topics.changelog], numbers)

    def _counted(self, name: str) -> float:
        worker = self.running[name]
        assert worker.process.poll() is None, f"{name} exited:\n{worker.log()[-3000:]}"
        return worker.metrics().get(_COUNTED, 0)
