"""Both client libraries against a secured broker, and the message for each way to get it wrong."""

import asyncio
import logging
import socket
import uuid

import pytest
import trustme
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaConnectionError
from confluent_kafka import Producer
from confluent_kafka.admin import NewTopic

from banditstream.errors import UserError
from banditstream.kafka.clients import aiokafka_security, client_config, connect
from banditstream.settings import Settings
from tests.support.brokers import KafkaCluster, free_port
from tests.support.secured_brokers import write_identity

# Longer than the limit on a test, so an answer that is final has to end the wait.
FOREVER = {"connect_timeout": "1h"}
BRIEFLY = {"connect_timeout": 2}

WAYS_IN = {
    "tls": lambda kafka: kafka.tls(),
    "mutual tls": lambda kafka: kafka.mutual_tls(),
    "plain": lambda kafka: kafka.sasl_ssl("PLAIN"),
    "scram-sha-256": lambda kafka: kafka.sasl_ssl("SCRAM-SHA-256"),
    "scram-sha-512": lambda kafka: kafka.sasl_ssl("SCRAM-SHA-512"),
    "sasl without tls": lambda kafka: kafka.sasl_plaintext(),
}


def refusal(**settings) -> str:
    with pytest.raises(UserError) as raised:
        connect(Settings(**settings))
    return str(raised.value)


def read_with_aiokafka(settings: Settings, topic: str) -> bytes:
    async def read() -> bytes:
        consumer = AIOKafkaConsumer(
            bootstrap_servers=settings.brokers,
            auto_offset_reset="earliest",
            **aiokafka_security(settings),
        )
        try:
            await consumer.start()
            consumer.assign([TopicPartition(topic, 0)])
            return (await consumer.getone()).value
        finally:
            await consumer.stop()

    return asyncio.run(read())


@pytest.mark.parametrize("way", WAYS_IN)
def test_one_library_reads_what_the_other_wrote_and_logs_no_secret(secured_kafka, way, caplog):
    caplog.set_level(logging.DEBUG)
    settings = Settings(**WAYS_IN[way](secured_kafka))
    topic = uuid.uuid4().hex
    admin = connect(settings)
    admin.create_topics([NewTopic(topic, 1)])[topic].result()
    producer = Producer(client_config(settings) | {"debug": "conf,security"})
    producer.produce(topic, b"hello")
    assert producer.flush(60) == 0
    assert read_with_aiokafka(settings, topic) == b"hello"
    assert "librdkafka" in {record.name for record in caplog.records}
    assert secured_kafka.password not in caplog.text
    assert secured_kafka.key_password not in caplog.text


def test_a_certificate_and_its_key_can_share_a_file(secured_kafka, tmp_path):
    given = secured_kafka.mutual_tls()
    both = tmp_path / "both.pem"
    both.write_text(given["ssl_cert_file"].read_text() + given.pop("ssl_key_file").read_text())
    assert connect(Settings(**given | {"ssl_cert_file": both})).list_topics(timeout=30).brokers


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_a_wrong_password_is_named_and_not_shown(secured_kafka, mechanism):
    message = refusal(**secured_kafka.sasl_ssl(mechanism), **FOREVER, sasl_password="hunter2")
    assert "refused the user tester" in message
    assert "hunter2" not in message


def test_a_mechanism_that_the_broker_lacks(secured_kafka):
    message = refusal(**secured_kafka.sasl_plaintext("SCRAM-SHA-256"), **FOREVER)
    assert message.endswith("does not offer SCRAM-SHA-256: set sasl_mechanism to one of PLAIN")


@pytest.mark.parametrize("fault", ["authority", "host name"])
def test_neither_library_trusts_the_wrong(fault, secured_kafka, tmp_path):
    given = secured_kafka.tls()
    if fault == "authority":
        given["ssl_ca_file"] = tmp_path / "other.pem"
        trustme.CA().cert_pem.write_to_path(given["ssl_ca_file"])
    else:
        given["brokers"] = given["brokers"].replace("127.0.0.1", "localhost")
    assert "certificate is not trusted" in refusal(**given, **FOREVER)
    with pytest.raises(KafkaConnectionError):
        read_with_aiokafka(Settings(**given), "any")


