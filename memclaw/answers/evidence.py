"""Chooses the statements that answer a question, from what retrieval found."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from memclaw.answers.citations import QUOTE, Citation, Citer, is_request
from memclaw.core.model import ASSISTANT, USER, Fact
from memclaw.language import language_of
from memclaw.language.analyzer import is_everyday, terms_in, words_in
from memclaw.search.query import Query
from memclaw.search.results import Result, Retrieval

QUOTED_RESULTS = 3
QUOTED_FACTS = 5

# A quote with its reply, or a fact with the words that it was learnt from.
Statement = list[Citation]


# It announces something, or may end in an abbreviation such as "St.".
_UNFINISHED = re.compile(r"(?::|\b[A-Z][a-z]{0,3}\.)$")
_MAX_FRAGMENT_WORDS = 3
_NAME = re.compile(r"(?<=[\w,] )[A-Z][a-z]+")


class QuestionWords:
    """Which keywords of a question, each known by its number, a citation holds."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._forms = [
            [set(form.terms) for form in keyword.forms if form.origin != "related"]
            for keyword in query.keywords
        ]
        self.topical = {at for at, keyword in enumerate(query.keywords) if keyword.is_topical}

    def in_text(self, text: str) -> set[int]:
        terms = set(terms_in(text))
        return {at for at, forms in enumerate(self._forms) if any(f <= terms for f in forms)}

    def held_by(self, *group: Citation) -> set[int]:
        parts = ((c.speaker, c.about, *c.context, *c.columns, c.text) for c in group)
        return self.in_text(" ".join(part for of_one in parts for part in of_one))

    def subject_of(self, *group: Citation) -> set[int]:
        return self.held_by(*group) & self.topical

    def spelt(self, numbers: Iterable[int]) -> tuple[str, ...]:
        return tuple(self._query.keywords[at].word for at in sorted(numbers))

    def property_asked(self) -> set[int]:
        """In "what is Tomas's salary?", the salary: all else about Tomas is no answer."""
        text = self._query.text
        return self.in_text(language_of(text).questions.property_asked(text))

    def gist_of(self, cited: Citation) -> Citation:
        """A quote without the sentences at either end that are about something else."""
        if cited.kind != QUOTE or cited.is_block or cited.columns:
            return cited
        spans = cited.sentence_spans()
        sentences = [cited.text[start:end] for start, end in spans]
        sought = self.topical - self.in_text(" ".join((cited.speaker, *cited.context)))
        holding = [at for at, text in enumerate(sentences) if self.in_text(text) & sought]
        if not holding:
            return cited
        first, last = holding[0], holding[-1]
        while first and _needs(sentences[first], sentences[first - 1]):
            first -= 1
        # "Got the job!" only announces its subject.
        own = [w for w in words_in(sentences[last]) if w.term and not is_everyday(w)]
        last += last + 1 < len(spans) and all(self.in_text(word.text) for word in own)
        while last + 1 < len(spans) and _goes_on(sentences[last], sentences[last + 1]):
            last += 1
        gist = cited.narrowed(spans[first][0], spans[last][1])
        return (
            cited
            if cited.speaker == USER and self._has_value(cited) > self._has_value(gist)
            else gist
        )

    def _has_value(self, cited: Citation) -> bool:
        """Of the kind that the question asks for."""
        wording = language_of(cited.text).statements
        kinds = wording.kinds_asked(self._query.text)
        if "name" in kinds:
            return any(not self.in_text(name) for name in _NAME.findall(cited.text))
        return any(value.kind in kinds for value in wording.values_in(cited.text))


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
    confident = [result for result in confident if result.disputed != "withdrawn"]
    # An empty note is found by its name, and answers nothing.
    confident = [result for result in confident if result.quote.text.strip("-+{ ")]
    best = keywords_found(confident[0], words) if confident else set()
    for result in confident:
        own = keywords_found(result, words)
        if own < best and 2 * len(own) <= len(best) and result.via == "keyword":
            continue
        statement = citer.of_result(result)
        if result.task and not result.task.outcome and _is_groundwork(statement[0], words):
            continue
        if not _is_open_question(statement, words):
            yield statement
        elif telling := _told_elsewhere(statement[0], words, citer):
            yield [telling]


def _is_groundwork(cited: Citation, words: QuestionWords) -> bool:
    """Of work that was broken off, neither the order nor "Let me look" is an answer."""
    said = words.gist_of(cited)
    if cited.speaker == ASSISTANT:
        return language_of(said.text).work.announces(said.text)
    return is_request(said)


def _is_open_question(statement: Statement, words: QuestionWords) -> bool:
    """The logs hold every question that was put before, also those that nobody could answer."""
    if _admits_ignorance(statement[-1]):
        return all(_only_asks(cited) or is_request(cited) for cited in statement[:-1])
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
    return language_of(cited.text).questions.only_asks(cited.text)


def _admits_ignorance(cited: Citation) -> bool:
    questions = language_of(cited.text).questions
    return cited.speaker == ASSISTANT and questions.admits_ignorance(cited.text)


def _echoes(cited: Citation, facts: Iterable[Fact]) -> bool:
    terms = set(terms_in(cited.text))
    return cited.speaker == ASSISTANT and any(terms.issuperset(terms_in(f.value)) for f in facts)


def _cut_to_facts(statement: Statement, facts: Iterable[Fact]) -> Statement:
    """Of a passage that facts were learnt from, only their sentences."""
    held = (statement[0].holding(fact.quote) for fact in facts if fact.quote)
    return list(filter(None, held)) or statement


def _needs(sentence: str, before: str) -> bool:
    return bool(_UNFINISHED.search(before)) or language_of(sentence).discourse.refers_back(sentence)


def _goes_on(sentence: str, following: str) -> bool:
    is_fragment = len(following.split()) <= _MAX_FRAGMENT_WORDS
    return is_fragment or sentence.endswith(("?", "？")) or _needs(following, sentence)
