"""Real Apache Kafka on loopback, for tests and benchmarks."""

import os
import random
import signal
import socket
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.support.kafka_runtimes import NoKafka, choose_runtime

__all__ = ["KafkaCluster", "NoKafka", "free_port"]

CLUSTER_ID = "YmFuZGl0c3RyZWFtLXRlcw"
PATIENCE = 120
QUICK_AND_SMALL = {
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "offsets.topic.num.partitions": 2,
    "transaction.state.log.num.partitions": 2,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 6000,
    "log.cleaner.backoff.ms": 500,
    "log.cleaner.dedupe.buffer.size": 32 << 20,
    "log.initial.task.delay.ms": 1000,
    "log.retention.check.interval.ms": 1000,
    "log.index.size.max.bytes": 1 << 20,
    "num.network.threads": 2,
    "num.io.threads": 4,
}
# A port is not bound until its server starts, so none may be given twice, here or by another
# process of the same test run.
_LANES = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
_LANE = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_OWN_PORTS = range(15_000 + _LANE, 32_000, _LANES)
_PORTS = iter(random.SystemRandom().sample(_OWN_PORTS, len(_OWN_PORTS)))


def free_port() -> int:
    """A port below the ephemeral range, so no client takes it while its server is restarting."""
    for port in _PORTS:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise RuntimeError("no port is free")


class KafkaCluster:
    """A KRaft cluster whose nodes, numbered from 0, are each a broker and a controller.

    `properties` override the brokers' own. Entering raises `NoKafka` where Kafka cannot run.
    To have a topic compacted within seconds, give it a small `segment.ms` and
    `min.cleanable.dirty.ratio`, then write once more: the open segment is never cleaned.
    """

    listeners: Mapping[str, str] = {"CLIENT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"}

    def __init__(self, brokers: int = 1, properties: Mapping[str, object] | None = None) -> None:
        self._nodes = range(brokers)
        self._properties = dict(properties or {})
        self._ports = [{name: free_port() for name in self.listeners} for _ in self._nodes]
        self._processes = {}
        self.address = self.address_of("CLIENT")

    def __enter__(self) -> Self:
        runtime = choose_runtime()
        with ExitStack() as stack:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="kafka-"))
            self.directory = Path(scratch).resolve()
            ports = [port for node in self._ports for port in node.values()]
            self._java, self._bind = stack.enter_context(runtime(self.directory, ports))
            stack.callback(self._kill_all)
            self._prepare()
            self._format_storage()
            self.start(*self._nodes)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def address_of(self, listener: str) -> str:
        return ",".join(f"127.0.0.1:{ports[listener]}" for ports in self._ports)

    def start(self, *nodes: int) -> None:
        """Start nodes on the data that they had, and wait until they serve."""
        for node in nodes:
            if self._processes[node].running():
                raise RuntimeError(f"node {node} is already running")
            self._launch(node, "kafka.Kafka", str(self._config_file(node)))
        for node in nodes:
            self._wait(node, "start", self._serves)

    def stop(self, node: int) -> None:
        """Shut a node down in good order."""
        self._end(node, signal.SIGTERM)

    def kill(self, node: int) -> None:
        self._end(node, signal.SIGKILL)

    def freeze(self, node: int) -> None:
        """Its connections stay open and unanswered, as when its machine is lost."""
        self._processes[node].send(signal.SIGSTOP)

    def wake(self, node: int) -> None:
        self._processes[node].send(signal.SIGCONT)

    def ended_nodes(self) -> list[int]:
        return list(filter(self._has_ended, self._nodes))

    def await_replicas(self) -> None:
        """Wait until every node is in step for all the partitions that it holds."""
        admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})

        def in_step(_: int) -> bool:
            with suppress(KafkaException):
                known = admin.list_topics(timeout=10)
                parts = [p for topic in known.topics.values() for p in topic.partitions.values()]
                all_up = len(known.brokers) == len(self._nodes)
                return all_up and all(set(p.isrs) == set(p.replicas) for p in parts)
            return False

        self._wait(0, "see all replicas in step", in_step, pause=0.5)

    def log(self, node: int = 0) -> str:
        return self._log_file(node).read_text(errors="replace")

    def _prepare(self) -> None:
        """Where a subclass writes the files that its properties name."""

    def _format_storage(self) -> None:
        for node in self._nodes:
            config = self._config_file(node)
            config.write_text("".join(f"{k}={v}\n" for k, v in self._config(node).items()))
            self._launch(
                node, "kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", str(config)
            )
        for node in self._nodes:
            self._wait(node, "format its storage", self._has_ended)

    def _config(self, node: int) -> dict[str, object]:
        ports = self._ports[node].items()
        replicas = min(3, len(self._nodes))
        return {
            "process.roles": "broker,controller",
            "node.id": node,
            "log.dirs": self.directory / f"data-{node}",
            "controller.quorum.voters": ",".join(
                f"{voter}@127.0.0.1:{self._ports[voter]['CONTROLLER']}" for voter in self._nodes
            ),
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "CLIENT",
            "listeners": ",".join(f"{name}://{self._bind}:{port}" for name, port in ports),
            "advertised.listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports),
            "listener.security.protocol.map": ",".join(map(":".join, self.listeners.items())),
            "default.replication.factor": replicas,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            "min.insync.replicas": max(1, replicas - 1),
            "transaction.state.log.min.isr": max(1, replicas - 1),
            **QUICK_AND_SMALL,
            **self._properties,
        }

    def _config_file(self, node: int) -> Path:
        return self.directory / f"node-{node}.properties"

    def _log_file(self, node: int) -> Path:
        return self.directory / f"node-{node}.log"

    def _launch(self, node: int, *arguments: str) -> None:
        self._processes[node] = self._java(list(arguments), self._log_file(node))

    def _serves(self, node: int) -> bool:
        if self._has_ended(node):
            raise RuntimeError(f"node {node} exited:\n{self.log(node)[-3000:]}")
        address = self.address.split(",")[node]
        admin = AdminClient({"bootstrap.servers": address, "log_level": 0})
        try:
            return node in admin.list_topics(timeout=1).brokers
        except KafkaException:
            return False

    def _has_ended(self, node: int) -> bool:
        return not self._processes[node].running()

    def _end(self, node: int, number: signal.Signals) -> None:
        if not self._has_ended(node):
            self._processes[node].send(number)
            self._wait(node, "end", self._has_ended)

    def _kill_all(self) -> None:
        for node in self._processes:
            self.kill(node)

    def _wait(self, node: int, what: str, done: Callable[[int], bool], pause=0.05) -> None:
        deadline = time.monotonic() + PATIENCE
        while not done(node):
            if time.monotonic() > deadline:
                raise TimeoutError(f"node {node} did not {what}:\n{self.log(node)[-3000:]}")
            time.sleep(pause)
