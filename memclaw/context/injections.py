"""The record of what was injected for which prompt, and of what went wrong in hooks."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

from memclaw.context.own_words import OwnWords
from memclaw.context.tally import add_to_tally
from memclaw.core.clock import current_time
from memclaw.core.model import iso_utc
from memclaw.core.scopes import View
from memclaw.search.tree import Node
from memclaw.store.journal import add_entry, latest_entries, read_entries, was_seen_from
from memclaw.store.marks import mark_key
from memclaw.text.secrets import REDACTED, redact

MAX_PROMPT_CHARS = 200
# With its tree a record has about 2 KB, so the last 2,000 or more are kept.
MAX_RECORD_BYTES = 4_000_000
HOOK_FAILURES = "hook-failures"
FAILURES_SHOWN_FOR = timedelta(days=7)
_READ_CHARS = 20 * MAX_PROMPT_CHARS
_BLANK: dict[str, Any] = {"at": "", "host": "", "prompt": "", "tokens": 0, "why": ""}


def note_injection(
    root: Path,
    view: View,
    host: str,
    prompt: str,
    outcome: dict[str, Any],
    warnings: Iterable[str] = (),
) -> None:
    """`keywords` in the outcome are for a later mark, and stand for a prompt that is too long to
    keep. Only those outside secrets are kept."""
    # Redacted before the last cut, which could leave half of a secret unrecognised.
    redacted = redact(prompt[:_READ_CHARS])
    entry: dict[str, Any] = {
        "id": os.urandom(4).hex(),
        "at": iso_utc(current_time()),
        "host": host,
        "scopes": view.scopes and sorted(view.scopes),
        "prompt": " ".join(redacted.split())[:MAX_PROMPT_CHARS],
        **outcome,
        "warnings": list(warnings)[:5],
    }
    items = entry.get("items", ())
    entry["items"] = [item | {"key": mark_key(item.get("key", ""))} for item in items]
    if held := entry.get("held"):
        entry["held"] = [item | {"key": mark_key(item["key"])} for item in held]
    if is_cut := len(prompt) > _READ_CHARS or len(" ".join(redacted.split())) > MAX_PROMPT_CHARS:
        entry["length"] = len(prompt)
    if (words := entry.pop("keywords", None)) and (items or is_cut):
        public = (redact(prompt) if len(prompt) > _READ_CHARS else redacted).casefold()
        public = public.replace(REDACTED, " ")
        entry["keywords"] = [word for word in words if word.casefold() in public]
    add_to_tally(root, entry)
    add_entry(root, "injections", entry, MAX_RECORD_BYTES)


def read_injections(root: Path, view: View) -> Iterator[dict[str, Any]]:
    """Newest first. What a record lacks, or has in the wrong shape, is empty."""
    for entry in latest_entries(root, "injections"):
        scopes = [str(scope) for scope in _listed(entry.get("scopes"))] or None
        if not was_seen_from(view, {"scopes": scopes}):
            continue
        # A record without an id is known by its content, which never changes.
        id = entry.get("id") or f"{zlib.crc32(json.dumps(entry).encode()):08x}"
        items = (item for item in _listed(entry.get("items")) if isinstance(item, dict))
        yield {
            **entry,
            **{k: blank for k, blank in _BLANK.items() if type(entry.get(k)) is not type(blank)},
            "id": str(id),
            "scopes": scopes,
            "items": [item | {"id": str(item.get("id"))} for item in items],
            "warnings": list(map(str, _listed(entry.get("warnings")))),
            "explanation": entry.get("explanation"),
        }


def decision_of(entry: Mapping[str, Any]) -> Node | None:
    """None for a snapshot, and for a record that has no sound tree."""
    try:
        return Node.from_dict(entry["explanation"])
    except (KeyError, TypeError, ValueError, ArithmeticError, RecursionError):
        return None


def own_words_of(entry: Mapping[str, Any]) -> OwnWords | None:
    match entry.get("conversation"):
        case {"mark": str(mark), "since": int(since)}:
            return OwnWords(mark, since)
    return None


def held_items(entry: Mapping[str, Any]) -> list[dict[str, Any]]:
    """What matched, but was in the conversation already."""
    held = (item for item in _listed(entry.get("held")) if isinstance(item, dict))
    return [item | {"id": str(item.get("id"))} for item in held]


def length_if_cut(entry: Mapping[str, Any]) -> int | None:
    return length if isinstance(length := entry.get("length"), int) else None


def query_of(entry: Mapping[str, Any]) -> str:
    """The nearest to the prompt that is kept: of a long one, its rarest words."""
    words = _listed(entry.get("keywords")) if length_if_cut(entry) else ()
    return " ".join(map(str, words)) or str(entry["prompt"])


def cited_as(id: str, key: object) -> str:
    """An item's name, with a line if it is one of the tasks of a log."""
    name, _, line = str(key).rpartition(":")
    return f"{id}:{line}" if line.isdecimal() and id.endswith(f"/{name}") else id


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def note_hook_failure(root: Path, host: str, cause: str) -> None:
    entry = {"at": iso_utc(current_time()), "host": host, "cause": redact(cause)[:500]}
    add_entry(root, HOOK_FAILURES, entry)


def hook_failures(root: Path) -> list[dict[str, str]]:
    """All that are kept, newest first."""
    entries = latest_entries(root, HOOK_FAILURES)
    return [{key: str(entry.get(key, "")) for key in ("at", "host", "cause")} for entry in entries]


def recent_hook_failures(root: Path) -> list[dict[str, Any]]:
    """The latest of each cause, newest first."""
    since = iso_utc(current_time() - FAILURES_SHOWN_FOR)
    entries = (e for e in read_entries(root, HOOK_FAILURES) if str(e.get("at")) >= since)
    latest = {str(entry.get("cause")): entry for entry in entries}
    return sorted(latest.values(), key=lambda entry: str(entry["at"]), reverse=True)[:10]
