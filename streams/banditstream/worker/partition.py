"""One owned partition: restore it, then commit one batch after another."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from banditstream.engine.site import Site
from banditstream.engine.store import ERASED
from banditstream.errors import UserError
from banditstream.kafka.topics import Cluster, log_ends
from banditstream.worker.feeds import CatalogueFeed
from banditstream.worker.helpers import Helpers
from banditstream.worker.inbox import Inbox
from banditstream.worker.meters import Meters
from banditstream.worker.restore import restore
from banditstream.worker.rocks import Bookmark, DamagedStore, RocksStore, wipe
from banditstream.worker.task import Task, Writes
from banditstream.worker.transactions import TIMEOUT, Transactions

log = logging.getLogger(__name__)

_HUNG_AFTER = TIMEOUT + 5
_BREATH = 12  # Rounds of the event loop. A fetch needs about as many to pass through Faust.
_RESTORES = 3  # At once. Each holds a file's worth of records, and may have a helper process.
_SWEPT_ROWS = 100_000  # A second and a worker.
_TAKEDOWN_WALKS_APART = 2.0
_COMPACT_AFTER = 600.0  # Deleted rows leave the files this soon, or at once if they are many.
_HOPELESS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.MSG_SIZE_TOO_LARGE,
}


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


@dataclass
class Commons:
    """What a worker's partitions share."""

    site: Site
    cluster: Cluster
    admin: AdminClient
    catalogue: CatalogueFeed
    meters: Meters = field(default_factory=Meters)
    in_group: asyncio.Event = field(default_factory=asyncio.Event)
    member_at: float = 0.0  # When the last heartbeat that the group accepted was sent.
    restores: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_RESTORES))
    helpers: Helpers = field(default_factory=Helpers)
    # One batch runs at a time, then a breath, in which fetches, commits and requests move on.
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    sweep_from: float = 0.0


