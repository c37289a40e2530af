"""Delivery by mail and by a Telegram bot."""

from __future__ import annotations

import logging
import re
import smtplib
import socket
import ssl
from contextlib import closing, suppress
from datetime import datetime
from email.message import EmailMessage
from email.utils import format_datetime, formataddr, make_msgid, parseaddr
from functools import partial
from typing import Any

import httpx

from memclaw.briefing.items import one_line, shortened
from memclaw.briefing.mailboxes import OWN_HEADER
from memclaw.core.errors import ProviderError
from memclaw.core.settings import Smtp, Telegram
from memclaw.providers.http import LOOPBACK_HOSTS, TransientError, resolve_secret, with_retries

TIMEOUT_SECONDS = 30.0

MAX_MESSAGE_UNITS = 4096
MAX_WAIT_SECONDS = 60
RETRIES = 3


def send_mail(settings: Smtp, subject: str, text: str, now: datetime) -> None:
    if not settings.to:
        raise ProviderError("briefing.smtp.to is empty. List who gets the briefing.")
    sender = _address(settings.sender or settings.user, "sender")
    recipients = [_address(recipient, "to") for recipient in settings.to]
    password = resolve_secret(settings.password, "briefing.smtp.password")
    if settings.user and settings.security == "none" and settings.host not in LOOPBACK_HOSTS:
        raise ProviderError(
            f"The password would reach {settings.host} unencrypted. "
            "Set briefing.smtp.security to starttls or tls."
        )
    message = EmailMessage()
    message["Subject"], message["Date"] = one_line(subject), format_datetime(now)
    message["From"], message["To"] = formataddr(sender), ", ".join(map(formataddr, recipients))
    message["Message-ID"] = make_msgid(domain=sender[1].rpartition("@")[2])
    message["Auto-Submitted"], message[OWN_HEADER] = "auto-generated", "yes"
    message.set_content(text, cte="quoted-printable")
    server = f"The mail server {settings.host}:{settings.port}"
    try:
        refused = _submit(settings, password, message, sender[1], [to for _, to in recipients])
    except smtplib.SMTPAuthenticationError as error:
        fix = "Check briefing.smtp.user and password."
        raise ProviderError(f"{server} refused the login ({error.smtp_code}). {fix}") from None
    except smtplib.SMTPRecipientsRefused as error:
        refused = list(error.recipients)
    except UnicodeError:
        fix = "Use only ASCII in briefing.smtp.host, user and password."
        raise ProviderError(f"{server} cannot be given these settings. {fix}") from None
    except OSError as error:
        cause = shortened(str(error).replace(password, "[redacted]") if password else str(error))
        fix = "Check briefing.smtp.host, port and security."
        raise ProviderError(f"{server} did not take the briefing ({cause}). {fix}") from None
    if refused:
        raise ProviderError(f"{server} refused {', '.join(refused)}. Check briefing.smtp.to.")


def _address(text: str, key: str) -> tuple[str, str]:
    name, address = parseaddr(text)
    is_one = text.isprintable() and (text.count("@") == 1 or name) and " " not in address
    if not (is_one and address.isascii() and all(address.rpartition("@"))):
        raise ProviderError(
            f"briefing.smtp.{key} is {text[:80]!r}, not one address. Write it as ada@example.com."
        )
    return name, address


def _submit(
    settings: Smtp, password: str, message: EmailMessage, sender: str, recipients: list[str]
) -> list[str]:
    """Returns the recipients that the server refused."""
    # smtplib would ask DNS for this machine's name, which can take many seconds.
    where = (settings.host, settings.port, socket.gethostname())
    connection = (
        smtplib.SMTP_SSL(*where, timeout=TIMEOUT_SECONDS, context=ssl.create_default_context())
        if settings.security == "tls"
        else smtplib.SMTP(*where, timeout=TIMEOUT_SECONDS)
    )
    with closing(connection):
        if settings.security == "starttls":
            connection.starttls(context=ssl.create_default_context())
        if settings.user:
            connection.login(settings.user, password)
        refused = connection.send_message(message, sender, recipients)
        with suppress(OSError):  # the message is accepted already
            connection.quit()
    return list(refused)


def send_telegram(settings: Telegram, text: str) -> None:
    """The token is part of the URL, so no URL is shown or logged."""
    token = resolve_secret(settings.token, "briefing.telegram.token").strip()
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
        is_local = url.host in LOOPBACK_HOSTS
        with httpx.Client(trust_env=not is_local, timeout=TIMEOUT_SECONDS) as client:
            for part in parts:
                with_retries(partial(_post, client, url, settings.chat_id, part, token), RETRIES)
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
    response = client.post(url, json=body)
    answer = _answer(response)
    if response.is_success and answer.get("ok"):
        return
    wait = _asked_wait(answer)
    cause = str(answer.get("description", "not a reply of the Bot API"))
    cause = cause.replace(token, "[redacted]").replace(token.rpartition(":")[2], "[redacted]")
    fix = {
        400: "Check briefing.telegram.chatId.",
        401: "Check briefing.telegram.token.",
        403: "Start a chat with the bot, or unblock it.",
        429: f"Try again in {wait:.0f} seconds.",
    }.get(response.status_code, "Check briefing.telegram.token and baseUrl, or try again later.")
    problem = f"Telegram answered {response.status_code}: {shortened(cause)}. {fix}"
    # After any other failure the message may have arrived, and would arrive twice.
    if response.status_code == 429 and wait <= MAX_WAIT_SECONDS:
        raise TransientError(problem, status=429, wait=wait)
    raise ProviderError(problem)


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
