"""The format of logs/*_raw.md: a heading for each turn, its text, and a closing comment."""

from __future__ import annotations

import re
import zlib
from datetime import UTC, datetime

from memclaw.core.patterns import fixed
from memclaw.core.records import NamedTuple
from memclaw.store.public import public_text
from memclaw.text.passages import TURN_COMMENT, TURN_HEADING
from memclaw.text.roles import speaker_of

LOG_SUFFIX = "_raw.md"

_MARK_AND_PART = fixed(rf"(_[0-9a-f]{{12}}-)([0-9]{{1,8}}){re.escape(LOG_SUFFIX)}\Z")
_COMMENT = fixed(
    rf"{TURN_COMMENT}([0-9a-f ]*)(?:; tools: ([^;]*?))?(?:; edited: ([^;]*?))?"
    r"(?:; branch: ([^;]*?))?(?:; voice: ([\w-]+))? -->"
)


class LoggedTurn(NamedTuple):
    """`line` is that of the heading, `text_line` the text's first, and `last_line` the turn's."""

    role: str
    when: datetime | None
    text: str
    keys: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    line: int = 0
    text_line: int = 0
    last_line: int = 0
    # The files that its tools changed, and the git branch that it was said on.
    edited: tuple[str, ...] = ()
    branch: str = ""
    # SCRIPT or ROLE_PLAY of text/voices.py, if the user did not speak as themselves.
    voice: str = ""


def conversation_mark(conversation: str) -> str:
    """Stands in the name of each of a conversation's logs."""
    data = conversation.encode("utf-8", "replace")
    return f"_{zlib.crc32(data):08x}{zlib.adler32(data) % 65536:04x}-"


def log_name(conversation: str, channel: str, part: int, started: datetime) -> str:
    channel = re.sub(r"[^a-z0-9]+", "-", channel.lower())[:30]
    stamp = f"{started.astimezone(UTC):%Y-%m-%dT%H-%M-%S}"
    return f"{stamp}_{channel}{conversation_mark(conversation)}{part}{LOG_SUFFIX}"


def mark_and_part(name: str) -> tuple[str, int] | None:
    """None for a log that memclaw did not name."""
    found = _MARK_AND_PART.search(name)
    return (found[1], int(found[2])) if found else None


def render_turn(turn: LoggedTurn) -> str:
    """A line of the text that would pass for a heading or a closing comment gets a backslash."""
    assert turn.when is not None
    role = " ".join(re.sub(r"[^\w .-]", " ", turn.role).strip(" .-").split())[:40] or "user"
    text = turn.text
    if "### " in text or TURN_COMMENT in text:
        text = re.sub(rf"(?m)^(?=\s?(?:{TURN_HEADING.pattern}|{TURN_COMMENT}))(?!\n)", r"\\", text)
    names = (re.sub(r"[^\w.:/]+", "-", name)[:80] for name in turn.tools)
    tools = f"; tools: {', '.join(names)}" if turn.tools else ""
    heading = f"### {role} ({turn.when.astimezone(UTC):%Y-%m-%d %H:%M})"
    edited = f"; edited: {', '.join(map(_escaped, turn.edited))}" if turn.edited else ""
    branch = f"; branch: {_escaped(turn.branch)}" if turn.branch else ""
    voice = f"; voice: {turn.voice}" if turn.voice else ""
    comment = f"{TURN_COMMENT}{' '.join(turn.keys)}{tools}{edited}{branch}{voice} -->"
    return "".join(f"\n{block}\n" for block in (heading, text, comment) if block)


def _escaped(name: str) -> str:
    """As in a URL, so that a name can end neither its field, the comment nor the line."""
    return "".join(
        char
        if char.isprintable() and char not in "%,;<>"
        else "".join(f"%{byte:02X}" for byte in char.encode("utf-8", "replace"))
        for char in name
    )


def _unescaped(name: str) -> str:
    if "%" not in name:
        return name
    from urllib.parse import unquote

    return unquote(name)


def parse_turns(text: str) -> list[LoggedTurn]:
    """The turns of the log's public text."""
    return turns_as_saved(public_text(text))


def turns_as_saved(text: str) -> list[LoggedTurn]:
    """With private spans and secrets, and so only for code that writes the log."""
    lines = text.split("\n")
    headings = [(at, found) for at, line in enumerate(lines) if (found := TURN_HEADING.match(line))]
    ends = [at for at, _ in headings[1:]] + [len(lines)]
    turns = []
    for (start, heading), end in zip(headings, ends, strict=False):
        filled = [at for at in range(start + 1, end) if lines[at].strip()]
        last = filled[-1] if filled else start
        comment = _COMMENT.fullmatch(lines[last].strip())
        filled = filled[:-1] if comment else filled
        turns.append(
            LoggedTurn(
                role=speaker_of(heading[1]),
                when=_heading_time(heading[2]),
                text="\n".join(lines[filled[0] : filled[-1] + 1]) if filled else "",
                keys=tuple(comment[1].split()) if comment else (),
                tools=tuple(comment[2].split(", ")) if comment and comment[2] else (),
                line=start + 1,
                text_line=(filled[0] if filled else start) + 1,
                last_line=last + 1,
                edited=tuple(map(_unescaped, comment[3].split(", ")))
                if comment and comment[3]
                else (),
                branch=_unescaped(comment[4] or "") if comment else "",
                voice=comment[5] or "" if comment else "",
            )
        )
    return turns


def _heading_time(text: str) -> datetime | None:
    try:
        when = datetime.fromisoformat(text)
    except ValueError:
        return None
    return when if when.tzinfo else when.replace(tzinfo=UTC)
