"""Reading events: spellings, limits, and bytes of any kind."""

import gc
import json
import logging
import math
import random
import tracemalloc
from datetime import UTC, datetime

import numpy as np
import pytest

from banditstream import Totals, limits
from banditstream.events import read_event
from tests.support.events import T0, article, catalogue, click, ids, impression, started, user_event


def causes_of(recommender, events):
    problems = []
    recommender.ingest(events, lambda _, problem: problems.append(problem))
    return problems


@pytest.mark.parametrize(
    "ts",
    [
        T0,
        T0 // 1000,
        T0 / 1000,
        float(T0),
        str(T0),
        str(T0 // 1000),
        "2023-11-15T06:13:20+08:00",
        "2023-11-14T22:13:20Z",
        "2023-11-14 22:13:20.000z",
        np.int64(T0),
        datetime.fromtimestamp(T0 / 1000, UTC),
    ],
    ids=repr,
)
def test_spellings_of_one_instant(ts):
    assert read_event(click("u", "a") | {"ts": ts}).ts == T0


def test_five_spellings_are_four_ids():
    spellings = [7, "7", "007", 9007199254740993, "記事"]
    lines = [
        json.dumps(event).encode()
        for name in spellings
        for event in (article(name), click(name, "x"))
    ]
    recommender = started([])
    wanted = {"7", "007", "9007199254740993", "記事"}
    assert {made.user_id for made in recommender.ingest(lines)} == wanted
    assert set(ids(recommender.recommend(7))) == wanted


@pytest.mark.parametrize(
    "value", [1.7e9, math.nan, math.inf, -math.inf, "old", [1], 10**400], ids=lambda v: str(v)[:9]
)
@pytest.mark.parametrize("as_json", [True, False])
def test_a_feature_out_of_range_is_named_with_its_limit(value, as_json):
    recommender = started([], user_features=["age"], article_features=["age"])
    events = [
        impression("u", 1, ["a"], features={"age": value}),
        article("a", features={"age": value}),
    ]
    problems = causes_of(
        recommender, [json.dumps(e).encode() for e in events] if as_json else events
    )
    assert len(problems) == 2
    assert all("'age'" in str(problem) and "1,000,000" in str(problem) for problem in problems)
    assert recommender.totals() == Totals(rejected=2)


def test_an_unlisted_feature_is_reported_once(caplog):
    recommender = started(user_features=["age"])
    with caplog.at_level(logging.WARNING):
        for n in range(3):
            recommender.ingest([impression("u", n, [], features={"age": 1, "Age": math.nan})])
    assert [record.args[0] for record in caplog.records] == ["Age"]
    assert recommender.totals().impressions == 3


@pytest.mark.parametrize(
    ("event", "named"),
    [
        (impression("u", 1, range(limits.IMPRESSION_ITEMS + 1)), "<= 500"),
        (impression("u" * 257, 1, []), "<= 256"),
        (impression("u", 1, [10**300]), "1 to 256"),
        (impression("__default__", 1, []), "reserved"),
        (impression("u", 1, [], pad="x" * limits.RECORD_BYTES), "262,144"),
        (impression("u", 1, [], ts="2024-01-02T03:04:05"), "no offset"),
        (impression("u", 1, [], ts=T0 * 1000), "between 1970 and 9999"),
        (impression(True, 1, []), "user_id"),
        (article("a", *range(limits.ARTICLE_CATEGORIES + 1)), "<= 32"),
        (article("a", expires_at="soon"), "expires_at"),
        (user_event("u", merge_into="u"), "another user"),
        ({"type": "view"}, "view"),
        ({"user_id": "u"}, "type"),
        (b"[" * 100_000, "nested"),
        (b'{"type":"click","user_id":"\\ud800","article_id":"a","ts":1}', "surrogates"),
        (b"\xff\xfe", "UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_event_is_refused_by_name_and_the_rest_go_on(event, named):
    line = event if isinstance(event, bytes) else json.dumps(event).encode()
    recommender = started([])
    [problem] = causes_of(recommender, [line, b"", json.dumps(click("u", "a")).encode()])
    assert named in str(problem)
    assert recommender.totals() == Totals(organic_clicks=1, rejected=1)


def test_a_huge_record_is_refused_without_being_parsed():
    recommender, line = started(), b'{"type":"impression","items":[' + b"1," * 50_000_000 + b"1]}"
    tracemalloc.start()
    [problem] = causes_of(recommender, [line])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert problem.cause == "size" and peak < 1_000_000


ODD = [
    *(None, True, 0, -1, 1e308, -1e6, 1e6, 1e-40, math.nan, 2**63, 10**30, T0 * 100),
    *("", " ", "\0", "\ud800", "x" * 300, "²", "1e9", "u1", "c0-0"),
    *("9999-12-31T23:59:59-23:00", "0001-01-01T00:00:00+23:00"),
    *([], [[]], [None], ["c0-0"] * 500),
    *({}, {"age": {}}, {"age": 1e6}, {"age": -1e6, "size": 1e-30}),
]


def fuzzed(generator):
    user, name, at = (
        f"u{generator.randrange(50)}",
        f"c0-{generator.randrange(9)}",
        generator.randrange(10**7),
    )
    features = {"age": generator.random(), "size": generator.random()}
    event = generator.choice(
        [
            impression(user, at % 999, [name, "c1-1"], at, features=features),
            click(user, name, at % 999, at),
            article(
                name, "c0", at=at, features=features, expires_at=None, publish_at=None, pinned=False
            ),
            user_event(user, at, deleted=at % 50 == 0, merge_into=None),
        ]
    )
    for _ in range(generator.randrange(3)):
        event[generator.choice(list(event))] = generator.choice(ODD)
    if generator.random() < 0.2:
        return event
    line = bytearray(json.dumps(event).encode())
    for _ in range(generator.choice([0, 0, 1, 3])):
        start = generator.randrange(len(line))
        line[start : start + generator.randrange(3)] = generator.randbytes(generator.randrange(3))
    return bytes(line)


def test_no_record_stops_the_engine_or_poisons_a_model():
    generator = random.Random(0)
    features = {"user_features": ["age", "age=1"], "article_features": ["size"]}
    recommender = started(
        catalogue(), variants=["blend", "thompson", "linucb", "linucb-hybrid"], **features
    )
    for _ in range(200):
        lists = recommender.ingest([fuzzed(generator) for _ in range(500)])
        assert all(math.isfinite(item.score) for made in lists for item in made.items)
    totals = recommender.totals()
    assert 30_000 < totals.rejected < 80_000 and totals.impressions > 1000 and totals.clicks > 10
    assert np.isfinite(recommender.site.ledger.articles.values).all()
    assert all(len(recommender.recommend(f"new{n}").items) == 10 for n in range(20))


@pytest.mark.parametrize("running", [True, False])
def test_the_garbage_collector_is_left_as_it_was(running, request):
    request.addfinalizer(gc.enable)
    recommender, seen = started(), []
    (gc.enable if running else gc.disable)()
    recommender.ingest([b"{", click("u", "c0-0")], lambda *_: seen.append(gc.isenabled()))
    assert [*seen, gc.isenabled()] == [running, running]
