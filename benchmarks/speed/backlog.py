"""What a system spends on a backlog. Every system is measured in this way.

It starts on empty topics and takes 1,000 events, twice, which warms it up and shows that it drops
repeats. None of that is counted. Then, for each 500,000 events, it is paused with SIGSTOP while a
plain producer fills the topics, and resumed. The count runs from then until all of them are
committed. CPU is user and system time of all threads of its processes, and leaves out the broker's.
A run whose totals differ from the generator's is an error.
"""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import psutil

from benchmarks.speed.lab import Lab, Stage
from benchmarks.speed.table import Figure
from benchmarks.speed.workload import Traffic
from tests.support.workers import Worker

WARM_UP = 1000
INSTALMENT = 500_000
_PATIENCE = 120  # Seconds without progress.


class System(Protocol):
    name: str
    processes: list[psutil.Process]

    def events(self) -> int:
        """How many it has taken in, repeats included."""

    def settle(self) -> tuple[dict[str, int], int]:
        """Its totals and the lists that it has published, once all of that is committed."""


@dataclass
class Cost:
    events: int = 0
    lists: int = 0
    cpu_seconds: float = 0.0
    wall_seconds: float = 0.0
    peak_bytes: int = 0

    @property
    def cpu_micros(self) -> float:
        return 1e6 * self.cpu_seconds / self.events

    @property
    def rate(self) -> float:
        return self.events / self.wall_seconds

    def figures(self, name: str) -> list[Figure]:
        return [
            Figure(f"{name}: CPU", self.cpu_micros, "µs/event"),
            Figure(f"{name}: lists published", self.lists / self.events, "per event"),
        ]


class Workers:
    """Their progress is read from /metrics, at their own expense."""

    name = "banditstream"

    def __init__(self, stage: Stage, count: int = 1) -> None:
        self._stage = stage
        self.members: list[Worker] = stage.start_ready(count)
        self.processes = [psutil.Process(worker.process.pid) for worker in self.members]

    def metric(self, prefix: str) -> int:
        metrics = [item for worker in self.members for item in worker.metrics().items()]
        return int(sum(value for name, value in metrics if name.startswith(prefix)))

    def events(self) -> int:
        return self.metric("banditstream_events_total")

    def settle(self) -> tuple[dict[str, int], int]:
        return self._stage.drain(), self.metric("banditstream_lists_total")

    def stop(self) -> None:
        for worker in self.members:
            worker.stop()


def cpu_seconds(processes: Sequence[psutil.Process]) -> float:
    """With that of their children that have ended."""
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def peak_bytes(process: psutil.Process) -> int:
    """The most resident memory so far. Off Linux, only the present amount is known."""
    status = Path(f"/proc/{process.pid}/status")
    found = status.exists() and re.search(r"VmHWM:\s*(\d+)", status.read_text())
    return int(found[1]) * 1024 if found else process.memory_info().rss


def wait_for(system: System, events: int) -> None:
    seen, deadline = 0, time.monotonic() + _PATIENCE
    while (now_seen := system.events()) < events:
        if now_seen > seen:
            seen, deadline = now_seen, time.monotonic() + _PATIENCE
        if any(process.status() == psutil.STATUS_ZOMBIE for process in system.processes):
            raise RuntimeError(f"{system.name} has exited")
        if time.monotonic() > deadline:
            raise TimeoutError(f"{system.name} stopped at {seen} of {events} events")
        time.sleep(0.15)


@contextmanager
def _paused(system: System, session_timeout: float) -> Iterator[None]:
    began = time.monotonic()
    for process in system.processes:
        process.suspend()
    try:
        yield
    finally:
        for process in system.processes:
            process.resume()
    if time.monotonic() - began > 0.9 * session_timeout:
        raise RuntimeError("filling the topics outlasted a session: the machine is too busy")


def warm(stage: Stage, system: System) -> int:
    """Returns the lists published so far."""
    stage.publish(2 * stage.traffic.records(0, WARM_UP))
    wait_for(system, 2 * WARM_UP)
    return system.settle()[1]


def work_off(stage: Stage, system: System, events: int | None = None) -> Cost:
    """The cost of the stage's traffic, or of its first `events`."""
    traffic, earlier_lists = stage.traffic, warm(stage, system)
    end = min(events or len(traffic), len(traffic))
    cost = Cost(end - WARM_UP)
    count = max(round(cost.events / INSTALMENT), 1)
    for part in range(count):
        start, stop = (WARM_UP + cost.events * at // count for at in (part, part + 1))
        records = traffic.records(start, stop)
        with _paused(system, stage.settings.session_timeout):
            stage.publish(records)
            cpu_before, began = cpu_seconds(system.processes), time.monotonic()
        wait_for(system, stop + WARM_UP)
        cost.wall_seconds += time.monotonic() - began
        totals, lists = system.settle()
        cost.cpu_seconds += cpu_seconds(system.processes) - cpu_before
        cost.lists = lists - earlier_lists
        traffic.check(system.name, totals, stop, duplicates=WARM_UP)
    cost.peak_bytes = max(map(peak_bytes, system.processes))
    return cost


def cost_in_workers(lab: Lab, traffic: Traffic, workers: int = 1) -> Cost:
    with lab.stage(traffic) as stage:
        return work_off(stage, Workers(stage, workers))


def standard_run(lab: Lab) -> tuple[Cost, Stage]:
    """One worker on the standard job. Its topics and directory stay until the lab closes."""
    stage = lab.enter_context(lab.stage(lab.standard))
    workers = Workers(stage)
    cost = work_off(stage, workers)
    workers.stop()
    return cost, stage


def standard_cost(lab: Lab) -> Cost:
    return lab.once(standard_run)[0]
