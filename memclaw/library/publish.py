"""What a member does with a team server: sign in, publish, unpublish, export."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import list2cmdline
from typing import Any
from urllib.parse import urlencode, urlsplit

from memclaw.core.errors import FileError, InvalidValueError, NotFoundError, ProviderError
from memclaw.core.model import Header, iso_utc
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL, View, checked_scope, normal_scope
from memclaw.index.chunks import by_short_name, short_name, stands_for
from memclaw.index.reader import SqliteReader
from memclaw.library.library import Library
from memclaw.library.team import team_client
from memclaw.providers.team import TeamClient, encoded
from memclaw.store.files import numbered_paths, write_atomically
from memclaw.store.frontmatter import read_frontmatter
from memclaw.store.layout import LOGIN_FILE, MEMORY_FOLDERS, is_markdown
from memclaw.store.notes import MAX_SUMMARY_CHARS
from memclaw.store.receipts import (
    Receipt,
    begin_receipts,
    changing_receipts,
    digest,
    key_of,
    read_receipts,
)
from memclaw.text.encoding import read_text

# Under the server's limits of 500 memories and 2 MB for a request.
BATCH_MEMORIES, BATCH_BYTES = 250, 1_900_000


class TeamCopy(NamedTuple):
    """`command` removes the copy from the server, also once the local file is gone."""

    id: str
    command: str
    # False where the store has no record that rules a copy out.
    is_certain: bool


def team_copies(root: Path, ids: Sequence[str]) -> list[TeamCopy]:
    """Makes no request. Ask while the files exist, since a renamed one is known by its text."""
    receipts, is_signed_in = read_receipts(root), (root / LOGIN_FILE).exists()
    # Another device of a synced store keeps receipts of its own.
    is_in_doubt = is_signed_in and ((root / ".git").exists() or not receipts.is_complete)
    live = {key: one for key, one in receipts.by_key.items() if not one.is_withdrawn}
    sources, texts = {one.source for one in live.values()}, {one.text for one in live.values()}
    acknowledged = {one.source for key, one in live.items() if key != one.source}
    copies = []
    for id in dict.fromkeys(ids) if live or is_in_doubt else ():
        source, text = digest(id), _text_digest(root, id)
        names = [id] * (source in sources)
        if text in texts:
            renamed = (
                key for key, one in live.items() if one.text == text and one.source != source
            )
            names += [f"team/{key}" for key in renamed]
        if names or is_in_doubt:
            words = ["memclaw", "team", "unpublish", *(names or [id])]
            command = list2cmdline(words) if os.name == "nt" else shlex.join(words)
            copies.append(TeamCopy(id, command, source in acknowledged))
    return copies


def _text_digest(root: Path, id: str) -> str:
    """Of a file's body, also in the archive. Empty if it cannot be read."""
    for path in (root / id, root / "archive" / id):
        with suppress(FileError):
            text = read_text(path).text
            return digest(text[read_frontmatter(text, id).body_start :].strip())
    return ""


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
    if not (root / LOGIN_FILE).exists():
        begin_receipts(root)
    write_atomically(root / LOGIN_FILE, json.dumps({"url": url, "token": token}) + "\n")
    return user


def named_memories(library: Library, view: View, names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(library.resolve(name, view) for name in names))


def episodes_of(library: Library, scope: str) -> list[str]:
    """Their logs and the facts drawn from them stay on this machine."""
    only = View(frozenset([checked_scope(scope)]))
    headers = library.read(only, lambda reader: reader.headers(reader.ids("memory")))
    ids = [header.id for header in headers if header.set_aside != "empty"]
    if not (episodes := [id for id in ids if id.startswith("episodes/")]):
        raise NotFoundError(f"There is nothing to publish: no episode has the scope {scope}.")
    return episodes


def publish(
    library: Library,
    ids: Sequence[str],
    to: str | None,
    *,
    dry_run: bool,
    force: bool = False,
    are_named: bool = False,
) -> dict[str, Any]:
    """An unreadable memory, a scope that is not granted or a conflict does not stop the rest.

    A memory that this device unpublished goes back only if it is named.
    """
    client = team_client(library.root)
    by_target, skipped = _drafts_by_target(library, ids, to, are_named)
    grants = client.call("GET", "/me")["grants"]
    writable = [scope for scope, level in grants.items() if level != "read"]
    published: list[dict[str, str | None]] = []
    kept, sent = [], set()
    for target, drafts in by_target.items():
        if target not in writable:
            skipped.append(
                f"{len(drafts):,} left out: you may not write to {target}. Ask its owner, "
                f"or choose one of {', '.join(writable)} with --to."
            )
            continue
        sent |= {draft["origin"] for draft in drafts}
        for batch in _batches(drafts):
            outcomes = (
                [{"id": None}] * len(batch)
                if dry_run
                else _send(library.root, client, target, batch, force)
            )
            for draft, outcome in zip(batch, outcomes, strict=True):
                if outcome.get("is_conflict"):
                    skipped.append(outcome["message"])
                    continue
                published.append({"id": draft["origin"], "scope": target, "team_id": outcome["id"]})
                if outcome.get("message"):
                    kept.append(outcome["message"])
            if progress := library.index.progress:
                progress(len(published), len(ids))
    # A memory whose new scope the team cannot take must not pass for moved.
    skipped += [
        f"The team {'still has' if copy.is_certain else 'may have'} an earlier copy of {copy.id}. "
        f"`{copy.command}` removes it."
        for copy in team_copies(library.root, [id for id in ids if id not in sent])
        if copy.is_certain or are_named
    ]
    return {"published": published, "skipped": skipped, "kept": kept, "dry_run": dry_run}


