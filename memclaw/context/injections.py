"""The record of what was injected for which prompt, and of what went wrong in hooks."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import Any

from memclaw.core.clock import current_time
from memclaw.core.model import iso_utc
from memclaw.core.scopes import View
from memclaw.store.journal import add_entry, read_entries, was_seen_from
from memclaw.text.secrets import redact

MAX_PROMPT_CHARS = 200
FAILURES_SHOWN_FOR = timedelta(days=7)


def note_injection(
    root: Path,
    view: View,
    host: str,
    prompt: str,
    outcome: dict[str, Any],
    warnings: Iterable[str] = (),
) -> None:
    entry = {
        "at": iso_utc(current_time()),
        "host": host,
        "scopes": view.scopes and sorted(view.scopes),
        # Redacted before the last cut, which could leave half of a secret unrecognised.
        "prompt": " ".join(redact(prompt[: 20 * MAX_PROMPT_CHARS]).split())[:MAX_PROMPT_CHARS],
        **outcome,
        "warnings": list(warnings)[:5],
    }
    add_entry(root, "injections", entry)


def recent_injections(root: Path, view: View, count: int) -> list[dict[str, Any]]:
    entries = reversed(read_entries(root, "injections"))
    return [entry for entry in entries if was_seen_from(view, entry)][:count]


def note_hook_failure(root: Path, host: str, cause: str) -> None:
    entry = {"at": iso_utc(current_time()), "host": host, "cause": redact(cause)[:500]}
    add_entry(root, "hook-failures", entry)


def recent_hook_failures(root: Path) -> list[dict[str, Any]]:
    """The latest of each cause, newest first."""
    since = iso_utc(current_time() - FAILURES_SHOWN_FOR)
    entries = (e for e in read_entries(root, "hook-failures") if str(e.get("at")) >= since)
    latest = {str(entry.get("cause")): entry for entry in entries}
    return sorted(latest.values(), key=lambda entry: str(entry["at"]), reverse=True)[:10]
