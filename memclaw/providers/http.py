"""JSON over HTTP, with the retries and errors that every remote provider shares."""

from __future__ import annotations

import os
import time
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx

from memclaw.core.errors import ProviderError

MAX_RETRY_WAIT_SECONDS = 120.0

_FIRST_BACKOFF_SECONDS = 0.5
_DEFAULT_URLS = {"ollama": "http://localhost:11434", "openai": "https://api.openai.com/v1"}


class Endpoint(NamedTuple):
    base_url: str
    api_key: str

    @classmethod
    def of(cls, provider: str, base_url: str, api_key: str) -> Endpoint:
        """An `apiKey` of "$NAME" is read from the environment, and so stays out of the file."""
        base_url = base_url or _DEFAULT_URLS.get(provider, "")
        if not base_url:
            raise ProviderError(f"The {provider} provider has no baseUrl. Set it in config.yaml.")
        if api_key.startswith("$"):
            name = api_key.strip("${}")
            if not (api_key := os.environ.get(name, "")):
                raise ProviderError(f"apiKey names ${name}, which is not set. Export it.")
        return cls(base_url.rstrip("/"), api_key.strip())


class JsonClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self._base_url = endpoint.base_url
        self.requests = 0
        try:
            url = httpx.URL(endpoint.base_url)
            self._client = httpx.Client(
                headers={"Authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {},
                # A proxy cannot reach this machine's own servers, and must not see their traffic.
                trust_env=url.host not in ("localhost", "127.0.0.1", "::1"),
                # Loading the certificates takes longer than a local call.
                verify=url.scheme == "https",
            )
        except (httpx.InvalidURL, ValueError) as error:
            raise ProviderError(
                f"baseUrl or apiKey in config.yaml is malformed ({error})."
            ) from error
        self._shown_url = str(url.copy_with(userinfo=b"", query=None))

    def post(self, path: str, body: object, *, timeout: float, retries: int) -> Any:
        for attempt in range(retries + 1):
            wait = _FIRST_BACKOFF_SECONDS * 2**attempt
            self.requests += 1
            try:
                response = self._client.post(self._base_url + path, json=body, timeout=timeout)
            except httpx.HTTPError as error:
                cause = (
                    "timed out"
                    if isinstance(error, httpx.TimeoutException)
                    else type(error).__name__
                )
                failure = ProviderError(
                    f"{self._shown_url} did not answer ({cause}). Check that the server runs."
                )
            else:
                if response.is_success:
                    return self._parsed(response)
                failure = self._refusal(response)
                wait = _asked_wait(response, wait)
                if not _may_pass(response) or wait > MAX_RETRY_WAIT_SECONDS:
                    break
            if attempt < retries:
                time.sleep(wait)
        raise failure

    def _parsed(self, response: httpx.Response) -> Any:
        try:
            return response.json()
        except ValueError as error:
            raise ProviderError(
                f"{self._shown_url} answered {response.text[:80]!r}, not JSON. Check baseUrl."
            ) from error

    def _refusal(self, response: httpx.Response) -> ProviderError:
        try:
            error = response.json()["error"]
            message = str(error["message"] if isinstance(error, dict) else error)
        except (ValueError, KeyError, TypeError):
            message = response.text
        advice = {
            401: "Check apiKey.",
            403: "Check apiKey.",
            404: "Check baseUrl, and that the model is installed (`ollama pull NAME`).",
        }.get(response.status_code, "Try again later, or check the model's settings.")
        problem = f"{self._shown_url} answered {response.status_code}: {message[:200].rstrip('.')}"
        return ProviderError(f"{problem}. {advice}", status=response.status_code)


def _may_pass(response: httpx.Response) -> bool:
    is_passing = response.status_code in (408, 409, 429) or response.status_code >= 500
    return is_passing and "insufficient_quota" not in response.text


def _asked_wait(response: httpx.Response, otherwise: float) -> float:
    try:
        if milliseconds := response.headers.get("retry-after-ms"):
            return max(0.0, float(milliseconds) / 1000)
        after = response.headers.get("retry-after", "")
        if after.replace(".", "", 1).isdigit():
            return float(after)
        return max(0.0, parsedate_to_datetime(after).timestamp() - time.time())
    except ValueError:
        return otherwise
