"""Brokers for every test, and the rule that nothing may be skipped in CI."""

import os
from contextlib import ExitStack

import pytest

from banditstream.kafka.embedded import embedded_broker
from tests.support.brokers import KafkaCluster, NoKafka
from tests.support.kafka_runtimes import choose_runtime


@pytest.fixture(scope="session")
def needs_kafka() -> None:
    """For a test that starts a `KafkaCluster` of its own."""
    try:
        choose_runtime()
    except NoKafka as reason:
        pytest.skip(f"needs real Kafka: {reason}")


@pytest.fixture(scope="session")
def kafka(needs_kafka):
    """The address of a real broker. Tests share it, so each needs its own topics and group."""
    with KafkaCluster() as cluster:
        yield cluster.address


@pytest.fixture(scope="session")
def broker(request):
    """The address of the real broker where there is one, else of the embedded one."""
    with ExitStack() as stack:
        try:
            choose_runtime()
            address = request.getfixturevalue("kafka")
        except NoKafka:
            address = stack.enter_context(embedded_broker())
        yield address


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests of faults fill two cores, so they run in turn, beside those that mostly wait.

    Any other file stays in one process. Those that need Kafka start early, as they are long.
    """
    slow = {item.path for item in items if {"needs_kafka", "broker"} & set(item.fixturenames)}

    def order(item) -> tuple[bool, bool, bool]:
        waits = item.path.parent.name in ("worker", "demo")
        return not item.get_closest_marker("faults"), item.path not in slow, not waits

    items.sort(key=order)
    for item in items:
        group = "faults" if item.get_closest_marker("faults") else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_in_ci((yield))


def _fail_skip_in_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"With CI=true no test may skip. {report.longrepr[2]}"
    return report
