"""Hook and MCP entries, which have one shape in Claude Code and Codex."""

from __future__ import annotations

from typing import Any

from memclaw.hosts.install.commands import runs_memclaw
from memclaw.hosts.install.host import Setup, Table, discard, ensure, look_up

# Seconds. A hook keeps its own, shorter deadline; Codex allows SessionEnd three at most.
TIMEOUTS = {
    "SessionStart": 10,
    "UserPromptSubmit": 10,
    "Stop": 10,
    "PreCompact": 10,
    "SessionEnd": 3,
}


def add_hooks(settings: Table, host: str, invocation: Table) -> None:
    """An earlier entry is changed where it stands, keeping a time-out that the user set."""
    for event, timeout in TIMEOUTS.items():
        groups = ensure(settings, f"hooks.{event}", list)
        ours = _our_handlers(groups, host)
        if not ours:
            groups.append({"hooks": [{"type": "command", **invocation, "timeout": timeout}]})
            continue
        if "args" not in invocation:
            ours[0].pop("args", None)
        ours[0].update(invocation)
        _drop_handlers(groups, ours[1:])


def remove_hooks(settings: Table, host: str) -> None:
    events = settings.get("hooks")
    for groups in events.values() if isinstance(events, dict) else ():
        if isinstance(groups, list):
            _drop_handlers(groups, _our_handlers(groups, host))


def set_mcp_server(settings: Table, dotted_key: str, setup: Setup) -> None:
    """Without the extra, the entry of an earlier install would only fail at every start."""
    if setup.with_mcp:
        program, *arguments = setup.command
        ensure(settings, dotted_key, dict).update(command=program, args=[*arguments, "mcp"])
    else:
        remove_mcp_server(settings, dotted_key)


def remove_mcp_server(settings: Table, dotted_key: str) -> None:
    if runs_memclaw(look_up(settings, dotted_key), "mcp"):
        discard(settings, dotted_key)


def _handlers(group: object) -> list[Any]:
    handlers = look_up(group, "hooks")
    return handlers if isinstance(handlers, list) else []


def _our_handlers(groups: list[Any], host: str) -> list[Table]:
    handlers = (handler for group in groups for handler in _handlers(group))
    return [handler for handler in handlers if runs_memclaw(handler, "hook", host)]


def _drop_handlers(groups: list[Any], unwanted: list[Table]) -> None:
    for at, group in reversed(list(enumerate(groups))):
        handlers = _handlers(group)
        kept = [handler for handler in handlers if not any(handler is u for u in unwanted)]
        if handlers and not kept:
            del groups[at]
        else:
            handlers[:] = kept
