"""Impressions that a busy worker puts off, so that clicks need not queue behind them.

A user's impressions leave together. One list and one row then serve all that the user has sent
meanwhile, so the further behind the worker falls, the less an impression costs.
"""

from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter

import numpy as np
from xxhash import xxh3_64_intdigest

from banditmodels.compiled import Ints
from banditstream.worker.records import Record

LONGEST_WAIT = 5.0
LONGEST_SPAN = 65_536  # Of offsets. It bounds the memory, and the position's record of them.
_SLOTS = 2**16  # Users who share one leave together, which does no harm.
_OFFSET = attrgetter("offset")


class WaitingRoom:
    def __init__(self) -> None:
        # All from the first that waits. Freed out of order, they would scatter Python's heap and
        # slow every later batch.
        self._records: list[Record] = []
        self._places = self._slots = np.empty(0, np.int64)  # Of those that wait.
        self._came_at = np.empty(0)

    def __len__(self) -> int:
        return len(self._places)

    def add(self, records: Sequence[Record], now: float) -> None:
        places = np.arange(len(self._records), len(self._records) + len(records))
        self._places = np.concatenate([self._places, places])
        self._slots = np.concatenate([self._slots, _slots_of(records)])
        self._came_at = np.concatenate([self._came_at, np.full(len(records), now)])
        self._records += records

    def take(
        self, urgent: Sequence[Record], oldest: int, received: int, now: float
    ) -> tuple[list[Record], int]:
        """All the records of some users, and the first offset that is left.

        They are the users of the `urgent` records, of the `oldest` few, and of overdue ones.
        """
        records, places, slots = self._records, self._places, self._slots
        far = places.searchsorted(bisect_left(records, received - LONGEST_SPAN, key=_OFFSET))
        called = np.zeros(_SLOTS, bool)
        called[slots[: max(oldest, far, self._came_at.searchsorted(now - LONGEST_WAIT))]] = True
        called[_slots_of(urgent)] = True
        stays = ~(leaves := called[slots])
        taken = list(map(records.__getitem__, places[leaves].tolist()))
        places, self._slots, self._came_at = places[stays], slots[stays], self._came_at[stays]
        first = places[0] if len(places) else len(records)
        del records[:first]
        self._places = places - first
        return taken, records[0].offset if records else received


def _slots_of(records: Sequence[Record]) -> Ints:
    return np.array([xxh3_64_intdigest(r.key or b"") % _SLOTS for r in records], np.int64)
