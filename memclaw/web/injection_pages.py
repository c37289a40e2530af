"""What each prompt was given, or why it was given nothing; and marks on that."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from sys import maxsize
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse

from memclaw.context.injections import cited_as, decision_of, held_items, length_if_cut, query_of
from memclaw.context.items import fact_item
from memclaw.context.tally import is_snapshot, weekly_sums
from memclaw.core.errors import FileError
from memclaw.core.model import Fact
from memclaw.search.results import NONE, WEAK
from memclaw.search.tree import Node
from memclaw.store.facts import parse_facts
from memclaw.store.logs import LoggedTurn, parse_turns
from memclaw.store.marks import mark_key
from memclaw.store.notes import parse_note
from memclaw.store.public import read_public
from memclaw.text.gist import gist
from memclaw.web.guards import Form
from memclaw.web.local_backend import LocalBackend
from memclaw.web.paging import PageNumber, Pager
from memclaw.web.places import addresses_of, headers_of
from memclaw.web.prompt_records import (
    RECORD_FILES,
    Record,
    failures,
    has_records,
    scopes_missed,
    shown_cause,
    time_of,
    verdict_and_reason,
)
from memclaw.web.templating import address, cited, render

ROWS_PER_PAGE = 25
MAX_GIST_CHARS = 200

Outcome = Literal["given", "silent", "failed", "snapshot"]
Shown = Literal["", "given", "silent", "failed", "marked"]


class Given(NamedTuple):
    """An item as it is now. `said` is a fact's value, a task's outcome or a memory's summary."""

    path: str
    address: str | None
    said: str
    is_fact: bool
    reason: str
    key: str
    mark: str | None


class Row(NamedTuple):
    record: Record
    outcome: Outcome
    when: datetime | None
    why: str
    given: list[Given]
    held: list[Given]
    # The scopes out of the prompt's sight that had a match.
    missed: list[str]
    tree: Node | None
    query: str
    # Only of a prompt that was too long to keep.
    length: int | None


def add_injections(app: FastAPI, backend: LocalBackend) -> None:
    library = backend.library

    @app.get("/injections")
    def injections(request: Request, show: Shown = "", page: PageNumber = 1) -> Response:
        is_inside = has_records(backend)
        records = _with_failures(backend, backend.memory.injections(maxsize) if is_inside else [])
        chosen = [one for one in records if _is_among(one, show)]
        pager = Pager(page, len(chosen), ROWS_PER_PAGE)
        return render(
            request,
            "injections",
            store=backend.title,
            rows=list(_rows(backend, pager.of(chosen))),
            pager=pager,
            show=show,
            count=lambda kind: sum(_is_among(one, kind) for one in records),
            weeks=weekly_sums(library.root, backend.view, library.zone) if is_inside else [],
        )

    @app.post("/injections/mark")
    def mark(form: Form) -> Response:
        for id in RECORD_FILES:
            backend.require_inside(id)
        backend.memory.mark(form["mark"], form["id"], item=form.get("item"))
        place = {name: form.get(name) for name in ("show", "page")}
        back = address("/injections", **place, done=form["mark"], marked=form["id"])
        return RedirectResponse(f"{back}#{quote(form['id'], safe='')}", 303)


def _with_failures(backend: LocalBackend, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Adds the failures that no prompt's record tells of. One that repeats is one row."""
    causes = failures(backend)
    known = {one.cause for one in causes}
    told = set()
    for record in records:
        record["is_failure"] = record["why"] in known
        record["is_impaired"] = not known.isdisjoint(record["warnings"])
        # By the minute, since the two are noted one after the other.
        told |= {(record["at"][:16], text) for text in (record["why"], *record["warnings"])}
    added = [
        {"at": one.at, "host": one.host, "why": shown_cause(backend, one), "is_failure": True}
        | {"id": "", "prompt": "", "scopes": None, "tokens": 0, "items": [], "warnings": []}
        for one in causes
        if (one.at[:16], one.cause) not in told
    ]
    merged: list[dict[str, Any]] = []
    for one in sorted(records + added, key=lambda one: str(one["at"]), reverse=True):
        last = merged[-1] if merged else None
        if last and not (last["id"] or one["id"]) and last["why"] == one["why"]:
            last["times"] += 1
        else:
            merged.append(one | {"times": 1})
    return merged


def _outcome(record: Record) -> Outcome:
    if record["is_failure"]:
        return "failed"
    if is_snapshot(record):
        return "snapshot"
    return "given" if record["items"] or record["tokens"] else "silent"


def _is_among(record: Record, show: Shown) -> bool:
    if show == "marked":
        return any(item["mark"] for item in record["items"])
    return show in ("", _outcome(record)) or (show == "failed" and bool(record.get("is_impaired")))


def _task_of(item: Record) -> tuple[str, int] | None:
    """The name of the log, and the line at which the reply that was quoted begins."""
    found = re.fullmatch(r"([^/]+):([0-9]{1,9})", str(item.get("key")))
    return (found[1], int(found[2])) if found else None


def _rows(backend: LocalBackend, records: Sequence[Record]) -> Iterator[Row]:
    items = [item for one in records for item in (*one["items"], *held_items(one))]
    ids = {item["id"] for item in items} | {task[0] for item in items if (task := _task_of(item))}
    headers, addresses = headers_of(backend, ids), addresses_of(backend, ids)
    scopes = set(backend.scopes())

    @cache
    def turns_in(id: str) -> list[LoggedTurn]:
        with suppress(FileError):
            return parse_turns(read_public(backend.library.root / id, id))
        return []

    @cache
    def facts_in(id: str) -> dict[str, Fact]:
        """A record has only a fact's checksum, so that a purge leaves no word of it."""
        with suppress(FileError):
            note = parse_note(id, read_public(backend.library.root / id, id), modified=0)
            return {mark_key(fact_item(fact).key): fact for fact in parse_facts(note).facts}
        return {}

    def given(item: Record) -> Given:
        id, key = item["id"], str(item.get("key") or "")
        path, link, header = cited_as(id, key), addresses.get(id), headers.get(id)
        is_fact = item.get("kind") == "fact" or item.get("reason") == "fact"
        said = header.summary if header else ""
        fact = facts_in(id).get(mark_key(key)) if header and id.startswith("semantic/") else None
        if fact:
            said, path, link = fact_item(fact).said, f"{id}:{fact.line}", cited(id, fact.line)
            said += f" (until {fact.until})" if fact.until else ""
        elif is_fact:
            said = "Its line has been changed or removed since."
        elif (task := _task_of(item)) and (log := headers.get(task[0])):
            path, link = f"{log.id}:{task[1]}", cited(log.id, task[1])
            replies = [turn.text for turn in turns_in(log.id) if turn.line <= task[1]]
            said = gist(replies[-1], MAX_GIST_CHARS, {}) if replies else said
        reason = "" if is_fact else str(item.get("reason") or "")
        return Given(path, link, said, is_fact or bool(fact), reason, key, item.get("mark"))

    for record in records:
        verdict, reason = verdict_and_reason(record)
        has_others = not scopes.issubset(record["scopes"] or scopes)
        yield Row(
            record,
            _outcome(record),
            time_of(backend, record["at"]),
            reason,
            [given(item) for item in record["items"]],
            [given(item) for item in held_items(record) if not record["items"]],
            scopes_missed(backend, record) if has_others and verdict in (WEAK, NONE) else [],
            decision_of(record),
            query_of(record),
            length_if_cut(record),
        )
