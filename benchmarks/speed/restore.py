"""Restoring 1,000,000 users from the changelog, against processing 1,000,000 events.

A worker takes one impression, and its clicks, from each user, and stops. Another starts on an empty
directory. Its time runs from when it is given partitions until it is ready. The changelog has not
been compacted. The time for processing is the standard job's, scaled to as many events as there are
users. CPU includes the helper processes. Afterwards a sample of the users must be known, and
repeats must still be told.
"""

import time

import psutil

from benchmarks.speed.backlog import WARM_UP, Workers, cpu_seconds, standard_cost, work_off
from benchmarks.speed.growth import each_user_once
from benchmarks.speed.lab import Lab
from benchmarks.speed.table import Figure, ratio
from tests.support.workers import eventually


def measure(lab: Lab) -> list[Figure]:
    count, processing = lab.scaled(1_000_000), standard_cost(lab)
    traffic = each_user_once(count)
    with lab.stage(traffic) as stage:
        first = Workers(stage)
        work_off(stage, first)
        first.stop()

        worker = stage.start()
        process = [psutil.Process(worker.process.pid)]

        def has_partitions() -> bool:
            metrics = worker.metrics().items()
            return any(value for name, value in metrics if "banditstream_partitions" in name)

        eventually(has_partitions, "the worker to be given partitions")
        began, cpu_before = time.monotonic(), cpu_seconds(process)
        worker.wait_ready()
        seconds, cpu = time.monotonic() - began, cpu_seconds(process) - cpu_before

        for user in traffic.user_ids()[:: count // 100]:
            if worker.get(f"/v1/users/{user}")[0] != 200:
                raise RuntimeError(f"the user {user} was not restored")
        stage.publish(traffic.records(len(traffic) - WARM_UP))
        traffic.check("the restored worker", stage.drain(), len(traffic), duplicates=2 * WARM_UP)
    return [
        Figure(f"Restoring {count:,} users", seconds, "s"),
        Figure(f"Restoring {count:,} users: CPU", cpu, "s"),
        Figure(f"Processing {count:,} events", count / processing.rate, "s"),
        ratio(
            "Speed of restoring, against processing", count / processing.rate, seconds, at_least=5
        ),
    ]
