"""Cursor, VS Code and Copilot CLI also run Claude Code's hooks, each with an input of its own."""

from __future__ import annotations

import os
import re
from collections.abc import Callable

from memclaw.hosts.history import TranscriptFormat
from memclaw.hosts.hook import HookCall, Payload, Reply
from memclaw.hosts.registry import load_host

Handler = Callable[[TranscriptFormat, HookCall, Payload], Reply]

_SPELLINGS = {"hookEventName": "hook_event_name", "sessionId": "session_id"}


def guest_of(payload: Payload) -> str | None:
    """Claude Code in an editor's terminal has that editor's variables, so the input decides."""
    if "cursor_version" in payload:
        return "cursor"
    is_claudes = payload.get("session_id", "") == os.environ.get("CLAUDE_CODE_SESSION_ID")
    if is_claudes or not payload.keys() & {"timestamp", "hookEventName"}:
        return None
    return "copilot" if os.environ.get("COPILOT_CLI") else "vscode"


def serve_guest(name: str, call: HookCall, payload: Payload, as_claude: Handler) -> Reply:
    """Unless the guest has memclaw's hooks itself. `as_claude` speaks Claude Code's protocol."""
    from memclaw.hosts.install.presence import has_hooks

    host = load_host(name)
    if host.install and has_hooks(host.install(), name):
        return None
    call.hand_over(name, host)
    if host.hook:
        return host.hook(call, _as_copilots(payload) if name == "copilot" else payload)
    # VS Code writes its transcripts as Copilot CLI does.
    from memclaw.hosts.copilot import read_turns

    respelt = {_SPELLINGS.get(key, key): value for key, value in payload.items()}
    return as_claude(TranscriptFormat(read_turns, is_silent=lambda _: False), call, respelt)


def _as_copilots(payload: Payload) -> Payload:
    """It gives Claude Code's hooks their usual input, but takes only its own kind of reply."""
    return {
        re.sub(r"_(\w)", lambda found: found[1].upper(), key): value
        for key, value in payload.items()
        if key != "hook_event_name"
    }
