"""Bringing a partition's directory up to the end of its changelogs."""

import logging
import threading
import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from confluent_kafka.admin import AdminClient

from banditstream.kafka.topics import Cluster, log_ends
from banditstream.settings import Settings
from banditstream.worker.drafts import Gap, drafts
from banditstream.worker.helpers import Helpers
from banditstream.worker.rocks import Bookmark, RocksStore, wipe

log = logging.getLogger(__name__)

_WORTH_A_HELPER = 100_000  # Records. They take about as long as a helper takes to start.


def restore(
    settings: Settings,
    cluster: Cluster,
    admin: AdminClient,
    partition: int,
    path: Path,
    helpers: Helpers,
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
        gap = Gap(settings, path, bookmark or fresh, ends)
        return store, _catch_up(store, gap, helpers, cancelled)
    except BaseException:
        store.close()
        raise


def _catch_up(
    store: RocksStore, gap: Gap, helpers: Helpers, cancelled: threading.Event
) -> Bookmark:
    """This thread does whatever a helper leaves, and so meets any error that stopped it."""
    if sum(gap.behind().values()) >= _WORTH_A_HELPER:
        gap = _narrow(gap, store, helpers.drafts(gap, cancelled))
    return _narrow(gap, store, drafts(gap, cancelled)).bookmark


def _narrow(gap: Gap, store: RocksStore, files: Generator[Path]) -> Gap:
    store.drop_drafts()  # A full disk or a crash may have left some.
    with closing(files):
        for draft in files:
            store.load(draft)
    return gap._replace(bookmark=store.bookmark() or gap.bookmark)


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
