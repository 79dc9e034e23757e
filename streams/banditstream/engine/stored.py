"""How a ledger is kept in a store. Users' rows and join entries describe themselves.

Writing every touched article in every transaction would cost more than the events do. So a
transaction adds its small lessons to a journal, and a checkpoint replaces the journal by the
changed rows' current values. Other workers read those.
"""

import numpy as np
from msgspec import Struct

from banditmodels.compiled import Ints
from banditstream.engine import census
from banditstream.engine.article_sums import Layout
from banditstream.engine.learning import TRIAL
from banditstream.engine.ledger import Ledger, Lesson
from banditstream.engine.segments import SegmentWriter
from banditstream.engine.store import (
    ARTICLE,
    CENSUS,
    LESSON,
    PIECE_BYTES,
    POSITION,
    SUMMARY,
    Store,
    decode,
    encode,
)


class Position(Struct):
    """Where a partition stands. It is saved with every transaction."""

    partitions: int
    partitioner: str
    offsets: dict[str, int] = {}  # The first record of each source that is not counted.
    ahead: dict[str, bytes] = {}  # A bit for each offset from there on, set if it is counted.
    topic_ids: dict[str, str] = {}
    totals: list[int] = []
    evidence: bytes = b""
    witnesses: dict[int, int] = {}
    experiment: str = "default"
    variants: list[str] = []
    policy: str = "blend"
    swept_to: int = 0  # The horizon of the last walk for expiry.
    saved_at: int = 0

    def uncounted(self, topic: str, end: int) -> int:
        """How many offsets before `end` are not counted."""
        span = max(end - self.offsets.get(topic, 0), 0)
        ahead = np.unpackbits(np.frombuffer(self.ahead.get(topic, b""), np.uint8))
        return span - int(np.count_nonzero(ahead[:span]))


class _StoredLesson(Struct, array_like=True):
    features: tuple[str, ...]
    arrays: tuple[bytes, bytes, bytes, bytes, bytes]
    ceiling: int


class StoredLedger(Ledger):
    def __init__(self, layout: Layout, half_life: float, store: Store, fresh: Position) -> None:
        super().__init__(layout, half_life)
        self._store = store
        self._lessons: list[Lesson] = []
        [saved] = store.get([POSITION])
        self.position = decode(saved, Position) if saved else fresh
        if saved:
            self.counters[: len(self.position.totals)] = self.position.totals
            self.evidence.ravel()[:] = np.frombuffer(self.position.evidence)
        self._writers = (
            SegmentWriter(store, ARTICLE, self.articles, layout),
            SegmentWriter(store, CENSUS, self.census, None),
        )
        self._journal = self._replay_journal()

    def add(self, lesson: Lesson) -> None:
        super().add(lesson)
        self._lessons.append(lesson)

    def forget(self, before: int, live: Ints) -> tuple[Ints, Ints]:
        dropped = super().forget(before, live)
        for writer, keys in zip(self._writers, dropped, strict=True):
            writer.rows_dropped |= len(keys) > 0
        return dropped

    def checkpoint_bytes(self) -> int:
        return sum(writer.pending_bytes() for writer in self._writers)

    def save(self, checkpoint: bool) -> None:
        """Put in the store what has changed since the last call. The position comes last."""
        self.position.totals, self.position.evidence = (
            self.counters.tolist(),
            self.evidence.tobytes(),
        )
        position = encode(self.position)
        lessons, self._lessons = self._lessons, []
        if checkpoint:
            self._checkpoint()
            self._store.put([(SUMMARY, position)])
        else:
            for lesson in lessons:
                self._write(lesson)
        self._store.put([(POSITION, position)])

    def _checkpoint(self) -> None:
        self._store.put((key, None) for key in self._journal)
        self._journal = []
        for writer in self._writers:
            writer.write()

    def _write(self, lesson: Lesson) -> None:
        trials, contexts, times, keys, amounts = (array.tobytes() for array in lesson[:5])
        arrays = trials, contexts, times, keys, amounts
        data = encode(_StoredLesson(self.layout.features, arrays, lesson.ceiling))
        entry = LESSON + len(self._journal).to_bytes(4, "big")
        for piece, start in enumerate(range(0, len(data), PIECE_BYTES)):
            self._journal.append(entry + piece.to_bytes(2, "big"))
            self._store.put([(self._journal[-1], data[start : start + PIECE_BYTES])])

    def _replay_journal(self) -> list[bytes]:
        keys: list[bytes] = []
        data = b""
        for chunk in self._store.scan(LESSON, 16):
            for key, piece in chunk:
                if data and key.endswith(b"\0\0"):
                    self._replay(data)
                    data = b""
                keys.append(key)
                data += piece
        if data:
            self._replay(data)
        return keys

    def _replay(self, data: bytes) -> None:
        stored = decode(data, _StoredLesson)
        trials, contexts, times, keys, amounts = map(bytearray, stored.arrays)
        old = np.frombuffer(contexts, "<f4").reshape(-1, len(stored.features) + 1)
        new = np.zeros((len(old), self.layout.dimensions), np.float32)
        new[:, -1] = 1
        for column, name in enumerate(self.layout.features):
            if name in stored.features:
                new[:, column] = old[:, stored.features.index(name)]
        moments = np.frombuffer(keys, "<i8"), np.frombuffer(amounts).reshape(-1, census.WIDTH)
        lesson = np.frombuffer(trials, TRIAL), new, np.frombuffer(times, "<i8")
        super().add(Lesson(*lesson, *moments, stored.ceiling))
