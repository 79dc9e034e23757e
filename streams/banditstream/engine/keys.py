"""Ids as 64-bit keys, and an index of keys that kernels can read."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_digest

from banditmodels.compiled import Ints, kernel, step


def keys_of(ids: Iterable[str]) -> Ints:
    digests = b"".join(map(xxh3_64_digest, map(str.encode, ids)))
    return np.frombuffer(digests, ">i8").astype(np.int64)


def category_keys(names: Iterable[str]) -> Ints:
    """32 bits, since every user's row repeats them."""
    return keys_of(names) >> 32


def store_keys(prefix: bytes, *parts: Ints) -> list[bytes]:
    """The prefix and then each part's 8 bytes."""
    packed = np.empty(len(parts[0]), [("prefix", "S1"), ("parts", "<i8", (len(parts),))])
    packed["prefix"] = prefix
    for column, part in enumerate(parts):
        packed["parts"][:, column] = part
    keys: list[bytes] = packed.view(f"V{packed.itemsize}").tolist()
    return keys


class Lookup(NamedTuple):
    """Open addressing. A slot holds 0, or 1 plus the position of its key in `keys`."""

    slots: Ints
    keys: Ints


def new_slots(capacity: int) -> Ints:
    return np.zeros(1 << (2 * capacity).bit_length(), np.int32)


@step
def slot_of(lookup: Lookup, key: int) -> int:
    mask = len(lookup.slots) - 1
    slot = key & mask
    while lookup.slots[slot] and lookup.keys[lookup.slots[slot] - 1] != key:
        slot = (slot + 1) & mask
    return slot


@step
def find(lookup: Lookup, key: int) -> int:
    """The key's position, or -1."""
    return int(lookup.slots[slot_of(lookup, key)]) - 1


@step
def find_or_add(lookup: Lookup, key: int, count: int) -> int:
    """The key's position. A new key takes position `count`."""
    slot = slot_of(lookup, key)
    if not lookup.slots[slot]:
        lookup.keys[count] = key
        lookup.slots[slot] = count + 1
    return int(lookup.slots[slot]) - 1


@kernel
def _locate(lookup: Lookup, keys: Ints, count: int, adding: bool, positions: Ints) -> int:
    for at in range(len(keys)):
        positions[at] = find_or_add(lookup, keys[at], count) if adding else find(lookup, keys[at])
        count = max(count, positions[at] + 1)
    return count


class KeyIndex:
    """Numbers keys from 0 in the order in which they are added."""

    def __init__(self, keys: Ints | None = None) -> None:
        self.count = 0
        self.lookup = Lookup(new_slots(0), np.empty(0, np.int64))
        if keys is not None:
            self.add(keys)

    @property
    def keys(self) -> Ints:
        return self.lookup.keys[: self.count]

    def find(self, keys: Ints) -> Ints:
        return self._locate(keys, adding=False)

    def add(self, keys: Ints) -> Ints:
        if self.count + len(keys) > len(self.lookup.keys):
            held, capacity = self.keys, 2 * self.count + len(keys)
            self.count, self.lookup = 0, Lookup(new_slots(capacity), np.empty(capacity, np.int64))
            self._locate(held, adding=True)
        return self._locate(keys, adding=True)

    def _locate(self, keys: Ints, adding: bool) -> Ints:
        positions = np.empty(len(keys), np.int64)
        self.count = _locate(self.lookup, np.ascontiguousarray(keys), self.count, adding, positions)
        return positions
