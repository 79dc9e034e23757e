"""Asking the worker that owns a user."""

import time

import aiohttp
from aiohttp import web
from yarl import URL

from banditstream.web.access import JSON_HEADERS

FORWARDED = "X-Banditstream-Forwarded"
_PATIENCE = 1.0
_REST = 1.0  # After a failure, so that a frozen worker does not slow every request.


class Peers:
    def __init__(self, token: str | None) -> None:
        headers = {FORWARDED: "1"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._session = aiohttp.ClientSession(
            headers=headers,
            timeout=aiohttp.ClientTimeout(total=_PATIENCE),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        self._down_until: dict[str, float] = {}

    async def ask(self, owner: str, request: web.Request) -> web.Response | None:
        """The owner's answer to the same request, or None if it has none."""
        if FORWARDED in request.headers or time.monotonic() < self._down_until.get(owner, 0.0):
            return None
        url = URL(owner + request.rel_url.raw_path_qs, encoded=True)
        body = await request.read() or None
        try:
            async with self._session.request(
                request.method, url, data=body, allow_redirects=False
            ) as answer:
                if answer.status in (200, 404):
                    body = await answer.read()
                    return web.Response(body=body, status=answer.status, headers=JSON_HEADERS)
        except aiohttp.ClientError, TimeoutError:
            self._down_until[owner] = time.monotonic() + _REST
        return None

    async def close(self, _: web.Application) -> None:
        await self._session.close()
