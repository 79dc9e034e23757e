"""The Faust app: one agent for all user-keyed topics, and the partitions that it feeds."""

import asyncio
import logging
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import faust
from confluent_kafka import KafkaException

from banditstream.engine.clock import Clock, Moment
from banditstream.engine.sharing import SharedLedger
from banditstream.errors import UserError
from banditstream.kafka.clients import REQUEST_TIMEOUT, aiokafka_security
from banditstream.kafka.topics import TIMEOUT, check_not_replaced, ensure_topics
from banditstream.worker.faust_internals import group
from banditstream.worker.faust_internals.fetching import Fetch, Wish, fetch_whole
from banditstream.worker.faust_internals.tables import keep_no_tables
from banditstream.worker.feeds import StatisticsFeed
from banditstream.worker.horizon import advance_horizons
from banditstream.worker.inbox import Inbox
from banditstream.worker.partition import Commons, Partition, wall_clock
from banditstream.worker.rocks import wipe
from banditstream.worker.task import check_position

log = logging.getLogger(__name__)

_HEARTBEAT = 1.0
_LONGEST_STALL = 300.0  # Of the event loop. Then the consumer's thread gives the partitions up.
_KEEP_UNOWNED = 900.0  # A directory is kept this long in case its partition comes back.


class _ConsumerOnly(faust.App.BootStrategy):  # type: ignore[misc,valid-type,name-defined,unused-ignore]
    enable_kafka_producer = False
    enable_web = False  # The worker starts it earlier, and stops it later.


class _App(faust.App):
    BootStrategy = _ConsumerOnly
    logger = logging.getLogger("faust")


