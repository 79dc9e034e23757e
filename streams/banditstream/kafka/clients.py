"""The connection settings, spelled for each client library, and a first contact that explains."""

import logging
import ssl
import time
from contextlib import suppress
from typing import Any

from confluent_kafka import Consumer, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from banditstream.errors import UserError
from banditstream.kafka.failures import FailureLog
from banditstream.settings import Settings

# A request to a silent broker fails this soon, and is sent again. Kafka has elected others in 9 s.
REQUEST_TIMEOUT = 10.0
_TLS_SETTINGS = (
    "ssl_ca_file",
    "ssl_cert_file",
    "ssl_key_file",
    "ssl_key_password",
    "ssl_key_password_file",
)
_SASL_SETTINGS = ("sasl_username", "sasl_password", "sasl_password_file")


def client_config(settings: Settings) -> dict[str, Any]:
    """What every confluent-kafka client starts from. Its logs reach `logging` when it is polled."""
    _check_security(settings)
    config = {
        "bootstrap.servers": settings.brokers,
        "client.id": settings.group,
        "logger": logging.getLogger("librdkafka"),
        "socket.timeout.ms": round(REQUEST_TIMEOUT * 1000),
        "socket.connection.setup.timeout.ms": round(REQUEST_TIMEOUT * 1000),
        "reconnect.backoff.max.ms": 1000,  # As in Java's client. librdkafka's is 10 s.
        "security.protocol": settings.security_protocol,
        "ssl.endpoint.identification.algorithm": "https",
        "ssl.ca.location": settings.ssl_ca_file and str(settings.ssl_ca_file),
        "ssl.certificate.location": settings.ssl_cert_file and str(settings.ssl_cert_file),
        "ssl.key.location": settings.ssl_cert_file
        and str(settings.ssl_key_file or settings.ssl_cert_file),
        "ssl.key.password": settings.secret("ssl_key_password"),
        "sasl.mechanism": settings.sasl_mechanism if _uses_sasl(settings) else None,
        "sasl.username": settings.sasl_username,
        "sasl.password": settings.secret("sasl_password"),
    }
    return {name: value for name, value in config.items() if value is not None}


def aiokafka_security(settings: Settings) -> dict[str, Any]:
    """Keyword arguments for `AIOKafkaConsumer`."""
    _check_security(settings)
    # At DEBUG this logger prints every request, and so the password.
    logging.getLogger("aiokafka.conn").addFilter(_above_debug)
    return {
        "security_protocol": settings.security_protocol,
        "ssl_context": _tls_context(settings) if _uses_tls(settings) else None,
        "sasl_mechanism": settings.sasl_mechanism,
        "sasl_plain_username": settings.sasl_username,
        "sasl_plain_password": settings.secret("sasl_password"),
    }


def connect(settings: Settings) -> AdminClient:
    """A client that has heard from a broker, or else a `UserError` that says why it has not."""
    failures = FailureLog()
    config: dict[str, Any] = client_config(settings) | {"logger": failures}
    if _uses_tls(settings):
        _tls_context(settings)  # Python names a bad file more clearly than librdkafka does.
    try:
        admin = AdminClient(config)
    except KafkaException as error:
        raise UserError(f"cannot set up a Kafka client: {error.args[0].str()}") from None
    deadline = time.monotonic() + settings.connect_timeout
    patience = 0.5  # Short at first, to hear a refusal soon. A large cluster's answer needs more.
    while (left := deadline - time.monotonic()) > 0 and not failures.final:
        with suppress(KafkaException):
            _make_contact(admin, min(patience, max(left, 0.1)))
            return admin
        admin.poll(0)
        patience *= 2
    raise UserError(f"cannot connect to Kafka at {settings.brokers}: {failures.explain(settings)}")


def look_up(client: Consumer | Producer, topic: str) -> None:
    """A client that knows no broker at its first request tries again only half a second later."""
    with suppress(KafkaException):
        client.list_topics(topic, 0.5)


def is_embedded(metadata: Any) -> bool:
    """The embedded broker has no controller."""
    return metadata.controller_id not in metadata.brokers


def _make_contact(admin: AdminClient, timeout: float) -> None:
    if not is_embedded(admin.list_topics(timeout=timeout)):
        # This request goes to an advertised address, like every later one.
        admin.describe_cluster(request_timeout=timeout).result()


def _above_debug(record: logging.LogRecord) -> bool:
    return record.levelno > logging.DEBUG


def _uses_tls(settings: Settings) -> bool:
    return settings.security_protocol.endswith("SSL")


def _uses_sasl(settings: Settings) -> bool:
    return settings.security_protocol.startswith("SASL")


def _check_security(settings: Settings) -> None:
    """Refuse settings that the protocol would ignore: their user takes them to be in force."""
    protocol = settings.security_protocol
    if "://" in settings.brokers:  # librdkafka would take some prefixes, and aiokafka none.
        raise UserError(
            "brokers must be HOST:PORT, with no prefix such as SSL://: use security_protocol"
        )
    for names, used, wanted in (
        (_SASL_SETTINGS, _uses_sasl(settings), "SASL_SSL or SASL_PLAINTEXT"),
        (_TLS_SETTINGS, _uses_tls(settings), "SSL or SASL_SSL"),
    ):
        given = [name for name in names if getattr(settings, name) is not None]
        if given and not used:
            raise UserError(f"{given[0]} is set, but security_protocol is {protocol}: use {wanted}")
    if _uses_sasl(settings) and not (settings.sasl_username and settings.secret("sasl_password")):
        raise UserError(f"{protocol} needs sasl_username, and sasl_password or sasl_password_file")
    if settings.ssl_key_file and not settings.ssl_cert_file:
        raise UserError("ssl_key_file needs ssl_cert_file")


def _tls_context(settings: Settings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ssl_ca_file)
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise UserError(f"cannot read ssl_ca_file {settings.ssl_ca_file}: {cause}") from None
    if settings.ssl_cert_file:
        # Given no password at all, OpenSSL would prompt on the terminal.
        password = settings.secret("ssl_key_password") or ""
        key_file = settings.ssl_key_file or settings.ssl_cert_file
        try:
            context.load_cert_chain(settings.ssl_cert_file, key_file, password)
        except OSError as error:
            files = f"ssl_cert_file {settings.ssl_cert_file} with ssl_key_file {key_file}"
            wrong = "they are not a matching PEM pair, or ssl_key_password is wrong"
            cause = wrong if isinstance(error, ssl.SSLError) else error.strerror
            raise UserError(f"cannot load {files}: {cause}") from None
    return context
