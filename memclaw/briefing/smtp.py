"""Delivery by mail."""

from __future__ import annotations

import smtplib
import socket
import ssl
from contextlib import closing, suppress
from datetime import datetime
from email.message import EmailMessage
from email.utils import format_datetime, formataddr, make_msgid, parseaddr

from memclaw.briefing.credentials import secret
from memclaw.briefing.items import one_line, shortened
from memclaw.briefing.mailboxes import OWN_HEADER
from memclaw.core.errors import ProviderError
from memclaw.core.settings import Smtp

TIMEOUT_SECONDS = 30.0


def send_mail(settings: Smtp, subject: str, text: str, now: datetime) -> None:
    if not settings.to:
        raise ProviderError("briefing.smtp.to is empty. List who gets the briefing.")
    sender = _address(settings.sender or settings.user, "sender")
    recipients = [_address(recipient, "to") for recipient in settings.to]
    password = secret(settings.password, "briefing.smtp.password")
    is_local = settings.host in ("localhost", "127.0.0.1", "::1")
    if settings.user and settings.security == "none" and not is_local:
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
