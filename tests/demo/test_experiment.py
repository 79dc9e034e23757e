"""From simulated readers to `status`, `export` and `evaluate`."""

import json
import math
import signal
import subprocess
import time

from confluent_kafka import OFFSET_END, TopicPartition

from tests.support.workers import COMMAND, Deployment, eventually, flags


def run(*arguments):
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def standard_errors_from_no_lift(variant) -> float:
    lift = variant["lift"]
    return 1.96 * math.log(lift["value"]) / math.log(lift["high"] / lift["value"])


def test_a_demo_experiment_is_judged_online_and_offline(start_demo, kafka, tmp_path):
    given = Deployment(kafka, tmp_path).given
    names = {k: f"demo-{v}" for k, v in given.items() if k == "group" or k.endswith("_topic")}
    with Deployment(kafka, tmp_path, **names) as site:
        site.create_topics()
        demo = start_demo("--seconds=0", "--variants=a=blend,b=blend,random", *flags(given))
        eventually(lambda: demo.poll() or site.status()["totals"]["impressions"] >= 4000, pause=1)
        demo.send_signal(signal.SIGTERM)
        output, errors = demo.communicate()
        assert (demo.returncode, errors) == (0, "")
        assert "keeps nothing" not in output
        assert given["clicks_topic"] not in site.admin.list_topics(timeout=30).topics

    # Timing decides which lists are shown, so the bounds are far wider than 95%.
    _, twin, random = json.loads(run("status", "--json", *flags(site.given)).stdout)["variants"]
    assert abs(standard_errors_from_no_lift(twin)) < 4.5
    assert standard_errors_from_no_lift(random) < -4.5

    log = tmp_path / "log.jsonl"
    log.write_text(run("export", *flags(site.given)).stdout)
    shown = [e for e in map(json.loads, log.read_text().splitlines()) if "items" in e]
    origins = {(event["variant"], event["policy"]) for event in shown}
    assert origins == {("a", "blend"), ("b", "blend"), ("random", "random")}
    judged = run("evaluate", str(log), "--policies=random,blend", "--reruns=0", "--json").stdout
    assert '"replay"' in judged
    assert json.loads(judged)["impressions"] == len(shown)


def test_an_export_is_ordered_honest_about_chance_and_free_of_erased_users(kafka, tmp_path):
    with Deployment(kafka, tmp_path) as site:
        [worker] = site.start_ready(variants=["random"], policy="random")
        now = round(time.time() * 1000)

        def publish(*names, **fields):
            site.send({"type": "article", "article_id": n, "ts": now - 9} | fields for n in names)

        def list_id(path):
            return worker.get(f"/v1/recommendations/{path}")[1]["recommendation_id"]

        def live(count):
            eventually(lambda: worker.get("/v1/overview")[1]["live_articles"] == count)

        publish("a", "b", "c")
        live(3)
        ids = {"whole": list_id("u"), "narrowed": list_id("u?exclude=a"), "unnamed": None}
        ids["shared"] = list_id("__default__")
        publish("pin", pinned=True)
        live(4)
        ids["pinned"] = list_id("u")
        view = {"type": "impression", "items": ["a"], "user_id": "u", "ts": now}
        site.send(
            view | {"impression_id": name, "recommendation_id": ids[name], "ts": now - at}
            for at, name in enumerate(ids)
        )
        site.send(view | {"user_id": u, "impression_id": u} for u in ("gone", "visitor", "late"))
        site.send(
            [
                view | {"impression_id": "early", "ts": now - 100},
                {"type": "click", "user_id": "u", "article_id": "a", "ts": now},
                {"type": "click", "user_id": "gone", "article_id": "a", "ts": now},
                {"type": "click", "user_id": "u"},
                {"type": "user", "user_id": "gone", "ts": now + 1, "deleted": True},
            ]
        )
        site.drain()
        worker.stop()
        forget(site, site.topics.users)
        order = {"type": "user", "ts": now + 1}
        site.send([order | {"user_id": "visitor", "merge_into": "late"}])
        site.send([order | {"user_id": "late", "deleted": True}])
        producer = site.producer()
        producer.produce(site.topics.articles, None, "c", timestamp=now + 5)
        aborter = site.producer(**{"transactional.id": site.settings.group})
        aborter.init_transactions()
        aborter.begin_transaction()
        site.produce(aborter, view | {"impression_id": "aborted"})
        assert (producer.flush(), aborter.flush()) == (0, 0)
        aborter.abort_transaction()
        done = run("export", f"--since={now - 8}", *flags(site.given))

    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert [event["ts"] for event in events] == sorted(event["ts"] for event in events)
    assert {event["user_id"] for event in events if event["type"] != "article"} == {"u"}
    assert {e["impression_id"]: e["policy"] for e in events if e["type"] == "impression"} == {
        "whole": "random",
        "narrowed": "unknown",
        "unnamed": "unknown",
        "pinned": "unknown",
        "shared": "default",
    }
    assert [event["type"] for event in events[-3:]] == ["impression", "click", "article"]
    assert (events[-1]["article_id"], events[-1]["deleted"]) == ("c", True)
    assert "5 article events, 1 clicks and 5 impressions, of which 1 " in done.stderr
    assert "4 events of erased users and 1 unreadable" in done.stderr


def forget(site, topic):
    """As Kafka does when the topic's retention passes."""
    ends = [TopicPartition(topic, number, OFFSET_END) for number in range(site.settings.partitions)]
    for deletion in site.admin.delete_records(ends).values():
        deletion.result()
