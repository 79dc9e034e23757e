"""Rows of numbers by key, which add up across partitions: articles' sums and the census."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from banditmodels.compiled import Floats, Ints
from banditstream.engine.keys import KeyIndex


def with_room[A: NDArray[Any]](array: A, rows: int, fill: Any = 0) -> A:
    """The array, grown if need be. Growth by a share keeps appending linear."""
    if rows <= len(array):
        return array
    grown: Any = np.full((rows + rows // 4, *array.shape[1:]), fill, array.dtype)
    grown[: len(array)] = array
    result: A = grown
    return result


class Table:
    def __init__(self, width: int) -> None:
        self.index = KeyIndex()
        self._values = np.zeros((1, width))  # One row past the last stays 0, for missing keys.
        self._dirty = np.zeros(1, bool)

    @property
    def values(self) -> Floats:
        return self._values[: self.index.count]

    def get(self, keys: Ints) -> Floats:
        """Copies, with zeros for a missing key."""
        return self._values.take(self.index.find(keys), axis=0)

    def column(self, keys: Ints, column: int) -> Floats:
        values: Floats = self._values[self.index.find(keys), column]
        return values

    def touch(self, keys: Ints) -> Ints:
        """The positions of rows that are about to change."""
        positions = self.index.add(keys)
        self._values = with_room(self._values, self.index.count + 1)
        self._dirty = with_room(self._dirty, self.index.count + 1)
        self._dirty[positions] = True
        return positions

    def add(self, keys: Ints, amounts: Floats) -> None:
        """Each key may occur once."""
        positions = self.touch(keys)
        self._values[positions] += amounts

    def put(self, keys: Ints, values: Floats) -> None:
        positions = self.touch(keys)
        self._values[positions] = values

    def dirty_count(self) -> int:
        return int(np.count_nonzero(self._dirty))

    def take_dirty(self) -> Ints:
        positions = np.flatnonzero(self._dirty)
        self._dirty[positions] = False
        return self.index.keys[positions]

    def remove(self, doomed: NDArray[np.bool_]) -> Ints:
        """Drop the rows where `doomed` holds, and return their keys."""
        keys = self.index.keys
        if doomed.any():
            kept = np.append(np.flatnonzero(~doomed), -1)
            self._values, self._dirty = self._values[kept], self._dirty[kept]
            self.index = KeyIndex(keys[~doomed])
        return keys[doomed]
