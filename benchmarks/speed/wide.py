"""Inputs unlike the standard job. These have no targets: they show where the worst gap is.

Shapes: the standard job with one thing changed, as a backlog of 100,000 events through a worker.

Paces, through one worker that has had those events in their standard shape: no events at all; one
every 50 ms, so that each is committed alone; and 5,000 a second with a catalogue that stands still,
that has 100 edits a second, and that gains 50 articles and loses 50 a second. The last makes the
worker replace the lists that hold a lost article.

Commands, as processes, start-up included: `replay` and `evaluate` on the 1,000,000 events of the
standard job, and `--help`. `evaluate` judges one policy, `blend`, in one pass.
"""

import resource
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace

from benchmarks.speed.backlog import WARM_UP, Workers, cost_in_workers, cpu_seconds, work_off
from benchmarks.speed.ingest import BATCH, cpu_of, warm_recommender
from benchmarks.speed.lab import Lab, Stage
from benchmarks.speed.pacing import send_steadily, woven
from benchmarks.speed.table import Figure
from benchmarks.speed.workload import Job, Record, Traffic, as_line, now_ms
from tests.support.workers import COMMAND, flags

EVENTS = 100_000
STEADY_RATE, CHANGES_A_SECOND, LONE_RATE = 5000, 100, 20
SHAPES = {
    "500 categories": {"categories": 500},
    "32 user features": {"features": 32},
    "5 article features": {"article_features": 5},
    "50 items an impression": {"items": 50},
    "K = 100": {"top_k": 100},
}


def shapes(lab: Lab) -> list[Figure]:
    figures = []
    for name, change in SHAPES.items():
        cost = cost_in_workers(lab, lab.traffic(replace(Job(), **change), EVENTS))
        figures.append(Figure(f"{name}: CPU", cost.cpu_micros, "µs/event"))
    return figures


class Pacer:
    """Sends on from where the backlog ended."""

    def __init__(self, stage: Stage, workers: Workers, sent: int, seconds: float) -> None:
        self._stage, self._workers, self._sent, self._seconds = stage, workers, sent, seconds

    def idle(self) -> Figure:
        time.sleep(1)
        before = cpu_seconds(self._workers.processes)
        time.sleep(self._seconds)
        spent = cpu_seconds(self._workers.processes) - before
        return Figure("An idle worker: CPU", 100 * spent / self._seconds, "% of a core")

    def steady(
        self, name: str, rate: int, change: Callable[[int], Record] | None = None
    ) -> list[Figure]:
        stage, workers, count = self._stage, self._workers, round(rate * self._seconds)
        events = stage.traffic.records(self._sent, self._sent + count)
        load = woven(events, rate // CHANGES_A_SECOND + 1, change) if change else events
        self._sent += count
        lists_before, cpu_before = workers.settle()[1], cpu_seconds(workers.processes)
        send_steadily(stage, load, len(load) / self._seconds, time.monotonic())
        totals, lists = workers.settle()
        spent = cpu_seconds(workers.processes) - cpu_before
        stage.traffic.check(workers.name, totals, self._sent, duplicates=WARM_UP)
        return [
            Figure(f"{name}: CPU", 1e6 * spent / count, "µs/event"),
            Figure(f"{name}: lists published", (lists - lists_before) / count, "per event"),
        ]


def paces(lab: Lab) -> list[Figure]:
    job, backlog, seconds = Job(), lab.scaled(EVENTS), lab.seconds(5)
    traffic = Traffic(job, job.impressions_in(backlog + round(4 * STEADY_RATE * seconds)))

    def edit(number: int) -> Record:
        moved = [f"category-{(number + 1) % job.categories}"]
        return job.article(number % job.articles, now_ms() + number, categories=moved)

    def replacement(number: int) -> Record:
        if number % 2:
            return job.article(number // 2, now_ms() + 10_000, deleted=True)
        return job.article(job.articles + number // 2, int(traffic.times[0]))

    with lab.stage(traffic) as stage:
        workers = Workers(stage)
        cost = work_off(stage, workers, backlog)
        pacer = Pacer(stage, workers, backlog, seconds)
        figures = [
            Figure("The standard shape: CPU", cost.cpu_micros, "µs/event"),
            pacer.idle(),
            *pacer.steady("One event at a time", LONE_RATE),
            *pacer.steady("5,000 events a second", STEADY_RATE),
            *pacer.steady("  with 100 edits a second", STEADY_RATE, edit),
            *pacer.steady("  with 50 in and 50 out a second", STEADY_RATE, replacement),
        ]
    recommender, lines = warm_recommender(traffic), traffic.records(BATCH, BATCH + 1000)
    spent = sum(cpu_of(recommender.ingest, [as_line(line)]) for line in lines)
    title = "Recommender.ingest, one event at a time: CPU"
    return [*figures, Figure(title, 1e6 * spent / len(lines), "µs/event")]


def commands(lab: Lab) -> list[Figure]:
    traffic, log = lab.standard, lab.directory / "events.jsonl"
    with log.open("wb") as file:
        file.writelines(as_line(r) + b"\n" for r in traffic.catalogue() + traffic.records())
    warm_recommender(traffic)  # No command should have to compile.
    given = [str(log), *flags(traffic.job.settings)]
    judged = ["--random", "--policies=blend", "--reruns=0", "--json"]
    figures = []
    for command in ["replay", *given], ["evaluate", *given, *judged]:
        name, (seconds, cpu) = f"{command[0]}, {len(traffic):,} events", _run(command)
        figures += [Figure(name, seconds, "s"), Figure(f"{name}: CPU", cpu, "s")]
    quickest = min(_run(["--help"])[0] for _ in range(5))
    return [*figures, Figure("--help, best of 5", 1000 * quickest, "ms")]


def _run(arguments: list[str]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    done = subprocess.run([*COMMAND, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    seconds, after = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        raise RuntimeError(f"{arguments[0]} failed: {done.stderr.decode()[-1000:]}")
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
