"""Divides a log's turns into topics, where the words change (after Hearst's TextTiling, 1997)."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from functools import cache, lru_cache
from math import hypot, log1p

from memclaw.core.model import ASSISTANT
from memclaw.facts.extract import plain_claims
from memclaw.language.analyzer import fold, is_common, words_in
from memclaw.language.wordlists import word_list
from memclaw.store.logs import LoggedTurn

# Of a long turn, which is mostly pasted material, only the start and end are read.
MAX_TURN_CHARS = 3000

_NEIGHBOURS = 3
_UNRELATED, _UNRELATED_AFTER_A_CUE = 0.06, 0.25
_LONG_PAUSE = timedelta(minutes=30)
_LEAST_TOPICAL_WORDS = 3
_CUE = re.compile(
    r"(?i)\b(?:unrelated|by the way|btw|(?:new|different|another|separate|next) "
    r"(?:topic|question|subject|thing|task)|(?:switch|chang)\w* (?:topics?|subjects?|gears)"
    r"|on (?:another|a different|a separate) note|separately|something else)\b"
)
_CARRIES_ON = re.compile(r"(?i)\W*(?:yes|yeah|no|that|it|they|those|why|so|then|but|wow)\b")
# Steps that finish a piece of work, whatever it is about.
_CHORES = (
    "run rerun test build lint linter format commit push merge rebase deploy ship open pr pull"
    " request branch main change changelog update docs add write fix check ci suite"
)
_HEARTBEAT = re.compile(r"(?i)\W*(?:heartbeat|ping|pong|keep-?alive)(?![a-z])")

Topic = list[LoggedTurn]


def readable(text: str) -> str:
    if len(text) <= MAX_TURN_CHARS:
        return text
    start, end = text[: MAX_TURN_CHARS * 2 // 3], text[-MAX_TURN_CHARS // 3 :]
    return f"{start.rpartition(' ')[0]}\n\n{end.partition(' ')[2]}"


def is_filler(turn: LoggedTurn) -> bool:
    """Small talk, a heartbeat, or only tool calls."""
    if len(turn.text) > 200:
        return False
    said = {fold(word.text) for word in words_in(turn.text) if word.terms}
    return said <= word_list("smalltalk") or bool(_HEARTBEAT.match(turn.text))


@lru_cache(maxsize=1024)  # a topic's sentences are weighed several times
def topical_terms(text: str) -> tuple[str, ...]:
    terms = (
        term
        for word in words_in(text)
        if fold(word.text) not in word_list("smalltalk")
        for term in word.terms
    )
    return tuple(term for term in terms if len(term) > 1 and not is_common(term))


def is_chore(text: str) -> bool:
    return _chore_terms().issuperset(topical_terms(text))


def split_topics(turns: Sequence[LoggedTurn]) -> list[Topic]:
    exchanges = _exchanges(turns)
    speakers = set(topical_terms(" ".join({turn.role for turn in turns})))
    bags = [
        Counter(
            t
            for turn in exchange
            if not is_filler(turn)
            for t in topical_terms(readable(turn.text))
            if t not in speakers
        )
        for exchange in exchanges
    ]
    topics: list[Topic] = []
    start = 0
    for at, exchange in enumerate(exchanges):
        before = sum(
            [bag for bag in bags[max(start, at - 30) : at] if bag][-_NEIGHBOURS:], Counter[str]()
        )
        if not topics or _begins_topic(exchange[0], topics, before, bags[at : at + 2]):
            topics.append([])
            start = at
        topics[-1] += exchange
    return topics


def _exchanges(turns: Sequence[LoggedTurn]) -> list[Topic]:
    """Each begins with a turn of whoever opened the conversation."""
    opener = next((turn.role for turn in turns if turn.role != ASSISTANT), None)
    exchanges: list[Topic] = []
    for turn in turns:
        if not exchanges or turn.role == opener:
            exchanges.append([])
        exchanges[-1].append(turn)
    return exchanges


def _begins_topic(
    opening: LoggedTurn, topics: list[Topic], before: Counter[str], after: Sequence[Counter[str]]
) -> bool:
    if is_filler(opening) or len(after[0]) < _LEAST_TOPICAL_WORDS:
        return False
    topic, has_cue = topics[-1], _CUE.search(opening.text[:100])
    # A log's first few words are a greeting or a preamble, unless they state a fact.
    least = _LEAST_TOPICAL_WORDS + (0 if has_cue or topics[1:] else 2)
    if len(before) < least and not plain_claims(topic[-2 * _NEIGHBOURS :]):
        return False
    previous = topic[-1]
    paused = opening.when and previous.when and opening.when - previous.when >= _LONG_PAUSE
    if paused or has_cue:
        return _likeness(before, after[0]) < _UNRELATED_AFTER_A_CUE
    start = opening.text[:500]
    if _CARRIES_ON.match(start) or len(topical_terms(start)) < 2 or is_chore(start):
        return False
    # A single aside between two exchanges on one subject is no new topic.
    return all(_likeness(before, bag) < _UNRELATED for bag in after)


@cache
def _chore_terms() -> frozenset[str]:
    return frozenset(topical_terms(_CHORES))


def _likeness(first: Counter[str], second: Counter[str]) -> float:
    shared = sum(
        log1p(first[term]) * log1p(second[term]) for term in sorted(first.keys() & second.keys())
    )
    return shared and shared / hypot(*map(log1p, first.values())) / hypot(
        *map(log1p, second.values())
    )
