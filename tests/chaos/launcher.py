"""Patches a worker from outside, so that it can be stopped at each step of a commit.

A file beside the data directory, named after a step, sets a trap. It holds the signal's number.
"""

import os
import random
import threading
from collections.abc import Callable
from pathlib import Path

from banditstream.engine.store import SUMMARY, decode
from banditstream.engine.stored import Position
from banditstream.worker import inbox, restore, rocks
from banditstream.worker.meters import Meters
from banditstream.worker.task import Task
from banditstream.worker.transactions import Transactions

COMMIT_STEPS = (
    "after-learning",
    "after-sending",
    "inside-commit",
    "after-commit",
    "after-commit-between-checkpoints",
    "after-settling",
)
RESTORE_STEP = "inside-restore"


def trap_file(directory: Path, step: str) -> Path:
    return directory.with_suffix(f".{step}")


def _surround(owner: type, name: str, before: Callable | None, after: Callable | None) -> None:
    method = getattr(owner, name)

    def surrounded(*arguments):
        if before:
            before(*arguments)
        result = method(*arguments)
        if after:
            after(*arguments)
        return result

    setattr(owner, name, surrounded)


def with_traps(directory: Path) -> None:
    def spring(step: str, writes, first: Callable = lambda: None, delay: float = 0) -> None:
        if writes and not writes.sorter.events:  # Nothing would be at stake.
            return
        try:
            number = int(trap_file(directory, step).read_text())
            trap_file(directory, step).unlink()
        except FileNotFoundError, ValueError:
            return
        first()
        if delay:
            threading.Timer(delay, os.kill, [os.getpid(), number]).start()
        else:
            os.kill(os.getpid(), number)

    def learned(transactions, writes, rows) -> None:
        transactions.writes, transactions.checkpoint = writes, SUMMARY in rows
        spring("after-learning", writes)

    def sent(transactions, writes, _) -> None:
        spring("after-sending", writes, transactions._producer.flush)  # So the broker has them.

    def committing(transactions) -> None:
        spring("inside-commit", transactions.writes, delay=random.uniform(0.0001, 0.02))

    def committed(transactions) -> None:
        spring("after-commit", transactions.writes)
        if not transactions.checkpoint:
            spring("after-commit-between-checkpoints", transactions.writes)

    _surround(Transactions, "send", learned, sent)
    _surround(Transactions, "commit", committing, committed)
    _surround(Meters, "committed", lambda _, writes, *__: spring("after-settling", writes), None)
    _surround(rocks.RocksStore, "load", None, lambda *_: spring(RESTORE_STEP, None))
    _flush_often()
    # As under a far heavier load: impressions are taken out of turn, and helpers restore.
    inbox._EASY_SHARE = inbox._LEAST_SHARE = 30
    restore._WORTH_A_HELPER = 5000


def _flush_often() -> None:
    """With the usual buffers, most killed workers would leave no files to be stale or damaged."""
    usual = rocks._options

    def options():
        small = usual()
        small.set_write_buffer_size(2**18)
        return small

    rocks._options, rocks._HELD_BYTES = options, 2**17


def without_offset_check(directory: Path) -> None:
    """A broken worker: it resumes at its last checkpoint, and skips nothing counted since."""

    def rewind(task, site, cluster, partition, store) -> None:
        if summary := store.get([SUMMARY])[0]:
            task.offsets.update(decode(summary, Position).offsets)
            task.ledger.position.ahead.clear()

    with_traps(directory)
    _surround(Task, "__init__", None, rewind)
