"""Calls a team server. On the standard library, because httpx would double a hook's time."""

from __future__ import annotations

import json
from http.client import HTTPConnection, HTTPException
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from memclaw.core.errors import ProviderError

MAX_REPLY_BYTES = 512 * 2**20


class TeamClient(NamedTuple):
    url: str
    token: str

    def call(self, method: str, path: str, body: object = None, *, timeout: float = 120) -> Any:
        """Redirects are not followed, so the token goes to no other server."""
        try:
            address = urlsplit(self.url)
            connection = self._connection(address.scheme)(address.netloc, timeout=timeout)
            try:
                headers = {
                    "Authorization": f"Bearer {self.token}",
                    "Content-Type": "application/json",
                }
                data = None if body is None else json.dumps(body, ensure_ascii=False).encode()
                connection.request(
                    method, f"{address.path.rstrip('/')}/api/v1{path}", data, headers
                )
                response = connection.getresponse()
                status, reply = response.status, json.loads(response.read(MAX_REPLY_BYTES))
            finally:
                connection.close()
        except (OSError, HTTPException, ValueError, RecursionError) as error:
            # Its own message could quote the token.
            cause = "timed out" if isinstance(error, TimeoutError) else type(error).__name__
            raise ProviderError(
                f"The team server {self.url} did not answer ({cause}). Check that it runs."
            ) from error
        if status >= 300 or not isinstance(reply, dict):
            said = reply.get("error") if isinstance(reply, dict) else None
            raise ProviderError(
                f"The team server {self.url} answered {status}: {said}", status=status
            )
        return reply

    @staticmethod
    def _connection(scheme: str) -> type[HTTPConnection]:
        if scheme != "https":
            return HTTPConnection
        from http.client import HTTPSConnection

        return HTTPSConnection