def test_a_missing_client_certificate(secured_kafka):
    given = secured_kafka.tls() | {"brokers": secured_kafka.address_of("MUTUAL")}
    assert "wants a client certificate" in refusal(**given, **FOREVER)


def test_a_client_certificate_from_another_authority(secured_kafka, tmp_path):
    write_identity(trustme.CA().issue_cert("tester@example.org"), tmp_path / "own")
    files = {"ssl_cert_file": tmp_path / "own.pem", "ssl_key_file": tmp_path / "own.key"}
    message = refusal(**secured_kafka.mutual_tls() | files, **FOREVER)
    assert f"refused the client certificate {tmp_path / 'own.pem'}" in message


@pytest.mark.parametrize("password", ["hunter2", None])
def test_a_key_that_cannot_be_unlocked(secured_kafka, password):
    given = secured_kafka.mutual_tls() | {"ssl_key_password_file": None}
    message = refusal(**given, ssl_key_password=password)
    assert "ssl_key_password is wrong" in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("way", "listener", "cause"),
    [
        (None, "TLS", "may not speak PLAINTEXT"),
        (None, "CLEAR", "may need SASL"),
        ("tls", "CLIENT", "may not speak SSL"),
        ("tls", "SASL", "may need SASL"),
        ("plain", "TLS", "does not use SASL"),
        ("sasl without tls", "SASL", "may not speak SASL_PLAINTEXT"),
    ],
)
def test_the_wrong_protocol(secured_kafka, way, listener, cause):
    given = WAYS_IN[way](secured_kafka) if way else {}
    assert cause in refusal(**given | {"brokers": secured_kafka.address_of(listener)}, **BRIEFLY)


def test_a_port_that_refuses():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        message = refusal(brokers=f"127.0.0.1:{closed.getsockname()[1]}", connect_timeout=1)
    assert "no broker answered within 1 s" in message
    assert "refused" in message


def test_a_port_that_stays_silent():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        message = refusal(brokers=f"127.0.0.1:{silent.getsockname()[1]}", connect_timeout=1)
    assert message.endswith("no broker answered within 1 s")


def test_a_broker_that_advertises_an_address_out_of_reach(needs_kafka):
    elsewhere = f"127.0.0.1:{free_port()}"
    with KafkaCluster(properties={"advertised.listeners": f"CLIENT://{elsewhere}"}) as cluster:
        message = refusal(brokers=cluster.address, **BRIEFLY)
    assert f"at {elsewhere}, the address in its advertised.listeners" in message


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"brokers": "http://127.0.0.1"}, "brokers must be HOST:PORT"),
        ({"brokers": "PLAINTEXT://127.0.0.1:9092"}, "with no prefix"),
        ({"sasl_username": "ann"}, "sasl_username is set, but security_protocol is PLAINTEXT"),
        ({"security_protocol": "SSL", "sasl_password": "x"}, "sasl_password is set, but"),
        ({"ssl_ca_file": "ca.pem"}, "ssl_ca_file is set, but"),
        ({"security_protocol": "SASL_SSL", "sasl_username": "ann"}, "SASL_SSL needs"),
        ({"security_protocol": "SSL", "ssl_key_file": "a.key"}, "needs ssl_cert_file"),
        ({"security_protocol": "SSL", "ssl_ca_file": "absent.pem"}, "absent.pem: No such file"),
        ({"security_protocol": "SSL", "ssl_ca_file": __file__}, "holds no PEM certificate"),
        ({"security_protocol": "SSL", "ssl_cert_file": "absent.pem"}, "absent.pem: No such file"),
        (
            {"security_protocol": "SASL_SSL", "sasl_username": "a", "sasl_password_file": "absent"},
            "cannot read sasl_password_file absent",
        ),
    ],
)
def test_settings_that_cannot_work(given, cause):
    assert cause in refusal(**{"brokers": f"127.0.0.1:{free_port()}"} | given, **FOREVER)
