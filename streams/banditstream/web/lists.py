"""Lists on request. Requests that arrive together are ranked together."""

import asyncio
from collections import defaultdict

import msgspec

from banditstream.engine.forms import as_json
from banditstream.engine.keys import keys_of
from banditstream.engine.profile import gather
from banditstream.engine.ranking import Query
from banditstream.engine.store import USER
from banditstream.events import Recommendation
from banditstream.worker.app import Worker
from banditstream.worker.rocks import DamagedStore

_Waiting = list[tuple[str, bytes, "asyncio.Future[bytes]"]]


class Lists:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._waiting: dict[Query, _Waiting] = defaultdict(list)
        self._default: tuple[tuple[int, int, Query], Recommendation] | None = None

    def row_of(self, user: str, number: int) -> bytes | None:
        partition = self._worker.partitions.get(number)
        if partition is None or partition.task is None:
            return None
        try:
            return partition.task.shard.store.get([USER + user.encode()])[0]
        except DamagedStore as damage:
            partition.report(damage)
            return None

    def personal(self, user: str, row: bytes, query: Query) -> asyncio.Future[bytes]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._rank_waiting)
        future = loop.create_future()
        self._waiting[query].append((user, row, future))
        return future

    def _rank_waiting(self) -> None:
        site, moment = self._worker.site, self._worker.moment()
        waiting, self._waiting = self._waiting, defaultdict(list)
        for query, askers in waiting.items():
            users, rows, futures = zip(*askers, strict=True)
            try:
                keys = keys_of(users)
                audience = site.ranker.audience(users, keys, gather(rows), moment)
                lists = site.ranker.rank(as_json, audience, site.experiment.assign(keys), query)
            except Exception as error:  # Nobody else would tell the handlers.
                for future in futures:
                    if not future.done():
                        future.set_exception(error)
                continue
            for future, made in zip(futures, lists, strict=True):
                if not future.done():
                    future.set_result(made)

    def default(self, user: str, query: Query) -> Recommendation:
        site, moment = self._worker.site, self._worker.moment()
        if site.settings.variants or site.settings.policy == "random":
            return site.default_list(query, moment, user)
        state = site.model.version, moment.now // 1000, query
        if (
            not self._default
            or self._default[0] != state
            or self._default[1].valid_until <= moment.now
        ):
            self._default = state, site.default_list(query, moment)
        return msgspec.structs.replace(self._default[1], user_id=user)
