"""A user's row: 64-bit little-endian words that kernels read and write in place.

A row is the counts (format, then each section's entries), the head, and the sections in order.
`Profile` is one row opened into sections with room to grow.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from banditmodels.compiled import Floats, Ints, kernel, step
from banditstream import limits
from banditstream.engine.store import FORMAT, check_format

HEAD = np.dtype(
    [
        (name, "<i8")
        for name in (
            "time",  # The last activity. Counts are decayed to it.
            "revision",
            "features_time",
            "valid_until",  # Of the published list.
            "erased_at",
            "merged_at",
            "forgotten",  # Joins dated up to this may have been dropped.
            "waiting",  # Clicks that wait for their impression,
            "waiting_until",  # and when the last of them expires.
            "spilled_ts",  # Of the joins in rows of their own: the latest date,
            "spilled_from",  # the first to expire,
            "spilled_until",  # and the last.
            "variant",
            "variant_views",
            "variant_clicks",
        )
    ]
)
FEATURE = np.dtype([("key", "<i4"), ("value", "<f4")])
CATEGORY = np.dtype(
    [("key", "<i4")]
    + [(name, "<f4") for name in ("views", "clicks", "expected", "fast_clicks", "fast_expected")]
)
# An article that the user clicked or, under `max_unclicked_views`, was shown.
MARK = np.dtype(
    [("key", "<i8"), ("second", "<u4"), ("views", "<u2"), ("clicked", "u1"), ("uncredited", "u1")]
)
RECENT_VIEW = np.dtype("<i4")  # The top of an article's key. They form a ring.
WORD = np.dtype("<i8")

FEATURES, CATEGORIES, MARKS, RECENT, JOINS, LISTED = range(1, 7)
_NEXT_RECENT = 7
COUNT_WORDS = 4
FIXED_WORDS = COUNT_WORDS + HEAD.itemsize // 8
JOIN_WORDS = limits.USER_JOIN_BYTES // 8
_SECTIONS = (
    (FEATURE, limits.LISTED_FEATURES),
    (CATEGORY, limits.USER_CATEGORIES),
    (MARK, limits.USER_CLICKED + limits.USER_SHOWN),
    (RECENT_VIEW, limits.USER_RECENT),
    (WORD, JOIN_WORDS),
    (WORD, limits.TOP_K),
)
_WIDTHS = np.array([0] + [dtype.itemsize for dtype, _ in _SECTIONS])
_STARTS = np.cumsum([0, FIXED_WORDS] + [dtype.itemsize * room // 8 for dtype, room in _SECTIONS])
MOST_WORDS = int(_STARTS[-1])
_NO_ROW = np.array([FORMAT] + [0] * (FIXED_WORDS - 1), WORD).tobytes()

Records = NDArray[Any]


class Profile(NamedTuple):
    words: Ints
    counts: Ints
    head: Records
    features: Records
    categories: Records
    marks: Records
    recent: Ints
    joins: Ints
    listed: Ints


def new_profile() -> Profile:
    words = np.zeros(MOST_WORDS, WORD)
    sections = (
        words[_STARTS[number] : _STARTS[number + 1]].view(dtype)
        for number, (dtype, _) in enumerate(_SECTIONS, start=1)
    )
    counts, head = words[:COUNT_WORDS].view(np.int32), words[COUNT_WORDS:FIXED_WORDS].view(HEAD)
    return Profile(words, counts, head, *sections)


class Rows(NamedTuple):
    """Many rows in one array."""

    words: Ints
    starts: Ints
    ends: Ints

    def split(self) -> list[bytes]:
        words, spans = self.words.data, zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [words[start:end].tobytes() for start, end in spans]

    def only(self, users: NDArray[Any]) -> Rows:
        return Rows(self.words, self.starts[users], self.ends[users])

    def heads(self) -> Records:
        words = self.words[self.starts[:, None] + np.arange(COUNT_WORDS, FIXED_WORDS)]
        heads: Records = words.view(HEAD)[:, 0]
        return heads


def gather(values: Sequence[bytes | None]) -> Rows:
    """Stored rows, with an empty one for each that is missing."""
    present = [value or _NO_ROW for value in values]
    lengths = np.fromiter(map(len, present), np.int64, len(present)) >> 3
    ends = lengths.cumsum()
    rows = Rows(np.frombuffer(bytearray().join(present), WORD), ends - lengths, ends)
    check_format(int(rows.words.view(np.int32)[2 * rows.starts].max(initial=0)))
    return rows


def opened(value: bytes | None) -> Profile:
    profile = new_profile()
    load(profile, gather([value]).words, 0)
    return profile


def closed(profile: Profile) -> bytes:
    words = np.empty(MOST_WORDS, WORD)
    return words[: save(profile, words, 0)].tobytes()


@step
def copy_words(source: Ints, start: int, target: Ints, to: int, count: int) -> None:
    source, target = source[start:], target[to:]
    for at in range(count):
        target[at] = source[at]


@kernel
def load(profile: Profile, words: Ints, at: int) -> None:
    copy_words(words, at, profile.words, 0, FIXED_WORDS)
    at += FIXED_WORDS
    for section in range(FEATURES, LISTED + 1):
        size = (profile.counts[section] * _WIDTHS[section] + 7) >> 3
        copy_words(words, at, profile.words, _STARTS[section], size)
        at += size


@kernel
def save(profile: Profile, words: Ints, at: int) -> int:
    """Write the row, and return where it ends."""
    if profile.counts[RECENT] & 1:  # The padding must not be another user's.
        profile.recent[profile.counts[RECENT]] = 0
    copy_words(profile.words, 0, words, at, FIXED_WORDS)
    at += FIXED_WORDS
    for section in range(FEATURES, LISTED + 1):
        size = (profile.counts[section] * _WIDTHS[section] + 7) >> 3
        copy_words(profile.words, _STARTS[section], words, at, size)
        at += size
    return at


@step
def write_context(features: Records, count: int, feature_keys: Ints, context: Floats) -> None:
    """Features are stored by name, so that the settings' list may change."""
    at = 0
    for column in range(len(feature_keys)):
        context[column] = 0.0
        for _ in range(count):  # They are usually in the same order.
            if features[at].key == feature_keys[column]:
                context[column] = features[at].value
                at = at + 1 if at + 1 < count else 0
                break
            at = at + 1 if at + 1 < count else 0
    context[len(feature_keys)] = 1.0


