"""A worker on a secured broker, with the rights that docs/security.md lists and no others."""

import re
import time
import uuid
from pathlib import Path

import pytest

from tests.support.forked import ForkedDeployment
from tests.support.workers import Deployment, eventually

GUIDE = Path(__file__).parents[2] / "docs/security.md"
TOKEN = "a-token-for-this-test"


@pytest.fixture
def site(secured_kafka, tmp_path):
    # A group apart from the topics' prefix, or the right to its own topics would cover them all.
    with ForkedDeployment(secured_kafka.address, tmp_path, group=uuid.uuid4().hex) as site:
        yield site


def grant_documented_rights(kafka, site: Deployment, without: str | None = None) -> None:
    row = r"^\| (Topic|Group|Transactional id) \| (.+) \| (.+) \|$"
    for resource, names, operations in re.findall(row, GUIDE.read_text(), re.MULTILINE):
        for name in re.findall("`(.+?)`", names) if resource != without else []:
            topic = site.given.get(f"{name.replace('-', '_')}_topic")
            kafka.allow(
                "worker",
                resource.upper().replace(" ", "_"),
                topic or name.replace("banditstream", site.settings.group),
                operations.replace("Configs", "_Configs").upper().split(", "),
            )


def visits(users: range) -> list[dict]:
    events, now = [], int(time.time() * 1000)
    for number in users:
        visit = {"user_id": f"u{number}", "impression_id": f"i{number}", "ts": now}
        events.append(visit | {"type": "impression", "items": ["a0", "a1"]})
        events.append(visit | {"type": "click", "article_id": "a0"})
    return events


@pytest.mark.parametrize("way", ["PLAIN", "SCRAM-SHA-512", "mutual TLS"])
def test_events_become_lists_and_survive_a_restore(secured_kafka, site, way):
    grant_documented_rights(secured_kafka, site)
    mutual = way == "mutual TLS"
    given = secured_kafka.mutual_tls("worker") if mutual else secured_kafka.sasl_ssl(way, "worker")
    given |= {"log_level": "DEBUG", "token": TOKEN}

    first = site.start(**given).wait_ready()
    site.send({"type": "article", "article_id": f"a{n}", "ts": time.time()} for n in range(3))
    eventually(lambda: first.metrics()["banditstream_live_articles"] == 3, "the articles")
    site.send(visits(range(20)), keyed=False)
    site.send([{"type": "click", "user_id": "names no article"}])
    site.drain()
    assert first.stop() == 0

    second = site.start(**given).wait_ready()  # On an empty directory.
    site.send(visits(range(20, 40)))
    totals = site.drain()
    assert (totals["impressions"], totals["clicks"], totals["rejected"]) == (40, 40, 1)
    lists = site.lists()
    for user in ("u0", "u39"):
        assert {item["article_id"] for item in lists[user]["items"]} == {"a1", "a2"}
    assert site.records(site.topics.forwarded)
    assert len(site.records(site.topics.dead_letters)) == 1

    pages = [second.get(path) for path in ("/v1/overview", "/metrics", "/v1/users/u0")]
    assert [status for status, _ in pages] == [200] * 3
    shown = first.log() + second.log() + str(pages)
    assert "authorization failed" not in shown.lower()
    for secret in (secured_kafka.password, secured_kafka.key_password, TOKEN):
        assert secret not in shown


def test_a_wrong_password_ends_a_worker_with_one_clear_line(secured_kafka, site):
    worker = site.start(**secured_kafka.sasl_ssl("SCRAM-SHA-256"), sasl_password="hunter2")
    assert worker.process.wait() == 1
    (line,) = worker.log().splitlines()
    assert "the broker refused the user tester" in line
    assert "hunter2" not in line


@pytest.mark.parametrize("resource", ["Topic", "Group", "Transactional id"])
def test_a_missing_right_ends_a_worker_with_its_cause(secured_kafka, site, resource):
    grant_documented_rights(secured_kafka, site, without=resource)
    worker = site.start(**secured_kafka.sasl_ssl(user="worker"))
    eventually(lambda: worker.process.poll() is not None, "the worker to give up")
    assert worker.process.poll() == 1
    assert "authoriz" in worker.log().splitlines()[-1].lower()
    assert "Traceback" not in worker.log()
