"""Faust's path costs about 100 µs a record, so the agent gets each whole fetch as one message.

The partitions say from which offsets to read, and commit those in their own transactions.
"""

import asyncio
import itertools
import logging
from collections.abc import AsyncIterator, Callable, Mapping, MutableMapping
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import aiokafka
from aiokafka.consumer import fetcher
from aiokafka.errors import KafkaError
from aiokafka.record import default_records, memory_records
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from faust.types.tuples import ConsumerMessage

from banditstream.worker.faust_internals.group import has_failed
from banditstream.worker.records import Record

_MOST_RECORDS = 16_384
_GATHERING, _WAITING = (2**19, 30), (1, 500)  # Least bytes, and most milliseconds.
_LENIENT_SECONDS = 5.0


class Wish(NamedTuple):
    """Where each running partition stands, and which of them have room for more."""

    offsets: dict[tuple[str, int], int]
    hungry: set[tuple[str, int]]


class Fetch(bytes):
    """It passes through Faust's raw serializer as empty bytes."""

    parts: list[tuple[tuple[str, int], int, list[Any], int]]  # Place, start, records, end.
    highwaters: dict[tuple[str, int], int]
    taken: asyncio.Event


def fetch_whole(app: Any, wish: Callable[[], Wish], client: Mapping[str, Any]) -> None:
    """Give the app a consumer that yields `Fetch` values. `client` configures aiokafka."""
    settled: MutableMapping[Any, int] = WeakKeyDictionary()

    class Thread(driver.AIOKafkaConsumerThread):
        logger = logging.getLogger("faust")

        def _create_worker_consumer(self, transport: Any) -> Any:
            # Faust's own would read uncommitted records.
            return aiokafka.AIOKafkaConsumer(
                bootstrap_servers=driver.server_list(transport.url, transport.default_port),
                partition_assignment_strategy=[app.assignor],
                isolation_level="read_committed",
                auto_commit_interval_ms=1000,
                auto_offset_reset="earliest",
                **client,
            )

    class Consumer(driver.Consumer):
        logger = logging.getLogger("faust")
        numbers = itertools.count(1)

        def _new_consumer_thread(self) -> Any:
            return Thread(self, loop=self.loop, beacon=self.beacon)

        async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Any]]:
            if not self.flow_active:
                await self.wait(self.can_resume_flow)  # type: ignore[arg-type]
            consumer = self._thread._ensure_consumer()
            fetch = await self._thread.call_thread(_fetch, consumer, wish(), settled)
            if fetch.highwaters:
                fetch.taken = asyncio.Event()
                tp = TP(*next(iter(fetch.highwaters)))
                yield tp, ConsumerMessage(
                    *tp, next(self.numbers), 0.0, 0, [], None, fetch, None, 0, 0, tp,
                    generation_id=app.consumer_generation_id,
                )  # fmt: skip
                with suppress(TimeoutError):  # A rebalance empties the agent's queue.
                    async with asyncio.timeout(1.0):
                        await fetch.taken.wait()

        async def perform_seek(self) -> None:
            """The group's offsets are only a report."""

        def verify_event_path(self, now: float, tp: TP) -> None:
            """It would warn that Faust itself commits nothing."""

    fetcher.PartitionRecords._consumer_record = _light_record
    transport = type("Transport", (driver.Transport,), {"Consumer": Consumer})
    app.transport = transport(app.conf.broker_consumer, app, loop=app.loop)


def _light_record(_: Any, tp: Any, r: Any) -> Record:
    """aiokafka's own dataclass takes a microsecond."""
    return Record(tp.topic, tp.partition, r.offset, r.timestamp, r.key, r.value, r.headers)


async def _fetch(consumer: Any, wish: Wish, settled: MutableMapping[Any, int]) -> Fetch:
    """`settled` holds the offset that each position follows on from, with no record passed over.

    A position is ahead of it where Kafka has deleted old records. Seeking back would never end.
    """
    fetch = Fetch()
    fetch.parts, fetch.highwaters = [], {}
    subscription = consumer._subscription.subscription
    assignment = subscription and subscription.assignment
    if not assignment or not assignment.active or consumer._subscription.reassignment_in_progress:
        await asyncio.sleep(0.05)
        return fetch
    states = {tp: assignment.state_value(tp) for tp in assignment.tps}
    for tp, state in states.items():
        if tp not in wish.offsets:
            consumer.pause(tp)
            continue
        if state.paused:
            consumer.resume(tp)
        start = wish.offsets[tp]
        if settled.get(state) != start or (state.has_valid_position and state.position < start):
            consumer.seek(tp, start)
            settled[state] = start
    hungry = {tp for tp in states if tp in wish.hungry}
    if not hungry:
        await asyncio.sleep(0.01 if wish.offsets else 0.05)
        return fetch
    for tp in hungry:  # If the call fails, the records that it had taken are gone.
        del settled[states[tp]]
    idle = consumer._fetcher._fetch_min_bytes == 1
    patience = 0.02 if len(hungry) < len(states) else 0.5 if idle else 0.1
    try:
        records = await consumer._fetcher.fetched_records(hungry, patience, _MOST_RECORDS)
    except UnicodeDecodeError:
        _parse_leniently()
        return fetch
    except KafkaError:
        if has_failed(consumer._coordinator):  # Its errors also reach whoever waits for records.
            return fetch
        raise
    # A request costs about a millisecond. While records flow, the broker gathers them for a while.
    gathering = _GATHERING if records else _WAITING
    consumer._fetcher._fetch_min_bytes, consumer._fetcher._fetch_max_wait_ms = gathering
    if assignment.active:  # Otherwise the records are from another assignment's positions.
        for tp in hungry:
            state, start = states[tp], wish.offsets[tp]
            # The position also moves past transaction markers and aborted records.
            settled[state] = end = max(state.position, start) if state.has_valid_position else start
            if end > start:
                fetch.parts.append((tp, start, records.get(tp, []), end))
            fetch.highwaters[tp] = state.lso or 0
    return fetch


def _parse_leniently() -> None:
    """Kafka accepts a header whose name is not UTF-8, and aiokafka's fast parser stops at it."""
    fetcher.MemoryRecords = _LenientRecords
    asyncio.get_running_loop().call_later(
        _LENIENT_SECONDS, setattr, fetcher, "MemoryRecords", memory_records.MemoryRecords
    )


class _LenientBytes(bytearray):
    def __getitem__(self, at: Any) -> Any:
        part = super().__getitem__(at)
        return _LenientBytes(part) if isinstance(at, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _LenientBatch(default_records._DefaultRecordBatchPy):  # type: ignore[misc]
    def _maybe_uncompress(self) -> None:
        super()._maybe_uncompress()
        self._buffer: bytearray = _LenientBytes(self._buffer)


class _LenientRecords(memory_records._MemoryRecordsPy):  # type: ignore[misc]
    def next_batch(self) -> Any:
        data, batch = self._next_slice, super().next_batch()
        return (
            _LenientBatch(data) if isinstance(batch, default_records.DefaultRecordBatch) else batch
        )
