"""Picks out the sentences in which a person asserts something in their own voice."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from memclaw.core.model import ASSISTANT, USER
from memclaw.store.logs import LoggedTurn
from memclaw.text.secrets import REDACTED
from memclaw.text.sentences import split_sentences

# A longer turn is mostly pasted material, whose statements are not the speaker's.
MAX_TURN_CHARS = 2000
MAX_SENTENCE_CHARS = 300

NEGATION = re.compile(r"(?i)\b(?:not|never|no|cannot|nobody)\b|n['’]t\b")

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
_DOUBT = re.compile(
    r"(?i)\b(?:if|unless|whether|maybe|perhaps|probably|possibly|might|would|could|should|wish"
    r"|hope|hopefully|guess|think|thinking|thought|doubt|wonder\w*|consider\w*|propos\w+|suggest\w*"
    r"|apparently|supposedly|allegedly|rumou?rs?|heard|not sure|not true|not really|kidding|joking"
    r"|jk|in my dreams?)\b"
)
_JOKE = re.compile(r"(?i)(?:just kidding|just joking|jk|not really)\b")


class Sentence(NamedTuple):
    text: str
    line: int
    turn: LoggedTurn

    @property
    def speaker(self) -> str:
        return USER if self.turn.role.lower() == USER else self.turn.role


def is_doubtful(sentence: str) -> bool:
    """A guess in the reason, as in "because MySQL would deadlock", leaves the rest standing."""
    return "?" in sentence or bool(_DOUBT.search(sentence.partition(" because ")[0]))


def own_sentences(turn: LoggedTurn) -> Iterator[Sentence]:
    """Each stands verbatim in its line of the log."""
    if turn.role != ASSISTANT and len(turn.text) <= MAX_TURN_CHARS:
        for offset, text in own_words(turn.text):
            yield Sentence(text, turn.text_line + offset, turn)


def own_words(text: str) -> Iterator[tuple[int, str]]:
    """The sentences that are no code, quotation, fiction or joke, each with its line from 0."""
    prose = _QUOTED.sub(_unless_a_name, _NOT_OWN_WORDS.sub(_blanked, text))
    if frame := _FRAME.search(prose):
        prose = prose[: frame.start()] + "\0"
    for number, line in enumerate(prose.split("\n")):
        parts = [part for whole in split_sentences(line) for part in re.split(r"(?<=;) +", whole)]
        for part, following in pairwise([*parts, ""]):
            is_whole = "\0" not in part and REDACTED not in part
            if is_whole and not _JOKE.match(following) and len(part) <= MAX_SENTENCE_CHARS:
                yield number, part


def _blanked(found: re.Match[str]) -> str:
    return re.sub(r"[^\n]+", "\0", found[0])


def _unless_a_name(found: re.Match[str]) -> str:
    return found[0] if re.fullmatch(r".[\w-]+(?: [\w-]+)?.", found[0]) else _blanked(found)
