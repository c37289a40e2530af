"""A team memory as markdown, and as chunks."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from datetime import UTC, datetime

from memclaw.core.clock import current_time
from memclaw.core.errors import FileError, InvalidValueError
from memclaw.core.model import Chunk, Moment, Note, iso_utc
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import is_valid_scope, normal_scope
from memclaw.index.chunks import chunk_note
from memclaw.library.edits import check_edit
from memclaw.store.frontmatter import compose, plain_key, read_frontmatter, with_field
from memclaw.store.memories import checked_body, slug
from memclaw.store.notes import parse_note
from memclaw.store.stated_scope import scope_of
from memclaw.team.accounts import shown_scope
from memclaw.text.encoding import well_formed
from memclaw.text.secrets import redact

_SCOPE_KEYS = ("scope", "shared_with")


class Draft(NamedTuple):
    """`origin` names the author's own copy; publishing it again replaces the team's."""

    text: str
    summary: str | None = None
    tags: Sequence[str] = ()
    timestamp: datetime | None = None
    type: str | None = None
    clues: Sequence[str] = ()
    participants: Sequence[str] = ()
    confidence: float | None = None
    origin: str | None = None
    # The origins of the author's memories in this scope that this one replaces.
    supersedes: Sequence[str] = ()
    # The scope of the author's own copy. Once it changes, the team's copy moves.
    local_scope: str | None = None
    # The keys of the copies that were made while the author's file had another name.
    renamed_from: Sequence[str] = ()
    # The versions that this device published itself, and the keys of the copies that it removed.
    seen: Sequence[str] | None = None


class Stored(NamedTuple):
    id: str
    scope: str
    author: str
    markdown: str
    created: datetime
    # A digest of the draft, by which an unchanged one is known even after an edit on the server.
    published: str

    @property
    def version(self) -> str:
        return _digest(self.markdown)

    @property
    def is_edited(self) -> bool:
        return self.published not in draft_digests(self.markdown)

    def edited(self, markdown: str, editor: str) -> Stored:
        """The editor becomes the author, so that nobody's name stands under another's words."""
        markdown = checked_body(markdown) + "\n"
        scope = shown_scope(self.scope)
        try:
            fields, _, is_broken = read_frontmatter(markdown, self.id)
            # Labels would be put above broken frontmatter, and hide that it is.
            labelled = markdown if is_broken else _labelled(markdown, self.scope, editor)
        except FileError as error:
            raise InvalidValueError(str(error)) from None
        stated = [normal_scope(str(fields.get(plain_key(key)) or scope)) for key in _SCOPE_KEYS]
        if not is_broken and {*stated, scope_of(markdown) or scope} != {scope}:
            raise InvalidValueError(
                f"This memory belongs to {scope}, and an edit cannot change that. To move it, its "
                "publisher changes the scope in their own file and publishes it again."
            )
        check_edit(self.id, "" if is_broken else self.markdown, labelled)
        return self._replace(markdown=labelled, author=editor)

    def moved(self, id: str, scope: str) -> Stored:
        markdown = _labelled(self.markdown, scope, self.author)
        return self._replace(id=id, scope=scope, markdown=markdown)

    def note(self) -> Note:
        """Scope and author come from their columns, which no edit of the markdown can change."""
        note = parse_note(self.id, self.markdown, modified=self.created.timestamp())
        header = note.header._replace(
            scope=shown_scope(self.scope),
            author=self.author,
            moment=Moment(note.header.moment.seconds),
            source=None,
            weight=None,
            supersedes=tuple(_beside(self.id, name) for name in note.header.supersedes),
        )
        return note._replace(header=header)

    def chunks(self) -> list[Chunk]:
        return list(chunk_note(self.note()))


def stored_draft(draft: Draft, scope: str, author: str) -> Stored:
    """The id follows from the draft and its author, so it tells nothing about other memories."""
    body, now = checked_body(draft.text), current_time()
    when = draft.timestamp or now
    if not 1900 <= when.year <= 2999:
        raise InvalidValueError("The timestamp must lie in the years 1900 to 2999.")
    when = when if when.tzinfo else when.replace(tzinfo=UTC)
    fields = {
        "summary": draft.summary and _cleaned(draft.summary),
        "tags": list(map(_cleaned, draft.tags)),
        "clues": list(map(_cleaned, draft.clues)),
        "participants": list(map(_cleaned, draft.participants)),
        "confidence": draft.confidence,
        "type": draft.type and _cleaned(draft.type),
        "supersedes": [team_id(scope, author, origin) for origin in draft.supersedes],
    }
    published = _digest(compose({"timestamp": draft.timestamp and iso_utc(when)} | fields, body))
    origin = draft.origin or f"{published}/{when:%Y-%m-%d} {slug(body)}"
    markdown = compose({"timestamp": iso_utc(when)} | fields | _labels(scope, author), body)
    return Stored(team_id(scope, author, origin), scope, author, markdown, now, published)


def team_id(scope: str, author: str, origin: str) -> str:
    origin = well_formed(origin)
    folder = "/".join(map(slug, shown_scope(scope).split(":", 1)))
    name = slug(origin.rpartition("/")[2].removesuffix(".md"))
    return f"team/{folder}/{name}-{_digest(scope, author, origin)}.md"


def draft_digests(markdown: str) -> list[str]:
    """What `published` is if `markdown` is a draft as it was stored, with a timestamp or not."""
    head, end, body = markdown.partition("\n---\n")
    head = re.sub(r"\n(?:scope|shared_with|author):.*", "", head)
    undated = re.sub(r"\ntimestamp:.*", "", head)
    return [_digest(head + end + body), _digest(undated + end + body)]


def _labelled(markdown: str, scope: str, author: str) -> str:
    for key, value in _labels(scope, author).items():
        markdown = with_field(markdown, key, value)
    return markdown


def _labels(scope: str, author: str) -> dict[str, str | None]:
    """An exported file is a local memory, and there only projects and clients are scopes."""
    shown = shown_scope(scope)
    key = "scope" if is_valid_scope(shown) else "shared_with"
    return {"scope": None, "shared_with": None, key: shown, "author": author}


def _cleaned(text: str) -> str:
    return redact(well_formed(text)).replace("\0", "")


def _beside(id: str, name: str) -> str:
    """A memory can only supersede one of its own scope."""
    return f"{id.rpartition('/')[0]}/{name.rpartition('/')[2]}".replace("\0", "")


def _digest(*parts: str) -> str:
    """Ids are made of it, so it must never change."""
    return hashlib.blake2b("\0".join(parts).encode("utf-8", "replace"), digest_size=8).hexdigest()
