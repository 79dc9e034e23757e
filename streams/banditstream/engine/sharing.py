"""Adds up every partition's latest checkpoint. Rows hold values, so a repeat does no harm."""

from collections.abc import Mapping

import numpy as np

from banditmodels.compiled import Floats, Ints
from banditstream.engine import article_sums
from banditstream.engine.ledger import Ledger
from banditstream.engine.segments import Segment, read_segment
from banditstream.engine.store import ARTICLE, CENSUS, SUMMARY, decode
from banditstream.engine.stored import Position
from banditstream.engine.tables import Table


class SharedLedger:
    def __init__(self, total: Ledger) -> None:
        self.total = total
        self.positions: dict[int, Position] = {}
        self._parts: dict[tuple[int, bytes], Table] = {}
        self._snapshots: dict[tuple[int, bytes], list[Ints]] = {}  # The keys so far.

    def update(self, partition: int, key: bytes, value: bytes | None) -> None:
        """Take one record of the statistics topic, in the order of its partition."""
        if value and key == SUMMARY:
            self._replace_position(partition, decode(value, Position))
        elif value and key[:1] in (ARTICLE, CENSUS):
            self._apply((partition, key[:1]), read_segment(value))

    def _apply(self, place: tuple[int, bytes], segment: Segment) -> None:
        layout = self.total.layout if place[1] == ARTICLE else None
        total = self.total.articles if layout else self.total.census
        if place not in self._parts:
            self._parts[place] = Table(total.values.shape[1])
        part, (keys, values) = self._parts[place], segment.rows(layout)
        self._add(total, keys, part.get(keys), -1.0)
        self._add(total, keys, values, 1.0)
        part.put(keys, values)
        if segment.opens_snapshot:
            self._snapshots[place] = []
        if place in self._snapshots:
            self._snapshots[place].append(keys)
            if segment.closes_snapshot:
                self._keep_only(np.concatenate(self._snapshots.pop(place)), part, total)

    def _keep_only(self, keys: Ints, part: Table, total: Table) -> None:
        doomed = np.ones(part.index.count, bool)
        doomed[part.index.find(keys)] = False
        if doomed.any():
            self._add(total, part.index.keys[doomed], part.values[doomed], -1.0)
            part.remove(doomed)
            counted = article_sums.TIME if total is self.total.articles else None
            total.remove(np.abs(total.values[:, :counted]).max(axis=1) < 1e-6)

    def _add(self, total: Table, keys: Ints, values: Floats, sign: float) -> None:
        if total is self.total.census:
            total.add(keys, sign * values)
            return
        positions, end = total.touch(keys), self.total.layout.weighted_columns.stop
        article_sums.add_rows(total.values, end, self.total.half_life, positions, values, sign)

    def _replace_position(self, partition: int, new: Position) -> None:
        for position, sign in (self.positions.get(partition), -1), (new, 1):
            if position:
                self.total.counters[: len(position.totals)] += sign * np.array(position.totals)
                self.total.evidence.ravel()[:] += sign * np.frombuffer(position.evidence)
        self.positions[partition] = new

    def lag(self, ends: Mapping[tuple[str, int], int]) -> dict[tuple[str, int], int]:
        """How far each source is from these offsets, as of its partition's last checkpoint."""
        known = self.positions
        return {
            (topic, number): known[number].uncounted(topic, end) if number in known else end
            for (topic, number), end in ends.items()
        }
