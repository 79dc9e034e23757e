"""A user's rows through restores, wild clocks, erasure, merging and expiry."""

import shutil
import signal

import pytest

from banditstream.engine.article_sums import Layout
from banditstream.engine.profile import CATEGORIES, JOINS, opened
from banditstream.engine.store import ERASED, JOIN, USER
from banditstream.kafka.partitioning import partition_of
from tests.chaos.launcher import trap_file, with_traps
from tests.support.audit import article_totals
from tests.support.scenes import article, click, counts, items_of, now, order, view
from tests.support.workers import eventually

DAY = 86_400_000
LAYOUT = Layout((), weighted=True, plain=False)


def keys(deployment, prefix: bytes) -> set[bytes]:
    table = deployment.table(deployment.topics.changelog)
    return {key for key in table if key.startswith(prefix)}


def row_of(deployment, user: str):
    return opened(deployment.table(deployment.topics.changelog)[USER + user.encode()])


def started(deployment, *articles: dict, **settings):
    deployment.create_topics()
    deployment.send(articles)
    return deployment.start_ready(**settings)[0]


def test_odd_ids_are_the_same_after_a_restore(deploy):
    deployment = deploy()
    ids, names = [7, "7", "007", 9007199254740993, "記事"], {"7", "007", "9007199254740993", "記事"}
    worker = started(deployment, *map(article, ids))
    deployment.send([view(each, each, name=each) for each in ids])
    assert counts(deployment.drain()) == {"impressions": 4, "views": 4, "duplicates": 1}
    assert worker.stop() == 0
    shutil.rmtree(worker.directory)
    deployment.start_ready()
    deployment.send([click(name, name, name) for name in names])
    assert deployment.drain()["clicks"] == 4
    lists = deployment.lists()
    assert lists.keys() == names | {"__default__"}
    assert all(set(items_of(lists[name])) == names - {name} for name in names)


def test_an_event_from_decades_ahead_expires_nothing_of_the_others(deploy):
    deployment = deploy(partitions=1, user_retention="10m")  # A walk waits 1/64 of it.
    started(deployment, article("a", "c", expires_at=now() + DAY), article("b", "c"))
    users = [f"u{n}" for n in range(20)]
    wild, old = view("wild", "a", ts=now() + 15_000 * DAY), view("old", "a", ts=now() - DAY)
    deployment.send([old, *(view(user, "a", name="i") for user in users), wild])
    assert deployment.drain()["impressions"] == 22
    eventually(lambda: USER + b"old" not in keys(deployment, USER), "expiry to run")
    deployment.send([click(user, "a", "i") for user in users] + [view("new")])
    assert counts(deployment.drain()) == {"impressions": 23, "views": 22, "clicks": 20}
    assert row_of(deployment, "u0").categories[0]["views"] == pytest.approx(1, abs=0.01)
    assert set(items_of(deployment.lists()["new"])) == {"a", "b"}


def test_erasure_leaves_tombstones_and_older_events_stay_out_after_a_restore(deploy):
    deployment = deploy()
    worker, earlier = started(deployment, article("a", "c")), now() - 1000
    deployment.send([view("erased-user", "a", ts=earlier) for _ in range(200)] + [view("kept")])
    deployment.drain()
    assert keys(deployment, JOIN) and "erased-user" in deployment.lists()

    deployment.send([order("erased-user", deleted=True)], keyed=False)
    deployment.drain()
    assert worker.stop() == 0
    shutil.rmtree(worker.directory)
    deployment.start_ready()
    deployment.send([view("erased-user", "a", ts=earlier), click("erased-user", "a", ts=earlier)])
    assert deployment.drain()["erased"] == 2
    assert keys(deployment, USER) == {USER + b"kept"} and not keys(deployment, JOIN)
    assert len(keys(deployment, ERASED)) == 1
    assert deployment.lists().keys() == {"kept", "__default__"}
    for topic in deployment.topics.changelog, deployment.topics.statistics:
        assert not any(b"erased-user" in k + v for k, v in deployment.table(topic).items())


@pytest.mark.parametrize("step", ["after-sending", "after-commit"])
def test_a_merge_across_partitions_happens_once_through_a_crash_and_a_repeat(deploy, step):
    deployment = deploy(session_timeout=4, slow_half_life="3650d")
    account = next(
        name
        for name in "abcdefgh"
        if partition_of(name, "crc32", 4) != partition_of("v", "crc32", 4)
    )
    worker = started(deployment, article("x", "c"), article("y", "c"))
    deployment.send([view("v", "x"), view("v", "x"), click("v", "x"), view(account, "y")])
    deployment.drain()
    assert worker.stop() == 0
    deployment.send([merge := order("v", merge_into=account)])
    trap_file(deployment.directory / "doomed", step).write_text(str(signal.SIGKILL.value))
    assert deployment.start("doomed", with_traps).process.wait(120) == -signal.SIGKILL
    deployment.send([merge])
    deployment.start_ready(2)
    deployment.drain()
    merged = row_of(deployment, account).categories[0]
    assert (merged["views"], merged["clicks"]) == pytest.approx((3, 1), abs=0.01)
    assert row_of(deployment, "v").counts[CATEGORIES] == 0
    assert items_of(deployment.lists()[account]) == ["y"]


def test_joins_idle_users_and_retired_articles_leave_the_changelogs(deploy):
    deployment = deploy(partitions=1, user_retention="2d", article_retention="2d")
    # Half a day inside the retention as of yesterday, and half a day past it today.
    long_ago, yesterday = now() - 5 * DAY // 2, now() - DAY
    started(deployment, article("live"), article("retired", ts=long_ago, deleted=True))
    deployment.send([view(f"idle{n}", "retired", "unknown", ts=long_ago) for n in range(50)])
    deployment.drain()
    deployment.send([view("heavy", "live", ts=yesterday) for _ in range(200)])
    deployment.send([view(f"recent{n}", "live", ts=yesterday) for n in range(20)])
    deployment.drain()
    assert len(keys(deployment, USER)) == 71 and keys(deployment, JOIN)
    assert len(article_totals(deployment, LAYOUT)) == 3

    deployment.send([view(f"present{n}", "live") for n in range(20)])
    eventually(lambda: len(keys(deployment, USER)) == 41 and not keys(deployment, JOIN), pause=0.5)
    deployment.drain()
    assert row_of(deployment, "recent0").counts[JOINS] == 0
    assert row_of(deployment, "present0").counts[JOINS] > 0
    eventually(lambda: len(article_totals(deployment, LAYOUT)) == 1)
    assert not [user for user in deployment.lists() if user.startswith("idle")]
