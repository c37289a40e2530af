"""Divides a log's turns into topics, where the words change (after Hearst's TextTiling, 1997)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from functools import lru_cache
from math import hypot, log1p

from memclaw.core.model import ASSISTANT, USER
from memclaw.facts.extract import plain_claims
from memclaw.language import language_of
from memclaw.language.analyzer import fold, is_common, terms_in, words_in
from memclaw.store.logs import LoggedTurn
from memclaw.store.tasks import tasks_of
from memclaw.text.sentences import MAX_SENTENCE_CHARS, sentences_of

# Of a long turn, which is mostly pasted material, only the start and end are read.
MAX_TURN_CHARS = 3000

_NEIGHBOURS = 3
_UNRELATED, _UNRELATED_AFTER_A_CUE = 0.06, 0.25
_LONG_PAUSE = timedelta(minutes=30)
_LEAST_TOPICAL_WORDS = 3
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
    language = language_of(turn.text)
    return said <= language.smalltalk or language.discourse.is_heartbeat(turn.text)


@lru_cache(maxsize=1024)  # a topic's sentences are weighed several times
def topical_terms(text: str) -> tuple[str, ...]:
    smalltalk = language_of(text).smalltalk
    terms = (
        term for word in words_in(text) if fold(word.text) not in smalltalk for term in word.terms
    )
    return tuple(term for term in terms if len(term) > 1 and not is_common(term))


def split_topics(turns: Sequence[LoggedTurn]) -> list[Topic]:
    exchanges = _exchanges(turns)
    speakers = set(topical_terms(" ".join({turn.role for turn in turns})))
    bags = [_bag_of(exchange, speakers) for exchange in exchanges]
    topics: list[Topic] = []
    start = 0
    for at, exchange in enumerate(exchanges):
        before = sum(
            [bag for bag in bags[max(start, at - 30) : at] if bag][-_NEIGHBOURS:], Counter[str]()
        )
        if (
            not topics
            or _are_separate_remarks(exchanges[at - 1], exchange, before)
            or _begins_topic(exchange[0], topics, before, bags[at : at + 2])
        ):
            topics.append([])
            start = at
        topics[-1] += exchange
    return topics


def _bag_of(exchange: Topic, speakers: set[str]) -> Counter[str]:
    texts = (readable(turn.text) for turn in exchange if not is_filler(turn))
    return Counter(term for text in texts for term in topical_terms(text) if term not in speakers)


def _exchanges(turns: Sequence[LoggedTurn]) -> list[Topic]:
    """Each begins with a turn of whoever opened the conversation."""
    opener = next((turn.role for turn in turns if turn.role != ASSISTANT), None)
    exchanges: list[Topic] = []
    for turn in turns:
        if not exchanges or turn.role == opener:
            exchanges.append([])
        exchanges[-1].append(turn)
    return exchanges


def _are_separate_remarks(first: Topic, second: Topic, before: Counter[str]) -> bool:
    """However short, each is whole once it is noted, and neither can head the other."""
    said = second[0].text[:MAX_TURN_CHARS]
    return (
        before.keys().isdisjoint(topical_terms(said))
        and not language_of(said).discourse.carries_on(said)
        and all(map(_is_noted_remark, (first, second)))
    )


def _is_noted_remark(exchange: Topic) -> bool:
    task, said = tasks_of(exchange)[0], exchange[0].text
    return (
        task.is_remark
        and bool(topical_terms(said))
        and len(topical_terms(task.outcome_text)) < _LEAST_TOPICAL_WORDS
        and not (is_filler(exchange[0]) or language_of(said).work.is_chore(said))
    )


def _begins_topic(
    opening: LoggedTurn, topics: list[Topic], before: Counter[str], after: Sequence[Counter[str]]
) -> bool:
    if is_filler(opening) or len(after[0]) < _LEAST_TOPICAL_WORDS:
        return False
    discourse = language_of(opening.text).discourse
    topic, has_cue = topics[-1], discourse.announces_topic(opening.text[:100])
    # A log's first few words are a greeting or a preamble, unless they state a fact.
    least = _LEAST_TOPICAL_WORDS + (0 if has_cue or topics[1:] else 2)
    if len(before) < least and not plain_claims(topic[-2 * _NEIGHBOURS :]):
        return False
    previous = topic[-1]
    paused = opening.when and previous.when and opening.when - previous.when >= _LONG_PAUSE
    if paused or has_cue:
        return cosine(before, after[0]) < _UNRELATED_AFTER_A_CUE
    start = opening.text[:500]
    is_chore = language_of(start).work.is_chore(start)
    if discourse.carries_on(start) or len(topical_terms(start)) < 2 or is_chore:
        return False
    # A single aside between two exchanges on one subject is no new topic.
    return all(cosine(before, bag) < _UNRELATED for bag in after)


def cosine(first: Counter[str], second: Counter[str]) -> float:
    shared = sum(
        log1p(first[term]) * log1p(second[term]) for term in sorted(first.keys() & second.keys())
    )
    return shared and shared / hypot(*map(log1p, first.values())) / hypot(
        *map(log1p, second.values())
    )


def without_echoes(topic: Sequence[LoggedTurn]) -> Topic:
    """Without what the assistant only repeats from memory. A log does not hold what was injected,
    so an echo is known by its form."""
    told = {t for turn in topic if turn.role != ASSISTANT for t in terms_in(readable(turn.text))}
    return [_cleaned(turn, told) if turn.role == ASSISTANT else turn for turn in topic]


def _cleaned(turn: LoggedTurn, told: set[str]) -> LoggedTurn:
    text = turn.text
    for sentence in sentences_of(readable(text)):
        if len(sentence) <= MAX_SENTENCE_CHARS and _is_echo(sentence, told):
            text = text.replace(sentence, "")
    return turn._replace(text=text.strip())


def _is_echo(sentence: str, told: set[str]) -> bool:
    """It cites memory, or states a fact whose value no person gave."""
    text = sentence.replace("**", "").replace("’", "'")
    language = language_of(text)
    return language.discourse.cites_memory(text) or any(
        not told.issuperset(terms_in(assertion.value))
        for clause in language.discourse.clauses_as_the_user(text)
        if clause.strip().count(" ") > 1
        for assertion in language.facts.assertions_in(clause, USER)
    )
