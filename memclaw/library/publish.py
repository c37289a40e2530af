"""What a member does with a team server: sign in, publish, unpublish, export."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from memclaw.core.errors import FileError, InvalidValueError, NotFoundError
from memclaw.core.model import Header, iso_utc
from memclaw.core.scopes import GLOBAL, View, checked_scope, normal_scope
from memclaw.index.chunks import by_short_name, short_name, stands_for
from memclaw.index.reader import SqliteReader
from memclaw.library.library import Library
from memclaw.library.team import team_client
from memclaw.providers.team import TeamClient, encoded
from memclaw.store.files import numbered_paths, write_atomically
from memclaw.store.frontmatter import read_frontmatter
from memclaw.store.layout import LOGIN_FILE
from memclaw.store.notes import MAX_SUMMARY_CHARS
from memclaw.text.encoding import read_text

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
    if not re.fullmatch(r"[\w.-]+", token := token.strip(), re.ASCII):
        raise InvalidValueError(
            "That is no token. Give the last line that `memclaw team add-user` printed."
        )
    user: dict[str, Any] = TeamClient(url, token).call("GET", "/me", timeout=15)
    write_atomically(root / LOGIN_FILE, json.dumps({"url": url, "token": token}) + "\n")
    return user


def named_memories(library: Library, view: View, names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(library.resolve(name, view) for name in names))


def episodes_of(library: Library, scope: str) -> list[str]:
    """Their logs and the facts drawn from them stay on this machine."""
    only = View(frozenset([checked_scope(scope)]))
    ids = library.read(only, lambda reader: reader.ids("memory"))
    if not (episodes := [id for id in ids if id.startswith("episodes/")]):
        raise NotFoundError(f"There is nothing to publish: no episode has the scope {scope}.")
    return episodes


def publish(
    library: Library, ids: Sequence[str], to: str | None, *, dry_run: bool
) -> dict[str, Any]:
    """A memory that cannot be read, or a scope that is not granted, does not stop the rest."""
    client = team_client(library.root)
    by_target, skipped = _drafts_by_target(library, ids, to)
    grants = client.call("GET", "/me")["grants"]
    writable = [scope for scope, level in grants.items() if level != "read"]
    published: list[dict[str, str | None]] = []
    for target, drafts in by_target.items():
        if target not in writable:
            skipped.append(
                f"{len(drafts):,} left out: you may not write to {target}. Ask its owner, "
                f"or choose one of {', '.join(writable)} with --to."
            )
            continue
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
                progress(len(published), len(ids))
    return {"published": published, "skipped": skipped, "dry_run": dry_run}


def unpublish(library: Library, name: str) -> list[str]:
    """`name` is the team's id or one's own, also of a file that is gone. Returns the team's ids."""
    client = team_client(library.root)
    if not name.startswith("team/"):
        with suppress(NotFoundError):
            name = library.resolve(name, View())
    purged: list[str] = client.call("POST", "/purge", {"id": name})["purged"]
    return purged


def export(root: Path, folder: Path) -> int:
    """Writes a store of everything that the member may see. No differing file is overwritten."""
    client, after, count = team_client(root), "", 0
    while memories := client.call("GET", f"/export?{urlencode({'after': after})}")["memories"]:
        for memory in memories:
            if not re.fullmatch(r"team(?:/\w[\w-]*)+\.md", memory["id"]):
                raise InvalidValueError(
                    f"The team server sent {memory['id'][:80]!r}, which is no id."
                )
            part = "archive/episodes" if memory["archived"] else "episodes"
            _write_beside(folder / part / memory["id"], memory["markdown"])
        after, count = memories[-1]["id"], count + len(memories)
    return count


def _write_beside(path: Path, markdown: str) -> None:
    for copy in numbered_paths(path):
        if not copy.exists():
            write_atomically(copy, markdown, durable=False)
            return
        if read_text(copy).text == markdown:
            return


def _drafts_by_target(
    library: Library, ids: Sequence[str], to: str | None
) -> tuple[dict[str, list[dict[str, Any]]], list[str]]:
    """And why each of the other memories is left out."""
    headers, all_ids = library.read(View(), lambda reader: (_headers(reader, ids), reader.ids()))
    namesakes = by_short_name(all_ids)
    by_target: dict[str, list[dict[str, Any]]] = {}
    skipped = []
    for header in headers:
        try:
            target = normal_scope(to) if to else _usual_target(header)
            draft = _draft(library, header, _replaced_by(header, namesakes))
        except FileError as error:
            skipped.append(str(error))
        else:
            by_target.setdefault(target, []).append(draft)
    return by_target, skipped


def _replaced_by(header: Header, namesakes: Mapping[str, list[str]]) -> list[str]:
    """The ids that `supersedes` means. A memory that is gone here may still be on the server."""
    ids = []
    # Lines mean nothing in a copy that is laid out anew.
    for name in (name for name in header.supersedes if "#L" not in name):
        present = [id for id in namesakes.get(short_name(name), ()) if stands_for(name, id)]
        ids += present or [name if "/" in name else f"episodes/{name.removesuffix('.md')}.md"]
    return [id for id in ids if id != header.id]


def _headers(reader: SqliteReader, ids: Sequence[str]) -> list[Header]:
    pages = (reader.chunks_of(ids[at : at + 1000]) for at in range(0, len(ids), 1000))
    return [chunk.header for page in pages for chunk in page if chunk.number == 0]


def _usual_target(header: Header) -> str:
    if header.scope.startswith(("project:", "client:")):
        return header.scope
    if header.scope == GLOBAL:
        return "team"
    raise FileError(header.id, f"a team has no scope {header.scope}", fix="Choose one with --to.")


def _draft(library: Library, header: Header, supersedes: list[str]) -> dict[str, Any]:
    text = library.scanner.read(header.id)
    body = text[read_frontmatter(text, header.id).body_start :].strip()
    summary = header.summary[:MAX_SUMMARY_CHARS] if header.has_summary else None
    draft = {
        "text": body or summary,
        "summary": summary,
        "tags": list(header.tags),
        "clues": list(header.clues),
        "participants": list(header.participants),
        "confidence": header.confidence if header.confidence < 1 else None,
        "timestamp": iso_utc(header.moment.in_zone(library.zone)),
        "type": header.type,
        "origin": header.id,
        "supersedes": supersedes,
    }
    if not draft["text"] or len(encoded(draft)) > BATCH_BYTES:
        raise FileError(
            header.id, "is empty, or over the team's limit of 1.9 MB", fix="Edit it first."
        )
    return draft


def _batches(drafts: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    batch: list[dict[str, Any]] = []
    room = BATCH_BYTES
    for draft in drafts:
        size = len(encoded(draft))
        if len(batch) == BATCH_MEMORIES or size > room:
            yield batch
            batch, room = [], BATCH_BYTES
        batch.append(draft)
        room -= size
    yield batch
