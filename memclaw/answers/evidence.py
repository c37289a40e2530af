"""Chooses the statements that answer a question, from what retrieval found."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from memclaw.answers.citations import Citation, Citer
from memclaw.answers.question_words import QuestionWords
from memclaw.core.model import ASSISTANT, Fact
from memclaw.language.analyzer import terms_in
from memclaw.search.results import Result, Retrieval

QUOTED_RESULTS = 3
QUOTED_FACTS = 5

# A quote with its reply, or a fact with the words that it was learnt from.
Statement = list[Citation]

_BARE_QUESTION = re.compile(
    r"(?i)(?:\w+: )?(?:wh(?:at|ich|o|en|ere|y)|how|do|does|did|is|are|was|were)\b[^.!]*\?"
)
_NOT_KNOWN = re.compile(
    r"(?i)\b(?:I (?:do|did|can|could) ?(?:n['’]t|['’]t|not) (?:have|know|find|see|recall|remember)"
    r"|no (?:record|memory|information))\b"
)


def best_evidence(retrieval: Retrieval, words: QuestionWords, citer: Citer) -> list[Statement]:
    """The best comes first."""
    quotes = list(_quotes(retrieval, words, citer))[:QUOTED_RESULTS]
    stated = retrieval.facts[:QUOTED_FACTS]
    facts = list(filter(None, map(citer.of_fact, stated)))
    if not quotes:
        return facts
    # Naming an entity brings up all its facts, also those that have nothing to do with the rest.
    needed = max(1, len(words.subject_of(*quotes[0])))
    facts = [fact for fact in facts if len(words.subject_of(*fact)) >= needed]
    if not facts:
        return quotes
    answered = [words.held_by(*fact) for fact in facts]

    def is_aside(statement: Statement) -> bool:
        """It holds only a part of the keywords that some fact holds."""
        own = words.held_by(*statement)
        return any(own < other for other in answered)

    versions = [version for fact in stated for version in (fact, *citer.versions_of(fact))]
    return [fact for fact in facts if not is_aside(fact)] + [
        _cut_to_facts(quote, versions)
        for quote in quotes
        if not is_aside(quote) and not _echoes(quote[-1], stated)
    ]


def keywords_found(result: Result, words: QuestionWords) -> set[int]:
    """Those in its memory, also outside the quote: in a heading, say."""
    return words.topical - words.in_text(" ".join(result.missing))


def _quotes(retrieval: Retrieval, words: QuestionWords, citer: Citer) -> Iterator[Statement]:
    confident = [result for result in retrieval.results if result.confident]
    best = keywords_found(confident[0], words) if confident else set()
    for result in confident:
        own = keywords_found(result, words)
        if own < best and 2 * len(own) <= len(best) and result.via == "keyword":
            continue
        statement = citer.of_result(result)
        if not _is_open_question(statement, words):
            yield statement
        elif telling := _told_elsewhere(statement[0], words, citer):
            yield [telling]


def _is_open_question(statement: Statement, words: QuestionWords) -> bool:
    """The logs hold every question that was put before, also those that nobody could answer."""
    if _admits_ignorance(statement[-1]):
        return all(map(_only_asks, statement[:-1]))
    return len(statement) == 1 and _only_asks(words.gist_of(statement[0]))


def _told_elsewhere(question: Citation, words: QuestionWords, citer: Citer) -> Citation | None:
    """A memory has one quote, so the question may have crowded out its answer."""
    subject = words.subject_of(question)
    for passage in citer.passages_of(question):
        is_on_subject = subject and subject <= words.subject_of(passage)
        if is_on_subject and not _is_open_question([passage], words):
            return passage
    return None


def _only_asks(cited: Citation) -> bool:
    return bool(_BARE_QUESTION.fullmatch(cited.text))


def _admits_ignorance(cited: Citation) -> bool:
    is_brief = len(cited.text) < 200 and not re.search(r"(?i)\b(?:but|however)\b", cited.text)
    return cited.speaker == ASSISTANT and is_brief and bool(_NOT_KNOWN.search(cited.text))


def _echoes(cited: Citation, facts: Iterable[Fact]) -> bool:
    terms = set(terms_in(cited.text))
    return cited.speaker == ASSISTANT and any(terms.issuperset(terms_in(f.value)) for f in facts)


def _cut_to_facts(statement: Statement, facts: Iterable[Fact]) -> Statement:
    """Of a passage that facts were learnt from, only their sentences."""
    held = (statement[0].holding(fact.quote) for fact in facts if fact.quote)
    return list(filter(None, held)) or statement
