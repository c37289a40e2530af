"""JSON over HTTP, with the retries, credentials and errors that remote services share."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx

from memclaw.core.errors import ProviderError
from memclaw.core.settings import Embedding, Llm
from memclaw.providers.chat import TooLongError, says_too_long

MAX_RETRY_WAIT_SECONDS = 120.0
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")

_FIRST_BACKOFF_SECONDS = 0.5
_DEFAULT_URLS = {
    "ollama": "http://localhost:11434",
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
}
_ANTHROPIC_VERSION = "2023-06-01"
_Result = TypeVar("_Result")


class TransientError(ProviderError):
    """Worth another try, after `wait` seconds if the server named a time."""

    def __init__(self, message: str, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(message, status=status)
        self.wait = wait


def with_retries(call: Callable[[], _Result], retries: int) -> _Result:
    """Repeats a call that raises a TransientError, whose message may reach a program's log."""
    if not retries:  # a query, which should not wait for the import
        return call()
    is_ours_alone = "stamina" not in sys.modules
    import stamina

    if is_ours_alone:  # its default hooks print each retry, and are set for the whole process
        stamina.instrumentation.set_on_retry_hooks(())

    def backoff(error: BaseException) -> bool | float:
        return isinstance(error, TransientError) and (error.wait is None or error.wait)

    retry = stamina.retry(
        on=backoff,
        attempts=retries + 1,
        timeout=None,
        wait_initial=_FIRST_BACKOFF_SECONDS,
        wait_jitter=0,
    )
    return retry(call)()


def resolve_secret(value: str, setting: str) -> str:
    """A value of "$NAME" is read from the environment, and so stays out of config.yaml."""
    if not value.startswith("$"):
        return value
    if found := os.environ.get(value.strip("${}")):
        return found
    # The name is not repeated, since it may be a password that begins with "$".
    raise ProviderError(f"{setting} names an environment variable that is not set. Export it.")


class JsonClient:
    def __init__(self, settings: Embedding | Llm) -> None:
        provider = settings.provider
        if not (base_url := settings.base_url or _DEFAULT_URLS.get(provider)):
            raise ProviderError(f"The {provider} provider has no baseUrl. Set it in config.yaml.")
        api_key = resolve_secret(settings.api_key, "apiKey").strip()
        self._base_url = base_url.rstrip("/")
        self._may_lack_version = False
        if provider in ("ollama", "anthropic"):
            self._base_url = self._base_url.removesuffix("/v1")
        else:
            self._may_lack_version = not re.search(r"[^/]/v\d", self._base_url)
        self._length_setting = "llm.contextTokens" if isinstance(settings, Llm) else ""
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        if provider == "anthropic":
            headers = {"x-api-key": api_key, "anthropic-version": _ANTHROPIC_VERSION}
        self.requests = 0
        try:
            url = httpx.URL(self._base_url)
            self._client = httpx.Client(
                headers=headers,
                # A proxy cannot reach this machine's own servers, and must not see their traffic.
                trust_env=url.host not in LOOPBACK_HOSTS,
                # Loading the certificates takes longer than a local call.
                verify=url.scheme == "https",
            )
        except (httpx.InvalidURL, ValueError) as error:
            raise ProviderError(
                f"baseUrl or apiKey in config.yaml is malformed ({error})."
            ) from error
        self._shown_url = str(url.copy_with(userinfo=b"", query=None))

    def post(self, path: str, body: object, *, timeout: float, retries: int) -> Any:
        return with_retries(lambda: self._post_once(path, body, timeout), retries)

    def _post_once(self, path: str, body: object, timeout: float) -> Any:
        self.requests += 1
        try:
            response = self._client.post(self._base_url + path, json=body, timeout=timeout)
            # MemoryClaw adds /v1 itself, so its users' addresses lack it. Some servers need none.
            if self._may_lack_version and _is_wrong_address(response):
                response = self._client.post(
                    f"{self._base_url}/v1{path}", json=body, timeout=timeout
                )
                if not _is_wrong_address(response):
                    self._base_url, self._may_lack_version = f"{self._base_url}/v1", False
        except httpx.HTTPError as error:
            is_late = isinstance(error, httpx.TimeoutException)
            cause = "timed out" if is_late else type(error).__name__
            raise TransientError(
                f"{self._shown_url} did not answer ({cause}). Check that the server runs."
            ) from None
        if not response.is_success:
            raise self._refusal(response)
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
        if response.status_code in (400, 413, 422, 500) and says_too_long(response.text):
            fix = f"Lower {self._length_setting}." if self._length_setting else advice
            return TooLongError(f"{problem}. {fix}", status=response.status_code)
        wait = _asked_wait(response)
        if not _may_pass(response) or (wait or 0) > MAX_RETRY_WAIT_SECONDS:
            return ProviderError(f"{problem}. {advice}", status=response.status_code)
        return TransientError(f"{problem}. {advice}", response.status_code, wait)


def _is_wrong_address(response: httpx.Response) -> bool:
    """LM Studio answers an unknown path with 200 and an error."""
    is_error = response.status_code == 200 and re.match(
        rb'\s*\{\s*"error"\s*:\s*"', response.content
    )
    return response.status_code in (404, 405) or bool(is_error)


def _may_pass(response: httpx.Response) -> bool:
    is_passing = response.status_code in (408, 409, 429) or response.status_code >= 500
    return is_passing and "insufficient_quota" not in response.text


def _asked_wait(response: httpx.Response) -> float | None:
    try:
        if milliseconds := response.headers.get("retry-after-ms"):
            return max(0.0, float(milliseconds) / 1000)
        after = response.headers.get("retry-after", "")
        if after.replace(".", "", 1).isdigit():
            return float(after)
        return max(0.0, parsedate_to_datetime(after).timestamp() - time.time())
    except ValueError:
        return None
