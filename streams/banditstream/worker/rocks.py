"""One partition's rows in RocksDB: a cache of its changelogs, never ahead of them."""

import ctypes
import functools
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from rocksdict import (
    BlockBasedOptions,
    Cache,
    DBCompactionStyle,
    DBCompressionType,
    IngestExternalFileOptions,
    Options,
    Rdict,
    SstFileWriter,
    WriteBatch,
    WriteOptions,
)

from banditstream.engine.store import Change, Row
from banditstream.errors import UserError

_BOOKMARK = b"~"  # It sorts after every row.
DRAFT = ".draft"
_MEGABYTE = 2**20
_HELD_BYTES = 3 * _MEGABYTE
ROW_OVERHEAD = 150  # Bytes of memory, in a dict.
# The limit is on CPU time, so a busy machine does not trip it, and the probe never outlives it.
_PROBE = """import rocksdict, signal, sys
signal.setitimer(signal.ITIMER_PROF, 3)
rocksdict.Rdict.list_cf(sys.argv[1])"""


class DamagedStore(Exception):
    """The directory cannot be trusted. It is deleted, and restored from Kafka."""


class Bookmark(Struct):
    """How much of the changelogs the rows hold. It is written in the same batch as they are."""

    topic_ids: list[str]
    offsets: dict[str, int] = {}
    written_at: float = 0.0


@functools.cache
def _block_cache() -> Cache:
    return Cache(48 * _MEGABYTE)


def _options() -> Options:
    table = BlockBasedOptions()
    table.set_block_cache(_block_cache())
    table.set_bloom_filter(10, False)
    options = Options(raw_mode=True)
    options.create_if_missing(True)
    options.set_block_based_table_factory(table)
    options.set_write_buffer_size(8 * _MEGABYTE)
    options.set_memtable_prefix_bloom_ratio(0.02)
    options.set_memtable_whole_key_filtering(True)
    options.set_compaction_style(DBCompactionStyle.universal())  # It rewrites far less.
    options.set_enable_blob_files(True)  # Compaction leaves large values where they are.
    options.set_min_blob_size(64 * 1024)
    options.set_enable_blob_gc(True)
    options.set_compression_type(DBCompressionType.none())
    options.set_keep_log_file_num(2)
    options.set_max_log_file_size(_MEGABYTE)
    return options


def _probe_manifest(path: Path) -> None:
    """On some damaged manifests RocksDB spins for good, holding the interpreter's lock."""
    if (path / "CURRENT").exists():
        command = [sys.executable, "-P", "-c", _PROBE, str(path)]
        if subprocess.run(command, capture_output=True).returncode == -signal.SIGPROF:
            raise ValueError("RocksDB cannot read its manifest")


