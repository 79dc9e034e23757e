"""Bringing a partition's directory up to the end of its changelogs."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from confluent_kafka import Message
from confluent_kafka.admin import AdminClient

from banditstream.kafka.reading import LogReader
from banditstream.kafka.topics import Cluster, log_ends
from banditstream.settings import Settings
from banditstream.worker.rocks import ROW_OVERHEAD, Bookmark, RocksStore, wipe

log = logging.getLogger(__name__)

_FILE_BYTES = 32 * 2**20


def restore(
    settings: Settings,
    cluster: Cluster,
    admin: AdminClient,
    partition: int,
    path: Path,
    cancelled: threading.Event,
) -> tuple[RocksStore, Bookmark]:
    """Call it once the last owner is fenced, so that the ends stand still."""
    topics = [cluster.topics.changelog, cluster.topics.statistics]
    ends = log_ends(admin, topics, [partition], committed=False)
    fresh = Bookmark([cluster.topic_ids[topic] for topic in topics])
    store = RocksStore(path)
    try:
        bookmark = store.bookmark()
        if bookmark and (reason := _unusable(bookmark, fresh, ends, cluster.tombstone_seconds)):
            log.info("partition %d: %s, so it is restored in full", partition, reason)
            store.close()
            wipe(path)
            store, bookmark = RocksStore(path), None
        bookmark = bookmark or fresh
        behind = {
            place: end for place, end in ends.items() if bookmark.offsets.get(place[0], 0) < end
        }
        if behind:
            starts = {place: bookmark.offsets.get(place[0]) for place in behind}
            with closing(LogReader(settings, starts, hurried=True)) as reader:
                for keys, values in _in_files(reader.catch_up(behind, cancelled)):
                    bookmark.offsets |= {topic: at for (topic, _), at in reader.positions().items()}
                    store.load(keys, values, bookmark)
    except BaseException:
        store.close()
        raise
    return store, bookmark


def _in_files(batches: Iterable[list[Message]]) -> Iterator[tuple[list[Any], list[Any]]]:
    """Keys and values, a file's worth at a time. The two lists are reused."""
    keys: list[Any] = []
    values: list[Any] = []
    size = 0
    for records in batches:
        keys += map(Message.key, records)
        values += map(Message.value, records)
        size += sum(map(len, records)) + ROW_OVERHEAD * len(records)
        if size > _FILE_BYTES:
            yield keys, values
            keys.clear()
            values.clear()
            size = 0
    yield keys, values


def _unusable(
    bookmark: Bookmark, fresh: Bookmark, ends: dict[tuple[str, int], int], tombstone_seconds: float
) -> str | None:
    if bookmark.topic_ids != fresh.topic_ids:
        return "its directory is from other topics"
    if any(bookmark.offsets.get(topic, 0) > end for (topic, _), end in ends.items()):
        return "its directory is ahead of the changelog"
    if time.time() - bookmark.written_at > tombstone_seconds / 2:
        return "its directory is so old that it may have missed deletions"
    return None
