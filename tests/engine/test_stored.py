"""State that is stored, and opened again by another process, release or configuration."""

import base64
import gzip
import json
import random
from pathlib import Path

import msgspec
import numpy as np
import pytest

from banditstream.engine import census
from banditstream.engine.article_sums import Layout
from banditstream.engine.keys import keys_of
from banditstream.engine.ledger import Ledger
from banditstream.engine.segments import SegmentWriter
from banditstream.engine.sharing import SharedLedger
from banditstream.engine.store import (
    ARTICLE,
    CENSUS,
    FORMAT,
    JOIN,
    LESSON,
    POSITION,
    USER,
    MemoryStore,
)
from banditstream.engine.tables import Table
from banditstream.errors import UserError
from banditstream.events import Recommendation
from tests.support.driver import Driver
from tests.support.events import (
    MINUTE,
    T0,
    article,
    catalogue,
    category_counts,
    click,
    explained,
    ids,
    impression,
    user_event,
    views_and_clicks,
)

BOTH = {"variants": ["blend", "linucb"], "user_features": ["age", "height"]}
WALL = T0 + 10 * MINUTE
read_list = msgspec.json.Decoder(Recommendation).decode


def batches():
    generator, names = random.Random(0), [entry["article_id"] for entry in catalogue()]
    for batch in range(12):
        events = []
        for n in range(batch * 60, batch * 60 + 60):
            user = generator.choice([7, "007", 9007199254740993, "記事", *range(20)])
            items, features = generator.sample(names, 3), {"age": n % 50, "height": n % 7}
            events.append(impression(user, n, items, n, features=features))
            events.append(click(user, items[0], n + generator.choice([0, 0, 70]), n))
        yield events, WALL + 300 * batch


@pytest.mark.parametrize("restart_after", [1, 3, 6, 9])
def test_a_restart_gives_the_state_of_an_uninterrupted_run(restart_after):
    steady, restarted = Driver(catalogue(), **BOTH), Driver(catalogue(), **BOTH)
    for number, (events, wall) in enumerate(batches()):
        if number == restart_after:
            restarted = Driver(catalogue(), restarted.store.rows, **BOTH)
        ours, theirs = (driver.commit(events, wall).lists for driver in (restarted, steady))
        assert {u: ours[u] for u in ours if u[0] != "_"} == {
            u: theirs[u] for u in theirs if u[0] != "_"
        }
    for driver in steady, restarted:
        driver.commit([], wall + MINUTE)
    for prefix in USER, JOIN:
        assert list(restarted.store.scan(prefix, 9999)) == list(steady.store.scan(prefix, 9999))
    for name in "articles", "census":
        ours, theirs = getattr(restarted.ledger, name), getattr(steady.ledger, name)
        assert np.array_equal(ours.get(theirs.index.keys), theirs.values)
    assert restarted.task.offsets == steady.task.offsets
    assert np.array_equal(restarted.ledger.evidence, steady.ledger.evidence)
    assert restarted.ledger.totals() == steady.ledger.totals()
    assert restarted.ledger.totals().impressions == 720


def test_a_journal_entry_larger_than_a_record_is_replayed():
    driver = Driver(catalogue())
    driver.commit([], WALL)
    driver.commit([impression(n, 1, [f"c0-{n % 20}"] * 30) for n in range(3000)], WALL + 1)
    assert sum(key.startswith(LESSON) for key in driver.store.rows) > 1
    assert max(map(len, driver.store.rows.values())) < 1_000_000
    assert views_and_clicks(Driver(catalogue(), driver.store.rows).ledger, "c0-3") == (4500, 0)


@pytest.mark.parametrize("features", [["height"], ["new", "height", "age"]])
def test_changed_features_and_a_new_category_keep_what_was_learned(features):
    changed = BOTH | {"user_features": features}
    old, native = Driver(catalogue(), **BOTH), Driver(catalogue(), **changed)
    for events, wall in batches():
        old.commit(events, wall)
        native.commit(events, wall)
    assert any(key.startswith(LESSON) for key in old.store.rows)
    opened = Driver([article("first", "new"), *catalogue()], old.store.rows, **changed)
    keys, plain = native.ledger.articles.index.keys, native.ledger.layout.plain_columns
    assert opened.ledger.articles.get(keys)[:, plain] == pytest.approx(
        native.ledger.articles.get(keys)[:, plain]
    )
    assert explained(opened, "記事")["features"] == explained(native, "記事")["features"]
    assert category_counts(opened, "007") == category_counts(old, "007")


def test_a_switch_of_policy_starts_from_what_was_learned():
    old = Driver(catalogue())
    old.commit(
        [e for n in range(50) for e in (impression(n, 1, ["c2-2"]), click(n, "c2-2", 1))], WALL
    )
    switched = Driver(catalogue(), old.store.rows, policy="linucb")
    switched.share()
    assert (
        ids(read_list(switched.commit([impression("new", 1, [])], WALL).lists["new"]))[0] == "c2-2"
    )