@contextmanager
def _watch(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # rocksdict raises nothing more specific.
        if any(cause in str(error) for cause in ("No space", "quota", "File too large")):
            raise UserError(
                f"the disk of {path.parent} is full. Nothing is lost: free some space, "
                "and start the worker again"
            ) from None
        if "Too many open files" in str(error):
            raise UserError(
                "too many open files. Nothing is lost: raise the hard limit (ulimit -Hn), "
                "or share the partitions among more workers"
            ) from None
        raise DamagedStore(f"{path}: {error}") from None


class RocksStore:
    """Changes are staged in memory until Kafka has committed them.

    Active users' rows change again soon, so committed ones are held in memory for a while too.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.staged: dict[bytes, bytes | None] = {}
        self._unwritten: dict[bytes, bytes | None] = {}
        self._unwritten_bytes, self._unwritten_bookmark = 0, b""
        self._held: dict[bytes, bytes | None] = {}  # Those, and the last ones written.
        # The changelog is the write-ahead log. After a crash the rows fall back with the bookmark.
        self._unlogged = WriteOptions()
        self._unlogged.disable_wal = True  # type: ignore[method-assign,assignment]
        with _watch(self.path):
            _probe_manifest(path)
            # Unless the family is named, rocksdict reopens it without its filter and cache.
            self._db = Rdict(str(path), _options(), {"default": _options()})

    def get(self, keys: list[bytes]) -> list[bytes | None]:
        values = list(map(self._held.get, keys))
        if missing := [at for at, key in enumerate(keys) if key not in self._held]:
            with _watch(self.path):
                stored: Any = self._db.get([keys[at] for at in missing])
            for at, value in zip(missing, stored, strict=True):
                values[at] = value
        return list(map(self.staged.get, keys, values, strict=True)) if self.staged else values

    def put(self, changes: Iterable[Change]) -> None:
        self.staged.update(changes)

    def scan(self, prefix: bytes, size: int) -> Iterator[list[Row]]:
        start: bytes | None = prefix
        while start is not None:
            rows, end = self._read(prefix, start, size)
            staged = {
                key: value
                for key, value in self.staged.items()
                if key.startswith(prefix) and start <= key and (end is None or key < end)
            }
            merged = sorted((rows | staged).items()) if staged else rows.items()
            if chunk := [(key, value) for key, value in merged if value is not None]:
                yield chunk
            start = end

    def _read(
        self, prefix: bytes, start: bytes, size: int
    ) -> tuple[dict[bytes, bytes | None], bytes | None]:
        """Some rows, and the key after them. No iterator is kept, as it would pin old files."""
        rows: dict[bytes, bytes | None] = {}
        self.write()
        with _watch(self.path):
            cursor = self._db.iter()
            cursor.seek(start)
            while cursor.valid() and (key := cursor.key()).startswith(prefix):
                if len(rows) == size:
                    return rows, key
                rows[key] = cursor.value()
                cursor.next()
            cursor.status()
        return rows, None

    def bookmark(self) -> Bookmark | None:
        [saved] = self.get([_BOOKMARK])
        return msgspec.msgpack.decode(saved, type=Bookmark) if saved else None

    def settle(self, bookmark: Bookmark) -> None:
        """Kafka has committed what was staged, which brings the rows up to the bookmark."""
        self._unwritten |= self.staged
        self._held |= self.staged
        self._unwritten_bookmark = _stamped(bookmark)
        self._unwritten_bytes += _bytes_of(self.staged)
        self.staged = {}
        if self._unwritten_bytes > _HELD_BYTES:
            self.write()

    def write(self) -> None:
        if self._unwritten:
            batch = WriteBatch(raw_mode=True)
            keys, values = list(self._unwritten), list(self._unwritten.values())
            _fill(batch, keys, values, self._unwritten_bookmark)
            with _watch(self.path):
                self._db.write(batch, self._unlogged)
            self._held, self._unwritten, self._unwritten_bytes = self._unwritten, {}, 0

    def load(self, draft: Path) -> None:
        """Take in a file from `write_draft`."""
        moving = IngestExternalFileOptions()
        moving.set_move_files(True)
        with _watch(self.path):
            self._db.ingest_external_file([str(draft)], moving)

    def drop_drafts(self) -> None:
        with _watch(self.path):
            for draft in self.path.glob(f"*{DRAFT}"):
                draft.unlink()

    def compact(self) -> None:
        """Rewrite the files without the rows whose deletion is written. Any thread may call it."""
        with _watch(self.path):
            self._db.compact_range(None, None)
        with suppress(AttributeError):  # glibc keeps freed memory until it is asked.
            ctypes.CDLL(None).malloc_trim(0)

    def close(self) -> None:
        with suppress(Exception):  # Whatever was not flushed is read from the changelog again.
            try:
                self.write()
            finally:
                self._db.close()


def write_draft(
    draft: Path, keys: list[bytes], values: list[bytes | None], bookmark: Bookmark
) -> None:
    with _watch(draft.parent):
        writer = SstFileWriter(_options())
        writer.open(str(draft))
        _fill(writer, keys, values, _stamped(bookmark))
        with draft.open("rb") as written:  # `finish` would wait for the disk, holding the GIL.
            os.fsync(written.fileno())
        writer.finish()


def _fill(
    target: WriteBatch | SstFileWriter,
    keys: list[bytes],
    values: list[bytes | None],
    bookmark: bytes,
) -> None:
    """In key order: a file needs it, and in the memtable neighbours share their path."""
    for at in _last_of_each(keys):
        if (value := values[at]) is None:
            del target[keys[at]]
        else:
            target[keys[at]] = value
    target[_BOOKMARK] = bookmark


def _last_of_each(keys: list[bytes]) -> list[int]:
    """Where each key last stands, in key order. A dict and `sorted` take twice as long."""
    lengths = np.fromiter(map(len, keys), np.int32, len(keys))
    # numpy pads with zero bytes, so only their lengths tell some keys apart.
    padded = np.array(keys, f"S{lengths.max(initial=1)}")
    order = np.lexsort((lengths, padded))
    padded, lengths, last = padded[order], lengths[order], np.ones(len(keys), bool)
    last[:-1] = (padded[1:] != padded[:-1]) | (lengths[1:] != lengths[:-1])
    positions: list[int] = order[last].tolist()
    return positions


def _stamped(bookmark: Bookmark) -> bytes:
    bookmark.written_at = time.time()
    return msgspec.msgpack.encode(bookmark)


def _bytes_of(rows: Mapping[bytes, bytes | None]) -> int:
    return sum(map(len, filter(None, rows.values()))) + ROW_OVERHEAD * len(rows)


def wipe(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)  # Someone else may be deleting it too.
