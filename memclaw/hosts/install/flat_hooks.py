"""Hooks in a file that lists them directly under each event, as Cursor's and Copilot's do."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from memclaw.hosts.install.entries import Table, ensure, runs_memclaw


def add_hooks(
    settings: Table, host: str, events: Iterable[str], invocation: Table, defaults: Table
) -> None:
    """An earlier entry is changed where it stands, and keeps its own values for `defaults`."""
    settings.setdefault("version", 1)
    for event in events:
        hooks = ensure(settings, f"hooks.{event}", list)
        if (first := next((hook for hook in hooks if _is_ours(hook, host)), None)) is None:
            hooks.append(invocation | defaults)
        else:
            first.update(invocation)
            hooks[:] = [hook for hook in hooks if hook is first or not _is_ours(hook, host)]


def remove_hooks(settings: Table, host: str) -> None:
    events = settings.get("hooks")
    for hooks in events.values() if isinstance(events, dict) else ():
        if isinstance(hooks, list):
            hooks[:] = [hook for hook in hooks if not _is_ours(hook, host)]


def _is_ours(hook: Any, host: str) -> bool:
    if isinstance(hook, dict) and "exec" in hook:
        hook = hook | {"command": hook["exec"]}
    return runs_memclaw(hook, "hook", host)
