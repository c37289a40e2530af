"""Picks out the sentences in which a person asserts something in their own voice."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from memclaw.core.notes import ASSISTANT, USER
from memclaw.core.redaction import REDACTED
from memclaw.store.logs import LoggedTurn

# A longer turn is mostly pasted material, whose statements are not the speaker's.
MAX_TURN_CHARS = 2000
MAX_SENTENCE_CHARS = 300

_MACHINES = (ASSISTANT, "system", "tool", "function", "developer", "model", "bot", "agent")
_NOT_OWN_WORDS = re.compile(
    r"(?s)```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|<!--.*?(?:-->|\Z)"
    r"|<([a-zA-Z][\w-]{0,40})(?: [^<>]{0,200})?>.*?(?:</\1>|\Z)"
    r"|(?m:^(?: {0,3}[>$|#]| {4}|\t)[^\n]*)"
)
_QUOTED = re.compile(
    r'"[^"]{0,600}"|“[^“”]{0,600}”|«[^«»]{0,600}»|(?<!\w)[\'‘][^\'‘’]{9,600}[\'’](?!\w)'
)
# All that follows is made up, or someone else's.
_FRAME = re.compile(
    r"(?i)\b(?:suppose|imagine|pretend|hypothetical\w*|let['’]?s say|assume|role-?play|what if)\b"
    r"|\b(?:translate|rewrite|proofread|summari[sz]e|example|e\.g|sample|fixture|story|sentences?"
    r"|wrote|writes|says|said|reads|message|article|text|output|false|wrong)\b[^\n:.]{0,60}:(?=\s)"
)
_SENTENCE_END = re.compile(r"(?<=[.!?;])(?<!\b[A-Z]\.)(?<!\b[DM][rs]\.)(?<!Mrs\.)(?<!\bSt\.)\s+")
_DOUBT = re.compile(
    r"(?i)\?|\b(?:if|unless|whether|maybe|perhaps|probably|possibly|might|would|could|should|wish"
    r"|hope|hopefully|guess|think|thought|doubt|wonder|apparently|supposedly|allegedly|rumou?rs?"
    r"|heard|not sure|not true|not really|kidding|joking|jk|in my dreams?)\b"
)


class Sentence(NamedTuple):
    text: str
    line: int
    turn: LoggedTurn

    @property
    def speaker(self) -> str:
        return USER if self.turn.role.lower() == USER else self.turn.role

    @property
    def is_doubtful(self) -> bool:
        return bool(_DOUBT.search(self.text))


def is_by_person(turn: LoggedTurn) -> bool:
    return turn.role.lower() not in _MACHINES


def own_sentences(turn: LoggedTurn) -> Iterator[Sentence]:
    """Each stands verbatim in its line of the log."""
    if not is_by_person(turn) or len(turn.text) > MAX_TURN_CHARS:
        return
    prose = _QUOTED.sub(_unless_a_name, _NOT_OWN_WORDS.sub(_blanked, turn.text))
    if frame := _FRAME.search(prose):
        prose = prose[: frame.start()] + "\0"
    for number, line in enumerate(prose.split("\n"), turn.text_line):
        texts = _SENTENCE_END.split(line)
        for text, following in zip(texts, [*texts[1:], ""], strict=True):
            text = re.sub(r"^(?:[-*•]|\d{1,2}\))\s+", "", text.strip())
            is_joke = re.match(r"(?i)(?:just kidding|just joking|jk|not really)\b", following)
            is_whole = "\0" not in text and REDACTED not in text
            if is_whole and not is_joke and 0 < len(text) <= MAX_SENTENCE_CHARS:
                yield Sentence(text, number, turn)


def _blanked(found: re.Match[str]) -> str:
    return re.sub(r"[^\n]+", "\0", found[0])


def _unless_a_name(found: re.Match[str]) -> str:
    return found[0] if re.fullmatch(r".[\w-]+(?: [\w-]+)?.", found[0]) else _blanked(found)