def _send(
    root: Path, client: TeamClient, scope: str, batch: list[dict[str, Any]], force: bool
) -> list[dict[str, Any]]:
    body = {"scope": scope, "memories": batch, "on_conflict": "overwrite" if force else "skip"}
    origins = {digest(draft["origin"]): _text_digest(root, draft["origin"]) for draft in batch}
    # Noted first, because the server may store what it never gets to acknowledge.
    with changing_receipts(root) as receipts:
        receipts |= {source: Receipt(source, text, "") for source, text in origins.items()}
    reply = client.call("POST", "/publish", body)
    # A server of the first release sends only the ids.
    outcomes: list[dict[str, Any]] = reply.get("outcomes") or [{"id": id} for id in reply["ids"]]
    with changing_receipts(root) as receipts:
        for (source, text), outcome in zip(origins.items(), outcomes, strict=True):
            receipts.pop(source, None)
            moved = outcome.get("moved_from", ())
            for key in map(key_of, moved):
                receipts[key] = Receipt(source, "", "", is_withdrawn=True)
            if not outcome.get("is_conflict"):
                receipts[key_of(outcome["id"])] = Receipt(source, text, outcome.get("version", ""))
            elif moved:
                receipts[key_of(outcome["id"])] = Receipt(source, text, "")
    return outcomes


def unpublish(library: Library, name: str) -> list[str]:
    """`name` is the team's id or one's own, also of a file that is gone. Returns the team's ids."""
    client, root = team_client(library.root), library.root
    receipts = read_receipts(root).by_key
    names = [name]
    if not name.startswith("team/"):
        # A whole id means itself, even when its file is gone and another has a similar name.
        if not name.startswith(tuple(f"{folder}/" for folder in MEMORY_FOLDERS)) or not is_markdown(
            name
        ):
            with suppress(NotFoundError):
                name = library.resolve(name, View())
        present = set(map(digest, library.read(View(), lambda reader: reader.ids())))
        former = _former_keys(receipts, present).get(_text_digest(root, name), ())
        names = [name, *(f"team/{key}" for key in former)]
    purged: list[str] = []
    for one in names:
        try:
            purged += client.call("POST", "/purge", {"id": one})["purged"]
        except ProviderError as error:
            if error.status != 404 or (one == names[-1] and not purged):
                raise
    with changing_receipts(root) as receipts:
        receipts.pop(digest(name), None)
        for key in map(key_of, purged):
            is_known = name.startswith("team/") and key in receipts
            source = receipts[key].source if is_known else digest(name)
            receipts[key] = Receipt(source, "", "", is_withdrawn=True)
    return purged


def _former_keys(receipts: Mapping[str, Receipt], present: set[str]) -> dict[str, list[str]]:
    """By text, the copies whose file is gone. A file with that text is the same one, renamed."""
    keys: dict[str, list[str]] = {}
    for key, receipt in receipts.items():
        if receipt.text and receipt.source not in present:
            keys.setdefault(receipt.text, []).append(key)
    return keys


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
    library: Library, ids: Sequence[str], to: str | None, are_named: bool
) -> tuple[dict[str, list[dict[str, Any]]], list[str]]:
    """And why each of the other memories is left out."""
    headers, all_ids = library.read(View(), lambda reader: (_headers(reader, ids), reader.ids()))
    namesakes = by_short_name(all_ids)
    by_target: dict[str, list[dict[str, Any]]] = {}
    skipped = []
    receipts = read_receipts(library.root).by_key
    former = _former_keys(receipts, set(map(digest, all_ids)))
    seen: dict[str, list[str]] = {}
    for key, receipt in receipts.items():
        if known := (key if receipt.is_withdrawn and are_named else receipt.version):
            seen.setdefault(receipt.source, []).append(known)
    for header in headers:
        try:
            target = normal_scope(to) if to else _usual_target(header)
            draft = _draft(library, header, _replaced_by(header, namesakes))
        except FileError as error:
            skipped.append(str(error))
        else:
            text = _text_digest(library.root, header.id) if former else ""
            draft |= {"seen": seen.get(digest(header.id), []), "renamed_from": former.pop(text, [])}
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
    frontmatter = read_frontmatter(text, header.id)
    body = text[frontmatter.body_start :].strip()
    summary = header.summary if header.has_summary else None
    if summary and len(summary) == MAX_SUMMARY_CHARS:
        # The header holds only the start of a longer summary, so the text carries all of it.
        values = (" ".join(str(value).split()) for value in frontmatter.fields.values())
        whole = next((value for value in values if value.startswith(summary.rstrip())), summary)
        body = body if whole == summary else f"{whole}\n\n{body}".strip()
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
        "local_scope": header.scope,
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
