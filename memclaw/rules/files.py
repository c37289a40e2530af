"""A rule's file: its name, its scope, and how it is written and read."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.core.model import Header, iso_utc
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL
from memclaw.language.analyzer import is_common, words_in
from memclaw.rules.find import MAX_RULE_CHARS
from memclaw.rules.links import subject_of
from memclaw.store.archive import ARCHIVE
from memclaw.store.fact_keys import digest, read_marks, record_marks
from memclaw.store.files import write_atomically
from memclaw.store.frontmatter import compose, read_frontmatter
from memclaw.store.memories import slug
from memclaw.store.notes import as_items, parse_note
from memclaw.text.encoding import read_text

# What a file's name opens with. A revocation ends a rule and gives none.
RULE, REVOCATION = "feedback", "revocation"
MAX_NAME_CHARS = 16


class RuleFile(NamedTuple):
    header: Header
    quote: str
    # The logs of the other conversations in which it was said.
    repeated: tuple[str, ...] = ()

    @property
    def when(self) -> datetime:
        return self.header.moment.in_zone(UTC)


def scope_for(signals: Set[str], said_in: str) -> str:
    """Only what was said in a project can reach further than its conversation."""
    is_personal = signals & {"stance", "own habit", "manner"} and "of the project" not in signals
    is_wider = said_in.startswith("project:") and (is_personal or "everywhere" in signals)
    return GLOBAL if is_wider else said_in


def code_of(quote: str, scope: str) -> str:
    """Ends the file's name, whatever the case and the punctuation of the words."""
    data = "\0".join((scope, *re.findall(r"\w+", quote.lower()))).encode("utf-8", "replace")
    return hashlib.blake2b(data, digest_size=7).hexdigest()[:6]


def mark_of_words(quote: str, scope: str, kind: str = RULE) -> str:
    """On record once the words had a file, so that what the user removes stays removed."""
    return digest(kind, scope, *re.findall(r"\w+", quote.lower()))


def save(
    root: Path, kind: str, quote: str, scope: str, when: datetime | None, source: str | None
) -> str | None:
    """Returns the new id, or None if these words have a file or had one."""
    code, mark = code_of(quote, scope), mark_of_words(quote, scope, kind)
    if mark in read_marks(root):
        return None
    folders = (root / "episodes", root / ARCHIVE / "episodes")
    is_new = not any(any(folder.glob(f"{kind}_*-{code}.md")) for folder in folders)
    id = f"episodes/{kind}_{_name_for(quote)}-{code}.md"
    if is_new:
        fields = {
            "timestamp": when and iso_utc(when),
            "type": "user" if kind == REVOCATION else kind,
            "scope": None if scope == GLOBAL else scope,
            "source": source,
        }
        write_atomically(root / id, compose(fields, quote))
    record_marks(root, [mark])
    return id if is_new else None


def read_rules(root: Path, others: Iterable[str] = ()) -> Iterator[RuleFile]:
    """Rules, revocations and the memories `others`. A long one holds more than one rule."""
    paths = (path for kind in (RULE, REVOCATION) for path in root.glob(f"episodes/{kind}_*.md"))
    for id in sorted({*others, *(f"episodes/{path.name}" for path in paths)}):
        with suppress(FileError):
            rule = _parsed(id, read_text(root / id, id).text)
            if 0 < len(rule.quote) <= MAX_RULE_CHARS:
                yield rule


@lru_cache(maxsize=1024)
def _parsed(id: str, text: str) -> RuleFile:
    note = parse_note(id, text, modified=0)
    repeated = as_items(read_frontmatter(note.text, id).fields.get("repeated"))
    return RuleFile(note.header, note.text[note.body_start :].strip(), repeated)


def _name_for(quote: str) -> str:
    """One telling word, since the snapshot pays for each rule's path."""
    terms = subject_of(quote).terms
    words = [word for word in words_in(quote.replace("-", " ")) if word.term in terms]
    words.sort(key=lambda word: is_common(word.term))
    return slug(words[0].text if words else quote)[:MAX_NAME_CHARS].strip("-")