@pytest.mark.parametrize("prefix", [USER, ARTICLE, LESSON, POSITION])
@pytest.mark.parametrize(
    ("first", "cause"), [(FORMAT + 1, "a newer banditstream wrote"), (ord("{"), "no worker wrote")]
)
def test_a_newer_or_foreign_format_is_refused(prefix, first, cause):
    driver = Driver(catalogue(), **BOTH)
    for events, wall in batches():
        driver.commit(events, wall)
    rows = {
        k: bytes([first]) + v[1:] if k[:1] == prefix else v for k, v in driver.store.rows.items()
    }
    with pytest.raises(UserError, match=cause):
        Driver(catalogue(), rows, **BOTH).commit([click(7, "c0-0")], wall)


def version_1_history(driver):
    """What the fixture was made from. It leaves a row of every kind."""
    features = {"age": 30, "height": 2}
    first = [impression("ann", n, ["c0-0", "c1-0"], n, features=features) for n in range(40)]
    first += [click("ann", "c0-0", 0, 50), click("bob", "c2-0", "later", 60), click("anon", "c3-0")]
    first += [user_event("gone", 70, deleted=True), user_event("anon", 80, merge_into="ann")]
    driver.commit(first, WALL)
    driver.commit([impression("cy", 1, ["c1-0"], 90), click("cy", "c1-0", 1, 95)], WALL + 1)


def test_version_1_state_opens_whole():
    # Never write this file again: it stands for what users have stored.
    pairs = json.loads(gzip.decompress((Path(__file__).parent / "format-1.json.gz").read_bytes()))
    rows = {base64.b64decode(key): base64.b64decode(value) for key, value in pairs}
    assert {key[:1] for key in rows} == {bytes([kind]) for kind in b"uegjlpacs"}
    driver = Driver(catalogue(), rows, **BOTH)
    driver.share()
    assert driver.shared.total.totals().impressions == 40
    assert driver.task.offsets["impressions"] == 41
    assert views_and_clicks(driver.ledger, "c1-0") == (41, 1)
    plain = driver.ledger.articles.get(keys_of(["c0-0"]))[0, driver.ledger.layout.plain_columns]
    assert np.array_equal(plain, [36_000, 2400, 160, 1200, 80, 40, 30, 2, 1])
    assert explained(driver, "ann")["features"] == {"age": 30, "height": 2}
    assert category_counts(driver, "ann")["c1"]["views"] == pytest.approx(40)

    later = [impression("ann", 0, ["c0-0"]), click("ann", "c1-0", 39, 100), click("gone", "c0-0")]
    later += [impression("bob", "later", ["c2-0"]), click("anon", "c4-0", at=1)]
    writes = driver.commit(later, WALL + 2)
    totals = driver.ledger.totals()
    assert (totals.impressions, totals.clicks, totals.duplicates, totals.erased) == (42, 4, 1, 1)
    assert (
        "c0-0" not in ids(read_list(writes.lists["ann"]))
        and len(list(writes.sorter.parcels())) == 1
    )


def test_readers_follow_segments_snapshots_and_dropped_rows():
    generator, store = np.random.default_rng(0), MemoryStore()
    table, shared = Table(census.WIDTH), SharedLedger(Ledger(Layout((), True, False), 1.0))
    writer = SegmentWriter(store, CENSUS, table, None)
    for round_ in range(60):
        keys = np.unique(generator.integers(30_000, size=generator.choice([0, 5, 20_000])))
        table.add(keys, np.ones((len(keys), census.WIDTH)))
        if round_ % 20 == 19:
            table.remove(table.index.keys % 2 >= round_ % 3 % 2)
            writer.rows_dropped = True
        before = dict(store.rows)
        writer.write()
        for key, value in sorted(store.rows.items()):
            if value is not before.get(key):
                shared.update(0, key, value)
        reopened = Table(census.WIDTH)
        SegmentWriter(store, CENSUS, reopened, None)
        for copy in reopened, shared.total.census:
            assert copy.index.count == table.index.count
            assert np.array_equal(copy.get(table.index.keys), table.values)
        assert sum(map(len, store.rows.values())) <= 2.1 * 56 * table.index.count + 1000


def test_a_partition_that_has_seen_no_events_vouches_for_no_time():
    driver, today = Driver(catalogue()), WALL + 100 * 24 * 60 * MINUTE
    noted = driver.task.event_time(today)
    driver.commit([impression(user, 1, ["c0-0"]) for user in range(20)], today)
    driver.shard.clock.release(noted)
    driver.commit([click(user, "c0-0", 1) for user in range(20)], today)
    assert driver.ledger.totals().clicks == 20
