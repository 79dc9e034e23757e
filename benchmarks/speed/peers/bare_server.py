"""Faust's web server, as the worker runs it, with one handler that encodes a tiny JSON object."""

import asyncio
import json
import socket
import sys

import faust
import msgspec
from aiohttp import web

from banditstream.worker.faust_internals.serving import serve_on

_encode = msgspec.json.Encoder().encode


async def answer(request: web.Request) -> web.Response:
    body = _encode({"user_id": request.match_info["user_id"]})
    return web.Response(body=body, content_type="application/json")


async def main(options: dict) -> None:
    app = faust.App("bare", loop=asyncio.get_running_loop(), web_in_thread=False)
    serve_on(app, socket.create_server(("127.0.0.1", options["port"])))
    app.web.web_app.router.add_get("/v1/recommendations/{user_id}", answer)
    await app.web.start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(json.loads(sys.argv[1])))
