"""From a click to its published list, at half of the worker's peak rate, beside a bare relay.

The standard job's events are sent steadily for 30 s by a plain producer. The peak rate is the one
at which a worker cleared a backlog in this same run. Among the events are 200 probes a second:
clicks by users who do nothing else, so that the list under such a user's key is that click's own.
A probe's time runs from when it was due to be sent until a `read_committed` consumer has its list,
so a late generator cannot hide a wait. The first 2 s are left out. Impressions are timed too, by
users who have no other event. A busy worker puts those off the longest.

`peers.relay` gets the same load, and copies each event in a transaction. The producer, the broker,
the system and the consumer all share the machine. If the producer falls short of its rate, the
machine was the limit, and the times say little.

On Linux both are measured a second time with one core to themselves, as when Kafka runs elsewhere.
That can slow the broker, so the worker is then held against the better of the relay's two runs.
"""

import json
import os
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from typing import NamedTuple

import numpy as np
import psutil
from confluent_kafka import OFFSET_END, Consumer, TopicPartition

from benchmarks.speed.backlog import WARM_UP, Workers, standard_cost, warm
from benchmarks.speed.lab import PARTITIONS, STANDARD_EVENTS, Lab, Stage
from benchmarks.speed.pacing import TICK, send_steadily, woven
from benchmarks.speed.peers.processes import running, stream_options
from benchmarks.speed.table import Figure, ratio
from benchmarks.speed.workload import Job, Record
from tests.support.workers import eventually

_SECONDS = 30
_PROBES_A_SECOND = 200


class Delays(NamedTuple):
    """In milliseconds."""

    clicks: np.ndarray
    impressions: np.ndarray
    reached: float  # The producer's rate.


class Arrivals:
    """When the first record under each of these keys was read from the output topic."""

    def __init__(self, stage: Stage, keys: Iterable[bytes]) -> None:
        self._awaited = set(keys)
        self.times: dict[bytes, float] = {}
        self._consumer = Consumer(
            {
                "bootstrap.servers": stage.settings.brokers,
                "group.id": "probes",
                "enable.auto.commit": False,
                "isolation.level": "read_committed",
                "fetch.queue.backoff.ms": 10,
            }
        )
        topic = stage.topics.recommendations
        self._consumer.assign([TopicPartition(topic, n, OFFSET_END) for n in range(PARTITIONS)])
        self._consumer.poll(1.0)  # It must find the ends before the load begins.

    def read(self) -> None:
        while messages := self._consumer.consume(10_000, 0):
            now = time.monotonic()
            for message in messages:
                if (key := message.key()) in self._awaited:
                    self.times.setdefault(key, now)

    def wait_for_all(self) -> None:
        count, deadline = len(self._awaited), time.monotonic() + 120
        while len(self.times) < count:
            if time.monotonic() > deadline:
                raise TimeoutError(f"only {len(self.times)} of {count} probes were answered")
            time.sleep(TICK)
            self.read()

    def close(self) -> None:
        self._consumer.close()


def measure(lab: Lab) -> list[Figure]:
    rate = standard_cost(lab).rate / 2
    traffic = lab.traffic(Job(), max(STANDARD_EVENTS, round(rate * (_SECONDS + 1))))
    every = max(round(rate / _PROBES_A_SECOND), 2)

    def probe(number: int) -> Record:
        ts = int(traffic.times[WARM_UP + number * (every - 1)])
        click = {"user_id": f"p{number}", "article_id": f"a{number % 1000}", "ts": ts}
        return "click", b"p%d" % number, json.dumps(click).encode()

    events = traffic.records(WARM_UP, WARM_UP + round(rate * lab.seconds(_SECONDS)))
    load = woven(events, every, probe)
    placements = {"": lambda _: nullcontext()}
    if hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) > 1:
        placements[" on its own core"] = _alone_on_a_core

    figures, relay_tails = [Figure("Half of the peak rate", rate, "events/s")], []
    os.sync()  # Or the first run would pay for writing out the earlier measures' files.
    for where, placed in placements.items():
        with lab.stage(traffic) as stage:
            warm(stage, workers := Workers(stage))
            with placed(workers.processes[0].pid):
                ours = _delays(stage, load, rate, every)
            traffic.check("banditstream", stage.drain(), WARM_UP + len(events), duplicates=WARM_UP)
        with lab.stage(traffic) as stage, _relay(stage) as relay, placed(relay):
            theirs = _delays(stage, load, rate, every)
        for name, delays in (f"Worker{where}", ours), (f"Relay{where}", theirs):
            figures.append(ratio(f"{name}: share of the rate", delays.reached, rate, at_least=0.95))
            for kind, times in ("click", delays.clicks), ("impression", delays.impressions):
                figures += [
                    Figure(f"{name}: {kind}, p{q}", np.percentile(times, q), "ms") for q in (50, 99)
                ]
        relay_tails.append(np.percentile(theirs.clicks, 99))
        tails = np.percentile(ours.clicks, 99), min(relay_tails)
        figures.append(ratio(f"Click to list{where}, p99, against the relay", *tails, at_most=3))
    return figures


@contextmanager
def _relay(stage: Stage) -> Iterator[int]:
    log, output = stage.directory / "relay.log", stage.topics.recommendations
    with running(sys.executable, "relay", stream_options(stage), log) as relay:
        stage.publish(stage.traffic.records(0, WARM_UP))
        eventually(lambda: len(stage.records(output)) == WARM_UP, "the relay to start")
        yield relay.pid


@contextmanager
def _alone_on_a_core(pid: int) -> Iterator[None]:
    """The load and the broker, unless that is in a container, get the other cores."""

    def place(process: psutil.Process, cores: set[int]) -> None:
        for thread in process.threads():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, cores)

    cores, family = os.sched_getaffinity(0), [psutil.Process(), *psutil.Process().children(True)]
    for process in family:
        place(process, {max(cores)} if process.pid == pid else cores - {max(cores)})
    try:
        yield
    finally:
        for process in family:
            place(process, cores)


def _delays(stage: Stage, load: list[Record], rate: float, every: int) -> Delays:
    events = Counter(key for _, key, _ in [*stage.traffic.records(0, WARM_UP), *load])
    timed = range(min(round(2 * rate), len(load) // 6), len(load))
    clicks = [at for at in timed if at % every == 0]
    impressions = [at for at in timed if load[at][0] == "impression" and events[load[at][1]] == 1]
    with closing(Arrivals(stage, (load[at][1] for at in clicks + impressions))) as arrivals:
        began = time.monotonic()
        reached = send_steadily(stage, load, rate, began, arrivals.read)
        arrivals.wait_for_all()

    def milliseconds(places: list[int]) -> np.ndarray:
        return 1000 * np.array([arrivals.times[load[at][1]] - began - at / rate for at in places])

    return Delays(milliseconds(clicks), milliseconds(impressions), reached)
