"""A partition's fetched records, until its next batch."""

import math
import time
from bisect import bisect_right

from banditstream.kafka.topics import Topics
from banditstream.worker.records import Record
from banditstream.worker.waiting import WaitingRoom

_ROOM = 4096  # Records of a topic. It is not fetched while it has more.
_LONGEST_HOLD = 2.0
_EASY_SHARE = 400  # Impressions in a batch that did not wait for its turn.
_BUSY_WAIT = 0.03  # The share falls to nothing as the wait nears this,
_LEAST_SHARE = 100  # but so many cost no more than their transaction,
_SPREAD = 24  # and those that were put off are spread over so many batches.
_USUAL_INTERVAL = 0.025  # Batches that are set further apart take more.

Taken = dict[str, tuple[list[Record], int]]


class Inbox:
    def __init__(self, topics: Topics, offsets: dict[str, int], commit_interval: float) -> None:
        self._stretch = max(commit_interval / _USUAL_INTERVAL, 1)
        self._impressions, self._clicks = topics.impressions, topics.clicks
        self.received = {topic: offsets[topic] for topic in topics.sources}
        self.ends = dict.fromkeys(topics.sources, 0)  # Of the logs, as last heard.
        self._held: dict[str, list[Record]] = {}
        self.waiting = WaitingRoom()
        self._impressions_time, self._impressions_at = 0, time.monotonic()

    def has_room(self, topic: str) -> bool:
        return len(self._held.get(topic, ())) < _ROOM

    @property
    def behind(self) -> bool:
        return sum(self.ends[topic] - at for topic, at in self.received.items()) > _ROOM

    def put(self, topic: str, start: int, records: list[Record], end: int) -> bool:
        """A fetch that does not follow on from the last is dropped, and so asked for again."""
        if not self.received[topic] == start < end:
            return False
        self._held[topic], self.received[topic] = self._held.get(topic, []) + records, end
        if topic == self._impressions and records:
            self._impressions_time = records[-1].timestamp or 0
            self._impressions_at = time.monotonic()
        return True

    def take(self, waited: float, closing: bool) -> Taken:
        """Each topic's records, and the first offset that is left.

        The longer the partition has `waited` for its turn, the more impressions it puts off.
        """
        easy = _EASY_SHARE * (1 - waited / _BUSY_WAIT)
        share = max(easy, _LEAST_SHARE, len(self.waiting) / _SPREAD) * self._stretch
        if self.behind or not self.has_room(self._impressions):
            # No more are put off. Taking all that wait would stall the next batch into the same.
            share += len(self._held.get(self._impressions, ()))
        taken = {topic: (records, self.received[topic]) for topic, records in self._held.items()}
        self._held = {}
        self._hold_early_clicks(taken)
        self._put_off_impressions(taken, math.inf if closing else share)
        return taken

    def _put_off_impressions(self, taken: Taken, share: float) -> None:
        """A click brings its user's impressions along, so that it is not learned before them."""
        topic, now = self._impressions, time.monotonic()
        fresh, _ = taken.get(topic, ([], 0))
        if len(self.waiting) + len(fresh) > share:
            self.waiting.add(fresh, now)
            urgent = [r for name, (part, _) in taken.items() if name != topic for r in part]
            taken[topic] = self.waiting.take(urgent, int(share), self.received[topic], now)
        elif self.waiting:
            earlier, end = self.waiting.take((), len(self.waiting), self.received[topic], now)
            taken[topic] = earlier + fresh, end

    def _hold_early_clicks(self, taken: Taken) -> None:
        """On a backlog clicks wait for the impressions that were sent before them.

        No count depends on it, but a click that comes first costs more, and shapes a list that is
        then replaced.
        """
        unread = self.ends[self._impressions] > self.received[self._impressions]
        if (
            unread
            and self._clicks in taken
            and time.monotonic() - self._impressions_at < _LONGEST_HOLD
        ):
            clicks, _ = taken[self._clicks]
            due = bisect_right(clicks, self._impressions_time, key=lambda r: r.timestamp or 0)
            if later := clicks[due:]:
                self._held[self._clicks] = later
                taken[self._clicks] = clicks[:due], later[0].offset
