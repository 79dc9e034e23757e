"""A bad record is set aside with its cause, once, and the stream goes on."""

import asyncio
import json
import random
from collections import Counter

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy
from confluent_kafka.admin import NewTopic

from banditstream import limits
from banditstream.kafka.partitioning import partition_of
from tests.support.scenes import article, click, counts, letters, now, view
from tests.support.workers import eventually


def test_a_letter_names_its_cause_and_origin_and_can_be_corrected(deploy_anywhere):
    deployment = deploy_anywhere(user_features=["age"])
    topic, producer = deployment.topics.impressions, deployment.producer()
    deployment.start_ready()
    elsewhere = (partition_of("u", "crc32", 4) + 1) % 4  # So it is refused after a forward.
    epoch = json.dumps(view("u", "a", name="i", features={"age": now()})).encode()
    producer.produce(topic, b"{", b"k", elsewhere, headers=[("trace", b"t1"), ("empty", None)])
    producer.produce(topic, epoch, b"u", elsewhere)
    producer.produce(topic, b'{"user_id": "u"}', None, elsewhere)
    assert producer.flush(60) == 0
    assert counts(deployment.drain()) == {"rejected": 3}

    cut, feature, schema = sorted(letters(deployment), key=lambda letter: letter["offset"])
    for offset, letter in enumerate([cut, feature, schema]):
        origin = letter["topic"], int(letter["partition"]), int(letter["offset"])
        assert origin == (topic, elsewhere, offset)
    assert (cut["cause"], cut["key"], cut["value"], cut["trace"]) == ("json", b"k", b"{", "t1")
    assert (schema["cause"], schema["key"]) == ("schema", None)
    assert feature["value"] == epoch and "age" in feature["error"]

    corrected = json.loads(feature["value"]) | {"features": {"age": 0.4}}
    producer.produce(feature["topic"], json.dumps(corrected), feature["key"])
    assert producer.flush(60) == 0
    assert counts(deployment.drain()) == {"impressions": 1, "views": 1, "rejected": 3}


def test_a_stray_record_among_the_forwarded_ones_is_a_letter(deploy_anywhere):
    deployment = deploy_anywhere()
    deployment.start_ready()
    topic, producer = deployment.topics.forwarded, deployment.producer()
    strays = [json.dumps(view("u", "a")).encode(), b"", None, b"\0\0\0\0\1avro", b"\1\xc1"]
    for value in strays:
        producer.produce(topic, value, partition=0)
    assert producer.flush(60) == 0
    deployment.send([view("u", "a")], keyed=False)
    assert counts(deployment.drain()) == {"impressions": 1, "views": 1, "rejected": len(strays)}
    found = [(letter["topic"], letter["value"]) for letter in letters(deployment)]
    assert found == [(topic, value) for value in strays]


def test_a_bad_article_gets_one_letter_from_two_workers_and_their_restarts(deploy):
    deployment = deploy()
    workers = deployment.start_ready(2)
    deployment.send([article("bad", ts="yesterday"), article("good")])
    eventually(lambda: letters(deployment))
    assert [worker.stop() for worker in workers] == [0, 0]
    deployment.start_ready(2)
    deployment.send([article("worse", ts="tomorrow")])
    eventually(lambda: b"worse" in [letter["key"] for letter in letters(deployment)])
    found = [(letter["key"], letter["topic"]) for letter in letters(deployment)]
    assert found == [(b"bad", deployment.topics.articles), (b"worse", deployment.topics.articles)]


def test_oversized_records_even_when_they_outgrow_the_dead_letter_topic(deploy):
    deployment = deploy()
    topics = deployment.topics
    made = [
        NewTopic(topics.clicks, 4, config={"max.message.bytes": str(2**24)}),
        NewTopic(topics.dead_letters, 1),  # With the broker's limit of 1 MB.
    ]
    for future in deployment.admin.create_topics(made).values():
        future.result()
    deployment.start_ready()
    large, huge = (click("u", "a", padding="x" * size) for size in (limits.RECORD_BYTES, 9_000_000))
    deployment.send([large, huge, click("u", "a")], **{"message.max.bytes": 2**24})
    assert counts(deployment.drain()) == {"organic_clicks": 1, "rejected": 2}
    whole, truncated = letters(deployment)
    assert whole["cause"] == truncated["cause"] == "size"
    assert json.loads(whole["value"])["padding"] == large["padding"] and "truncated" not in whole
    assert truncated["truncated"] == "true"


