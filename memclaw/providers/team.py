"""Calls a team server. On the standard library, because httpx would double a hook's time."""

from __future__ import annotations

import json
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from memclaw.core.errors import ProviderError
from memclaw.core.records import NamedTuple

MAX_REPLY_BYTES = 512 * 2**20


class TeamClient(NamedTuple):
    url: str
    token: str

    def call(self, method: str, path: str, body: object = None, *, timeout: float = 120) -> Any:
        """Redirects are not followed, so the token goes to no other server."""
        try:
            status, data = self._exchange(method, path, body, timeout)
        except (OSError, HTTPException, ValueError) as error:
            raise ProviderError(
                f"The team server {self.url} did not answer ({_cause(error)}). "
                "Check the address, and that it runs."
            ) from error
        try:
            reply = json.loads(data)
        except (ValueError, RecursionError):
            reply = None
        if not isinstance(reply, dict):
            said = "that is no team server's answer. Check the address, and any proxy in between."
        elif status >= 300:
            said = str(reply.get("error"))
        else:
            return reply
        raise ProviderError(f"The team server {self.url} answered {status}: {said}", status=status)

    def _exchange(self, method: str, path: str, body: object, timeout: float) -> tuple[int, bytes]:
        address = urlsplit(self.url)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        data = None if body is None else encoded(body)
        kind = HTTPSConnection if address.scheme == "https" else HTTPConnection
        with closing(kind(address.netloc, timeout=timeout)) as connection:
            connection.request(method, f"{address.path.rstrip('/')}/api/v1{path}", data, headers)
            response = connection.getresponse()
            return response.status, response.read(MAX_REPLY_BYTES)


def encoded(body: object) -> bytes:
    return json.dumps(body, ensure_ascii=False).encode("utf-8", "replace")


def _cause(error: Exception) -> str:
    # The message of any other error could quote the token.
    return str(error.strerror or error) if isinstance(error, OSError) else type(error).__name__
