"""Processes that write the files of a long restore, since rocksdict holds the GIL while it does.

A helper never opens the database, and ends when it finds its worker gone.
"""

import gc
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Generator
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from banditstream.worker.drafts import Gap, drafts

log = logging.getLogger(__name__)


class _Helper:
    def __init__(self) -> None:
        self.pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=theirs.fileno(),
                stderr=subprocess.DEVNULL,  # The worker meets the same error, and reports it.
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self.pipe.close()


class Helpers:
    """Starts them as needed, and keeps them for the next partitions. Any thread may use it."""

    def __init__(self) -> None:
        self._idle: list[_Helper] = []
        self._spare_cores = threading.Semaphore((os.process_cpu_count() or 1) - 1)

    def drafts(self, gap: Gap, cancelled: threading.Event) -> Generator[Path]:
        """A helper's files, or none if no core is spare. They may stop short of the gap's end."""
        if not self._spare_cores.acquire(blocking=False):
            return
        try:
            yield from self._ask(gap, cancelled)
        except (EOFError, OSError) as error:
            log.warning("%s is restored without a helper process: %r", gap.path.name, error)
        finally:
            self._spare_cores.release()

    def _ask(self, gap: Gap, cancelled: threading.Event) -> Generator[Path]:
        try:
            helper = self._idle.pop()
        except IndexError:
            helper = _Helper()
        with ExitStack() as unfinished:
            unfinished.callback(helper.close)
            helper.pipe.send(gap)
            while not cancelled.is_set():
                if not helper.pipe.poll(0.1):
                    continue
                if (draft := helper.pipe.recv()) is None:
                    unfinished.pop_all()
                    self._idle.append(helper)
                    return
                yield draft

    def dismiss_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


def _help(pipe: Connection) -> None:
    while True:
        for draft in drafts(pipe.recv()):
            pipe.send(draft)
        pipe.send(None)


if __name__ == "__main__":
    gc.disable()  # Records form no cycles.
    _help(Connection(sys.stdin.fileno()))
