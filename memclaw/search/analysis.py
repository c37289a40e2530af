"""Turns a query's text into keywords, each with the forms in which the store holds it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, tzinfo
from itertools import pairwise
from math import log1p

from memclaw.core.model import TimeSpan
from memclaw.core.settings import Weights
from memclaw.index.protocol import Vocabulary
from memclaw.language.analyzer import Word, fold, is_common, is_everyday, terms_in, words_in
from memclaw.language.english.dates import DatePhrase, find_date_phrase
from memclaw.language.english.months import MONTH_NAMES
from memclaw.language.wordlists import word_list
from memclaw.search import expansion
from memclaw.search.expansion import AliasBook
from memclaw.search.query import DateRange, Dropped, Form, Keyword, Query

MAX_KEYWORDS = 32
# Of a longer query the middle is left out.
MAX_QUERY_CHARS = 200_000
MAX_REPAIRS = 6
MAX_PHRASES = 4

# People put their question before or after what they paste.
_EDGE_CHARS = 300
_UNKNOWN_WORDS_KEPT = 3
_ASKING = frozenset(
    ("what", "what's", "which", "who", "where", "how", "did", "anything", "everything", "show",
     "list", "tell", "remind", "recall", "summarise", "summarize", "recap")
)  # fmt: skip
_QUESTION_OPENERS = ("when", "why", "whose", "do", "does", "is", "are", "was", "were", "has")
# "What is the problem?" is about the conversation; "what is my name?" and "when is the meeting?"
# are not.
_PLAIN_QUESTION = (
    r"(?i)\s*(?:(?:what|which|who)(?:['’]s| is| was) my"
    r"|(?:when|where)(?:(?:['’]s| is| was) (?:my|our|the)| do I)) \w+(?: \w+)?\W*"
)
_QUOTED = re.compile(r'(?<!\w)["“„«]([^"“”„«»\n]{2,120})["”“»](?!\w)')


def analyse_query(
    text: str,
    vocabulary: Vocabulary,
    aliases: AliasBook,
    weights: Weights,
    *,
    today: date,
    zone: tzinfo | None,
) -> Query:
    searched = text
    if len(text) > MAX_QUERY_CHARS:
        searched = f"{text[: MAX_QUERY_CHARS // 2]}\n{text[-MAX_QUERY_CHARS // 2 :]}"
    phrase = find_date_phrase(_edges(searched), today)
    if phrase and not 1900 <= phrase.first.year <= phrase.last.year <= 2999:
        phrase = None
    undated = searched.replace(phrase.phrase, " ", 1) if phrase else searched
    words = list(words_in(undated if phrase and phrase.relative else searched))
    dropped = [Dropped(fold(word.text), "stop word") for word in words[:200] if not word.terms]
    other_words = list(words_in(undated)) if phrase else words
    if len({word.term for word in words}) > MAX_KEYWORDS:
        words, cut = _most_telling(words, _edges(searched), vocabulary)
        dropped += [Dropped(f"{cut:,} more words", "less telling")] if cut else []

    builder = _KeywordBuilder(vocabulary, weights)
    builder.add_words(words, set(terms_in(phrase.phrase)) if phrase else set())
    for quoted in _QUOTED.findall(_edges(searched))[:MAX_PHRASES]:
        builder.add_phrase(quoted)
    builder.expand(aliases, phrase)
    dates = phrase and DateRange(
        phrase.phrase,
        phrase.first,
        phrase.last,
        phrase.relative,
        TimeSpan.of_days(phrase.first, phrase.last, zone),
    )
    keywords = builder.finish()
    is_everyday_only = bool(keywords) and all(keyword.kind == "common" for keyword in keywords)
    is_remark = _is_remark(other_words)
    return Query(
        text,
        keywords,
        tuple(dict.fromkeys(dropped)),
        dates,
        is_smalltalk=_is_smalltalk(other_words),
        is_remark="?" not in text and is_remark,
        is_task=is_remark and _is_task(text, other_words),
        is_plain_question=is_everyday_only and bool(re.fullmatch(_PLAIN_QUESTION, searched)),
    )


def _edges(text: str) -> str:
    return text if len(text) <= 4 * _EDGE_CHARS else f"{text[:_EDGE_CHARS]}\n{text[-_EDGE_CHARS:]}"


def _is_smalltalk(words: Sequence[Word]) -> bool:
    said = [fold(word.text) for word in words[:50] if word.terms]
    return bool(said) and len(words) < 50 and word_list("smalltalk").issuperset(said)


def _is_remark(words: Sequence[Word]) -> bool:
    is_sentence = len(words) > 2 and any(not word.terms for word in words)
    return is_sentence and _ASKING.isdisjoint(fold(word.text) for word in words[:50])


def _is_task(text: str, words: Sequence[Word]) -> bool:
    """For a remark, which has more than two words."""
    first, second = (fold(word.text) for word in words[:2])
    is_request = first == "please" or (first in ("can", "could", "would") and second == "you")
    return is_request or ("?" not in text and first not in _QUESTION_OPENERS)


def _most_telling(words: list[Word], edges: str, vocabulary: Vocabulary) -> tuple[list[Word], int]:
    """Rare, repeated and outermost words win. A few unknown ones stay, for an honest verdict."""
    repeats = Counter(word.term for word in words if word.term)
    known = vocabulary.counts(repeats)
    outermost = set(terms_in(edges))
    most = max(known.values(), default=1)

    def tells(term: str) -> float:
        rarity = log1p(most / known.get(term, 1)) * (0.3 if is_common(term) else 1)
        return rarity * (3 if term in outermost else 1) * (1 + log1p(repeats[term]) / 10)

    ranked = sorted(repeats, key=tells, reverse=True)
    if len(ranked) <= MAX_KEYWORDS:
        return words[: 8 * MAX_KEYWORDS] + words[8 * MAX_KEYWORDS :][-8 * MAX_KEYWORDS :], 0
    kept = {*[term for term in ranked if term in known][: MAX_KEYWORDS - _UNKNOWN_WORDS_KEPT]}
    kept.update([term for term in ranked if term not in known][:_UNKNOWN_WORDS_KEPT])
    first_of_each = {word.term: word for word in reversed(words) if word.term in kept}
    return [first_of_each[term] for term in repeats if term in kept], len(ranked) - len(kept)


class _KeywordBuilder:
    def __init__(self, vocabulary: Vocabulary, weights: Weights) -> None:
        self._vocabulary, self._weights = vocabulary, weights
        self._keywords: dict[tuple[str, ...], Keyword] = {}
        self._proposed: dict[tuple[str, ...], list[Form]] = {}
        self._words: list[Word] = []
        self._known: dict[str, int] = {}

    def add_words(self, words: list[Word], date_terms: set[str]) -> None:
        self._words = words
        self._known = self._vocabulary.counts({term for word in words for term in word.terms})
        for word in words:
            self._add(word, date_terms, is_part=False)

    def add_phrase(self, text: str) -> None:
        if len(terms := tuple(terms_in(text))) > 1 and len(text.split()) > 1:
            self._keywords[terms] = Keyword(f'"{fold(text)}"', (Form(terms, text),), "phrase")

    def expand(self, aliases: AliasBook, phrase: DatePhrase | None) -> None:
        if self._weights.alias:
            for positions, form in aliases.find(self._words):
                self._propose(form, *(self._words[at] for at in positions))
        if self._weights.compound:
            for first, second in pairwise(self._words):
                if first.text.isalpha() and second.text.isalpha() and first.term and second.term:
                    self._propose(expansion.joined(first.text, second.text), first, second)
        repairs = 0
        for terms, keyword in self._keywords.items():
            proposed = self._proposed.setdefault(terms, [])
            if keyword.kind == "date" and phrase and phrase.first == phrase.last:
                proposed.extend(_spellings(phrase.first))
            if keyword.kind != "word":
                continue
            if terms[0] not in self._known and (repairs := repairs + 1) <= MAX_REPAIRS:
                proposed.extend(self._repairs(keyword.word))
            if self._weights.related:
                proposed.extend(expansion.relatives(terms[0], self._vocabulary))

    def finish(self) -> tuple[Keyword, ...]:
        """Counts every form, and drops the expansions that no memory in view holds."""
        forms = [form for forms in self._proposed.values() for form in forms]
        wanted = {term for terms in (*self._keywords, *(f.terms for f in forms)) for term in terms}
        known = self._known | self._vocabulary.counts(wanted - self._known.keys())

        def counted(form: Form) -> Form:
            return form._replace(passages=min(known.get(term, 0) for term in form.terms))

        keywords = []
        for terms, keyword in self._keywords.items():
            others: dict[tuple[str, ...], Form] = {}
            for form in map(counted, self._proposed.get(terms, ())):
                if form.passages and form.terms not in self._keywords:
                    others.setdefault(form.terms, form)
            keywords.append(keyword._replace(forms=(counted(keyword.forms[0]), *others.values())))
        return tuple(keywords)

    def _add(self, word: Word, date_terms: set[str], *, is_part: bool) -> None:
        """An identifier counts whole and in parts; an unknown blue-green is just its parts."""
        exact = not word.parts or "@" in word.term or word.term[:1].isdigit()
        # The parts of k8s or EC2 say nothing, or something else.
        is_short = len(word.term) <= 3 or len(word.terms) == 1
        exact = exact or (is_short and any(map(str.isdigit, word.term)))
        counts_whole = bool(word.term) and (exact or word.term in self._known)
        if counts_whole and len(self._keywords) < 2 * MAX_KEYWORDS:
            kind = "common" if is_everyday(word) else "part" if is_part else "word"
            kind = "date" if word.term in date_terms and not is_part else kind
            keyword = Keyword(fold(word.text), (Form((word.term,), word.text),), kind)
            if (word.term,) not in self._keywords or kind == "word":
                self._keywords[(word.term,)] = keyword
        if counts_whole and len(parts := tuple(word.terms[1:])) > 1 and not exact:
            self._propose(Form(parts, " ".join(fold(p.text) for p in word.parts), "compound"), word)
        for part in word.parts:
            self._add(part, date_terms, is_part=is_part or counts_whole)

    def _propose(self, form: Form, *words: Word) -> None:
        for word in words:
            whole = (word.term,) in self._keywords
            for term in [word.term] if whole else word.terms:
                self._proposed.setdefault((term,), []).append(form)

    def _repairs(self, word: str) -> Iterator[Form]:
        if self._weights.typo and (repaired := expansion.repair_typo(word, self._vocabulary)):
            yield repaired
        if self._weights.compound:
            yield from expansion.splits(word)


def _spellings(day: date) -> Iterator[Form]:
    """So that "15 March" in a query finds "March 15" and "2026-03-15" in a memory."""
    month = MONTH_NAMES[day.month - 1]
    yield Form((day.isoformat(),), day.isoformat(), "date")
    for name in (month.capitalize(), month[:3].capitalize()):
        for text in (f"{name} {day.day}", f"{day.day} {name}"):
            yield Form(tuple(terms_in(text)), text, "date")
