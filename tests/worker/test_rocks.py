import random

import pytest

from banditstream.worker.rocks import Bookmark, DamagedStore, RocksStore, write_draft


def load(store, keys, values, bookmark):
    write_draft(store.path / "draft", keys, values, bookmark)
    store.load(store.path / "draft")


def filled(path):
    store = RocksStore(path)
    load(store, [b"u1", b"u3", b"v"], [b"one", b"three", b"other"], Bookmark(["id"], {"log": 3}))
    return store


def test_reads_see_staged_changes_over_stored_and_loaded_rows(tmp_path):
    store = filled(tmp_path)
    load(store, [b"u1", b"u4", b"u5"], [None, b"four", b"five"], Bookmark(["id"], {"log": 6}))
    store.put([(b"u2", b"two"), (b"u4", None)])
    assert store.get([b"u1", b"u2", b"u3", b"u4"]) == [None, b"two", b"three", None]
    assert [key for chunk in store.scan(b"u", 1) for key, _ in chunk] == [b"u2", b"u3", b"u5"]
    assert store.bookmark().offsets == {"log": 6}


@pytest.mark.parametrize("records", [0, 1, 40, 3000])
def test_of_loaded_records_the_last_for_each_key_stands(tmp_path, records):
    generator, store = random.Random(records), RocksStore(tmp_path)
    tails = (generator.choices(b"\0 a\xff", k=generator.randrange(5)) for _ in range(records))
    keys = [b"u" + bytes(tail) for tail in tails]
    values = [generator.choice([None, b"%d" % at]) for at in range(records)]
    load(store, keys, values, Bookmark(["id"]))
    last = dict(zip(keys, values, strict=True))
    rows = [row for chunk in store.scan(b"u", 100) for row in chunk]
    assert rows == sorted((key, value) for key, value in last.items() if value)


def test_the_files_always_hold_the_rows_as_of_their_bookmark(tmp_path):
    generator, store, history = random.Random(0), RocksStore(tmp_path), [{}]
    keys = [b"u%d" % number for number in range(300)]
    for commit in range(1, 120):
        values = [None, generator.randbytes(20_000)]
        changes = {key: generator.choice(values) for key in generator.sample(keys, 20)}
        store.put(changes.items())
        store.settle(Bookmark(["id"], {"log": commit}))
        history.append(history[-1] | changes)
        assert store.get(keys) == list(map(history[-1].get, keys))
        written = store.bookmark().offsets["log"] if store.bookmark() else 0
        assert store._db.get(keys) == list(map(history[written].get, keys))
    assert 100 < written < commit
    store.put([(b"u0", b"never committed")])
    store.close()
    assert RocksStore(tmp_path).get(keys) == list(map(history[-1].get, keys))


def test_a_scan_sees_rows_that_are_committed_and_not_yet_written(tmp_path):
    store = filled(tmp_path)
    store.put([(b"u1", None), (b"u2", b"two")])
    store.settle(Bookmark(["id"], {"log": 5}))
    assert list(store.scan(b"u", 9)) == [[(b"u2", b"two"), (b"u3", b"three")]]


def test_a_reopened_store_keeps_its_rows_and_its_filter(tmp_path):
    filled(tmp_path).close()
    store = RocksStore(tmp_path)
    assert store.get([b"u3"]) == [b"three"]
    assert "filter_policy=bloomfilter" in max(tmp_path.glob("OPTIONS-*")).read_text()


def test_a_manifest_on_which_rocksdb_spins_is_reported_as_damage(tmp_path):
    filled(tmp_path).close()
    [manifest] = tmp_path.glob("MANIFEST-*")
    # A record of a type that only recycled logs have.
    manifest.write_bytes(manifest.read_bytes() + bytes.fromhex("3f0ba70818850b") + b"x" * 64)
    with pytest.raises(DamagedStore):
        RocksStore(tmp_path)
