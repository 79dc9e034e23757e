"""Staying in the consumer group, and reporting to it."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from aiokafka import errors
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.structs import OffsetAndMetadata

from banditstream.errors import UserError

_HOPELESS = (
    errors.GroupAuthorizationFailedError,
    errors.TopicAuthorizationFailedError,
    errors.InconsistentGroupProtocolError,
    errors.InvalidSessionTimeoutError,
)


def report_offsets(committed: Callable[[], Mapping[tuple[str, int], int]]) -> None:
    """Have aiokafka's automatic commit send these as the group's offsets, for lag tools.

    They stay out of the transactions: there, librdkafka hangs once their coordinator has restarted.
    """
    send = GroupCoordinator._do_commit_offsets

    async def report(coordinator: Any, assignment: Any, _: Any) -> None:
        offsets = committed()
        owned = {tp: OffsetAndMetadata(offsets[tp], "") for tp in assignment.tps if tp in offsets}
        with suppress(errors.KafkaError):  # It is logged. Retrying would hold up a rebalance.
            await send(coordinator, assignment, owned)

    GroupCoordinator._do_commit_offsets = report


def watch_heartbeats(confirm: Callable[[float], None]) -> None:
    """The consumer's thread calls `confirm` with the time of each that the group accepts."""
    beat = GroupCoordinator._do_heartbeat

    async def watched(coordinator: Any) -> bool:
        sent = time.monotonic()
        if accepted := bool(await beat(coordinator)):
            confirm(sent)
        return accepted

    GroupCoordinator._do_heartbeat = watched


def show_life(app: Any) -> None:
    """aiokafka leaves the group when it has seen no fetch for long, and stays out until it does.

    A spare worker fetches nothing, nor does one that restores or waits for Kafka.
    """
    if consumer := app.consumer._thread._consumer:
        consumer._subscription._last_fetch_ended = time.monotonic()


def has_failed(coordinator: Any) -> bool:
    """Whether `check_alive` or `check_group` will act."""
    return bool(coordinator._coordination_task.done() or coordinator._pending_exception)


def check_alive(app: Any) -> None:
    """Each of these tasks ends at an error that it does not expect, and nothing restarts it."""
    if not (consumer := app.consumer._thread._consumer) or not consumer._coordinator:
        return
    for task in (
        consumer._client._sync_task,
        consumer._fetcher._fetch_task,
        consumer._coordinator._coordination_task,
    ):
        if task.done() and not task.cancelled() and (error := task.exception()):
            raise UserError(
                f"the Kafka consumer has stopped: {error.__cause__ or error!r}. "
                "Nothing is lost: start the worker again"
            )


def check_group(app: Any) -> None:
    """aiokafka's coordinator stands still, and logs nothing, until its error is collected."""
    thread = app.consumer._thread
    coordinator = thread._consumer and thread._consumer._coordinator
    if not (error := coordinator and coordinator._pending_exception):
        return
    if isinstance(error, _HOPELESS):
        raise UserError(f"cannot be in the consumer group {app.conf.id}: {error}")
    logging.getLogger(__name__).warning("joining the group again after %r", error)
    thread.thread_loop.call_soon_threadsafe(_collect_error, coordinator)


def _collect_error(coordinator: Any) -> None:
    with suppress(errors.KafkaError):
        coordinator.check_errors()
