"""From fetched records to a partition's events, and what goes elsewhere instead."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
from msgspec import DecodeError, Struct

from banditstream.engine import store
from banditstream.engine.shard import ShardEvent
from banditstream.engine.users import Transfer
from banditstream.errors import BadEvent
from banditstream.events import Reader, read_click, read_impression, read_user
from banditstream.kafka.partitioning import partitions_of
from banditstream.kafka.topics import Cluster

_READERS: dict[str, Reader[Any]] = {
    "impression": read_impression,
    "click": read_click,
    "user": read_user,
}
_PARCEL_BYTES = 400_000
_HEADER = "banditstream."


class Record(Struct, array_like=True, gc=False):
    """A fetched record."""

    topic: str
    partition: int
    offset: int
    timestamp: int | None  # A producer may leave it out.
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]


class Parcel(Struct):
    """One record of the forwarded topic: what another partition found for this one."""

    records: dict[str, list[Record]] = {}  # By type of event.
    transfers: list[Transfer] = []


class Sorter:
    """Sorts one batch's records into own events, forwards and dead letters."""

    def __init__(self, cluster: Cluster, partitioner: str, partition: int) -> None:
        self._cluster, self._partitioner, self._partition = cluster, partitioner, partition
        self._kinds = dict(zip(cluster.topics.inputs, _READERS, strict=True))
        self.events: list[ShardEvent] = []
        self.dead: list[tuple[Record, BadEvent]] = []
        self.click_times: list[int] = []
        self.forwarded = 0
        self._origins: list[Any] = []
        self._parcels: dict[int, list[Parcel]] = defaultdict(list)
        self._room: dict[int, int] = defaultdict(int)

    def add(self, topic: str, records: Sequence[Record]) -> None:
        if topic in self._kinds:
            self._add(self._kinds[topic], records)
            return
        parcels = [self._open(record) for record in records]
        for kind in _READERS:
            self._add(kind, [r for parcel in parcels for r in parcel.records.get(kind, ())])
        transfers = [transfer for parcel in parcels for transfer in parcel.transfers]
        self.events += transfers
        self._origins += transfers

    def _open(self, record: Record) -> Parcel:
        try:
            return store.decode(record.value or b"\0", Parcel)
        except store.ForeignValue, DecodeError:
            self.dead.append((record, BadEvent("schema", "only workers may write to this topic")))
            return Parcel()

    def _add(self, kind: str, records: Sequence[Record]) -> None:
        events: list[Any]
        events, problems = _READERS[kind].many([record.value for record in records])
        if problems:
            self.dead += [(records[at], problem) for at, problem in problems.items()]
            records, events = list(compress(records, events)), list(filter(None, events))
        # The value names the user. The key may be missing, or hashed by another partitioner.
        homes = self._homes([event.user_id for event in events])
        if (strays := np.flatnonzero(homes != self._partition)).size:
            for at, home in zip(strays.tolist(), homes[strays].tolist(), strict=True):
                self._forward(kind, records[at], home)
            own = (homes == self._partition).tolist()
            records, events = list(compress(records, own)), list(compress(events, own))
        self.events += events
        self._origins += records
        if kind == "click":
            self.click_times += [record.timestamp for record in records if record.timestamp]

    def _homes(self, users: list[str]) -> Any:
        return partitions_of(users, self._partitioner, self._cluster.partitions)

    def _forward(self, kind: str, r: Record, home: int) -> None:
        copy = Record(r.topic, r.partition, r.offset, r.timestamp, r.key, r.value, r.headers)
        size = _size(copy)
        if size > _PARCEL_BYTES:  # Only a dead letter would need its key and headers.
            copy.key, copy.headers = None, ()
        self._parcel(home, size).records.setdefault(kind, []).append(copy)
        self.forwarded += 1

    def _parcel(self, home: int, size: int) -> Parcel:
        if size > self._room[home]:
            self._parcels[home].append(Parcel())
            self._room[home] = _PARCEL_BYTES
        self._room[home] -= size
        return self._parcels[home][-1]

    def transfer(self, transfers: Sequence[Transfer]) -> None:
        for transfer in transfers:
            home = int(self._homes([transfer.user_id])[0])
            self._parcel(home, len(transfer.row) + 1024).transfers.append(transfer)

    def refuse(self, rejected: Sequence[tuple[ShardEvent, BadEvent]]) -> None:
        """Add dead letters for events that the engine turned down."""
        if rejected:
            origins = dict(zip(map(id, self.events), self._origins, strict=True))
            self.dead += [(origins[id(event)], problem) for event, problem in rejected]

    def parcels(self) -> Iterator[tuple[int, bytes]]:
        for home, parcels in self._parcels.items():
            for parcel in parcels:
                yield home, store.encode(parcel)


def _size(record: Record) -> int:
    headers = sum(len(name) * 4 + len(value or b"") + 16 for name, value in record.headers)
    return len(record.key or b"") + len(record.value or b"") + headers + len(record.topic) + 64


def dead_letter(record: Record, problem: BadEvent, most_bytes: int) -> dict[str, Any]:
    """The record as received, with its cause and origin in headers."""
    notes = {
        "cause": problem.cause,
        "error": str(problem)[:1000],
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
    }
    key, value = record.key, record.value
    headers = [header for header in record.headers if not header[0].startswith(_HEADER)]
    if _size(record) > most_bytes - 8192:  # The origin still leads to the whole record.
        key, value, headers = key and key[:1024], value and value[: most_bytes // 2], []
        notes["truncated"] = "true"
    headers += [
        (_HEADER + name, str(note).encode(errors="replace")) for name, note in notes.items()
    ]
    return {"key": key, "value": value, "headers": headers}
