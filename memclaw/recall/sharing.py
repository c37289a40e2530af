"""What a member does with a team server: sign in, publish, export."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from memclaw.core.errors import FileError, InvalidValueError, NotFoundError
from memclaw.core.notes import Header, iso_utc
from memclaw.core.redaction import redact
from memclaw.core.scopes import GLOBAL, View, checked_scope
from memclaw.index.sqlite_reader import SqliteReader
from memclaw.providers.team_client import TeamClient
from memclaw.recall.library import Library
from memclaw.recall.team_results import team_client
from memclaw.store.frontmatter import read_frontmatter, with_field
from memclaw.store.team_login import write_login
from memclaw.store.text import read_text
from memclaw.store.writing import unused_path, write_atomically

# Under the server's limits of 500 memories and 2 MB for a request.
BATCH_MEMORIES, BATCH_BYTES = 250, 1_900_000


def log_in(root: Path, url: str, token: str, *, allow_http: bool) -> dict[str, Any]:
    try:
        address = urlsplit(url)
    except ValueError:
        address = urlsplit("")
    if address.scheme not in ("http", "https") or not address.hostname or address.username:
        raise InvalidValueError("Give the server's address as https://memory.example.com.")
    is_local = address.hostname in ("localhost", "127.0.0.1", "::1")
    if address.scheme == "http" and not (is_local or allow_http):
        raise InvalidValueError(
            "Over http:// the token travels in the clear. Use https://, or --allow-http."
        )
    user: dict[str, Any] = TeamClient(url, token.strip()).call("GET", "/me", timeout=15)
    write_login(root, url, token.strip())
    return user


def publish(
    library: Library,
    view: View,
    names: Sequence[str],
    scope: str | None,
    to: str | None,
    *,
    dry_run: bool,
) -> dict[str, Any]:
    """The named memories, and the episodes of `scope`. Their logs stay on this machine."""
    client = team_client(library.root)
    ids = [library.resolve(name, view) for name in names]
    headers = library.read(view, lambda reader: _headers(reader, ids))
    if scope:
        only = View(frozenset([checked_scope(scope)]))
        headers += library.read(
            only,
            lambda r: _headers(r, [id for id in r.ids("memory") if id.startswith("episodes/")]),
        )
    if not headers:
        raise NotFoundError("There is nothing to publish. Name memories, or a scope with --scope.")
    by_target: dict[str, list[dict[str, Any]]] = {}
    skipped = []
    for header in {header.id: header for header in headers}.values():
        try:
            by_target.setdefault(to or _usual_target(header), []).append(_draft(library, header))
        except FileError as error:
            skipped.append(str(error))
    published: list[dict[str, str | None]] = []
    for target, drafts in by_target.items():
        for batch in _batches(drafts):
            body = {"scope": target, "memories": batch}
            team_ids = (
                [None] * len(batch) if dry_run else client.call("POST", "/publish", body)["ids"]
            )
            pairs = zip(batch, team_ids, strict=True)
            published += [
                {"id": draft["origin"], "scope": target, "team_id": id} for draft, id in pairs
            ]
            if progress := library.index.progress:
                progress(len(published), len(headers) - len(skipped))
    return {"published": published, "skipped": skipped, "dry_run": dry_run}


def export(root: Path, folder: Path) -> int:
    """Writes a store of everything that the member may see. No differing file is overwritten."""
    client, after, count = team_client(root), "", 0
    while memories := client.call("GET", f"/export?{urlencode({'after': after})}")["memories"]:
        for memory in memories:
            if not re.fullmatch(r"team(?:/\w[\w-]*)+\.md", memory["id"]):
                raise InvalidValueError(
                    f"The team server sent {memory['id'][:80]!r}, which is no id."
                )
            path = (
                folder / ("archive/episodes" if memory["archived"] else "episodes") / memory["id"]
            )
            markdown = with_field(memory["markdown"], "author", memory["author"])
            copies = path.parent.glob(f"{path.stem}*") if path.exists() else ()
            if not any(read_text(copy).text == markdown for copy in copies):
                write_atomically(unused_path(path), markdown, durable=False)
        after, count = memories[-1]["id"], count + len(memories)
    return count


def _headers(reader: SqliteReader, ids: Sequence[str]) -> list[Header]:
    pages = (reader.chunks_of(ids[at : at + 1000]) for at in range(0, len(ids), 1000))
    return [chunk.header for page in pages for chunk in page if chunk.number == 0]


def _usual_target(header: Header) -> str:
    if header.scope.startswith(("project:", "client:")):
        return header.scope
    if header.scope == GLOBAL:
        return "team"
    raise FileError(header.id, f"a team has no scope {header.scope}", fix="Choose one with --to.")


def _draft(library: Library, header: Header) -> dict[str, Any]:
    text = read_text(library.scanner.path(header.id), header.id).text
    body = redact(text[read_frontmatter(text, header.id).body_start :]).strip()
    summary = redact(header.summary) if header.has_summary else None
    draft = {
        "text": body or summary,
        "summary": summary,
        "tags": list(map(redact, header.tags)),
        "clues": list(map(redact, header.clues)),
        "timestamp": iso_utc(header.moment.in_zone(library.zone)),
        "type": header.type,
        "origin": header.id,
        "supersedes": [
            name if "/" in name else f"episodes/{name.removesuffix('.md')}.md"
            for name in header.supersedes
        ],
    }
    if not draft["text"] or _size(draft) > BATCH_BYTES:
        raise FileError(
            header.id, "is empty, or over the team's limit of 1.9 MB", fix="Edit it first."
        )
    return draft


def _batches(drafts: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    batch: list[dict[str, Any]] = []
    size = 0
    for draft in drafts:
        if batch and (len(batch) == BATCH_MEMORIES or size + _size(draft) > BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(draft)
        size += _size(draft)
    yield from [batch] * bool(batch)


def _size(draft: dict[str, Any]) -> int:
    return len(json.dumps(draft, ensure_ascii=False).encode())
