import pytest

from tests.support.secured_brokers import SecuredKafka


@pytest.fixture(scope="package")
def secured_kafka(needs_kafka):
    with SecuredKafka() as cluster:
        yield cluster
