"""Adds working memory to a list of chat messages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from memclaw.capture.cleaning import spoken_text
from memclaw.capture.switch import is_switched_off, may_capture
from memclaw.capture.turns import chat_turns, content_text
from memclaw.context.fence import defused
from memclaw.context.injections import note_injection
from memclaw.context.working import Item, WorkingMemory, build_injection
from memclaw.core.errors import FileError
from memclaw.core.notes import USER
from memclaw.core.scopes import View
from memclaw.recall.library import Library


def with_working_memory(
    library: Library,
    view: View,
    messages: Sequence[Mapping[str, Any]],
    working: WorkingMemory,
    *,
    role: str,
    budget: int,
    cwd: str | None = None,
) -> list[dict[str, Any]]:
    """The context becomes a message of its own, just before the user's last one."""
    spoken = (any(t.role == USER and t.text for t in chat_turns([message])) for message in messages)
    last = max((at for at, is_prompt in enumerate(spoken) if is_prompt), default=None)
    copies = [dict(message) for message in messages]
    if last is None or is_switched_off() or not library.root.is_dir():
        return copies
    prompt = spoken_text(content_text(messages[last].get("content")))
    history = defused(" ".join(" ".join(content_text(m.get("content")) for m in messages).split()))

    def is_present(item: Item) -> bool:
        return item.said[:120].partition('" assistant said: "')[0] in history

    scopes = (scope.partition(":") for scope in view.scopes or ())
    project = next((name for kind, _, name in scopes if kind == "project"), None)
    is_kept = may_capture(library.settings.capture, project, cwd)
    # Where nothing may be captured, no prompt goes to a team server either.
    retrieve = library.retrieve_with_team if is_kept else library.retrieve
    retrieval = retrieve(library.request(prompt), view)
    injection = build_injection(retrieval, budget, is_present, working)
    with suppress(FileError):  # a read-only store still answers
        noted = prompt if is_kept else ""
        note_injection(library.root, view, "api", noted, injection, retrieval.warnings)
    if injection.text:
        copies.insert(last, {"role": role, "content": injection.text})
    return copies
