"""Marks a quoted statement whose fact awaits review, or was rejected or corrected."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.core.model import ASSISTANT, FACT_MARK, SUMMARY, Fact
from memclaw.core.scopes import View
from memclaw.index.protocol import IndexReader
from memclaw.language import language_of
from memclaw.language.analyzer import terms_in
from memclaw.search.results import Dispute, Result, Retrieval
from memclaw.store.fact_keys import field_key, mark_of, read_marks, text_key
from memclaw.store.layout import PENDING_FILE
from memclaw.store.pending import PendingFact, parse_pending
from memclaw.store.public import read_public
from memclaw.text.sentences import sentences_of

_REASONS: dict[Dispute, str] = {
    "pending": "its fact awaits review",
    "withdrawn": "its fact was rejected or corrected",
}


def with_disputes(retrieval: Retrieval, root: Path, view: View, reader: IndexReader) -> Retrieval:
    pending: list[PendingFact] = []
    with suppress(FileError):
        if (root / PENDING_FILE).exists():
            pending = parse_pending(read_public(root / PENDING_FILE, PENDING_FILE))
    pending, marks = [one for one in pending if view.sees(one.scope)], set[str]()
    with suppress(OSError):
        marks = read_marks(root)

    def marked(result: Result) -> Result:
        if not result.confident or result.task or result.quote.speaker in (ASSISTANT, SUMMARY):
            return result
        dispute: Dispute
        if any(_is_source(result, one.as_fact()) for one in pending):
            dispute = "pending"
        elif marks and _is_withdrawn(result, retrieval, marks, reader):
            dispute = "withdrawn"
        else:
            return result
        return result._replace(disputed=dispute, reason=f"{result.reason}; {_REASONS[dispute]}")

    return retrieval._replace(results=tuple(map(marked, retrieval.results)))


def _is_source(result: Result, fact: Fact) -> bool:
    log = (fact.source or "").partition("#")[0].rpartition("/")[2]
    is_there = bool(log) and result.quote.path.rpartition("/")[2] == log
    return is_there and (fact.quote or fact.value) in result.quote.text


def _is_withdrawn(
    result: Result, retrieval: Retrieval, marks: set[str], reader: IndexReader
) -> bool:
    """A fact that is on record as dealt with, and stands in no file, was removed on purpose."""
    if not result.quote.path.startswith("logs/processed/"):
        return False
    for fact in _facts_in(result, retrieval):
        if mark_of(fact) in marks:
            postings = reader.postings([FACT_MARK + term for term in terms_in(fact.entity)])
            chunks = reader.chunks({key for _, _, keys in postings for key in keys})
            kept = (text_key(one.value) for chunk in chunks for one in chunk.facts)
            if terms_in(fact.entity) and text_key(fact.value) not in kept:
                return True
    return False


def _facts_in(result: Result, retrieval: Retrieval) -> Iterator[Fact]:
    """Of the sentences that have a word of the query, since a turn may have other subjects."""
    asked = {term for clause in retrieval.analysis.clauses for term in clause.form.terms}
    sentences = sentences_of(result.quote.text)
    for sentence in [one for one in sentences if asked.intersection(terms_in(one))] or sentences:
        for said in language_of(sentence).facts.assertions_in(sentence, result.quote.speaker):
            if not said.ends:
                yield Fact(said.entity, field_key(said.field), said.value, "", 0, result.scope)
