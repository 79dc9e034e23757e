"""`banditstream run`: a worker and its web server, from the first check to a clean stop."""

import asyncio
import fcntl
import gc
import logging
import os
import resource
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO

from aiokafka.errors import KafkaError
from confluent_kafka import KafkaException
from threadpoolctl import threadpool_limits

from banditstream.engine.sharing import SharedLedger
from banditstream.engine.site import Site
from banditstream.errors import UserError
from banditstream.kafka.clients import connect
from banditstream.kafka.topics import check_kafkas_own_topics, ensure_topics
from banditstream.settings import Settings
from banditstream.warm_up import warm_up
from banditstream.web.listening import listen
from banditstream.web.server import mount
from banditstream.worker.app import Worker
from banditstream.worker.faust_internals.serving import serve_on
from banditstream.worker.feeds import CatalogueFeed, StatisticsFeed
from banditstream.worker.partition import Commons

log = logging.getLogger(__name__)

_STOP_PATIENCE = 20.0


def run_worker(settings: Settings) -> None:
    # Nothing is open yet. An exception could be swallowed by the compiler's callbacks.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    _allow_many_files()
    site = Site(settings)
    listener, url = listen(settings)
    admin = connect(settings)
    with _locked(settings.data_dir), threadpool_limits(1, "blas"):
        check_kafkas_own_topics(admin)
        cluster = ensure_topics(admin, settings)
        warm_up(settings)
        statistics = StatisticsFeed(settings, cluster, SharedLedger(site.ledger))
        commons = Commons(site, cluster, admin, CatalogueFeed(site, cluster))
        gc.freeze()  # A batch makes many short-lived objects and no cycles.
        gc.set_threshold(100_000, 50, 100)
        try:
            asyncio.run(_serve(commons, statistics, listener, url))
        except KafkaException as error:
            raise UserError(f"Kafka failed: {error.args[0].str()}") from None
        except KafkaError as error:
            raise UserError(f"Kafka failed: {error}") from None


async def _serve(
    commons: Commons, statistics: StatisticsFeed, listener: socket.socket, url: str
) -> None:
    worker = Worker(commons, statistics, url)
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, worker.end)
    serve_on(worker.app, listener)
    mount(worker.app.web.web_app, worker)
    worker.start()
    try:
        await worker.ended
    finally:
        # Calls to a silent broker cannot be cancelled, and would hold up the exit.
        failure = worker.ended.exception() if worker.ended.done() else None
        watchdog = threading.Timer(_STOP_PATIENCE, _exit_now, [failure])
        watchdog.daemon = True
        watchdog.start()
        await worker.stop()
    log.info("stopped")


def _exit_now(failure: BaseException | None) -> None:
    log.warning("Kafka did not answer while stopping; the next owner takes up from there")
    if failure:
        print(f"banditstream: {failure}", file=sys.stderr, flush=True)
    os._exit(1 if failure else 0)


def _allow_many_files() -> None:
    """A partition holds 14 or more open, and the usual soft limit is 1,024."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS may refuse "unlimited".
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def _locked(directory: Path) -> IO[str]:
    try:
        directory.mkdir(parents=True, exist_ok=True, mode=0o700)
        lock = (directory / "lock").open("a")
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UserError(f"another worker uses {directory}: give each its own --data-dir") from None
    except OSError as error:
        raise UserError(f"cannot use the data directory {directory}: {error.strerror}") from None
    return lock
