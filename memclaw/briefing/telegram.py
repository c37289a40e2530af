"""Delivery by a Telegram bot. The token is part of the URL, so no URL is shown or logged."""

from __future__ import annotations

import logging
import re
import time
from typing import Any

import httpx

from memclaw.briefing.credentials import secret
from memclaw.briefing.items import shortened
from memclaw.core.errors import ProviderError
from memclaw.core.settings import Telegram

MAX_MESSAGE_UNITS = 4096
MAX_WAIT_SECONDS = 60
RETRIES = 3
TIMEOUT_SECONDS = 30.0


def send_telegram(settings: Telegram, text: str) -> None:
    token = secret(settings.token, "briefing.telegram.token").strip()
    if not re.fullmatch(r"[A-Za-z0-9_:-]+", token):
        raise ProviderError("briefing.telegram.token is no bot token. Copy it from BotFather.")
    if not settings.chat_id:
        raise ProviderError("briefing.telegram.chatId is empty. Name the chat to write to.")

    def lacks_token(record: logging.LogRecord) -> bool:
        return token not in record.getMessage()

    parts, sent = split_message(text), 0
    logging.getLogger("httpx").addFilter(lacks_token)
    try:
        url = httpx.URL(f"{settings.base_url.rstrip('/')}/bot{token}/sendMessage")
        is_local = url.host in ("localhost", "127.0.0.1", "::1")
        with httpx.Client(trust_env=not is_local, timeout=TIMEOUT_SECONDS) as client:
            for part in parts:
                _post(client, url, settings.chat_id, part, token)
                sent += 1
        return
    except ProviderError as error:
        failure = str(error)
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        fix = "Check the network and briefing.telegram.baseUrl."
        failure = f"Telegram did not answer ({type(error).__name__}). {fix}"
    finally:
        logging.getLogger("httpx").removeFilter(lacks_token)
    # Raised out here, so that no chained exception carries the URL.
    raise ProviderError(failure + (f" {sent} of {len(parts)} parts arrived." if sent else ""))


def split_message(text: str) -> list[str]:
    """Breaks at line ends where it can. Telegram counts UTF-16 units, so an emoji is two."""
    parts = []
    while text := text.strip():
        units = text[:MAX_MESSAGE_UNITS].encode("utf-16-le", "replace")[: 2 * MAX_MESSAGE_UNITS]
        end = len(units.decode("utf-16-le", "ignore"))
        if end < len(text) and "\n" in text[:end]:
            end = text.rindex("\n", 0, end)
        parts.append(text[:end])
        text = text[end:]
    return parts


def _post(client: httpx.Client, url: httpx.URL, chat: str, text: str, token: str) -> None:
    # With a preview, Telegram would fetch any link that a stranger put in a mail's subject.
    body = {"chat_id": chat, "text": text, "link_preview_options": {"is_disabled": True}}
    for attempt in range(RETRIES + 1):
        response = client.post(url, json=body)
        answer = _answer(response)
        if response.is_success and answer.get("ok"):
            return
        wait = _asked_wait(answer)
        if response.status_code != 429 or wait > MAX_WAIT_SECONDS or attempt == RETRIES:
            break
        time.sleep(wait)
    cause = str(answer.get("description", "not a reply of the Bot API"))
    cause = cause.replace(token, "[redacted]").replace(token.rpartition(":")[2], "[redacted]")
    fix = {
        400: "Check briefing.telegram.chatId.",
        401: "Check briefing.telegram.token.",
        403: "Start a chat with the bot, or unblock it.",
        429: f"Try again in {wait:.0f} seconds.",
    }.get(response.status_code, "Check briefing.telegram.token and baseUrl, or try again later.")
    raise ProviderError(f"Telegram answered {response.status_code}: {shortened(cause)}. {fix}")


def _answer(response: httpx.Response) -> dict[str, Any]:
    try:
        answer = response.json()
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}


def _asked_wait(answer: dict[str, Any]) -> float:
    try:
        return max(0.0, float(answer["parameters"]["retry_after"]))
    except (KeyError, TypeError, ValueError):
        return 1.0
