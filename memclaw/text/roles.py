"""The names that hosts, exports and people give to the sides of a conversation."""

from __future__ import annotations

from memclaw.core.model import ASSISTANT, USER

# The role of text that nobody said, such as a system prompt or a tool's output.
MACHINE = "system"
# The voices of a turn in which the user does not speak as themselves.
ROLE_PLAY, SCRIPT = "role-play", "script"

_SPEAKERS = {
    **dict.fromkeys(("user", "human"), USER),
    **dict.fromkeys(("assistant", "ai", "claude", "chatgpt"), ASSISTANT),
}
# Before a colon in a note these are plain words, as in "Model: T-1000".
_ROLES = {
    **_SPEAKERS,
    **dict.fromkeys(("model", "bot", "agent"), ASSISTANT),
    **dict.fromkeys(("system", "developer", "tool", "toolresult", "function"), MACHINE),
}


def role_of(name: str) -> str:
    """USER, ASSISTANT or MACHINE for the role of a message or a turn. A person's name stays."""
    return _ROLES.get(name.lower(), name)


def speaker_of(label: str) -> str:
    """USER or ASSISTANT for a label that can mean nothing else, even in prose. Others stay."""
    return _SPEAKERS.get(label.lower(), label)
