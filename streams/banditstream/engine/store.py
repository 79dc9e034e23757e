"""Where a shard keeps its rows, and what the first byte of a key means."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import msgspec

from banditstream.errors import UserError

FORMAT = 1
_LAST_FORMAT = 7  # Text and protobuf begin with a higher byte.
PIECE_BYTES = 512 * 1024  # Larger values are split. Kafka's default limit is 1 MiB a record.

USER = b"u"  # + user id
ERASED = b"e"  # + user key: when the user was erased, and nothing else
MERGED = b"g"  # + visitor's id: the account's id
JOIN = b"j"  # + user key + entry key: a join entry that did not fit in the user's row
LESSON = b"l"  # + number: additions to the sums since their last checkpoint
POSITION = b"p"  # The summary and the source offsets, in every transaction
ARTICLE = b"a"  # + number: a segment of the articles' sums
CENSUS = b"c"  # + number: a segment of the moments over users
SUMMARY = b"s"  # The summary, at each checkpoint

Row = tuple[bytes, bytes]
Change = tuple[bytes, bytes | None]


class ForeignValue(UserError):
    """No release wrote it."""


def check_format(version: int) -> None:
    if version > _LAST_FORMAT:
        raise ForeignValue(
            "the group's changelog or statistics topic holds a record that no worker wrote: "
            "stop the program that writes there, and start a new --group"
        )
    if version > FORMAT:
        raise UserError(
            f"the stored state has format {version}, and this release reads up to {FORMAT}: "
            "a newer banditstream wrote it, so upgrade this one"
        )


def encode(value: object) -> bytes:
    return bytes([FORMAT]) + msgspec.msgpack.encode(value)


def decode[S: msgspec.Struct](value: bytes, kind: type[S]) -> S:
    check_format(value[0])
    return msgspec.msgpack.decode(memoryview(value)[1:], type=kind)


class Store(Protocol):
    def get(self, keys: list[bytes]) -> list[bytes | None]: ...

    def put(self, changes: Iterable[Change]) -> None:
        """A value of None deletes. Later reads see the changes at once."""

    def scan(self, prefix: bytes, size: int) -> Iterator[list[Row]]:
        """Rows by key, in chunks of about `size`. The store may change between two chunks."""


class MemoryStore:
    def __init__(self) -> None:
        self.rows: dict[bytes, bytes] = {}

    def get(self, keys: list[bytes]) -> list[bytes | None]:
        return list(map(self.rows.get, keys))

    def put(self, changes: Iterable[Change]) -> None:
        rows = self.rows
        for key, value in changes:
            if value is None:
                rows.pop(key, None)
            else:
                rows[key] = value

    def scan(self, prefix: bytes, size: int) -> Iterator[list[Row]]:
        keys = sorted(key for key in self.rows if key.startswith(prefix))
        for first in range(0, len(keys), size):
            yield [(key, self.rows[key]) for key in keys[first : first + size] if key in self.rows]
