"""Leaves what a person or the assistant really said."""

from __future__ import annotations

import re

from memclaw.core.redaction import redact
from memclaw.store.text import unix_newlines, well_formed

# Injected memory stands in this tag, so that it is never learnt a second time.
FENCE = "memclaw-memory"

_WRAPPERS = (
    FENCE, "system-reminder", "command-name", "command-message", "command-contents",
    "local-command-stdout", "local-command-stderr", "local-command-caveat", "bash-input",
    "bash-stdout", "bash-stderr", "task-notification", "teammate-message", "ide_opened_file",
    "ide_selection", "ide_diagnostics", "user-prompt-submit-hook", "environment_context",
    "user_instructions", "turn_aborted", "subagent_notification",
)  # fmt: skip
_MACHINE_OPENINGS = ("[Request interrupted", "HEARTBEAT_OK", "NO_REPLY", "Read HEARTBEAT.md")
_CODEX_REQUEST = "## My request for Codex:"
_OPENCLAW_BLOCK = r"(?m)^.*⟦openclaw:ctx⟧[ \t]*\n(?:```.*\n(?:(?!```).*\n)*```[ \t]*\n?|(?:.+\n?)*)"
_OLDER_OPENCLAW_BLOCK = (
    r"(?m)^[A-Z][\w ]{0,40} \(untrusted[\w ,]{0,30}\):\n```json\n(?:[^`\n].*\n)*```"
)
_OPENCLAW_STAMP = r"\[[A-Z][a-z]{2} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]{0,20}\]\s*"


def spoken_text(text: str) -> str:
    """Without injected memory, host wrappers and secrets. Empty for a machine-made turn."""
    text = unix_newlines(well_formed(text)).replace("\0", "")
    # The host adds a line of its own after this tag.
    if text.lstrip().startswith("<task-notification>"):
        return ""
    if "<" in text:
        for tag in _WRAPPERS:
            text = _without_spans(text, tag)
        text = text.replace("<command-args>", "").replace("</command-args>", "")
    # Within a line, someone is quoting the marker.
    text = f"\n{text}".split(f"\n{_CODEX_REQUEST}", 1)[-1]
    if "⟦openclaw:ctx⟧" in text:
        text = re.sub(_OPENCLAW_BLOCK, "", text)
    if " (untrusted" in text:
        text = re.sub(_OLDER_OPENCLAW_BLOCK, "", text)
    text = text.strip()
    if text.startswith("[") and (stamp := re.match(_OPENCLAW_STAMP, text)):
        text = text[stamp.end() :]
    return "" if _is_machine_made(text) else redact(text).strip()


def _is_machine_made(text: str) -> bool:
    """NO_REPLY is a signal, but NO_REPLY_ADDRESS is someone's variable."""
    return any(text.startswith(o) and not text.startswith(f"{o}_") for o in _MACHINE_OPENINGS)


def _without_spans(text: str, tag: str) -> str:
    """A tag that is never closed is someone writing about the tag, and stays."""
    pieces, at, closing = [], 0, f"</{tag}>"
    while (start := text.find(f"<{tag}", at)) >= 0 and (end := text.find(closing, start)) >= 0:
        pieces.append(text[at : text.rfind(f"<{tag}", start, end)])
        at = end + len(closing)
    return "".join(pieces) + text[at:]
