"""Cuts a note's body into passages, and says who speaks in each."""

from __future__ import annotations

from collections.abc import Iterator

from memclaw.core.model import ASSISTANT, USER, Passage
from memclaw.core.patterns import fixed
from memclaw.text.roles import speaker_of

MAX_PASSAGE_CHARS = 900
# A passage up to this length is always quoted whole.
MAX_QUOTE_CHARS = 480

TURN_COMMENT = "<!-- turn "
_PARAGRAPH = fixed(r"\S.*(?:\n[^\S\n]*\S.*)*")
TURN_HEADING = fixed(r"### (\w[\w .-]{0,39}) \((\d{4}-\d\d-\d\d[^)\n]{0,30})\)")
_SPEAKER_LABEL = fixed(r"(?:\*\*)?(\w{2,20}(?: [A-Z]\w{1,20})?)(?:\*\*)?:(?:\*\*)?\s")
# Where to cut a long paragraph, from the best place to the worst.
_BREAKS = ("\n- ", "\n", ". ", "? ", "! ", "。", "; ", ", ", " ")


def split_passages(text: str, start: int) -> tuple[Passage, ...]:
    """A role (user, assistant) lasts until the next one; a name labels only its paragraph."""
    passages: list[Passage] = []
    role = ""
    # For each role under a heading, the name before each of its turns.
    labels: dict[str, list[str]] = {}
    under_heading = opens_turn = False
    for begin, end in _paragraphs(text, start):
        speaker = role
        if text.startswith(TURN_COMMENT, begin) and not (begin := text.find("\n", begin, end) + 1):
            continue
        if heading := TURN_HEADING.match(text, begin, end):
            speaker = role = speaker_of(heading[1]).lower()
            under_heading = opens_turn = True
            begin = text.find("\n", begin, end) + 1
            if not begin:
                continue
        if opens_turn:
            named, opens_turn = _SPEAKER_LABEL.match(text, begin, end), False
            labels.setdefault(role, []).append(named[1].lower() if named else role)
        if not under_heading and (label := _SPEAKER_LABEL.match(text, begin, end)):
            name = label[1].lower()
            role = side if (side := speaker_of(name)) in (USER, ASSISTANT) else role
            speaker = role or name
        if end - begin <= MAX_PASSAGE_CHARS:
            passages.append(Passage(begin, end, speaker))
        else:
            passages.extend(Passage(*span, speaker) for span in long_cut(text, begin, end))
    return _with_relayed_names(passages, labels) if labels else tuple(passages)


def is_one_passage(text: str) -> bool:
    """A quick test for a short line that `split_passages` leaves whole and gives no speaker."""
    return (
        0 < len(text) <= MAX_PASSAGE_CHARS
        and not ("\n" in text or text[0].isspace() or text.startswith((TURN_COMMENT, "### ")))
        and not _SPEAKER_LABEL.match(text)
    )


def _with_relayed_names(
    passages: list[Passage], labels: dict[str, list[str]]
) -> tuple[Passage, ...]:
    """Two people's dialogue, passed on under the two roles: every turn begins with its speaker."""
    names = {role: said[0] for role, said in labels.items() if said[1:] and len(set(said)) == 1}
    is_relayed = len(names) == len(labels) > 1 and labels.keys().isdisjoint(names.values())
    return tuple(
        p._replace(speaker=names.get(p.speaker, p.speaker)) if is_relayed else p for p in passages
    )


def _paragraphs(text: str, start: int) -> Iterator[tuple[int, int]]:
    """Blank lines end a paragraph, and so does the next turn of a tightly written dialogue."""
    for paragraph in _PARAGRAPH.finditer(text, start):
        begin, end = paragraph.span()
        newline = text.find("\n", begin, end)
        while newline >= 0:
            line = newline + 1
            if TURN_HEADING.match(text, line, end) or _SPEAKER_LABEL.match(text, line, end):
                yield begin, newline
                begin = line
            newline = text.find("\n", line, end)
        yield begin, end


def long_cut(text: str, begin: int, end: int) -> Iterator[tuple[int, int]]:
    """The parts of a paragraph that is too long for one passage."""
    while end - begin > MAX_PASSAGE_CHARS:
        earliest, latest = begin + MAX_PASSAGE_CHARS // 3, begin + MAX_PASSAGE_CHARS * 2 // 3
        places = (text.rfind(mark, earliest, latest) for mark in _BREAKS)
        cut = next((place + 1 for place in places if place >= 0), latest)
        yield begin, cut
        begin = cut
    yield begin, end
