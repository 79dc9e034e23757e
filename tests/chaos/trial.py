"""One trial: steady load, one fault after another, then the audit."""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tests.chaos.faults import FAILOVERS, FAULTS, PAIR, configure
from tests.chaos.fleet import Fleet
from tests.chaos.launcher import with_traps
from tests.support.audit import audit
from tests.support.brokers import KafkaCluster
from tests.support.forked import ForkedDeployment
from tests.support.load import AUDITED, Feeder, Load

SETTINGS = AUDITED | {"partitions": 4, "session_timeout": 4, "connect_timeout": 60}
_BURSTS_A_SECOND = 3


@dataclass
class Result:
    faults: Counter
    load: Load
    findings: dict[str, list[str]]
    notes: set[str]

    @property
    def failures(self) -> dict[str, list[str]]:
        return {check: wrong[:5] for check, wrong in self.findings.items() if wrong}


def plan(seed: int, count: int, brokers: int = 3) -> list[str]:
    """Every kind once, then more by weight up to `count`, in a seeded order."""
    draw, kinds = random.Random(seed), [n for n in FAULTS if brokers > 1 or n not in FAILOVERS]
    weights = [FAULTS[name][1] for name in kinds]
    more = draw.choices(kinds, weights, k=max(count - len(kinds), 0))
    return draw.sample(kinds, len(kinds)) + more


def run_trial(
    brokers: KafkaCluster | str,
    directory: Path,
    seed: int,
    faults: list[str],
    events: int,
    rate: int,
    patch: Callable = with_traps,
) -> Result:
    """The load lasts as long as the faults do, and holds at least `events`."""
    cluster = None if isinstance(brokers, str) else brokers
    address = cluster.address if cluster else brokers
    load, finished = Load(seed), threading.Event()
    with ForkedDeployment(address, directory, **SETTINGS) as deployment:
        deployment.create_topics()
        # Compaction would hide a list that was published twice.
        configure(deployment, deployment.topics.recommendations, {"min.compaction.lag.ms": 10**7})
        configure(deployment, deployment.topics.changelog, {"segment.bytes": 2**24})
        deployment.send(load.catalogue())
        fleet, feeder = Fleet(cluster, deployment, seed, patch), Feeder(deployment)

        def feed() -> None:
            while not finished.wait(1 / _BURSTS_A_SECOND):
                feeder.send(load.take(rate // _BURSTS_A_SECOND))

        with ThreadPoolExecutor(1) as pool:
            feeding = pool.submit(feed)
            try:
                fleet.recover(*PAIR)
                for number, name in enumerate(faults, 1):
                    began = time.monotonic()
                    FAULTS[name][0](fleet)
                    fleet.recover(*PAIR)
                    took = time.monotonic() - began
                    print(f"{number:4}  {name:40} {took:5.1f} s {load.sent:12,}", flush=True)
            finally:
                finished.set()
            feeding.result()
        feeder.send(load.take(events - load.sent) + load.rest())
        feeder.flush()
        findings = audit(deployment, load)
        fleet.stop(*PAIR)
    findings["worker logs"] = [
        f"{log.name}: {line}"
        for log in sorted(directory.glob("*.log"))
        for line in log.read_text().splitlines()
        if "Traceback" in line
    ]
    return Result(Counter(faults), load, findings, fleet.notes)
