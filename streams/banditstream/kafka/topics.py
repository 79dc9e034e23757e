"""The topics: their names, making those that are missing, and checking those that exist."""

import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType
from confluent_kafka.cimpl import NewTopic

from banditstream.errors import UserError
from banditstream.kafka.clients import is_embedded
from banditstream.settings import Settings

log = logging.getLogger(__name__)

TIMEOUT = 20.0
_PATIENCE = 40.0  # For a request with its retries. Kafka gives up on a silent broker in 9 s.
_DAY = 86_400_000
# Only closed segments are compacted, and an erased user's rows go with compaction.
_COMPACTED = {"cleanup.policy": "compact", "segment.ms": _DAY // 24, "max.compaction.lag.ms": _DAY}
_DELETED = {"cleanup.policy": "delete"}
_USUAL_REPLICAS = 3
_KAFKAS_OWN = {
    "__consumer_offsets": "offsets.topic.replication.factor",
    "__transaction_state": "transaction.state.log.replication.factor",
}
_PASSING = {
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError._NOENT,  # No partition has a leader.
    KafkaError._TRANSPORT,
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
}


class Topics:
    def __init__(self, settings: Settings) -> None:
        self.impressions, self.clicks = settings.impressions_topic, settings.clicks_topic
        self.users, self.articles = settings.users_topic, settings.articles_topic
        self.recommendations = settings.recommendations_topic
        self.dead_letters = settings.dead_letters_topic
        self.forwarded = f"{settings.group}-forwarded"
        self.changelog = f"{settings.group}-changelog"
        self.statistics = f"{settings.group}-statistics"
        self.inputs = [self.impressions, self.clicks, self.users]
        self.sources = [*self.inputs, self.forwarded]
        self.internal = [self.forwarded, self.changelog, self.statistics]

    def configs(self) -> dict[str, dict[str, Any]]:
        return {
            **dict.fromkeys(self.inputs, _DELETED),
            self.articles: _COMPACTED,
            self.recommendations: _COMPACTED | {"segment.bytes": 2**27},
            self.dead_letters: _DELETED | {"retention.ms": 30 * _DAY, "max.message.bytes": 2**23},
            self.forwarded: _DELETED | {"retention.ms": 7 * _DAY, "max.message.bytes": 2**23},
            self.changelog: _COMPACTED | {"segment.bytes": 2**27, "max.message.bytes": 2**23},
            # Every worker reads all of it at start, so it is kept short.
            self.statistics: _COMPACTED | {"segment.bytes": 2**24, "max.message.bytes": 2**23},
        }


@dataclass(frozen=True)
class Cluster:
    """What a worker needs to know of its topics."""

    topics: Topics
    partitions: int
    article_partitions: int
    topic_ids: dict[str, str]  # A topic that is deleted and made again has another.
    tombstone_seconds: float = 86_400.0
    output_bytes: int = 1_000_000
    dead_letter_bytes: int = 1_000_000
    embedded: bool = False


def ensure_topics(admin: AdminClient, settings: Settings, create: bool = True) -> Cluster:
    try:
        return _ensure(admin, settings, create)
    except KafkaException as error:
        raise UserError(f"cannot set up the topics: {error.args[0].str()}") from None


def _ensure(admin: AdminClient, settings: Settings, create: bool) -> Cluster:
    topics = Topics(settings)
    names = list(topics.configs())
    metadata = _metadata(admin)
    if is_embedded(metadata):
        # The embedded broker makes a topic when asked about it, and takes no admin requests.
        counts = {n: len(admin.list_topics(n, TIMEOUT).topics[n].partitions) for n in names}
        ids = dict.fromkeys(names, str(metadata.cluster_id))
        return Cluster(
            topics, _common_count(topics, counts), counts[topics.articles], ids, embedded=True
        )

    counts = {n: len(metadata.topics[n].partitions) for n in names if n in metadata.topics}
    partitions = _common_count(topics, counts) or settings.partitions
    if missing := [name for name in names if name not in counts]:
        if not create:
            raise UserError(
                f"there is no topic {missing[0]} at {settings.brokers}: "
                "start a worker first, or give the same group and topic settings as it has"
            )
        replicas = settings.replication or min(_USUAL_REPLICAS, _broker_count(metadata))
        _patiently(admin, partial(_create, admin, topics, missing, partitions, replicas))
    described = _patiently(admin, partial(_describe, admin, names))
    configs = _patiently(admin, partial(_read_configs, admin, names))
    counts = {name: len(topic.partitions) for name, topic in described.items()}
    _check_policies(topics, configs)
    return Cluster(
        topics,
        _common_count(topics, counts),
        counts[topics.articles],
        {name: str(topic.topic_id) for name, topic in described.items()},
        min(int(configs[n]["delete.retention.ms"]) for n in topics.internal[1:]) / 1000,
        min(
            int(configs[n]["max.message.bytes"]) for n in [topics.recommendations, *topics.internal]
        ),
        int(configs[topics.dead_letters]["max.message.bytes"]),
    )


def check_kafkas_own_topics(admin: AdminClient) -> None:
    """With too few brokers for their replicas Kafka never makes them, and clients only time out."""
    with suppress(KafkaException):  # A worker need not have the right to ask.
        metadata = _metadata(admin)
        brokers = _broker_count(metadata)
        missing = [setting for name, setting in _KAFKAS_OWN.items() if name not in metadata.topics]
        if not missing or brokers >= _USUAL_REPLICAS or is_embedded(metadata):
            return
        broker = ConfigResource(ResourceType.BROKER, str(metadata.controller_id))
        config = admin.describe_configs([broker], request_timeout=TIMEOUT)[broker].result()
        if high := [s for s in missing if s in config and int(config[s].value) > brokers]:
            raise UserError(
                f"Kafka has too few brokers ({brokers}) to make its own topics: start more, "
                f"or set {' and '.join(high)} to {brokers} on the brokers"
            )


def _metadata(admin: AdminClient) -> Any:
    return _patiently(admin, lambda timeout: admin.list_topics(timeout=timeout))


def _broker_count(metadata: Any) -> int:
    """A broker that is down is not listed, but is still named as a replica."""
    partitions = (p for topic in metadata.topics.values() for p in topic.partitions.values())
    return len(set(metadata.brokers).union(*(partition.replicas for partition in partitions)))


def _common_count(topics: Topics, counts: dict[str, int]) -> int:
    inputs = {name: counts[name] for name in topics.inputs if name in counts}
    if len(set(inputs.values())) > 1:
        listing = ", ".join(f"{name} has {count}" for name, count in inputs.items())
        raise UserError(
            f"the input topics need equal partition counts, but {listing}. Raise them all to "
            f"{max(inputs.values())} (kafka-topics --alter --partitions), and if a worker has "
            "run on them already, give it a new --group too"
        )
    internal = {counts[name] for name in topics.internal if name in counts}
    if len(found := internal | set(inputs.values())) > 1:
        raise count_changed(min(found), max(found))
    return max(found, default=0)


def count_changed(before: int, now: int) -> UserError:
    return UserError(
        f"the partition count has changed from {before} to {now}, and users' state is tied to it. "
        "Start the workers with a new --group, which learns again from the events that the topics "
        "still hold, or go back to input topics with the old count"
    )


def _create(
    admin: AdminClient,
    topics: Topics,
    names: list[str],
    partitions: int,
    replicas: int,
    timeout: float,
) -> None:
    safe = {
        "min.insync.replicas": min(2, max(replicas - 1, 1)),
        "unclean.leader.election.enable": "false",
    }
    requests = [
        NewTopic(
            name,
            1 if name in (topics.articles, topics.dead_letters) else partitions,
            replicas,
            config={key: str(value) for key, value in (topics.configs()[name] | safe).items()},
        )
        for name in names
    ]
    for name, future in admin.create_topics(requests, request_timeout=timeout).items():
        try:
            future.result()
        except KafkaException as error:
            if error.args[0].code() in _PASSING:
                raise
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:  # Another worker made it.
                raise UserError(f"cannot create the topic {name}: {error.args[0].str()}") from None


def _patiently[T](admin: AdminClient, ask: Callable[[float], T]) -> T:
    """A new topic or leader takes a moment to reach every broker.

    A request waits for the one broker that it was meant for, even a dead one. So the first tries
    are short, and fresh metadata names another broker for the next.
    """
    deadline, timeout = time.monotonic() + _PATIENCE, 2.0
    while True:
        try:
            return ask(timeout)
        except KafkaException as error:
            if error.args[0].code() not in _PASSING or time.monotonic() > deadline:
                raise
        time.sleep(0.1)
        timeout = min(timeout * 1.5, TIMEOUT / 2)
        with suppress(KafkaException):
            admin.list_topics(timeout=timeout)


def _describe(admin: AdminClient, names: list[str], timeout: float) -> dict[str, Any]:
    topics = admin.describe_topics(TopicCollection(names), request_timeout=timeout)
    return {name: future.result() for name, future in topics.items()}


def _read_configs(admin: AdminClient, names: list[str], timeout: float) -> dict[str, Any]:
    resources = [ConfigResource(ResourceType.TOPIC, name) for name in names]
    configs = admin.describe_configs(resources, request_timeout=timeout)
    return {
        resource.name: {key: entry.value for key, entry in future.result().items()}
        for resource, future in configs.items()
    }


def _check_policies(topics: Topics, configs: dict[str, Any]) -> None:
    for name, wanted in topics.configs().items():
        policy, needed = configs[name]["cleanup.policy"], wanted["cleanup.policy"]
        if policy == needed or name == topics.users:
            continue
        limits = {configs[name][limit] for limit in ("retention.ms", "retention.bytes")}
        if name in (topics.articles, topics.recommendations) and limits == {"-1"}:
            continue
        problem = f"the topic {name} has cleanup.policy={policy}"
        advice = f"set cleanup.policy={needed} (kafka-configs --alter)"
        if name != topics.recommendations:  # A list is made anew at its user's next event.
            raise UserError(f"{problem}, under which Kafka would drop records that count: {advice}")
        log.warning("%s, so Kafka drops its older records: %s", problem, advice)


def check_not_replaced(admin: AdminClient, cluster: Cluster) -> None:
    """Offsets into a topic that was deleted and made again would skip its first records."""
    if cluster.embedded:
        return
    names = [*cluster.topics.inputs, *cluster.topics.internal, cluster.topics.articles]
    for name, topic in _patiently(admin, partial(_describe, admin, names)).items():
        if str(topic.topic_id) != cluster.topic_ids[name]:
            raise UserError(f"the topic {name} was deleted and made again: restart the workers")


def log_ends(
    admin: AdminClient,
    topics: Iterable[str],
    partitions: Iterable[int],
    committed: bool = True,
    earliest: bool = False,
) -> dict[tuple[str, int], int]:
    """Where each log ends; with `committed`, before its first open transaction."""
    spec = OffsetSpec.earliest() if earliest else OffsetSpec.latest()  # type: ignore[no-untyped-call,unused-ignore]
    level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
    numbers = list(partitions)
    wanted = {TopicPartition(topic, number): spec for topic in topics for number in numbers}

    def ask(timeout: float) -> dict[tuple[str, int], int]:
        found = admin.list_offsets(wanted, isolation_level=level, request_timeout=timeout)
        ends = {(tp.topic, tp.partition): future.result().offset for tp, future in found.items()}
        for (topic, number), end in ends.items():
            if end < 0:  # librdkafka reports no error for a leader that did not answer.
                problem = f"the leader of {topic}[{number}] did not say where it ends"
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, problem))
        return ends

    return _patiently(admin, ask)
