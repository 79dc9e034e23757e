"""The worker as a child process. It reads its settings from a pipe, and ends when that closes."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryDirectory
from typing import IO

from pydantic import SecretStr

from banditstream.errors import UserError
from banditstream.settings import Settings

_STOP_PATIENCE = 10.0


@dataclass
class Child:
    process: subprocess.Popen[str]
    url: str | None = None  # Once it is ready.

    def check(self) -> None:
        if self.process.poll() is not None:
            raise UserError(f"the worker stopped with status {self.process.returncode}")


@contextmanager
def child_worker(settings: Settings, say: Callable[[str], None]) -> Iterator[Child]:
    with TemporaryDirectory(prefix="banditstream-demo-") as directory:
        secrets = {n: v.get_secret_value() for n, v in settings if isinstance(v, SecretStr)}
        own = {"data_dir": directory, "log_format": "json", "log_level": "INFO"}
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,  # Ctrl-C is for the demo, which stops its parts in order.
        )
        assert process.stdin
        child = Child(process)
        relay = threading.Thread(target=_relay, args=(child, process.stderr, say))
        relay.start()
        try:
            given = settings.model_dump(mode="json") | secrets | own
            print(json.dumps(given), file=process.stdin, flush=True)
            yield child
        finally:
            process.stdin.close()
            process.wait()
            relay.join()


def _relay(child: Child, log: IO[str], say: Callable[[str], None]) -> None:
    for line in log:
        entry = {"level": "ERROR", "message": line.rstrip()}
        with suppress(ValueError, TypeError):
            entry |= json.loads(line)
        if ready := re.fullmatch(r"ready.* at (\S+)", entry["message"]):
            child.url = ready[1]
        elif entry["level"] != "INFO" or entry["message"].startswith("compiling"):
            say(f"Worker: {entry['message']}")


def _stop_with_parent(data_dir: Path) -> None:
    while os.read(sys.stdin.fileno(), 1):  # However the parent ends, its pipe closes.
        pass
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_STOP_PATIENCE)  # A killed parent takes the embedded broker with it.
    rmtree(data_dir, ignore_errors=True)
    os._exit(1)


def _main() -> None:
    settings = Settings(**json.loads(sys.stdin.readline()))
    threading.Thread(target=_stop_with_parent, args=(settings.data_dir,), daemon=True).start()
    from banditstream.service import run_worker
    from banditstream.worker.logs import set_up_logging

    set_up_logging(settings)
    try:
        run_worker(settings)
    except UserError as error:
        sys.exit(str(error))
    finally:
        rmtree(settings.data_dir, ignore_errors=True)


if __name__ == "__main__":
    _main()
