"""Join entries: what is remembered of an impression or a click, to match it and to spot a repeat.

An entry is three words: its key, its event's `ts`, and its state. An impression's features and
items follow. A user's entries live in their row; those that do not fit are spilled, each into a
row of its own. During a batch they all stand in one `Arena`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from banditmodels.compiled import Ints, kernel, step
from banditmodels.draws import mix
from banditstream import limits
from banditstream.engine.batch import NO_IMPRESSION, Batch
from banditstream.engine.clock import Moment
from banditstream.engine.keys import Lookup, new_slots, slot_of
from banditstream.engine.leanings import NOTE_WORDS
from banditstream.engine.profile import (
    FEATURE,
    JOIN_WORDS,
    JOINS,
    WORD,
    Profile,
    Records,
    Rows,
    copy_words,
    load,
)

KEY, TS, STATE, BODY = range(4)
# The state, from the top: kept until (seconds), joined, waiting, features, items.
JOINED, WAITING = 1 << 23, 1 << 22
_KEEP_SHIFT, _FEATURES_SHIFT, _COUNT_MASK = 24, 11, 2**11 - 1
# An item is its article's key, whose low bits give way to what calibration needs of a click.
_NOTES, _LIFT_STEPS = 2**22 - 1, 80

_END, _FETCHED_END, _SPILLS = range(3)


class Arena(NamedTuple):
    words: Ints
    lookup: Lookup  # Its keys are the words themselves, so a position is an entry's start.
    features: Records  # The same words again.
    cursors: Ints
    spills: Ints  # Rows of (user key, start, end): entries to store by themselves.


def new_arena(batch: Batch, rows: Rows, fetched: Sequence[bytes], moment: Moment) -> Arena:
    spilled = np.frombuffer(b"".join(fetched), WORD)
    events = len(batch.ts)
    held = int(rows.words.view(np.int32)[2 * rows.starts + JOINS].sum()) + len(spilled)
    # Remembered features are among the listed ones, so these bound them too.
    features = batch.features.shape[1] + NOTE_WORDS * limits.LEANING_FEATURES
    words = np.empty(held + events * (BODY + features) + len(batch.items), WORD)
    words[: len(spilled)] = spilled
    arena = Arena(
        words,
        Lookup(new_slots(held // BODY + events), words),
        words.view(FEATURE),
        np.array([len(spilled), len(spilled), 0]),
        np.empty((3 * events + 2 * len(batch.items), 3), np.int64),
    )
    if fetched:
        _index_fetched(arena, moment)
    return arena


def spilled_entries(arena: Arena) -> tuple[Ints, Ints, list[bytes]]:
    """The user keys, entry keys and values of the new and changed spilled entries."""
    users, starts, ends = arena.spills[: arena.cursors[_SPILLS]].T
    return users, arena.words[starts], Rows(arena.words, starts, ends).split()


def kept_until(entries: Sequence[bytes]) -> Ints:
    states = np.frombuffer(b"".join(entry[8 * STATE : 8 * BODY] for entry in entries), WORD)
    return (states >> _KEEP_SHIFT) * 1000


@step
def impression_key(batch: Batch, user: int, event: int) -> int:
    return mix(batch.user_keys[user], batch.impression_keys[event])


@step
def click_key(batch: Batch, user: int, event: int, article: int) -> int:
    """A click that names no impression repeats only one with the same article and time."""
    key = impression_key(batch, user, event)
    if batch.impression_keys[event] == NO_IMPRESSION:
        key = mix(key, batch.ts[event])
    return mix(key, article)


@step
def feature_count(state: int) -> int:
    return (state >> _FEATURES_SHIFT) & _COUNT_MASK


@step
def _size(state: int) -> int:
    return BODY + feature_count(state) + (state & _COUNT_MASK)


@step
def _keep(state: int) -> int:
    return (state >> _KEEP_SHIFT) * 1000


@step
def keep_of(arena: Arena, at: int) -> int:
    return _keep(arena.words[at + STATE])


@step
def next_body(arena: Arena) -> int:
    """Where the features of the next entry go."""
    return int(arena.cursors[_END]) + BODY


@step
def item_word(article: int, repeats: int, age: int, slow: float, fast: float) -> int:
    lifts = (round(slow * _LIFT_STEPS) + 128) << 8 | (round(fast * _LIFT_STEPS) + 128)
    return (article & ~_NOTES) | age << 18 | repeats << 16 | lifts


@step
def item_notes(word: int) -> tuple[int, int, float, float]:
    slow, fast = ((word >> 8) & 0xFF) - 128, (word & 0xFF) - 128
    return (word >> 16) & 3, (word >> 18) & 15, slow / _LIFT_STEPS, fast / _LIFT_STEPS


@step
def first_item(arena: Arena, impression: int) -> int:
    return impression + BODY + feature_count(arena.words[impression + STATE])


@step
def slot_in(arena: Arena, impression: int, article: int) -> int:
    words, first = arena.words, first_item(arena, impression)
    for slot in range(words[impression + STATE] & _COUNT_MASK):
        if (words[first + slot] ^ article) & ~_NOTES == 0:
            return slot
    return -1


@step
def _enter(arena: Arena, at: int) -> None:
    arena.lookup.slots[slot_of(arena.lookup, arena.words[at + KEY])] = at + 1


@step
def append(arena: Arena, key: int, ts: int, keep: int, features: int, items: int) -> int:
    words, at = arena.words, int(arena.cursors[_END])
    state = ((keep // 1000 + 1) << _KEEP_SHIFT) | (features << _FEATURES_SHIFT) | items
    words[at + KEY], words[at + TS], words[at + STATE] = key, ts, state
    arena.cursors[_END] += _size(state)
    _enter(arena, at)
    return at


@step
def _spill(arena: Arena, user_key: int, at: int) -> None:
    spill = arena.spills[arena.cursors[_SPILLS]]
    spill[0], spill[1], spill[2] = user_key, at, at + _size(arena.words[at + STATE])
    arena.cursors[_SPILLS] += 1


@step
def changed(arena: Arena, user_key: int, at: int) -> None:
    if at < arena.cursors[_FETCHED_END]:
        _spill(arena, user_key, at)


@kernel
def _index_fetched(arena: Arena, moment: Moment) -> None:
    at = 0
    while at < arena.cursors[_FETCHED_END]:
        state = arena.words[at + STATE]
        if _keep(state) >= moment.horizon:
            _enter(arena, at)
        at += _size(state)


@step
def is_waiting(profile: Profile, moment: Moment) -> bool:
    return bool(profile.head[0].waiting and profile.head[0].waiting_until >= moment.horizon)


@step
def any_expired(profile: Profile, moment: Moment) -> bool:
    at = 0
    while at < profile.counts[JOINS]:
        if _keep(profile.joins[at + STATE]) < moment.horizon:
            return True
        at += _size(profile.joins[at + STATE])
    return False


@kernel
def open_user(arena: Arena, profile: Profile, moment: Moment, hold: int) -> int:
    """Move the row's unexpired entries into the arena, and return where they start."""
    head, first, at = profile.head[0], int(arena.cursors[_END]), 0
    dropped = head.spilled_ts if head.spilled_from < moment.horizon else 0
    while at < profile.counts[JOINS]:
        size = _size(profile.joins[at + STATE])
        if _keep(profile.joins[at + STATE]) < moment.horizon:
            dropped = max(dropped, profile.joins[at + TS])
        else:
            copy_words(profile.joins, at, arena.words, arena.cursors[_END], size)
            _enter(arena, arena.cursors[_END])
            arena.cursors[_END] += size
        at += size
    head.forgotten = max(head.forgotten, min(dropped, moment.horizon - hold))
    return first


