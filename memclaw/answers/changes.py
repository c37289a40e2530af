"""Looks for what changed a cited statement afterwards."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from functools import cache
from typing import Any, Literal, NamedTuple

from memclaw.answers.citations import FACT, Citation, Citer
from memclaw.answers.evidence import QuestionWords
from memclaw.core.model import ASSISTANT, SUMMARY, Fact
from memclaw.language import language_of
from memclaw.language.analyzer import is_common, is_everyday, terms_in, words_in
from memclaw.search.results import Result, Retrieval
from memclaw.store.notes import parse_source

ChangeEvidence = Literal["successor", "newer fact", "stated change", "other value"]

_SAME_EXCHANGE = timedelta(hours=1)
# Enough for a short reply and the headings of two turns.
_MAX_LINES_TO_CORRECTION = 12

_MAX_FURTHER_WORDS = 2


class Change(NamedTuple):
    kind: ChangeEvidence
    earlier: Citation
    later: Citation

    @property
    def is_recorded(self) -> bool:
        """The store says so, whereas the other kinds are read from the wording."""
        return self.kind in ("successor", "newer fact")

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "changes": self.earlier.place, "citation": self.later.to_dict()}


class _Candidate(NamedTuple):
    cited: Citation
    subject: set[int]
    # Whether it stands in the quote of a confident result.
    is_quoted: bool


class ChangeFinder:
    def __init__(
        self,
        citer: Citer,
        retrieval: Retrieval,
        words: QuestionWords,
        search: Callable[[str], Sequence[Result]],
    ) -> None:
        self._citer, self._words, self._search = citer, words, search
        self._results = {result.id: result for result in retrieval.results}
        self._fact_versions = [[fact, *citer.versions_of(fact)] for fact in retrieval.facts]
        self._sentences = list(self._on_subject(r for r in retrieval.results if r.confident))
        # The latest change of a citation, if there is one.
        self.of = cache(self._latest)

    def _latest(self, cited: Citation) -> Change | None:
        return self._recorded(cited) or self._worded(cited)

    def _recorded(self, cited: Citation) -> Change | None:
        if successor := self._successor(cited.id):
            return Change("successor", cited, successor)
        newer = self._newer_fact(cited)
        return Change("newer fact", cited, newer) if newer else None

    def _worded(self, cited: Citation) -> Change | None:
        gist = self._words.gist_of(cited)
        changes = [Change("stated change", cited, later) for later in self._endings(gist)]
        for sentence in self._sentences:
            if _follows(sentence.cited, gist) and (kind := self._kind_of_change(sentence, gist)):
                changes.append(Change(kind, cited, sentence.cited))
        return max(changes, key=lambda change: _order(change.later), default=None)

    def _kind_of_change(self, sentence: _Candidate, cited: Citation) -> ChangeEvidence | None:
        later, subject = sentence.cited, self._words.subject_of(cited)
        if not (shared := sentence.subject & subject):
            return None
        if _corrects(later, cited):
            return "stated change"
        if language_of(later.text).cues.states_change(later.text):
            # One word of two is enough only where the search itself is confident of the passage.
            is_on_subject = 2 * len(shared) >= len(subject) + (not sentence.is_quoted)
            is_news = not _repeats_change(later.text, cited.text)
            return "stated change" if is_on_subject and is_news else None
        # An assistant may well repeat an outdated value.
        if shared != subject or later.when == cited.when or _is_assistant_to_user(later, cited):
            return None
        for earlier in cited.sentences():
            is_on_subject = self._words.subject_of(earlier) == subject
            is_named = self._words.in_text(earlier.text) - self._words.in_text(cited.speaker)
            if is_on_subject and is_named and _gives_other_value(later.text, earlier.text):
                return "other value"
        return None

    def _successor(self, id: str) -> Citation | None:
        chain = [id]
        while (result := self._results.get(chain[-1])) and result.superseded_by:
            if result.superseded_by in chain:
                break
            chain.append(result.superseded_by)
        if len(chain) == 1:
            return None
        if last := self._results.get(chain[-1]):
            return self._citer.of_result(last)[-1]
        return self._citer.opening_of(chain[-1])

    def _newer_fact(self, cited: Citation) -> Citation | None:
        """For an ended fact, or the words it was learnt from: its latest value, else its end."""
        for versions in self._fact_versions:
            if any(fact.until and _rests_on(fact, cited) for fact in versions):
                latest = max(versions, key=lambda fact: (not fact.until, fact.until or ""))
                if _rests_on(latest, cited):
                    return self._citer.end_of(latest)
                return next(reversed(self._citer.of_fact(latest)), None)
        return None

    def _on_subject(self, results: Iterable[Result]) -> Iterator[_Candidate]:
        """A memory has one quote, so a change further down in its file is looked for too."""
        quotes = [cited for result in results for cited in self._citer.of_result(result)]
        for passage in filter(self._words.subject_of, self._passages_around(quotes)):
            quoted = [quote.text for quote in quotes if quote.path == passage.path]
            for cited in passage.sentences():
                subject = self._words.subject_of(cited)
                if subject and _is_plain(cited):
                    yield _Candidate(cited, subject, any(cited.text in text for text in quoted))

    def _endings(self, cited: Citation) -> Iterator[Citation]:
        """ "We replaced Jenkins" names the old answer, and maybe no word of the question."""
        names = " ".join(n for n in _names_of(cited.text) if not self._words.in_text(n))
        ours = set(terms_in(names)) - set(terms_in(cited.speaker))
        results = self._search(names) if ours else ()
        quotes = [self._citer.of_result(result)[0] for result in results]
        for passage in self._passages_around(quotes):
            for later in passage.sentences() if _given_up(passage.text) else ():
                ended = _given_up(later.text) - _given_up(cited.text)
                if ended & ours and _is_plain(later) and _follows(later, cited):
                    yield later

    def _passages_around(self, quotes: Iterable[Citation]) -> Iterator[Citation]:
        for quote in {quote.path: quote for quote in quotes}.values():
            yield from self._citer.passages_of(quote)


def _corrects(later: Citation, cited: Citation) -> bool:
    """As "Scratch that, ..." does in the speaker's next turn."""
    is_near = later.lines[0] - cited.lines[1] <= _MAX_LINES_TO_CORRECTION
    is_same_voice = (later.path, later.speaker) == (cited.path, cited.speaker)
    return is_near and is_same_voice and language_of(later.text).cues.is_correction(later.text)


