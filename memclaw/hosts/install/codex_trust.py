"""Tells which of memclaw's hooks Codex skips, which it does without a word.

Codex runs a hook only if config.toml has its digest, under a key that names the hook's place.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from memclaw.hosts.install.entries import TIMEOUTS, Table, look_up, runs_memclaw

_PLAIN_KEYS = {"type", "command", "timeout"}


def skipped_hooks(hooks: Path, config: Path, settings: Mapping[Path, Table]) -> list[str]:
    untrusted, disabled = [], []
    states = look_up(settings[config], "hooks.state")
    states = states if isinstance(states, dict) else {}
    # Codex follows the links in CODEX_HOME, but not those in the default folder.
    files = (hooks, hooks.parent.resolve() / hooks.name)
    for event, place, digest in _our_hooks(settings[hooks]):
        found = [states.get(f"{file}:{place}") for file in files]
        trusted = [known for state in found if (known := look_up(state, "trusted_hash"))]
        if any(look_up(state, "enabled") is False for state in found):
            disabled.append(event)
        elif not trusted or (digest and digest not in trusted):
            untrusted.append(event)
    return [
        f"Codex skips memclaw's hooks for {', '.join(events)}, which are {state}. "
        f"Start Codex and {remedy} with /hooks."
        for events, state, remedy in (
            (untrusted, "not trusted yet", "trust them"),
            (disabled, "turned off", "turn them on"),
        )
        if events
    ]


def _our_hooks(settings: Table) -> Iterator[tuple[str, str, str | None]]:
    for event in TIMEOUTS:
        label = re.sub(r"\B(?=[A-Z])", "_", event).lower()
        for at, group in _numbered(look_up(settings, f"hooks.{event}")):
            for number, handler in _numbered(look_up(group, "hooks")):
                if runs_memclaw(handler, "hook", "codex"):
                    yield event, f"{label}:{at}:{number}", _digest(label, group, handler)


def _numbered(items: object) -> Iterator[tuple[int, Table]]:
    return enumerate(items if isinstance(items, list) else ())


def _digest(label: str, group: Table, handler: Table) -> str | None:
    """None for an entry that the user has reshaped, whose normal form only Codex knows."""
    timeout = handler.get("timeout")
    if set(group) != {"hooks"} or set(handler) != _PLAIN_KEYS or not isinstance(timeout, int):
        return None
    if label == "session_end":
        timeout = min(timeout, TIMEOUTS["SessionEnd"])
    normal = handler | {"async": False, "timeout": max(1, timeout)}
    identity = {"event_name": label, "hooks": [normal]}
    text = json.dumps(identity, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    return f"sha256:{hashlib.sha256(text.encode('utf-8', 'replace')).hexdigest()}"
