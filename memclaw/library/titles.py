"""Finds the memory that a person means by its title, as a result or a list has shown it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from memclaw.core.errors import NotFoundError
from memclaw.core.model import Header
from memclaw.index.protocol import IndexReader
from memclaw.language.analyzer import terms_in
from memclaw.store.names import MAX_NAME_CHARS, link_target, name_terms, name_words

# Of the memories that have every word of a title, the newest are compared with it.
MAX_COMPARED = 2000
MAX_LISTED = 10


class AmbiguousTitleError(NotFoundError):
    """Several memories have the title. `candidates` are their headers, newest first."""

    def __init__(self, title: str, candidates: Sequence[Header]) -> None:
        lines = [f"  {one.id}" for one in candidates[:MAX_LISTED]]
        more = len(candidates) - MAX_LISTED
        lines += [f"  and {more:,} more"] * (more > 0)
        opening = f"{len(candidates):,} memories are called {title!r}. Give the id of one:"
        super().__init__("\n".join((opening, *lines)))
        self.candidates = candidates


def id_titled(reader: IndexReader, title: str) -> str | None:
    """A title is a memory's summary, its heading, its file's name or one of its other names.

    Case, accents and punctuation do not count.
    """
    title = link_target(title)
    if len(title) > MAX_NAME_CHARS or not (words := name_words(title)):
        return None
    keys = {key for _, _, own in reader.postings(name_terms(title)) for key in own}
    # The last word may be cut short, and then no memory has it.
    keys |= keys_holding(reader, reader.counts(terms_in(title)))
    headers = {
        one.header.id: one.header for one in reader.chunks(reader.newest(keys, MAX_COMPARED))
    }
    called = [
        header
        for header in headers.values()
        if any(name_words(n) == words for n in (header.summary, *header.titles, *header.aliases))
    ]
    # A log and the episode made from it are one memory.
    sources = {header.source.log_name for header in called if header.source}
    called = [header for header in called if not (header.is_log and header.name in sources)]
    if len(called) > 1:
        raise AmbiguousTitleError(title, sorted(called, key=lambda h: (-h.moment.seconds, h.id)))
    return called[0].id if called else None


def keys_holding(reader: IndexReader, terms: Iterable[str]) -> set[int]:
    """The chunks that have all of these terms, anywhere."""
    holders: dict[str, set[int]] = {term: set() for term in terms}
    for term, _, keys in reader.postings(list(holders)):
        holders[term].update(keys)
    return set.intersection(*holders.values()) if holders else set()