@step
def recent_views(profile: Profile, key: int) -> int:
    wanted, count = np.int32(key >> 32), np.int32(0)
    for at in range(profile.counts[RECENT]):
        count = np.int32(count + (profile.recent[at] == wanted))
    return int(count)


@step
def note_view(profile: Profile, key: int) -> None:
    at = profile.counts[_NEXT_RECENT]
    profile.recent[at] = key >> 32
    profile.counts[RECENT] = max(profile.counts[RECENT], at + 1)
    profile.counts[_NEXT_RECENT] = (at + 1) % limits.USER_RECENT


@step
def find_category(profile: Profile, key: int) -> int:
    for at in range(profile.counts[CATEGORIES]):
        if profile.categories[at].key == key:
            return at
    return -1


@step
def find_mark(profile: Profile, key: int) -> int:
    for at in range(profile.counts[MARKS]):
        if profile.marks[at].key == key:
            return at
    return -1


@step
def drop_mark(profile: Profile, at: int) -> None:
    profile.counts[MARKS] -= 1
    for later in range(at, profile.counts[MARKS]):
        profile.marks[later] = profile.marks[later + 1]


@kernel
def put_mark(profile: Profile, key: int, second: int, views: int, clicked: int) -> int:
    """Make this the newest mark. When its kind is full, the oldest of that kind goes."""
    at = find_mark(profile, key)
    if at >= 0:
        old = profile.marks[at]
        if old.clicked and not clicked:
            return at
        second, views = max(second, old.second), views + old.views
        drop_mark(profile, at)
    room = limits.USER_CLICKED if clicked else limits.USER_SHOWN
    if profile.counts[MARKS] >= room:
        for at in range(profile.counts[MARKS] - 1, -1, -1):
            room -= profile.marks[at].clicked == clicked
            if room == 0:
                drop_mark(profile, at)
                break
    mark = profile.marks[profile.counts[MARKS]]
    mark.key, mark.second, mark.views = key, min(second, 2**32 - 1), min(views, 2**16 - 1)
    mark.clicked, mark.uncredited = clicked, 0
    profile.counts[MARKS] += 1
    return int(profile.counts[MARKS]) - 1
