"""One partition's work without any I/O: records in, one transaction's writes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec

from banditstream.engine.clock import QUORUM
from banditstream.engine.forms import as_json
from banditstream.engine.ranking import Query
from banditstream.engine.shard import BATCH, Outcome, Shard
from banditstream.engine.site import Site
from banditstream.engine.store import Store
from banditstream.engine.stored import Position, StoredLedger
from banditstream.engine.sweep import Sweep
from banditstream.engine.users import Transfer
from banditstream.errors import BadEvent, UserError
from banditstream.events import DEFAULT_USER
from banditstream.kafka.topics import Cluster, count_changed
from banditstream.settings import Settings
from banditstream.worker.progress import advance
from banditstream.worker.records import Record, Sorter

CHECKPOINT_EVERY = 1000
_CHECKPOINT_BYTES = 1_000_000  # A second and a partition; a tenth of it on a backlog.
_LONGEST_WAIT = 60_000
_BACKLOG_RECORDS = 2048
_DEFAULT_LIST_AGE = 60_000

Inbox = Mapping[str, tuple[Sequence[Record], int]]  # By topic: records, and the first offset left.


@dataclass
class Writes:
    """All but the changed rows, which are staged in the store."""

    lists: dict[str, bytes | None]
    sorter: Sorter


def check_position(position: Position, settings: Settings, cluster: Cluster) -> None:
    if position.partitions != cluster.partitions:
        raise count_changed(position.partitions, cluster.partitions)
    if position.partitioner != settings.partitioner:
        raise UserError(
            f"the group {settings.group} places users by {position.partitioner}, and that cannot "
            f"change: set --partitioner {position.partitioner}, or start a new --group"
        )


class Task:
    def __init__(self, site: Site, cluster: Cluster, partition: int, store: Store) -> None:
        self._site, self._cluster, self._partition = site, cluster, partition
        settings, total = site.settings, site.ledger
        fresh = Position(cluster.partitions, settings.partitioner)
        self.ledger = StoredLedger(total.layout, total.half_life, store, fresh)
        check_position(self.ledger.position, settings, cluster)
        self.ledger.position = position = msgspec.structs.replace(
            self.ledger.position,
            experiment=settings.experiment,
            variants=settings.variants,
            policy=settings.policy,
        )
        for topic in cluster.topics.sources:
            if position.topic_ids.get(topic) != cluster.topic_ids[topic]:
                position.topic_ids[topic], position.offsets[topic] = cluster.topic_ids[topic], 0
                position.ahead.pop(topic, None)
        self.offsets = position.offsets
        self.shard = Shard(site, store, self.ledger)
        self.shard.clock.witnesses = position.witnesses
        self.sweep = Sweep(self.shard, min(2048, settings.republish_rate), position.swept_to)
        self.unshared = True  # Something has changed since the last checkpoint.
        self._checkpoint_at = self._default_at = self._default_until = 0
        self._default_version = -1
        self._behind = False
        self._event_at = position.saved_at

    def event_time(self, wall: int) -> int:
        """The events' clock, which runs on with the wall clock while none come."""
        if len(self.shard.clock.witnesses) < QUORUM:  # The events to come may be from any time.
            return 0
        return min(self.shard.clock.moment(wall).clock + wall - self._event_at, wall)

    def run(
        self,
        inbox: Inbox,
        bad_articles: Sequence[tuple[Record, BadEvent]],
        wall: int,
        sweeping: bool = False,
        closing: bool = False,
    ) -> Writes | None:
        """Take in the records, and stage what must be committed, if anything must."""
        shard, outcome, before = self.shard, Outcome(as_json), dict(self.offsets)
        sorter = Sorter(self._cluster, self._site.settings.partitioner, self._partition)
        for topic, (records, end) in inbox.items():
            sorter.add(topic, advance(self.ledger.position, topic, records, end))
        for record, problem in bad_articles:
            if record.offset >= self.offsets.get(source := article_source(record), 0):
                sorter.dead.append((record, problem))
                self.offsets[source] = record.offset + 1
        shard.reject(len(sorter.dead))

        if sorter.events:
            self._event_at = wall
            self._behind = sum(len(records) for records, _ in inbox.values()) >= _BACKLOG_RECORDS
            shard.clock.observe([e for e in sorter.events if not isinstance(e, Transfer)])
        moment = shard.clock.moment(wall)
        if sorter.events:
            self.sweep.begin_at(moment.clock)
        swept = sweeping and self.sweep.step(moment, outcome)
        events = sorter.events
        if len(events) > BATCH:  # In time order, an erasure cannot overtake what it is about.
            events = sorted(events, key=lambda event: event.ts)
        for first in range(0, len(events), BATCH):
            shard.process(events[first : first + BATCH], moment, outcome)
        sorter.refuse(outcome.rejected)
        sorter.transfer(outcome.transfers)

        urgent = bool(swept or sorter.events or sorter.dead or sorter.forwarded)
        self.unshared |= urgent or self.offsets != before
        checkpoint = self.unshared and (closing or self._checkpoint_due(wall, busy=urgent))
        if self._partition == 0:
            self._refresh_default_list(outcome, wall)
        if not (urgent or checkpoint or outcome.lists):
            return None
        if checkpoint:
            self.unshared, self._checkpoint_at = False, wall
        self.ledger.position.witnesses, self.ledger.position.saved_at = shard.clock.witnesses, wall
        self.ledger.position.swept_to = self.sweep.swept_to
        self.ledger.save(checkpoint)
        return Writes(outcome.lists, sorter)

    def _checkpoint_due(self, wall: int, busy: bool) -> bool:
        """Once a second, or less often on a backlog or while very many articles keep changing."""
        waited = abs(wall - self._checkpoint_at)
        quiet = not busy and wall - self._event_at >= CHECKPOINT_EVERY // 2
        cost = self.ledger.checkpoint_bytes()
        allowance = _CHECKPOINT_BYTES * waited // (10_000 if self._behind else 1000)
        return waited >= CHECKPOINT_EVERY and (quiet or cost <= allowance or waited > _LONGEST_WAIT)

    def _refresh_default_list(self, outcome: Outcome[bytes], wall: int) -> None:
        site = self._site
        if site.model.version != self._default_version:
            self._default_until = min(self._default_until, self._default_at + CHECKPOINT_EVERY)
        if not self._default_at <= wall < self._default_until:  # The clock may be set back.
            made = site.default_list(Query(site.settings.top_k), self.shard.clock.moment(wall))
            outcome.lists[DEFAULT_USER] = msgspec.json.encode(made)
            self._default_version, self._default_at = site.model.version, wall
            lasts = min(_DEFAULT_LIST_AGE, round(site.settings.list_ttl * 500))
            self._default_until = min(made.valid_until, wall + lasts)


def article_source(record: Record) -> str:
    """Names a partition of the catalogue among a position's offsets."""
    return f"{record.topic}/{record.partition}"
