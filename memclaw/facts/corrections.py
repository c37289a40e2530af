"""Finds all that holds the words which a new memory supersedes: passages, facts and rules."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from memclaw.core.errors import NotFoundError
from memclaw.core.model import ASSISTANT, USER, Chunk, Fact, Header, Source, localize
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import View
from memclaw.facts.files import FactFiles
from memclaw.facts.timeline import end
from memclaw.index.reader import SqliteReader
from memclaw.language.analyzer import is_common, terms_in
from memclaw.library.library import Library
from memclaw.store.fact_keys import text_key
from memclaw.store.files import all_or_nothing, locked
from memclaw.store.layout import find_log
from memclaw.store.notes import parse_source
from memclaw.text.sentences import split_sentences

_CITATION = r"(.+\.\w+)(?::|#L)(\d{1,9})(?:-L?\d{1,9})?"


class Superseded(NamedTuple):
    """`names` go into the new memory's `supersedes`, and `facts` end."""

    names: list[str]
    facts: list[Fact]
    # The files that were cited by line, or are rules.
    corrected: list[Header]


class _Passage(NamedTuple):
    chunk: Chunk
    at: int
    text: str
    last_line: int

    @property
    def line(self) -> int:
        return self.chunk.spans[self.at].line

    @property
    def name(self) -> str:
        return f"{self.chunk.header.id}#L{self.line}"


def find_superseded(library: Library, view: View, cited: Sequence[str], text: str) -> Superseded:
    """Each of `cited` is an id, or PATH:LINE as an injection shows it. `text` is the new memory."""
    found = Superseded([], [], [])
    for name in cited:
        place = re.fullmatch(_CITATION, name.strip())
        id, line = library.resolve(place[1] if place else name, view), int(place[2]) if place else 0

        def add(reader: SqliteReader, id: str = id, line: int = line) -> None:
            _Finder(library, reader, text, found).add(id, line)

        library.read(view, add)
    return found._replace(names=list(dict.fromkeys(found.names)))


def end_facts(library: Library, facts: Sequence[Fact], when: datetime) -> None:
    """They stay in their files, as history."""
    day = localize(when, library.zone).date().isoformat()
    with locked(library.root), all_or_nothing():
        files = FactFiles(library.root)
        for fact in facts:
            for held in (one for one in files.same(fact) if not one.until):
                end(files, held, held._replace(since=day, source=None))


class _Finder:
    def __init__(self, library: Library, reader: SqliteReader, text: str, found: Superseded):
        self._root, self._reader, self._found = library.root, reader, found
        self._new_terms = set(terms_in(text))

    def add(self, id: str, line: int) -> None:
        chunks, found = self._reader.chunks_of([id]), self._found
        header, passages = chunks[0].header, self._passages(id)
        is_rule = header.type == "feedback"
        if line or is_rule:
            found.corrected.append(header)
        if facts := [fact for chunk in chunks for fact in chunk.facts if fact.line == line]:
            for fact in facts:
                found.facts.append(fact)
                self._add_said(parse_source(fact.source or ""), fact.quote or fact.value)
            found.corrected[-1] = header._replace(scope=facts[0].scope, tags=(facts[0].entity,))
            return
        cited = next((one for one in passages if one.line <= line <= one.last_line), None)
        if not line or (len(passages) == 1 and not header.is_log):
            found.names.append(id)
            if is_rule and passages:
                self._add_said(header.source, passages[0].text)
        elif not cited:
            raise NotFoundError(
                f"{id}:{line} holds no statement. Give the line as it was cited, or the id "
                "alone to supersede the whole memory."
            )
        elif header.is_log:
            self._add_from_log(cited, passages)
            self._add_learnt(cited)
        else:
            found.names.append(cited.name)
            if header.is_generated:
                words = cited.text.partition(": ")[2] or cited.text
                for said in self._add_said(header.source, words):
                    self._add_learnt(said)

    def _passages(self, id: str) -> list[_Passage]:
        text = self._reader.text(id) or ""
        return [
            _Passage(chunk, at, text[start:stop], line + text.count("\n", start, stop))
            for chunk in sorted(self._reader.chunks_of([id]), key=lambda chunk: chunk.number)
            for at, (start, stop, line) in enumerate(chunk.spans)
        ]

    def _add_said(self, source: Source | None, words: str) -> list[_Passage]:
        """The passages of a log from which a fact, a rule or an episode took these words."""
        if not (source and (id := find_log(self._root, source.log_name))):
            return []
        passages = self._passages(id)
        said = [
            one
            for one in passages
            if source.covers(one.line) or one.line <= source.first_line <= one.last_line
            if text_key(words) in text_key(one.text)
        ]
        for one in said:
            self._add_from_log(one, passages)
        return said

    def _add_from_log(self, cited: _Passage, passages: list[_Passage]) -> None:
        later = passages[passages.index(cited) + 1 :]
        self._found.names.extend(one.name for one in self._given_with(cited, later))

    def _add_learnt(self, cited: _Passage) -> None:
        """The facts and rules that were taken from this passage of a log."""
        log, reader = cited.chunk.header.name, self._reader
        learnt: list[tuple[str, Fact | Header]] = [
            (f"{fact.entity} {fact.field} {fact.value}", fact)
            for chunk in reader.chunks_of(reader.ids("facts"))
            for fact in chunk.facts
            if (source := parse_source(fact.source or "")) and source.log_name == log
            if cited.line <= source.first_line <= cited.last_line
        ]
        rules = (c.header for c in reader.episodes_from([log]) if c.header.type == "feedback")
        learnt += [
            (quote.text, rule)
            for rule in rules
            for quote in self._passages(rule.id)[:1]
            if text_key(quote.text) in text_key(cited.text)
        ]
        # One line may state several things, and the correction's words tell which is meant.
        shared = [len(self._new_terms.intersection(terms_in(text))) for text, _ in learnt]
        is_all_it_says = len(split_sentences(cited.text)) == 1
        for count, (_, one) in zip(shared, learnt, strict=True):
            if count < max(shared) or not (count or is_all_it_says):
                continue
            if isinstance(one, Fact):
                self._found.facts.append(one)
            else:
                self._found.names.append(one.id)
                self._found.corrected.append(one)

    def _given_with(self, cited: _Passage, later: list[_Passage]) -> Iterator[_Passage]:
        """An item cites one line for a task's whole outcome, or for a question and its answer.
        And an assistant often repeats what it was told."""
        yield cited
        chunk = cited.chunk
        if cited.at in (chunk.outcome or ()):
            yield from (p for p in later if p.chunk is chunk and p.at in (chunk.outcome or ()))
            return
        outdated = {t for t in terms_in(cited.text) if not is_common(t)} - self._new_terms
        is_question = chunk.speakers[cited.at] == USER and bool(re.search("[?？]", cited.text))
        for number, passage in enumerate(later):
            if passage.chunk.speakers[passage.at] != ASSISTANT:
                return
            if (is_question and not number) or not outdated.isdisjoint(terms_in(passage.text)):
                yield passage