def mangled(draw: random.Random, event: dict) -> bytes | None:
    odd = [None, True, -1, 1e308, 2**70, "", "\ud800", "\0", "x" * 300, [], {}, [[]], float("nan")]
    data = bytearray(json.dumps(event).encode())
    match draw.randrange(8):
        case 0:
            return draw.choice([None, b"", b"null", b"[" * 5000, draw.randbytes(40)])
        case 1:
            return bytes(data[: draw.randrange(len(data))])
        case 2 | 3:
            data[draw.randrange(len(data))] = draw.randrange(256)
            return bytes(data)
        case 4:
            return json.dumps(event | {"features": {"age": draw.choice(odd)}}).encode()
    return json.dumps(event | {draw.choice(list(event)): draw.choice(odd)}).encode()


def test_garbage_on_every_input_topic_stops_no_worker(deploy):
    deployment = deploy(user_features=["age"], article_features=["age"])
    topics, draw, producer = deployment.topics, random.Random(7), deployment.producer()
    workers = deployment.start_ready(2)
    for n in range(5000):
        user, item = f"u{n % 300}", f"a{n % 50}"
        for topic, event in (
            (topics.impressions, view(user, item, name=f"i{n}", features={"age": 1})),
            (topics.clicks, click(user, item, f"i{n}")),
            (topics.articles, article(item, "c", features={"age": 1}, expires_at=now() + 10**7)),
            (topics.users, {"user_id": user, "ts": now() - 10**6, "merge_into": f"u{n % 7}"}),
        ):
            key = draw.choice([b"", draw.randbytes(8), user.encode()])
            headers = draw.choice([[], [("", None)], [("banditstream.cause", draw.randbytes(4))]])
            stamp = draw.choice([0, 0, 1, -1])  # Now, long ago, and none.
            producer.produce(topic, mangled(draw, event), key, headers=headers, timestamp=stamp)
    assert producer.flush(60) == 0
    deployment.send([article("sound"), {**article("last"), "ts": None}])
    eventually(lambda: b"last" in [letter["key"] for letter in letters(deployment)], pause=1)
    before = deployment.drain()
    origins = Counter((r["topic"], r["partition"], r["offset"]) for r in letters(deployment))
    assert len(origins) == origins.total() == before["rejected"] > 10_000

    deployment.send([view("reader", "sound")])
    assert deployment.drain()["impressions"] == before["impressions"] + 1
    scores = [item["score"] for made in deployment.lists().values() for item in made["items"]]
    assert scores and all(isinstance(score, float) for score in scores)  # NaN would be null.
    assert [worker.stop() for worker in workers] == [0, 0]


class NotUtf8(str):
    def encode(self, *_) -> bytes:
        return b"\xff\xfe"


@pytest.mark.parametrize("codec", [0, 1], ids=["plain", "gzip"])
def test_a_header_whose_name_is_not_text(deploy, codec):
    """Python's clients refuse to write one, but Kafka takes it from others."""
    deployment = deploy()
    topics = deployment.topics
    [worker] = deployment.start_ready()

    async def send() -> None:
        async with AIOKafkaProducer(bootstrap_servers=deployment.settings.brokers) as producer:
            for topic, good in (topics.clicks, click("u", "a")), (topics.articles, article("a")):
                batch = producer.create_batch()
                batch._builder = _DefaultRecordBatchBuilderPy(2, codec, 0, -1, -1, 0, 2**14)
                for value in json.dumps(good).encode(), b"{" * 500:
                    batch.append(timestamp=None, key=b"a", value=value, headers=[(NotUtf8(), b"")])
                await (await producer.send_batch(batch, topic, partition=0))

    asyncio.run(send())
    eventually(lambda: worker.process.poll() is not None or len(letters(deployment)) == 2)
    assert worker.process.poll() is None
    assert counts(deployment.drain()) == {"organic_clicks": 1, "rejected": 2}