class Worker:
    def __init__(self, commons: Commons, statistics: StatisticsFeed, url: str) -> None:
        self.commons, self.statistics, self.url = commons, statistics, url
        self.site, self.shared = commons.site, statistics.shared
        self.partitions: dict[int, Partition] = {}
        self.owners: dict[int, str] = {}  # Each partition's worker, by its URL.
        self.loaded = False  # The catalogue and the statistics.
        self._cancelled = threading.Event()
        self.ready = False  # It stays so while partitions move: default lists cover for them.
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._runs: dict[int, asyncio.Task[None]] = {}
        self._timers: list[asyncio.Task[None]] = []
        self._generation = -1
        self._moment = resting_moment(self.shared)
        self._owned_at: dict[str, float] = {}
        self.app = self._new_app()

    def _new_app(self) -> Any:
        settings, cluster = self.site.settings, self.commons.cluster
        app: Any = _App(
            settings.group,
            broker=[f"kafka://{address}" for address in settings.brokers.split(",")],
            env={},  # Or such variables as BROKER_URL would override these settings.
            canonical_url=self.url,
            loop=asyncio.get_running_loop(),
            web_in_thread=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            stream_wait_empty=False,
            stream_recovery_delay=0,
        )
        client = aiokafka_security(settings) | {
            "group_id": settings.group,
            "client_id": settings.group,
            "session_timeout_ms": round(settings.session_timeout * 1000),
            "heartbeat_interval_ms": round(min(_HEARTBEAT, settings.session_timeout / 3) * 1000),
            "rebalance_timeout_ms": 30_000,
            "max_poll_interval_ms": round(_LONGEST_STALL * 1000),
            # A request to join is answered only once a dead member's session is over.
            "request_timeout_ms": round(max(REQUEST_TIMEOUT, settings.session_timeout + 2) * 1000),
            "metadata_max_age_ms": 30_000,
            "check_crcs": not cluster.embedded,  # Its transaction markers have none.
        }
        fetch_whole(app, self._wish, client)
        keep_no_tables(app)
        group.report_offsets(self._committed)
        group.watch_heartbeats(self._confirm)
        sources = app.topic(
            *cluster.topics.sources, key_serializer="raw", value_serializer="raw", acks=False
        )

        async def events(fetches: Any) -> None:
            async for fetch in fetches:
                self._guard(self._deliver, fetch)

        async def revoked(*_: Any, **__: Any) -> None:
            self.commons.in_group.clear()

        async def assigned(_: Any, places: set[Any], **__: Any) -> None:
            self._guard(self._assign, places)

        app.agent(sources, name="events")(events)
        app.on_partitions_revoked.connect(revoked, weak=False)
        app.on_partitions_assigned.connect(assigned, weak=False)
        return app

    def start(self) -> None:
        self._timers.append(self._spawn(self._start()))

    async def _start(self) -> None:
        await self.app.web.start()  # Probes are answered while the feeds load.
        for feed in self.statistics, self.commons.catalogue:
            await asyncio.to_thread(feed.load, self.commons.admin, self._cancelled)
        for position in self.shared.positions.values():
            check_position(position, self.site.settings, self.commons.cluster)
        self._refresh_model()
        self.loaded = True
        self._timers.append(self._spawn(self._every(0.5, self._stay_in_group)))
        await self.app.start()
        self._timers += [
            self._spawn(self._every(0.05, self._follow_feeds)),
            self._spawn(self._every(5.0, self._advance_horizons)),
            self._spawn(self._every(15.0, self._keep_house)),
        ]

    async def stop(self) -> None:
        """Finish and checkpoint every partition, then leave the group."""
        self.ready = False
        self.end()
        self._cancelled.set()
        for timer in self._timers:
            timer.cancel()
        for partition in self.partitions.values():
            partition.stop()
        await asyncio.gather(*self._runs.values(), return_exceptions=True)
        if self.loaded:
            await self.app.stop()
        await self.app.web.stop()

    def end(self, error: BaseException | None = None) -> None:
        if not self.ended.done():
            self.ended.set_exception(error) if error else self.ended.set_result(None)

    def _guard(self, call: Callable[[Any], None], argument: Any) -> None:
        try:
            call(argument)
        except Exception as error:  # Faust would log it and carry on.
            self.end(error)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def report(done: asyncio.Task[None]) -> None:
            if not done.cancelled() and done.exception():
                self.end(done.exception())

        task = asyncio.create_task(work)
        task.add_done_callback(report)
        return task

    async def _every(self, seconds: float, work: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await work()
            except KafkaException as error:
                log.warning("Kafka did not answer: %s", error.args[0].str())
            await asyncio.sleep(seconds)

    def _inboxes(self) -> dict[int, Inbox]:
        return {n: p.inbox for n, p in self.partitions.items() if p.task and p.inbox}

    def _wish(self) -> Wish:
        wish = Wish({}, set())
        for number, inbox in self._inboxes().items():
            wish.offsets.update({(topic, number): at for topic, at in inbox.received.items()})
            wish.hungry.update((topic, number) for topic in inbox.received if inbox.has_room(topic))
        return wish

    def _committed(self) -> dict[tuple[str, int], int]:
        """The consumer's thread calls it."""
        partitions = self.partitions.copy().items()
        return {(topic, n): at for n, p in partitions for topic, at in p.committed.items()}

    def _confirm(self, at: float) -> None:
        self.commons.member_at = at

    async def _stay_in_group(self) -> None:
        group.show_life(self.app)
        group.check_alive(self.app)
        group.check_group(self.app)

    def _deliver(self, fetch: Fetch) -> None:
        inboxes = self._inboxes()
        for (topic, number), end in fetch.highwaters.items():
            if number in inboxes:
                inboxes[number].ends[topic] = end
        if fetch.parts and self.commons.catalogue.poll():  # An article may precede its first view.
            self._refresh_model()
        for (topic, number), start, records, end in fetch.parts:
            if number in inboxes and inboxes[number].put(topic, start, records, end):
                self.partitions[number].wake()
        fetch.parts = []
        fetch.taken.set()

    def _assign(self, places: set[Any]) -> None:
        cluster, numbers = self.commons.cluster, {place.partition for place in places}
        if self.ended.done():
            return
        whole = {(topic, n) for topic in cluster.topics.sources for n in numbers}
        if whole != set(places) or max(numbers, default=0) >= cluster.partitions:
            ensure_topics(self.commons.admin, self.site.settings, create=False)
        # After a missed generation, another worker may have had the partitions meanwhile.
        missed = self.app.consumer_generation_id > self._generation + 1
        self._generation = self.app.consumer_generation_id
        for number in [n for n in self.partitions if missed or n not in numbers]:
            self.partitions.pop(number).stop()
        for number in numbers - self.partitions.keys():
            self.partitions[number] = partition = Partition(self.commons, number)
            self._runs[number] = self._spawn(_after(self._runs.get(number), partition))
        self.owners = {
            number: url
            for url, topics in self.app.assignor.external_topics_metadata().items()
            for number in topics.get(cluster.topics.impressions, ())
        }
        self.commons.in_group.set()
        log.info("assigned partitions %s", sorted(numbers))

    def moment(self) -> Moment:
        """The wall clock, with the event time of the last refresh."""
        return Moment(wall_clock(), *self._moment[1:])

    def _measure_moment(self) -> Moment:
        """By the partition that is in the middle, for what belongs to none."""
        wall, tasks = wall_clock(), [p.task for p in self.partitions.values() if p.task]
        clocks = [task.shard.clock for task in tasks if task.shard.clock.witnesses]
        moments = sorted((clock.moment(wall) for clock in clocks), key=lambda m: m.clock)
        return moments[len(moments) // 2] if moments else resting_moment(self.shared)

    def _refresh_model(self) -> None:
        self._moment = self._measure_moment()
        self.site.model.refresh(self._moment.clock)

    async def _follow_feeds(self) -> None:
        if self.app.crashed:
            raise self.app.crash_reason or UserError("Faust has stopped")
        if self.commons.catalogue.poll():
            self._refresh_model()
        if time.monotonic() - self.statistics.heard_at > 0.25:
            self.statistics.poll()
            self._refresh_model()
            self.commons.catalogue.forget_sent(self.shared)
        running = all(partition.task for partition in self.partitions.values())
        if running:
            self.commons.helpers.dismiss_idle()
        # Fetches and commits wait this long for the interpreter. Restores do better in long turns.
        sys.setswitchinterval(0.0005 if self.ready else 0.02)
        if not self.ready and running and self.commons.in_group.is_set():
            self.ready = True
            log.info("ready, with %d articles, at %s", len(self.site.catalogue), self.url)

    async def _advance_horizons(self) -> None:
        await advance_horizons(self.commons, self.shared, self.partitions)

    async def _keep_house(self) -> None:
        admin, articles = self.commons.admin, self.commons.cluster.topics.articles
        admin.poll(0)  # Its logs pile up otherwise.
        for path in self.site.settings.data_dir.glob("partition-*"):
            if not (number := path.name.removeprefix("partition-")).isdecimal():
                continue  # Someone's copy.
            run = self._runs.get(int(number))
            if (run and not run.done()) or path.name not in self._owned_at:
                self._owned_at[path.name] = time.monotonic()
            elif time.monotonic() - self._owned_at[path.name] > _KEEP_UNOWNED:
                wipe(path)
        metadata = await asyncio.to_thread(admin.list_topics, articles, TIMEOUT)
        self.commons.catalogue.follow(len(metadata.topics[articles].partitions))
        await asyncio.to_thread(check_not_replaced, admin, self.commons.cluster)

    def lag(self) -> dict[int, int]:
        """Records that the running partitions have yet to commit."""
        return {
            number: sum(p.task.ledger.position.uncounted(*end) for end in p.inbox.ends.items())
            for number, p in self.partitions.items()
            if p.task and p.inbox
        }


def resting_moment(shared: SharedLedger) -> Moment:
    """By the last checkpoints, for a worker that has seen no events of its own."""
    clock = Clock()
    for position in shared.positions.values():
        clock.witnesses |= position.witnesses
    return clock.moment(wall_clock())


async def _after(earlier: asyncio.Task[None] | None, partition: Partition) -> None:
    if earlier:  # It may still hold the directory.
        await asyncio.wait([earlier])
    await partition.run()
