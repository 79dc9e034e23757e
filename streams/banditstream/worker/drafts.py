"""Changelog records as RocksDB files, which is the quickest way in for very many."""

import threading
import uuid
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from confluent_kafka import Message

from banditstream.kafka.reading import LogReader, Place
from banditstream.settings import Settings
from banditstream.worker.rocks import DRAFT, ROW_OVERHEAD, Bookmark, write_draft

_FILE_BYTES = 32 * 2**20


class Gap(NamedTuple):
    """What a partition's directory lacks."""

    settings: Settings
    path: Path
    bookmark: Bookmark
    ends: dict[Place, int]

    def behind(self) -> dict[Place, int]:
        """How many offsets of each changelog, where there are any."""
        offsets = self.bookmark.offsets
        gaps = {place: end - offsets.get(place[0], 0) for place, end in self.ends.items()}
        return {place: gap for place, gap in gaps.items() if gap > 0}


def drafts(gap: Gap, cancelled: threading.Event | None = None) -> Generator[Path]:
    """Files to take in, in this order. Each holds the bookmark that is true after it."""
    if not (ends := {place: gap.ends[place] for place in gap.behind()}):
        return
    bookmark = Bookmark(gap.bookmark.topic_ids, dict(gap.bookmark.offsets))
    starts = {place: bookmark.offsets.get(place[0]) for place in ends}
    with closing(LogReader(gap.settings, starts, hurried=True)) as reader:
        for keys, values in _in_files(reader.catch_up(ends, cancelled)):
            bookmark.offsets |= {topic: at for (topic, _), at in reader.positions().items()}
            # A dead worker's helper may still be writing, so no name is used twice.
            draft = gap.path / f"{uuid.uuid4().hex}{DRAFT}"
            write_draft(draft, keys, values, bookmark)
            yield draft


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
