"""Opens a port and serves an app on it."""

from __future__ import annotations

import socket

import uvicorn
from fastapi import FastAPI

from memclaw.core.errors import MemclawError


def listen(host: str, port: int) -> socket.socket:
    """Connections wait from here on, so the address can be printed before the server starts."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise MemclawError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Try another --port."
        ) from error
    # Otherwise each reply on a kept connection waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_server(app: FastAPI, listener: socket.socket) -> None:
    """Without an access log, which would hold queries and tokens."""
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])
