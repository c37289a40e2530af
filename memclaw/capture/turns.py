"""What every host's and export's messages are turned into."""

from __future__ import annotations

from _blake2 import blake2b  # hashlib's own, without the time that OpenSSL takes to load
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from memclaw.capture.edits import files_edited
from memclaw.core.errors import InvalidValueError
from memclaw.core.model import ASSISTANT
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL
from memclaw.text.encoding import clean
from memclaw.text.roles import MACHINE, role_of
from memclaw.text.secrets import redact, redacted_ends

# A text up to this length is often said twice, so its words alone do not tell which turn it is.
SHORT_REPLY_CHARS = 24
MAX_TURN_CHARS = 1_000_000
# Redacting a longer one can take more time than a hook has.
LONG_TURN_CHARS = 200_000

_TEXT_BLOCKS = ("text", "input_text", "output_text")
_TOOL_BLOCKS = ("tool_use", "toolCall", "function_call", "server_tool_use")


class Conversation(NamedTuple):
    id: str
    channel: str = "api"
    scope: str = GLOBAL
    # The working directory, by whose project edited files are named.
    folder: str = ""


class Turn(NamedTuple):
    """`role` is user, assistant or a person's name; `tools` were used before the text was said.

    `id` is the host's own, unique across conversations, where it has one.
    """

    role: str
    text: str
    when: datetime | None = None
    id: str | None = None
    tools: tuple[str, ...] = ()
    # The files that those tools changed, and the git branch.
    edited: tuple[str, ...] = ()
    branch: str = ""
    # Said amid the assistant's steps, as a refusal or a summary is. Tools are carried past it.
    is_aside: bool = False
    # SCRIPT of text/voices.py for the prompt of a headless run.
    voice: str = ""
    # A hook heard it as it was said, so it is no copy of an earlier turn.
    is_live: bool = False


class Wrappers(NamedTuple):
    """What a host adds to the words of a turn. The fields apply in this order."""

    # A turn that arrives with one of these openings is the host's own, whatever follows.
    notices: tuple[str, ...] = ()
    # Elements that are dropped with their content.
    tags: tuple[str, ...] = ()
    remove: Callable[[str], str] | None = None
    # What is left is no speech if it begins with one of these.
    signals: tuple[str, ...] = ()
    # Like `remove`, for what could be a person's own words in another host's turn.
    remove_own: Callable[[str], str] | None = None


def digest(*parts: object) -> str:
    data = "\0".join(map(str, parts)).encode("utf-8", "replace")
    return blake2b(data, digest_size=7).hexdigest()


def content_text(content: object) -> str:
    """The text of a message's content, which is a string, a block or a list of blocks."""
    content = [content] if isinstance(content, Mapping) else content
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    texts = (
        block.get("text")
        if isinstance(block, Mapping) and block.get("type", "text") in _TEXT_BLOCKS
        else block
        for block in content
    )
    return "\n\n".join(text for text in texts if isinstance(text, str) and text.strip())


def tools_used(message: Mapping[str, Any]) -> list[str]:
    return [call["name"] for call in _tool_calls(message)]


def edits_made(message: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(
        path
        for call in _tool_calls(message)
        for path in files_edited(call["name"], call.get("input") or call.get("arguments"))
    )


def _tool_calls(message: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    content, calls = message.get("content"), message.get("tool_calls")
    blocks = [b for b in content if isinstance(b, Mapping)] if isinstance(content, list) else []
    uses = [block for block in blocks if block.get("type") in _TOOL_BLOCKS]
    if isinstance(calls, list):
        uses += [call.get("function", call) for call in calls if isinstance(call, Mapping)]
    return [use for use in uses if isinstance(use, Mapping) and isinstance(use.get("name"), str)]


def parse_when(value: object) -> datetime | None:
    """An ISO time, or epoch seconds or milliseconds; None for anything else."""
    try:
        if isinstance(value, int | float) and not isinstance(value, bool):
            value = datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)
        elif isinstance(value, str):
            value = datetime.fromisoformat(value)
        if isinstance(value, datetime) and 1971 <= value.year <= 2999:
            return value.astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        pass
    return None


def chat_turns(messages: Iterable[Mapping[str, Any]]) -> Iterator[Turn]:
    """Chat messages in OpenAI's, Anthropic's or OpenClaw's shape."""
    tools: tuple[str, ...] = ()
    edited: tuple[str, ...] = ()
    for number, message in enumerate(messages, 1):
        if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
            raise InvalidValueError(
                f'Message {number} has no role. Each looks like {{"role": "user", "content": "…"}}.'
            )
        if (role := role_of(message["role"])) == MACHINE:
            continue
        when = parse_when(message.get("timestamp"))
        if text := content_text(message.get("content")):
            if tools and role != ASSISTANT:
                yield Turn(ASSISTANT, "", when, tools=tools, edited=edited)
                tools = edited = ()
            yield Turn(role, text, when, tools=tools, edited=edited)
            tools = edited = ()
        tools += tuple(tools_used(message))
        edited += edits_made(message)
    if tools:
        yield Turn(ASSISTANT, "", when, tools=tools, edited=edited)


# Injected memory stands in this tag, so that it is never learnt a second time.
FENCE = "memclaw-memory"


def spoken_turns(turns: Iterable[Turn], wrappers: tuple[Wrappers, ...]) -> Iterator[Turn]:
    """As they are logged. A very long one becomes several."""
    for turn in turns:
        text = spoken_text(turn.text, wrappers)
        if len(text) > MAX_TURN_CHARS:
            for start in range(0, len(text), MAX_TURN_CHARS):
                piece = text[start : start + MAX_TURN_CHARS]
                yield turn._replace(text=piece, id=turn.id and f"{turn.id}+{start}")
        elif text or turn.tools:
            yield turn._replace(text=text)


def spoken_text(text: str, wrappers: tuple[Wrappers, ...], *, only_ends: bool = False) -> str:
    """Without injected memory, host wrappers and secrets. Empty for a machine-made turn.

    `only_ends` leaves out the middle of a long one.
    """
    text = clean(text)
    if text.lstrip().startswith(tuple(notice for host in wrappers for notice in host.notices)):
        return ""
    if "<" in text:
        for tag in (FENCE, *(tag for host in wrappers for tag in host.tags)):
            text = _without_spans(text, tag)
    for host in wrappers:
        text = host.remove(text) if host.remove else text
    signals = (signal for host in wrappers for signal in host.signals)
    # If DONE is a signal, DONE_AT is still someone's variable.
    if any(text.startswith(signal) and not text.startswith(f"{signal}_") for signal in signals):
        return ""
    for host in wrappers:
        text = host.remove_own(text) if host.remove_own else text
    return (redacted_ends if only_ends and len(text) > LONG_TURN_CHARS else redact)(text).strip()


def _without_spans(text: str, tag: str) -> str:
    """A tag that is never closed is someone writing about the tag, and stays."""
    pieces, at, closing = [], 0, f"</{tag}>"
    while (start := text.find(f"<{tag}", at)) >= 0 and (end := text.find(closing, start)) >= 0:
        pieces.append(text[at : text.rfind(f"<{tag}", start, end)])
        at = end + len(closing)
    return "".join(pieces) + text[at:]
