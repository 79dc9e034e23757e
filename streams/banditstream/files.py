"""Files of events: JSON lines, gzipped if the name ends in `.gz`, or `-` for standard input."""

import codecs
import functools
import gzip
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import count
from pathlib import Path
from typing import IO, cast

import msgspec

from banditstream import limits
from banditstream.errors import UserError
from banditstream.events import EVENT_TYPES, Event, Impression

_LONGEST_LINE = len(codecs.BOM_UTF8) + limits.RECORD_BYTES + len(b"\r\n")
_BATCH_BYTES = 16 * 1024 * 1024


def read_lines(path: Path | str) -> Iterator[tuple[int, bytes]]:
    """Each record with its line number, from 1. Blank lines are skipped.

    An overlong line is cut short but still over the limit, so that the decoder refuses it.
    """
    try:
        with _open(path, "rb") as stream:
            for number in count(1):
                line = stream.readline(_LONGEST_LINE)
                if not line:
                    return
                if len(line) == _LONGEST_LINE and not line.endswith(b"\n"):
                    yield number, line
                    while line and not line.endswith(b"\n"):
                        line = stream.readline(_LONGEST_LINE)
                elif record := line.removeprefix(codecs.BOM_UTF8).strip():
                    yield number, record
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"cannot read {path}: {_reason(error)}") from None


def read_batches(path: Path | str, size: int) -> Iterator[tuple[list[int], list[bytes]]]:
    """Line numbers and records, `size` at a time, or fewer where they are long."""
    numbers, records, held = [], [], 0
    for number, record in read_lines(path):
        numbers.append(number)
        records.append(record)
        held += len(record)
        if len(records) == size or held >= _BATCH_BYTES:
            yield numbers, records
            numbers, records, held = [], [], 0
    if records:
        yield numbers, records


@contextmanager
def event_writer(
    path: Path | str, policy: str | None = None
) -> Iterator[Callable[[Sequence[Event]], None]]:
    """Gives a function that appends events to a new file. Impressions will name the `policy`."""

    def line(event: Event) -> bytes:
        return encode_event(event, policy=policy if isinstance(event, Impression) else None)

    try:
        with _open(path, "wb") as stream:
            yield lambda events: stream.writelines(map(line, events))
    except BrokenPipeError:
        raise  # The reader has had enough, and the command line ends quietly.
    except OSError as error:
        raise UserError(f"cannot write {path}: {_reason(error)}") from None


def encode_event(event: Event, **more: str | None) -> bytes:
    """One line of a file, with the event's `type` and without its unset fields."""
    fields = (msgspec.structs.asdict(event) | more).items()
    given = {name: value for name, value in fields if value is not None and value is not False}
    return msgspec.json.encode({"type": _type_name(type(event))} | given) + b"\n"


@functools.cache
def _type_name(spelling: type) -> str:
    return next(name for name, kind in EVENT_TYPES.items() if issubclass(spelling, kind))


def _open(path: Path | str, mode: str) -> AbstractContextManager[IO[bytes]]:
    if str(path) == "-":
        return nullcontext(sys.stdin.buffer if mode == "rb" else sys.stdout.buffer)
    if str(path).lower().endswith(".gz"):
        return cast(IO[bytes], gzip.open(path, mode, compresslevel=5))
    return Path(path).open(mode)


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
