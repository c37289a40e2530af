"""What OpenClaw's keys and messages mean, both to its hook and to its import."""

from __future__ import annotations

import re

from memclaw.capture.turns import (
    Turn,
    Wrappers,
)
from memclaw.core.model import ASSISTANT, USER
from memclaw.hosts.transcripts import (
    Record,
    as_record,
)
from memclaw.text.roles import SCRIPT

_CONTEXT_BLOCK = r"(?m)^.*⟦openclaw:ctx⟧[ \t]*\n(?:```.*\n(?:(?!```).*\n)*```[ \t]*\n?|(?:.+\n?)*)"
_OLDER_CONTEXT_BLOCK = (
    r"(?m)^[A-Z][\w ]{0,40} \(untrusted[\w ,]{0,30}\):\n```json\n(?:[^`\n].*\n)*```"
)
_TIME_STAMP = r"\[[A-Z][a-z]{2} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]{0,20}\]\s*"
ROOM_MARKS = ("group", "channel", "direct", "dm", "thread", "topic")
MACHINE_KINDS = ("cron", "subagent", "heartbeat", "hook")
_INCOGNITO = r"(?i)\s*agent:[^:]+:[^:]+:incognito-"
# The whole of a turn that tells the host to stay silent, and the prompt of a heartbeat.
_SIGNAL = r"(?s)\W*(?:HEARTBEAT_OK|NO_REPLY)\W*|Read HEARTBEAT\.md if it exists.*"


def is_incognito(key: str) -> bool:
    return re.match(_INCOGNITO, key) is not None


def is_machines(key: str) -> bool:
    return not set(key.lower().split(":")[2:]).isdisjoint(MACHINE_KINDS)


def without_thread(key: str) -> str:
    """A thread has the same people in it as the chat that it branches from."""
    return re.sub(r":thread:[^:]+$", "", key)


def is_main(key: str) -> bool:
    """The owner's own session, which is `global` where OpenClaw keeps only one."""
    chat = without_thread(key)
    return chat == "global" or chat.split(":")[2:] == ["main"]


def is_spoken(message: Record) -> bool:
    """Said by a person or the model, as opposed to a tool, another session or the gateway."""
    provenance = as_record(message.get("provenance")).get("kind")
    is_echo = message.get("model") in ("delivery-mirror", "gateway-injected")
    return (
        message.get("role") in (USER, ASSISTANT)
        and provenance in (None, "external_user")
        and not is_echo
    )


def with_voice(turn: Turn) -> Turn:
    """A scheduled job may also speak in a person's own session."""
    is_job = turn.role == USER and _without_stamp(_without_context(turn.text)).startswith("[cron:")
    return turn._replace(voice=SCRIPT) if is_job else turn


def _without_context(text: str) -> str:
    given = text
    if "⟦openclaw:ctx⟧" in text:
        text = re.sub(_CONTEXT_BLOCK, "", text)
    if " (untrusted" in text:
        text = re.sub(_OLDER_CONTEXT_BLOCK, "", text)
    text = text.strip() if text == given else _without_stamp(text.strip())
    is_signal = ("HEARTBEAT" in text or "NO_REPLY" in text) and re.fullmatch(_SIGNAL, text)
    return "" if is_signal else text


def _without_stamp(text: str) -> str:
    if text.startswith("[") and (stamp := re.match(_TIME_STAMP, text)):
        return _without_context(text[stamp.end() :])
    return text


WRAPPERS = Wrappers(remove=_without_context, remove_own=_without_stamp)
