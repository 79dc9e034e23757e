"""Faust's web server."""

import socket
from typing import Any

from aiohttp.web import SockSite


def serve_on(app: Any, listener: socket.socket) -> None:
    """Have Faust's web server use a socket that is bound already, and none of its own pages."""
    app.web._create_site = lambda: SockSite(app.web._runner, listener, shutdown_timeout=2.0)
    app.web.init_server = lambda: None
