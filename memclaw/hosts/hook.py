"""The hook process: JSON in, JSON out, exit status 0 before the deadline, whatever happens."""

from __future__ import annotations

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from memclaw.capture.switch import is_switched_off
from memclaw.context.injections import note_hook_failure
from memclaw.core.errors import InvalidValueError
from memclaw.core.settings import Injection
from memclaw.hosts.conversation import Session
from memclaw.hosts.deadline import FINISHED_BY, Deadline
from memclaw.hosts.events import Events, Reply
from memclaw.library.library import Library
from memclaw.store.config import find_store, load_configuration

MAX_INPUT_BYTES = 32 * 2**20

_EMPTY_REPLIES: dict[str, Reply] = {
    "before-llm": {"context": ""},
    "claude-code": None,
    "codex": None,
    "openclaw": {},
}
_HANDLED_BY, _REPORTED_BY = FINISHED_BY + 0.02, FINISHED_BY + 0.07


def run_hook(host: str, store: str | None, config: str | None, started: float) -> NoReturn:
    """`started` is the monotonic time at which the process began."""
    deadline = Deadline(started, Injection().deadline)
    root: Path | None = None

    def prepare() -> Events:
        nonlocal root
        root = find_store(store)  # where a bad config is reported
        if host not in _EMPTY_REPLIES:
            raise InvalidValueError(f"There is no such hook. Use {', '.join(_EMPTY_REPLIES)}.")
        configuration = load_configuration(store, config)
        root, deadline.seconds = configuration.root, configuration.settings.injection.deadline
        return Events(Library(configuration), deadline)

    try:
        reply = None
        ready = None if is_switched_off() else deadline.run("start-up", FINISHED_BY, prepare)
        if ready:
            handle = ready.handler(host)
            reply = deadline.run("the hook", _HANDLED_BY, lambda: handle(_read_payload()))
        if (reply := reply or _EMPTY_REPLIES.get(host)) is not None:
            _write(1, json.dumps(reply) + "\n")
        session = ready.session if ready else None
        if causes := [*deadline.failures, *(session.warnings if session else ())]:
            grace = max(_REPORTED_BY, (time.monotonic() + 0.03 - started) / deadline.seconds)
            deadline.run("reporting", grace, lambda: _report(root, host, session, causes))
    finally:
        # At once: an abandoned step may still be running, and every write is atomic.
        os._exit(0)


def _read_payload() -> dict[str, Any]:
    data = sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
    if len(data) > MAX_INPUT_BYTES:
        raise InvalidValueError("Its input is over the limit of 32 MB.")
    try:
        # PowerShell pipes UTF-16 or a byte-order mark.
        payload = json.loads(data.decode(json.detect_encoding(data), "replace"))
    except (ValueError, RecursionError) as error:
        raise InvalidValueError(f"Its input is not valid JSON ({error}).") from error
    if not isinstance(payload, dict):
        raise InvalidValueError("Its input is not a JSON object.")
    return payload


def _report(root: Path | None, host: str, session: Session | None, causes: list[str]) -> None:
    with suppress(OSError):  # the host may have closed it
        _write(2, "".join(f"memclaw hook {host}: {cause}\n" for cause in causes))
    if root and root.is_dir():
        for cause in causes:
            note_hook_failure(root, host, cause)
        if session:
            session.note_unanswered_prompt(causes[0])


def _write(descriptor: int, text: str) -> None:
    data = text.encode("utf-8", "replace")
    while data:
        data = data[os.write(descriptor, data) :]
