"""Turns a query's text into keywords, each with the forms in which the store holds it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from itertools import pairwise
from math import log1p
from typing import TYPE_CHECKING

from memclaw.core.model import TimeSpan, localize
from memclaw.core.patterns import fixed
from memclaw.core.settings import Weights
from memclaw.index.protocol import IndexReader, Vocabulary
from memclaw.language import language_by_code, language_of
from memclaw.language.analyzer import Word, fold, is_common, is_everyday, terms_in, words_in
from memclaw.language.detection import ENGLISH, detect
from memclaw.language.scripts import has_other_script, is_unspaced
from memclaw.search import expansion
from memclaw.search.dates import QueryDate, date_in, spellings
from memclaw.search.expansion import TYPED, AliasBook, Form
from memclaw.search.languages import assumed_language
from memclaw.search.query import DateRange, Dropped, Keyword, KeywordKind, Query
from memclaw.search.request import Request

if TYPE_CHECKING:
    from memclaw.language import DatePhrase
    from memclaw.language.base import Language

MAX_KEYWORDS = 32
MAX_CONTEXT_KEYWORDS = 19
# Of a longer query the middle is left out.
MAX_QUERY_CHARS = 200_000
MAX_REPAIRS = 6
MAX_PHRASES = 4

# People put their question before or after what they paste.
_EDGE_CHARS = 300
_EDGE_BONUS = 3
_EVERYDAY_SHARE = 0.3
_UNKNOWN_WORDS_KEPT = 3
_QUOTED = fixed(r'(?<!\w)["“„«]([^"“”„«»\n]{2,120})["”“»](?!\w)')


def analyse(request: Request, reader: IndexReader) -> Query:
    text, zone = request.text, request.zone
    searched = _bounded(text)
    language, reason = assumed_language(searched, request.settings.languages, reader)
    named = date_in(_edges(searched), language, localize(request.now, zone).date(), reader)
    if named and not 1900 <= named.phrase.first.year <= named.phrase.last.year <= 2999:
        named = None
    phrase = named.phrase if named else None
    if named and named.code != language.code and not detect(searched):
        language, reason = language_by_code(named.code), "by the query's date"
    if named and len(named.text) == len(searched):
        searched = named.text
    if not (phrase or request.period) and language.work.asks_for_latest(searched):
        return Query.of(request, (), reader.totals())._replace(asks_for_latest=True)
    undated = searched.replace(phrase.phrase, " ", 1) if phrase else searched
    words = _words(undated if phrase and phrase.relative else searched, language, reader)
    dropped = [Dropped(fold(word.text), "stop word") for word in words[:200] if not word.terms]
    other_words = list(words_in(undated)) if phrase else words
    words, cut = _rarest(words, searched, reader, MAX_KEYWORDS)
    dropped += [Dropped(f"{cut:,} more words", "less telling")] if cut else []

    builder = _KeywordBuilder(reader, request.settings.weights, language)
    builder.add_words(words, set(terms_in(phrase.phrase)) if phrase else set())
    for quoted in _QUOTED.findall(_edges(searched))[:MAX_PHRASES]:
        builder.add_phrase(quoted)
    builder.expand(request.aliases, named)
    own = builder.finish()

    is_everyday_only = bool(own) and all(keyword.kind == "common" for keyword in own)
    questions = language.questions
    is_remark = questions.is_remark(other_words)
    only_mentions_day = bool(named and named.may_be_remark and not any(k.is_topical for k in own))
    return Query.of(request, _with_context(own, request, reader), reader.totals())._replace(
        dropped=tuple(dict.fromkeys(dropped)),
        dates=phrase and _range_of(phrase, zone),
        language=language,
        language_reason=reason,
        is_smalltalk=questions.is_smalltalk(other_words, undated),
        is_remark=("?" not in text and is_remark) or only_mentions_day,
        is_task=is_remark and questions.is_task(text, other_words),
        is_plain_question=is_everyday_only and questions.is_plain_question(searched),
    )


def _with_context(own: Sequence[Keyword], request: Request, reader: IndexReader) -> list[Keyword]:
    """A word counts once, for the first text that has it, and from a context only as typed."""
    keywords = {keyword.forms[0].terms: keyword for keyword in own}
    for context in (context for context in request.context if context.weight):
        text = _bounded(context.text)
        # Replies are full of code, which only the other languages' tables could tell from prose.
        language = language_of(request.text if detect(request.text) == ENGLISH else text)
        builder = _KeywordBuilder(reader, request.settings.weights, language)
        words = _words(text, language, reader)
        builder.add_words(_rarest(words, text, reader, MAX_CONTEXT_KEYWORDS)[0], set())
        for keyword in builder.finish():
            if keyword.is_topical and keyword.forms[0].passages:
                keywords.setdefault(keyword.forms[0].terms, keyword._replace(context=context))
    return list(keywords.values())


def _words(text: str, language: Language, vocabulary: Vocabulary) -> list[Word]:
    if language.code == ENGLISH and not has_other_script(text):
        return list(words_in(text))
    from memclaw.search.foreign import query_words

    return query_words(text, language, vocabulary)


def _range_of(phrase: DatePhrase, zone: tzinfo | None) -> DateRange:
    days = TimeSpan.of_days(phrase.first, phrase.last, zone)
    return DateRange(phrase.phrase, phrase.first, phrase.last, phrase.relative, days)


def _bounded(text: str) -> str:
    half = MAX_QUERY_CHARS // 2
    return text if len(text) <= MAX_QUERY_CHARS else f"{text[:half]}\n{text[-half:]}"


def _edges(text: str) -> str:
    return text if len(text) <= 4 * _EDGE_CHARS else f"{text[:_EDGE_CHARS]}\n{text[-_EDGE_CHARS:]}"


def _rarest(
    words: list[Word], text: str, vocabulary: Vocabulary, most: int
) -> tuple[list[Word], int]:
    """Rare, repeated and outermost words win. A few unknown ones stay, for an honest verdict.

    Also returns how many were left out.
    """
    if len({word.term for word in words}) <= most:
        return words, 0
    repeats = Counter(word.term for word in words if word.term)
    known = vocabulary.counts(repeats)
    outermost = set(terms_in(_edges(text)))
    commonest = max(known.values(), default=1)

    def worth(term: str) -> float:
        rarity = log1p(commonest / known.get(term, 1)) * (_EVERYDAY_SHARE if is_common(term) else 1)
        return rarity * (_EDGE_BONUS if term in outermost else 1) * (1 + log1p(repeats[term]) / 10)

    ranked = sorted(repeats, key=worth, reverse=True)
    if len(ranked) <= most:
        return words[: 8 * most] + words[8 * most :][-8 * most :], 0
    kept = {*[term for term in ranked if term in known][: most - _UNKNOWN_WORDS_KEPT]}
    kept.update([term for term in ranked if term not in known][:_UNKNOWN_WORDS_KEPT])
    first_of_each = {word.term: word for word in reversed(words) if word.term in kept}
    return [first_of_each[term] for term in repeats if term in kept], len(ranked) - len(kept)


class _KeywordBuilder:
    def __init__(self, vocabulary: Vocabulary, weights: Weights, language: Language) -> None:
        self._vocabulary, self._weights, self._language = vocabulary, weights, language
        self._keywords: dict[tuple[str, ...], Keyword] = {}
        self._proposed: dict[tuple[str, ...], list[Form]] = {}
        self._words: list[Word] = []
        self._known: dict[str, int] = {}

    def add_words(self, words: list[Word], date_terms: set[str]) -> None:
        self._words = words
        self._known = self._vocabulary.counts({term for word in words for term in word.terms})
        for word in words:
            self._add(word, date_terms, is_part=False)
        if self._language.code != ENGLISH or has_other_script("".join(w.term for w in words)):
            from memclaw.search.foreign import forms_of

            typed = [Word(k.forms[0].text, t[0]) for t, k in self._keywords.items() if k.is_topical]
            for word, form in forms_of(typed, self._language, self._vocabulary):
                self._proposed.setdefault((word.term,), []).append(form)

    def add_phrase(self, text: str) -> None:
        if len(terms := tuple(terms_in(text))) > 1 and len(text.split()) > 1:
            self._keywords[terms] = Keyword(f'"{fold(text)}"', (Form(terms, text),), "phrase")

    def expand(self, aliases: AliasBook, named: QueryDate | None) -> None:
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
            if keyword.kind == "date" and named and named.phrase.first == named.phrase.last:
                proposed.extend(spellings(named))
            if keyword.kind != "word":
                continue
            is_known = terms[0] in self._known or any(form.origin == TYPED for form in proposed)
            if not is_known and (repairs := repairs + 1) <= MAX_REPAIRS:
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
            typed = counted(keyword.forms[0])
            # A word is as rare as all its inflections together.
            inflected = sum(form.passages for form in others.values() if form.origin == TYPED)
            typed = typed._replace(passages=typed.passages + inflected)
            keywords.append(keyword._replace(forms=(typed, *others.values())))
        return tuple(keywords)

    def _add(self, word: Word, date_terms: set[str], *, is_part: bool) -> None:
        """An identifier counts whole and in parts; an unknown blue-green is just its parts."""
        exact = not word.parts or "@" in word.term or word.term[:1].isdigit()
        # The parts of k8s or EC2 say nothing, or something else.
        is_short = len(word.term) <= 3 or len(word.terms) == 1
        exact = exact or (is_short and any(map(str.isdigit, word.term)))
        counts_whole = bool(word.term) and (exact or word.term in self._known)
        if counts_whole and len(self._keywords) < 2 * MAX_KEYWORDS:
            kind: KeywordKind = "part" if is_part else "word"
            kind = "common" if word.is_minor or _is_everyday(word) else kind
            kind = "date" if word.term in date_terms and not is_part else kind
            keyword = Keyword(fold(word.text), (Form((word.term,), word.text),), kind)
            keyword = keyword._replace(
                is_minor=word.is_minor and kind == "common",
                is_frequent=kind == "word" and self._language.is_frequent(word.text),
            )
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


def _is_everyday(word: Word) -> bool:
    """A word without spaces around it has been judged when the query was cut."""
    return not is_unspaced(word.text[0]) and is_everyday(word)
