"""Reads the records of prompts and of failed hooks, and searches again as a prompt did."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from memclaw.context.injections import (
    FAILURES_SHOWN_FOR,
    HOOK_FAILURES,
    hook_failures,
    own_words_of,
    query_of,
    read_injections,
)
from memclaw.core.clock import current_time
from memclaw.core.errors import NotFoundError
from memclaw.core.model import Header, iso_utc, localize
from memclaw.core.scopes import View
from memclaw.search.pipeline import search
from memclaw.search.results import FOUND, NONE, WEAK
from memclaw.store.journal import JOURNAL
from memclaw.store.marks import MARKS_FILE
from memclaw.web.local_backend import LocalBackend

RECORD_FILES = (
    MARKS_FILE,
    *(
        f"{JOURNAL}/{name}.{suffix}"
        for name in ("injections", HOOK_FAILURES)
        for suffix in ("old", "jsonl")
    ),
)
_HIDDEN_CAUSE = "`memclaw status` gives the cause, which may concern a scope that is out of view."

Record = Mapping[str, Any]


class Failure(NamedTuple):
    at: str
    host: str
    cause: str


def has_records(backend: LocalBackend) -> bool:
    """False if a link leads one of their files out of the store."""
    return all(map(backend.real_id, RECORD_FILES))


def failures(backend: LocalBackend) -> list[Failure]:
    """Newest first."""
    found = hook_failures(backend.library.root) if has_records(backend) else []
    return [Failure(**one) for one in found]


def shown_cause(backend: LocalBackend, failure: Failure) -> str:
    """A failure has no scope, and its cause can name any file."""
    return failure.cause if backend.view.scopes is None else _HIDDEN_CAUSE


def latest_failures(backend: LocalBackend) -> list[Failure]:
    since = iso_utc(current_time() - FAILURES_SHOWN_FOR)
    recent = (one for one in failures(backend) if one.at >= since)
    return [one._replace(cause=shown_cause(backend, one)) for one in recent]


def time_of(backend: LocalBackend, at: str) -> datetime | None:
    with suppress(ValueError):
        when = datetime.fromisoformat(at)
        return localize(when, backend.library.zone) if 1900 <= when.year <= 2999 else None
    return None


def verdict_and_reason(record: Record) -> tuple[str | None, str]:
    """No verdict where something else decided, such as that the prompt was a chore."""
    verdict, _, reason = record["why"].partition(": ")
    return (verdict, reason) if verdict in (FOUND, WEAK, NONE) else (None, record["why"])


def record_called(backend: LocalBackend, id: str) -> Record:
    records = read_injections(backend.library.root, backend.view) if has_records(backend) else ()
    if record := next((one for one in records if one["id"] == id), None):
        return record
    raise NotFoundError(f"No injection in view has the id {id[:40]!r}. Old records fall away.")


def as_seen_by(backend: LocalBackend, record: Record) -> LocalBackend:
    """In the prompt's scopes, which lie within the view since its record does."""
    view = View(frozenset(record["scopes"])) if record["scopes"] else backend.view
    return backend.searching(view, _Unseen(backend, record).includes)


def scopes_missed(backend: LocalBackend, record: Record) -> list[str]:
    """The scopes in view that had a confident match, and that the prompt could not see."""
    if not record["scopes"] or not (text := query_of(record)):
        return []
    request = backend.library.request(text).by_keywords_alone()
    request = request._replace(skips=_Unseen(backend, record).includes)
    found = backend.library.index.read(backend.view, lambda reader: search(reader, request))
    scopes = {one.scope for one in found.results if one.confident and backend.may_show(one.id)}
    scopes |= {fact.scope for fact in found.facts if backend.may_show(fact.path)}
    return sorted(scopes.difference(record["scopes"]))


class _Unseen:
    """What a prompt had no sight of in any scope: its own conversation, and what came later."""

    def __init__(self, backend: LocalBackend, record: Record) -> None:
        self._zone, self._own = backend.library.zone, own_words_of(record)
        self._when = time_of(backend, record["at"])

    def includes(self, header: Header) -> bool:
        if self._own and self._own.include(header):
            return True
        # A record has whole seconds.
        dated = header.moment.in_zone(self._zone).replace(microsecond=0)
        return self._when is not None and dated > self._when
