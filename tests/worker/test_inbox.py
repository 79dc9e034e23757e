"""The order in which a busy partition takes its records, and what a restart makes of it."""

import random
from collections import defaultdict

import pytest

from banditstream import Settings
from banditstream.engine.store import decode, encode
from banditstream.engine.stored import Position
from banditstream.kafka.topics import Topics
from banditstream.worker.inbox import Inbox
from banditstream.worker.progress import advance
from banditstream.worker.records import Record
from banditstream.worker.waiting import LONGEST_SPAN, LONGEST_WAIT, WaitingRoom

TOPICS, INTERVAL = Topics(Settings()), Settings().commit_interval
IDLE, BUSY = 0.0, 1.0  # Seconds waited for a turn.


def record(offset, key, topic="impressions"):
    return Record(topic, 0, offset, 1, key, b"", ())


def one_each(count):
    return [record(offset, b"u%d" % offset) for offset in range(count)]


def inbox_with(impressions, commit_interval=INTERVAL):
    inbox = Inbox(TOPICS, dict.fromkeys(TOPICS.sources, 0), commit_interval)
    inbox.put("impressions", 0, impressions, len(impressions))
    return inbox


def test_nothing_is_put_off_when_idle_in_a_small_batch_on_a_backlog_or_at_the_close():
    few, many, behind = one_each(400), one_each(5000), inbox_with(one_each(400))
    behind.ends["impressions"] = 100_000
    assert inbox_with(few).take(IDLE, False) == {"impressions": (few, 400)}
    assert inbox_with(few[:80]).take(BUSY, False) == {"impressions": (few[:80], 80)}
    assert inbox_with(many).take(BUSY, False) == {"impressions": (many, 5000)}
    assert behind.take(BUSY, False) == {"impressions": (few, 400)}
    closing = inbox_with(few)
    first, _ = closing.take(BUSY, False)["impressions"]
    rest, end = closing.take(BUSY, True)["impressions"]
    assert first
    assert rest
    assert (sorted(first + rest, key=lambda r: r.offset), end) == (few, 400)


def test_a_long_commit_interval_is_not_taken_for_overload():
    records = one_each(3000)
    assert inbox_with(records, 1.0).take(BUSY, False) == {"impressions": (records, 3000)}


def test_after_a_stall_those_that_wait_leave_by_degrees():
    records = one_each(8000)
    inbox = inbox_with(records[:3000])
    inbox.take(BUSY, False)
    waiting = len(inbox.waiting)
    inbox.put("impressions", 3000, records[3000:], 8000)
    inbox.take(BUSY, False)
    assert 0.8 * waiting < len(inbox.waiting) < waiting


@pytest.mark.parametrize("topic", ["clicks", "users"])
def test_other_events_overtake_all_impressions_but_their_own_users(topic):
    impressions = [record(offset, b"u%d" % (offset % 500)) for offset in range(1000)]
    inbox, urgent = inbox_with(impressions), record(0, b"u400", topic)
    inbox.put(topic, 0, [urgent], 1)
    taken = inbox.take(BUSY, False)
    assert taken[topic] == ([urgent], 1)
    records, end = taken["impressions"]
    assert {0, 400, 500, 900} <= {r.offset for r in records}
    assert 0 < end < len(records) < 250


def test_impressions_wait_only_so_long_and_so_far_back():
    room, records = WaitingRoom(), [record(n, b"u%d" % n) for n in (0, 1, 5)]
    room.add(records[:1], now=0.0)
    room.add(records[1:], now=1.0)
    assert room.take([], 0, 6, LONGEST_WAIT - 0.5) == ([], 0)
    assert room.take([], 0, 6, LONGEST_WAIT + 0.5) == (records[:1], 1)
    assert room.take([], 0, LONGEST_SPAN + 2, 2.0) == (records[1:2], 5)
    assert room.take([], 0, 10**9, 2.0) == (records[2:], 10**9)
    assert not room


def test_the_lag_leaves_out_what_was_counted_out_of_turn():
    position = Position(1, "murmur2", {"impressions": 10})
    advance(position, "impressions", [record(n, None) for n in (10, 11, 14, 30)], 12)
    assert [position.uncounted("impressions", end) for end in (5, 13, 15, 40)] == [0, 1, 2, 26]


@pytest.mark.parametrize("seed", range(8))
def test_through_crashes_each_record_counts_once_and_in_its_users_order(seed):
    draw, logs = random.Random(seed), {}
    keys = [None, *(b"u%d" % number for number in range(3000))]
    for topic, count in ("impressions", 4000), ("clicks", 400):
        offset, logs[topic] = 0, []
        for _ in range(count):  # Gaps stand for markers and aborted records.
            offset += draw.choices([1, 2, 300, 10**9], [900, 90, 3, 0.3])[0]
            logs[topic].append(record(offset, draw.choice(keys), topic))
    saved = encode(Position(1, "murmur2", dict.fromkeys(TOPICS.sources, 0)))
    counted, crashes_ahead = defaultdict(list), 0

    for _ in range(100):
        if sum(map(len, counted.values())) >= 4400:
            break
        position = decode(saved, Position)
        inbox = Inbox(TOPICS, position.offsets, INTERVAL)
        crashes_ahead += bool(position.ahead)
        for _ in range(draw.randrange(1, 6)):
            for topic, log in logs.items():
                start, most = inbox.received[topic], draw.randrange(len(log) // 6)
                if fetched := [r for r in log if r.offset >= start][:most]:
                    inbox.put(topic, start, fetched, fetched[-1].offset + 1)
            taken = inbox.take(draw.choices([BUSY, 0.029, IDLE], [20, 5, 1])[0], False)
            for topic, (records, end) in taken.items():
                for fresh in advance(position, topic, records, end):
                    counted[topic, fresh.key].append(fresh)
            saved = encode(position)
            assert len(saved) < LONGEST_SPAN // 8 + 400

    expected = defaultdict(list)
    for entry in logs["impressions"] + logs["clicks"]:
        expected[entry.topic, entry.key].append(entry)
    assert counted == expected
    assert crashes_ahead
