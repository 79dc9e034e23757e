import gzip
import io
import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from banditstream import limits
from banditstream.errors import BadEvent, UserError
from banditstream.events import Article, Click, Impression, User, read_event
from banditstream.files import encode_event, event_writer, read_batches, read_lines
from banditstream.settings import load_settings

TS = 1_735_689_600_000
EVENTS = [
    Article("記事", TS, ["sport"], {"buzz": 0.0}, expires_at=TS + 10**7),
    Article("b", TS, ["sport"]),
    Impression("u1", TS + 1, "i1", ["記事", "b"]),
    Click("u1", TS + 2, "b", "i1"),
    User("u2", TS + 3, deleted=True),
]
LINES = b"".join(map(encode_event, EVENTS))


def replay(*arguments, stdin=b"", stdout=subprocess.PIPE):
    command = [sys.executable, "-m", "banditstream", "replay", *map(str, arguments)]
    return subprocess.run(command, input=stdin, stdout=stdout, stderr=subprocess.PIPE, check=False)


@pytest.mark.parametrize("name", ["events.jsonl", "events.jsonl.gz", "EVENTS.JSONL.GZ"])
def test_written_events_are_read_back(tmp_path, name):
    with event_writer(tmp_path / name) as write:
        write(EVENTS[:2])
        write(EVENTS[2:])
    read = [read_event(record) for _, record in read_lines(tmp_path / name)]
    assert b"".join(map(encode_event, read)) == LINES
    assert (read[0].article_id, read[0].features, read[4].deleted) == ("記事", {"buzz": 0.0}, True)


def test_blank_lines_are_skipped_and_still_numbered(monkeypatch):
    content = b'\xef\xbb\xbf{"a":1}\r\n\r\n  \n {"b":2} \n{"c":3}'
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert list(read_lines("-")) == [(1, b'{"a":1}'), (4, b'{"b":2}'), (5, b'{"c":3}')]


@pytest.mark.parametrize("filler", [b"x", b" "])
def test_an_endless_line_is_refused_in_bounded_memory(tmp_path, filler):
    path = tmp_path / "long.gz"
    path.write_bytes(gzip.compress(LINES.split(b"\n")[0] + filler * 30_000_000 + b"x\nnext\n", 1))
    tracemalloc.start()
    (_, long), following = read_lines(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 16 * limits.RECORD_BYTES
    assert following == (2, b"next")
    with pytest.raises(BadEvent) as refusal:
        read_event(long)
    assert refusal.value.cause == "size"


@pytest.mark.parametrize("excess", range(-1, 8))
def test_lines_near_the_limit_do_not_swallow_the_next(tmp_path, excess):
    path = tmp_path / "edge.jsonl"
    path.write_bytes(b"x" * (limits.RECORD_BYTES + excess) + b"\r\nnext\n")
    (_, first), second = read_lines(path)
    assert (len(first) > limits.RECORD_BYTES) == (excess > 0)
    assert second == (2, b"next")


def test_batches_are_bounded_in_records_and_in_bytes(tmp_path):
    path = tmp_path / "events.jsonl"
    path.write_bytes(b"a\n\nb\nc\n")
    assert list(read_batches(path, 2)) == [([1, 3], [b"a", b"b"]), ([4], [b"c"])]
    path.write_bytes((b"x" * limits.RECORD_BYTES + b"\n") * 70)
    assert [len(records) for _, records in read_batches(path, 2000)] == [64, 6]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (LINES, "Not a gzipped"),
        (gzip.compress(LINES)[:-20], "ended before"),
    ],
    ids=["missing", "plain", "cut short"],
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, content, cause):
    path = tmp_path / "events.gz"
    if content:
        path.write_bytes(content)
    with pytest.raises(UserError, match=f"events.gz: .*{cause}"):
        list(read_lines(path))


def test_an_unwritable_file_is_named(tmp_path):
    with pytest.raises(UserError, match="cannot write"), event_writer(tmp_path / "no" / "x.jsonl"):
        pass


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ('{"type": "user", "user_id": "é", "ts": 5}'.encode("utf-16"), "not UTF-8"),
        ('{"type": "user", "user_id": "é", "ts": 5}'.encode("cp1252"), "not UTF-8"),
        (b'{"ts": 5}\r{"ts": 6}', "not one whole JSON object: Extra data at character 11"),
        (b"[", "not one whole JSON object"),
    ],
)
def test_a_file_saved_another_way_is_refused_with_the_cause(record, message):
    with pytest.raises(BadEvent, match=message):
        read_event(record)


def test_a_settings_file_may_spell_a_name_loosely_but_only_once(tmp_path):
    path = tmp_path / "settings.toml"
    path.write_bytes(b"\xef\xbb\xbfTop-K = 3\r\n")
    assert load_settings({}, path).top_k == 3
    path.write_bytes(b"top-k = 3\ntop_k = 4\n")
    with pytest.raises(UserError, match="sets top_k twice"):
        load_settings({}, path)


def test_replay_reports_bad_lines_and_counts_the_rest():
    content = b"\nnonsense\n" + LINES + b'{"type": "click", "ts": 5}\n'
    result = replay("-", "--totals", "--batch", 2, stdin=content)
    totals = json.loads(result.stdout)
    assert [totals[name] for name in ("impressions", "views", "clicks", "rejected")] == [1, 2, 1, 2]
    assert b"line 2: rejected (json)" in result.stderr
    assert b"line 8: rejected (schema)" in result.stderr
    assert result.returncode == 0


def test_output_that_cannot_be_written_ends_a_command_with_the_cause():
    with Path(os.devnull).open("rb") as read_only:
        ended = replay("-", stdin=LINES, stdout=read_only)
    assert ended.returncode
    assert b"banditstream: [Errno 9] Bad file descriptor" in ended.stderr
    assert b"Traceback" not in ended.stderr


def test_replay_prints_lists_without_the_clicked_article(tmp_path):
    path = tmp_path / "events.jsonl.gz"
    path.write_bytes(gzip.compress(LINES))
    lists = {row["user_id"]: row for row in map(json.loads, replay(path).stdout.splitlines())}
    assert [item["article_id"] for item in lists["u1"]["items"]] == ["記事"]