def _is_plain(cited: Citation) -> bool:
    return language_of(cited.text).cues.is_plain(cited.text)


def _order(cited: Citation) -> tuple[float, int]:
    return cited.when.timestamp(), cited.lines[0]


def _follows(later: Citation, cited: Citation) -> bool:
    if later.speaker == SUMMARY:  # a host retells what was said before
        return False
    if cited.kind == FACT:  # only its day is known
        return later.when.date() > cited.when.date()
    # An assistant that reports on what it was just told does not overrule it.
    if _is_assistant_to_user(later, cited) and later.when - cited.when < _SAME_EXCHANGE:
        return False
    if later.path == cited.path:
        return _order(later) > (cited.when.timestamp(), cited.lines[1])
    return later.when > cited.when


def _is_assistant_to_user(later: Citation, cited: Citation) -> bool:
    return later.speaker == ASSISTANT and cited.speaker != ASSISTANT


def _rests_on(fact: Fact, cited: Citation) -> bool:
    if cited.kind == FACT:
        return (fact.path, fact.line) == (cited.path, cited.lines[0])
    source = parse_source(fact.source or "")
    if source is None or not cited.path.endswith(f"/{source.log_name}"):
        return False
    # One line may hold several statements.
    if fact.quote and not cited.holding(fact.quote) and cited.text not in fact.quote:
        return False
    return any(map(source.covers, range(cited.lines[0], cited.lines[1] + 1)))


class _Terms(NamedTuple):
    numbers: set[str]
    names: set[str]
    others: set[str]


def _names_of(text: str) -> list[str]:
    """The capitalised words that are not everyday ones."""
    capitalised = (word for word in words_in(text) if word.term and word.text[0].isupper())
    times = _terms_of(language_of(text).discourse.calendar_words)
    return [w.text for w in capitalised if not (is_everyday(w) or w.term in times)]


def _given_up(sentence: str) -> set[str]:
    """The terms of what it puts an end to, as in "we replaced Jenkins"."""
    return set(terms_in(" ".join(language_of(sentence).cues.given_up(sentence))))


def _repeats_change(later: str, earlier: str) -> bool:
    """As when an assistant confirms the change that it has just been told of."""
    news, known = terms_in(language_of(later).cues.after_change(later)), set(terms_in(earlier))
    is_change = language_of(earlier).cues.states_change(earlier)
    return is_change and all(term in known or is_common(term) for term in news)


def _gives_other_value(later: str, earlier: str) -> bool:
    """Whether it says much the same with another number, or just the same with another name."""
    old, new = _own_terms(earlier, later), _own_terms(later, earlier)
    if old.names and new.names:
        # Names alone are a greeting. Where more differs, the sentences are about two things.
        says_more = bool(_own_terms(earlier, "").others)
        return says_more and not (old.numbers or new.numbers or old.others or new.others)
    telling = {word.term for word in words_in(f"{earlier} {later}") if not is_everyday(word)}
    only_old, only_new = old.others & telling, new.others & telling
    is_alike = not (only_old and only_new) and len(only_old | only_new) <= _MAX_FURTHER_WORDS
    return is_alike and bool(old.numbers and new.numbers)


def _own_terms(text: str, other: str) -> _Terms:
    own = {word.term for word in words_in(text) if word.term} - set(terms_in(other))
    times = _terms_of(language_of(text).discourse.calendar_words)
    numbers = {term for term in own if term[0].isdigit() or term in times}
    names = own.intersection(terms_in(" ".join(_names_of(text))))
    return _Terms(numbers, names, own - numbers - names)


@cache
def _terms_of(words: frozenset[str]) -> frozenset[str]:
    return frozenset(terms_in(" ".join(words)))
