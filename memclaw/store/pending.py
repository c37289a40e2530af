"""The lines of semantic/_pending.md: MemoryClaw's, with a comment for what they lack."""

from __future__ import annotations

import re
from collections.abc import Container
from typing import Any

from memclaw.core.model import Fact
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL, normal_scope
from memclaw.store.fact_keys import FIELD_NAMES, digest, field_key, text_key
from memclaw.store.facts import FactLine, escaped, unescaped
from memclaw.store.layout import PENDING_FILE
from memclaw.store.public import public_text
from memclaw.store.stated_scope import UNREADABLE
from memclaw.text.private import without_lines

HEADING = "# Facts that await `memclaw review`\n\n"
CONFLICT = "conflicts with "
# The other value is not stored, since removing its source could not reach such a copy.
STORED_CONFLICT = f"{CONFLICT}a known value"

# The entity and the field of what may be a standing rule.
_RULE = ("user", "rule")
_DETAILS = re.compile(r" \(confidence: ([\w.%]+)(?:, source: (.*?))?(?:, added: ([^()]{0,80}))?\)$")


class PendingFact(NamedTuple):
    """`ends` is true of a statement that the value no longer holds."""

    entity: str
    field: str
    value: str
    scope: str = GLOBAL
    confidence: str = "low"
    reason: str = "low confidence"
    added: str | None = None
    source: str | None = None
    quote: str | None = None
    changed: bool = False
    ends: bool = False
    line: int = 0

    @classmethod
    def of_rule(cls, words: str) -> PendingFact:
        return cls(*_RULE, words)

    @property
    def is_rule(self) -> bool:
        return (self.entity, self.field) == _RULE

    @property
    def id(self) -> str:
        said = text_key(f"{self.entity} {self.field}")
        return digest(self.scope, said, text_key(self.value), str(self.ends))[:8]

    @property
    def statement(self) -> str:
        return f"{self.entity} {self.field}".strip() + f": {'no longer ' * self.ends}{self.value}"

    def to_dict(self) -> dict[str, Any]:
        return {"id": self.id, **self._asdict(), "path": PENDING_FILE}

    def as_fact(self) -> Fact:
        day = re.match(r"\d{4}-\d\d-\d\d", self.added or "")
        fact = Fact(self.entity, self.field, self.value, "", 0, self.scope, day[0] if day else None)
        return fact._replace(source=self.source, quote=self.quote, changed=self.changed)

    def render(self) -> str:
        source = f", source: {escaped(self.source)}" if self.source else ""
        added = f", added: {self.added}" if self.added else ""
        name = escaped(f"{self.entity} {self.field}").replace(": ", " ")
        text = f"- {name}: {escaped(self.value)} (confidence: {self.confidence}{source}{added})"
        notes = {
            "reason": STORED_CONFLICT if self.reason.startswith(CONFLICT) else self.reason,
            "scope": self.scope,
            "field": self.field,
            "changed": "yes" if self.changed else None,
            "ends": "yes" if self.ends else None,
            "quote": self.quote,
        }
        return FactLine(text).noting(notes).render()


def parse_pending(text: str, names: Container[str] = ()) -> list[PendingFact]:
    """`names` are the keys of known entities, which tell where the name in a line ends."""
    pending = []
    for number, line in enumerate(public_text(text).split("\n"), 1):
        if not line.startswith("- "):
            continue
        said, _, _, notes = FactLine.parse(line[2:])
        details = _DETAILS.search(said, max(0, said.rfind(" (confidence: ")))
        head, _, value = (said[: details.start()] if details else said).partition(": ")
        head, value = (unescaped(head), unescaped(value)) if value.strip() else ("notes", head)
        confidence, source, added = details.groups() if details else ("low", None, None)
        if value.strip():
            pending.append(
                PendingFact(
                    *_entity_and_field(head, notes.get("field"), names),
                    value=value.strip(),
                    scope=normal_scope(notes.get("scope") or _scope_without_notes(line, notes)),
                    confidence=confidence,
                    reason=notes.get("reason", f"{confidence} confidence"),
                    added=added,
                    source=source and unescaped(source),
                    quote=notes.get("quote"),
                    changed="changed" in notes,
                    ends="ends" in notes,
                    line=number,
                )
            )
    return pending


def _scope_without_notes(line: str, notes: Container[str]) -> str:
    """A comment that an edit has broken must not make its claim global."""
    comment = "" if "reason" in notes else line.partition("<!--")[2]
    return UNREADABLE if re.search(r"scope\W*+(?!global\b)", comment) else GLOBAL


def with_pending(text: str, pending: PendingFact) -> str:
    return (text.removesuffix("\n") + "\n" if text else HEADING) + pending.render() + "\n"


def without_pending(text: str, id: str) -> str:
    gone = {one.line for one in parse_pending(text) if one.id == id}
    return without_lines(text, gone)


def _entity_and_field(head: str, field: str | None, names: Container[str]) -> tuple[str, str]:
    if field and head.endswith(f" {field}"):
        return head.removesuffix(field).strip(), field
    words = head.split()[:20]
    splits = [(" ".join(words[:at]), " ".join(words[at:])) for at in range(1, len(words))]
    known = [split for split in reversed(splits) if text_key(split[0]) in names]
    usual = [split for split in splits if field_key(split[1]) in FIELD_NAMES]
    return (known or usual or splits[-1:] or [(head.strip() or "notes", "note")])[0]