@kernel
def close_user(arena: Arena, profile: Profile, user_key: int, at: int) -> None:
    """Put the user's entries back in the row, and spill those that do not fit."""
    head, words, used = profile.head[0], arena.words, 0
    while at < arena.cursors[_END]:
        state = words[at + STATE]
        if used + _size(state) <= JOIN_WORDS:
            copy_words(words, at, profile.joins, used, _size(state))
            used += _size(state)
        else:
            _spill(arena, user_key, at)
            if not head.spilled_until or _keep(state) < head.spilled_from:
                head.spilled_from = _keep(state)
            head.spilled_ts = max(head.spilled_ts, words[at + TS])
            head.spilled_until = max(head.spilled_until, _keep(state))
        at += _size(state)
    profile.counts[JOINS] = used


@kernel
def wanted_spills(
    batch: Batch, rows: Rows, profile: Profile, moment: Moment, users: Ints, keys: Ints
) -> int:
    """List the spilled entries that the batch could meet, and return how many."""
    count = 0
    for user in range(len(rows.starts)):
        load(profile, rows.words, rows.starts[user])
        head = profile.head[0]
        if head.spilled_until < max(moment.horizon, 1):
            continue
        first = count
        for event in batch.by_user[batch.user_starts[user] : batch.user_starts[user + 1]]:
            keys[count] = impression_key(batch, user, event)
            count += 1
            if event >= batch.impressions or is_waiting(profile, moment):
                for item in range(batch.item_starts[event], batch.item_starts[event + 1]):
                    keys[count] = click_key(batch, user, event, batch.items[item])
                    count += 1
        for at in range(first, count):
            users[at] = batch.user_keys[user]
    return count
