"""Which records of a partition's sources are counted, when some are taken out of turn."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from banditstream.engine.stored import Position
from banditstream.worker.records import Record


def advance(
    position: Position, topic: str, records: Sequence[Record], end: int
) -> Sequence[Record]:
    """Note these records, and all before `end`, as counted. Returns those that were not yet.

    The records are in the order of their offsets.
    """
    start, bits = position.offsets[topic], position.ahead.pop(topic, b"")
    position.offsets[topic] = end = max(start, end)
    if not bits and (not records or start <= records[0].offset <= records[-1].offset < end):
        return records
    counted = np.unpackbits(np.frombuffer(bits, np.uint8))
    offsets = np.array([record.offset for record in records], np.int64)
    later, kept = offsets[offsets >= end] - end, counted[end - start :]
    ahead = np.zeros(max(len(kept), int(later.max(initial=-1)) + 1), np.uint8)
    ahead[: len(kept)] = kept
    ahead[later] = 1
    if bits := np.packbits(ahead).tobytes().rstrip(b"\0"):
        position.ahead[topic] = bits
    # All before the start is counted, and nothing after the last bit.
    known = np.concatenate([[True], counted, [False]]).take(offsets - start + 1, mode="clip")
    return list(compress(records, (known == 0).tolist())) if known.any() else records
