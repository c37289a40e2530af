"""Lists memories by tag, type, scope and date, and the facts, without a query."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date

from memclaw.core.errors import InvalidValueError
from memclaw.core.model import NOTE_TYPES, Fact, Header
from memclaw.core.scopes import View, checked_scope
from memclaw.index.chunks import is_tagged, normal_clue
from memclaw.index.reader import SqliteReader
from memclaw.language.analyzer import fold, terms_in
from memclaw.library.browse import Entry
from memclaw.library.library import Library
from memclaw.library.titles import keys_holding
from memclaw.text.encoding import well_formed


def list_memories(
    library: Library,
    view: View,
    *,
    tags: Sequence[str],
    type: str | None,
    scope: str | None,
    since: date | None,
    until: date | None,
    limit: int,
) -> list[Entry]:
    """Newest first. Only what is returned is loaded, and no file is opened."""
    if limit < 1:
        raise InvalidValueError(f"The limit is {limit}; use 1 or more.")
    if type is not None and type not in NOTE_TYPES:
        raise InvalidValueError(f"{type!r} is not a type. Use one of: {', '.join(NOTE_TYPES)}.")
    wanted = [normal_clue(well_formed(tag)) for tag in tags]
    if not all(wanted):
        raise InvalidValueError("A tag is empty. Give a word, such as billing.")
    period = library.request("", since=since, until=until).period

    def newest(reader: SqliteReader) -> list[Header]:
        terms = terms_in(" ".join(wanted))
        among = keys_holding(reader, terms) if terms else None
        keys: dict[str, int] = {}
        for key, id, labels in reader.listed(period, type, among, with_tags=bool(wanted)):
            if all(is_tagged(labels, tag) for tag in wanted):
                # Of a journal's entries, the newest within the dates stands for it.
                keys.setdefault(id, key)
                if len(keys) == limit:
                    break
        return [chunk.header for chunk in reader.chunks(list(keys.values()))]

    headers = library.read(_narrowed(library, view, scope) if scope else view, newest)
    headers.sort(key=lambda header: (-header.moment.seconds, header.id))
    return [Entry.of(header, library.zone) for header in headers]


def _narrowed(library: Library, view: View, scope: str) -> View:
    if scope == "project":
        if not (name := library.caller.project_name(library.root)):
            raise InvalidValueError("This folder is in no project. Use the scope project:NAME.")
        scope = f"project:{name}"
    scope = checked_scope(scope)
    return View(frozenset([scope] if view.sees(scope) else ()))


def list_facts(library: Library, view: View, about: str | None, *, history: bool) -> list[Fact]:
    """By whom or what they are about, and then in the order of their files."""
    chunks = library.read(view, lambda reader: reader.chunks_of(reader.ids("facts")))
    facts = [fact for chunk in chunks for fact in chunk.facts if history or not fact.until]
    if about:
        facts = [fact for fact in facts if fold(about) in fold(fact.entity)]
    return sorted(facts, key=lambda fact: (fold(fact.entity), fact.path, fact.line))