class Partition:
    def __init__(self, commons: Commons, number: int) -> None:
        self._commons, self.number = commons, number
        self._path = commons.site.settings.data_dir / f"partition-{number}"
        self._thread = ThreadPoolExecutor(1, f"partition-{number}")
        self._stopping, self._wake = threading.Event(), asyncio.Event()
        self.task: Task | None = None  # While it is running.
        self.inbox: Inbox | None = None  # Since it last began to run.
        self.committed: dict[str, int] = {}  # Source offsets, for the group's.
        self._damage: DamagedStore | None = None
        self._walk_from = 0.0
        self._compact_at = float("inf")

    def wake(self) -> None:
        self._wake.set()

    def report(self, damage: DamagedStore) -> None:
        """Of a read that failed elsewhere."""
        self._damage = damage
        self.wake()

    def stop(self) -> None:
        self._stopping.set()
        self.wake()

    async def run(self) -> None:
        """After any failure it starts over as a new owner would, so there is one way to recover."""
        damaged = False
        while not self._stopping.is_set():
            try:
                await self._own()
            except KafkaException as failure:
                error = failure.args[0]
                if error.code() in _HOPELESS:
                    raise UserError(f"partition {self.number}: {error.str()}") from None
                if not self._stopping.is_set():
                    log.warning("partition %d starts over: %s", self.number, error.str())
                    self._commons.meters.commit_failures += 1
                    await self._await_membership()
                damaged = False
            except DamagedStore as damage:
                if damaged and not self.inbox:
                    raise UserError(f"cannot use the data directory {damage}") from None
                log.warning("partition %d is restored anew: %s", self.number, damage)
                wipe(self._path)
                damaged, self.inbox = True, None
        self._thread.shutdown(wait=False)

    async def _await_membership(self) -> None:
        """A worker that cannot hear its group may have been replaced, and must fence nobody."""
        commons, failed_at = self._commons, time.monotonic()
        while not self._stopping.is_set():
            if commons.member_at > failed_at and commons.in_group.is_set():
                return
            await asyncio.sleep(0.1)

    async def _blocking[T](self, call: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, call, *arguments)

    async def _transact(self, call: Callable[[], None]) -> None:
        """librdkafka does not hold every wait to its timeout, and a call may never return.

        Its thread is then left behind. The next producer fences whatever it may still do.
        """
        try:
            async with asyncio.timeout(_HUNG_AFTER):
                await self._blocking(call)
        except TimeoutError:
            self._thread.shutdown(wait=False)
            self._thread = ThreadPoolExecutor(1, f"partition-{self.number}")
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "a transaction hung")) from None

    async def _own(self) -> None:
        commons, began = self._commons, time.monotonic()
        settings, cluster = commons.site.settings, commons.cluster
        transactions, store = Transactions(settings, cluster, self.number), None
        try:
            await self._transact(transactions.fence)
            async with commons.restores:
                store, bookmark = await self._blocking(
                    restore,
                    settings,
                    cluster,
                    commons.admin,
                    self.number,
                    self._path,
                    commons.helpers,
                    self._stopping,
                )
            if self._stopping.is_set():  # A commit now would only contend with the next owner.
                return
            if any(store.scan(ERASED, 1)):  # The files may still hold an erased user's rows.
                self._compact_soon()
            task = Task(commons.site, cluster, self.number, store)
            await self._blocking(self._check_sources, task.offsets)
            self.inbox = Inbox(cluster.topics, task.offsets, settings.commit_interval)
            self.task, self.committed = task, dict(task.offsets)
            log.info("partition %d is running after %.1f s", self.number, time.monotonic() - began)
            await self._serve(task, self.inbox, transactions, store, bookmark)
        finally:
            self.task = None
            await self._blocking(transactions.close)
            if store:
                await self._blocking(store.close)

    def _check_sources(self, offsets: dict[str, int]) -> None:
        admin, sources = self._commons.admin, self._commons.cluster.topics.sources
        starts = log_ends(admin, sources, [self.number], earliest=True)
        for (topic, number), end in log_ends(admin, sources, [self.number], False).items():
            if offsets[topic] > end:
                raise UserError(
                    f"{topic}[{number}] ends at {end}, but was read up to {offsets[topic]}: Kafka "
                    "has lost records. Delete the topic, and it is made and read anew"
                )
            if 0 < offsets[topic] < starts[topic, number]:
                lost = starts[topic, number] - offsets[topic]
                log.error("Kafka deleted %d unread records of %s[%d]", lost, topic, number)

    async def _serve(
        self,
        task: Task,
        inbox: Inbox,
        transactions: Transactions,
        store: RocksStore,
        bookmark: Bookmark,
    ) -> None:
        commons, closing = self._commons, False
        while not closing:
            queued = time.monotonic()
            async with commons.turn:
                closing, began = self._stopping.is_set(), time.monotonic()
                counted = task.ledger.counters.copy()
                # 1. Learn and rank. Changed rows are staged in memory.
                if writes := self._work(task, inbox, began - queued, closing):
                    # 2. Lists, rows, source offsets, forwards and dead letters enter a transaction.
                    transactions.send(writes, store.staged)
                    # 3. Kafka commits all of it or none.
                    commit = asyncio.create_task(self._transact(transactions.commit))
                    for _ in range(_BREATH):
                        await asyncio.sleep(0)
            if writes:
                await commit
                self.committed = dict(task.offsets)
                # 4. RocksDB follows in its own time. The next restore mends what a crash loses.
                bookmark.offsets |= transactions.written
                store.settle(bookmark)
                commons.meters.committed(writes, task.ledger.counters - counted, wall_clock())
                writes = None
                if not inbox.behind:  # A transaction costs as much as a hundred events.
                    pause = commons.site.settings.commit_interval
                    await asyncio.sleep(began + pause - time.monotonic())
            await self._tidy_files(task, store)
            busy = task.sweep.walking or task.sweep.urgent
            if inbox.waiting:
                self.wake()
            await self._rest(0.02 if busy else 0.2 if task.unshared else 0.5)

    def _work(self, task: Task, inbox: Inbox, waited: float, closing: bool) -> Writes | None:
        self._wake.clear()
        if damage := self._damage:
            self._damage = None
            raise damage
        rows_seen = task.sweep.rows_seen if task.sweep.walking else 0
        bad_articles = list(self._commons.catalogue.refused.get(self.number, ()))
        sweeping = not closing and self._may_sweep(task)
        writes = task.run(
            inbox.take(waited, closing), bad_articles, wall_clock(), sweeping, closing
        )
        if sweeping:
            self._charge_sweep(task, task.sweep.rows_seen - rows_seen)
        return writes

    async def _rest(self, seconds: float) -> None:
        if self._wake.is_set() or self._stopping.is_set():
            return await asyncio.sleep(0)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._wake.wait()

    def _may_sweep(self, task: Task) -> bool:
        sweep, now = task.sweep, time.monotonic()
        if now < self._commons.sweep_from or self._commons.restores.locked():
            return False
        if not sweep.walking and now >= self._walk_from and (sweep.urgent or sweep.expiry_due()):
            self._walk_from = now + _TAKEDOWN_WALKS_APART
            return True
        return sweep.walking

    def _charge_sweep(self, task: Task, rows: int) -> None:
        rate = self._commons.site.settings.republish_rate
        cost = max(rows / _SWEPT_ROWS, task.sweep.republished / rate)
        self._commons.sweep_from = max(self._commons.sweep_from, time.monotonic() - 0.05) + cost

    def _compact_soon(self) -> None:
        self._compact_at = min(self._compact_at, time.monotonic() + _COMPACT_AFTER)

    async def _tidy_files(self, task: Task, store: RocksStore) -> None:
        users = task.shard.users
        if users.erasures:
            self._compact_soon()
        if task.sweep.freed_much() or time.monotonic() > self._compact_at:
            users.erasures, self._compact_at = 0, float("inf")
            store.write()
            await self._blocking(store.compact)
