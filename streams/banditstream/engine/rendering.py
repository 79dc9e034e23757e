"""Picks as the JSON of a `Recommendation`. Building objects to encode costs more than ranking."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from banditmodels.compiled import Floats, Ints, kernel, step
from banditstream.engine.variants import Variant

Bytes = NDArray[np.uint8]


def _bytes(text: bytes) -> Bytes:
    return np.frombuffer(text, np.uint8)


_DIGITS = _bytes(b"0123456789abcdef")
_OPENING, _TS, _UNTIL = map(_bytes, (b'{"recommendation_id":"', b',"ts":', b',"valid_until":'))
_ARTICLE, _SCORE = map(_bytes, (b'{"article_id":', b',"score":'))
_QUOTE, _BACKSLASH, _COMMA, _BRACE, _POINT, _MINUS, _EXPONENT = b'"\\,}.-e'
_LIST_ROOM, _ITEM_ROOM = 128, 64  # Bytes, besides the ids and the `Frame`.


class Quoted(NamedTuple):
    """A JSON array of strings. Each ends one byte before the next one starts."""

    text: Bytes
    starts: Ints


class Frame(NamedTuple):
    """What the lists of one variant have in common."""

    after_id: Bytes
    before_items: Bytes
    closing: Bytes
    decimals: int


class Lists(NamedTuple):
    users: Quoted
    seeds: Ints
    times: Ints
    valid_until: Ints
    counts: Ints
    members: Ints
    scores: Floats


def quoted(strings: Sequence[str]) -> Quoted:
    result = Quoted(_bytes(msgspec.json.encode(strings)), np.empty(len(strings) + 1, np.int64))
    _find_starts(result)
    return result


@functools.lru_cache
def frame_of(variant: Variant, id_suffix: str) -> Frame:
    name = b"" if variant.name is None else b',"variant":' + msgspec.json.encode(variant.name)
    return Frame(
        _bytes(f'{id_suffix}","user_id":'.encode()),
        _bytes(f',"policy":"{variant.policy}","items":['.encode()),
        _bytes(b"]%s}\n" % name),
        decimals_of(variant),
    )


def decimals_of(variant: Variant) -> int:
    return 12 if variant.policy.startswith("linucb") else 6


def render(lists: Lists, articles: Quoted, frame: Frame) -> list[bytes]:
    out = np.empty(_room(lists, articles, frame), np.uint8)
    return out[: _write_lists(lists, articles, frame, out)].tobytes().split(b"\n")[:-1]


@kernel
def _find_starts(strings: Quoted) -> None:
    at = 1
    for number in range(len(strings.starts) - 1):
        strings.starts[number] = at
        at += 1
        while strings.text[at] != _QUOTE:
            at += 2 if strings.text[at] == _BACKSLASH else 1
        at += 2
    strings.starts[-1] = at


@kernel
def _room(lists: Lists, articles: Quoted, frame: Frame) -> int:
    each = _LIST_ROOM + len(frame.after_id) + len(frame.before_items) + len(frame.closing)
    room = len(lists.users.text) + len(lists.counts) * each
    for user in range(len(lists.counts)):
        for slot in range(lists.counts[user]):
            member = lists.members[user, slot]
            room += _ITEM_ROOM + articles.starts[member + 1] - articles.starts[member]
    return room


@step
def _put(out: Bytes, at: int, text: Bytes) -> int:
    target = out[at:]
    for byte in range(len(text)):
        target[byte] = text[byte]
    return at + len(text)


@step
def _put_string(out: Bytes, at: int, strings: Quoted, number: int) -> int:
    return _put(out, at, strings.text[strings.starts[number] : strings.starts[number + 1] - 1])


@step
def _put_byte(out: Bytes, at: int, byte: int) -> int:
    out[at] = byte
    return at + 1


@step
def _put_number(out: Bytes, at: int, number: int, decimals: int) -> int:
    """`number` over 10 to the power of `decimals`."""
    if number < 0:
        at = _put_byte(out, at, _MINUS)
    rest, ten = np.uint64(abs(number)), np.uint64(10)
    digits, limit = 1, ten
    while limit <= rest:
        digits, limit = digits + 1, limit * ten
    end = at + max(digits, decimals + 1) + (decimals > 0)
    for place in range(end - at):
        if place == decimals > 0:
            out[end - 1 - place] = _POINT
        else:
            out[end - 1 - place], rest = np.uint64(48) + rest % ten, rest // ten
    return end


@step
def _put_score(out: Bytes, at: int, score: float, decimals: int) -> int:
    scaled, exponent = score * 10.0**decimals, 0
    if not abs(scaled) < np.inf:  # JSON has no such numbers.
        scaled = 0.0
    while abs(scaled) >= 1e18:
        scaled, exponent = scaled / 10, exponent + 1
    at = _put_number(out, at, int(np.rint(scaled)), decimals)
    return _put_number(out, _put_byte(out, at, _EXPONENT), exponent, 0) if exponent else at


@kernel
def _write_lists(lists: Lists, articles: Quoted, frame: Frame, out: Bytes) -> int:
    at = 0
    for user in range(len(lists.counts)):
        at = _put(out, at, _OPENING)
        for nibble in range(15, -1, -1):
            at = _put_byte(out, at, _DIGITS[lists.seeds[user] >> 4 * nibble & 15])
        at = _put_string(out, _put(out, at, frame.after_id), lists.users, user)
        at = _put_number(out, _put(out, at, _TS), lists.times[user], 0)
        at = _put_number(out, _put(out, at, _UNTIL), lists.valid_until[user], 0)
        at = _put(out, at, frame.before_items)
        for slot in range(lists.counts[user]):
            if slot:
                at = _put_byte(out, at, _COMMA)
            at = _put_string(out, _put(out, at, _ARTICLE), articles, lists.members[user, slot])
            at = _put_score(out, _put(out, at, _SCORE), lists.scores[user, slot], frame.decimals)
            at = _put_byte(out, at, _BRACE)
        at = _put(out, at, frame.closing)
    return at
