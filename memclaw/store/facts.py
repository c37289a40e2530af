"""Reads the facts in semantic/*.md."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise

from memclaw.core.model import Fact, Note
from memclaw.core.patterns import fixed
from memclaw.core.records import NamedTuple
from memclaw.store.frontmatter import read_frontmatter
from memclaw.store.notes import as_items
from memclaw.text.markdown import FENCES

_BULLET = fixed(r"(?:[-*+•]|\d{1,3}[.)])\s+")
_PAIR = fixed(r"(?:\*\*)?(.{1,100}?)(?:\*\*)?(?::(?:\*\*)?(?:\s+|$)|：\s*)")
_TABLE_RULE = fixed(r"[|:\s]*-[-|:\s]*")


class FactFile(NamedTuple):
    """A page is a file about one entity, which its frontmatter names, perhaps with aliases."""

    facts: tuple[Fact, ...]
    page: str = ""
    aliases: tuple[str, ...] = ()


def parse_facts(note: Note) -> FactFile:
    fields = read_frontmatter(note.text, note.header.id).fields
    aliases = as_items(fields.get("aliases") or fields.get("alias"))
    named = as_items(fields.get("entity") or fields.get("name"))
    page = named[0] if named else note.header.summary if aliases else ""
    heading = note.header.name.rpartition(".")[0]
    entity, entity_indent, field = "", 0, ""
    facts = []
    first_line = note.text.count("\n", 0, note.body_start) + 1
    lines = note.text[note.body_start :].replace("\xa0", " ").split("\n")
    columns: list[str] = []
    for number, (line, following) in enumerate(pairwise([*lines, ""]), first_line):
        content = line.strip()
        if "|" not in content:
            columns = []
        elif not columns and "|" in following and _TABLE_RULE.fullmatch(following):
            columns, entity = _cells(content), ""
            continue
        if columns:
            rows = [] if _TABLE_RULE.fullmatch(content) else _row_facts(columns, content, page)
            for owner, name, cell in rows:
                value, until = without_until(cell)
                facts.append(_fact(owner, name, value, note, number, FactLine(cell, until)))
            continue
        if not content or content.startswith(("<!--", "---", *FENCES)):
            continue
        if content.startswith("#"):
            heading, entity = content.lstrip("# ") or heading, ""
            continue
        indent = _indent(line)
        parts = FactLine.parse(content)
        key, value = _split_pair(parts.text)
        if entity and indent > entity_indent:
            # A bare item continues the field above it, as in a YAML list.
            field = key or (field if _BULLET.match(content) else "")
            owner, name = entity, field
        elif page:
            owner, name = page, key
        else:
            entity, entity_indent, field = key or value, indent, ""
            owner, name = key or heading, ""
            if not key and following.strip() and _indent(following) > indent:
                continue  # only the name of the entity whose fields follow
        if value:
            facts.append(_fact(owner, name, value, note, number, parts))
    return FactFile(tuple(facts), page, aliases)


def _fact(entity: str, field: str, value: str, note: Note, number: int, line: FactLine) -> Fact:
    notes = line.notes
    return Fact(
        entity,
        field,
        unescaped(value) if notes else value,
        note.header.id,
        number,
        note.header.scope,
        since=notes.get("since"),
        until=line.until,
        source=notes.get("source"),
        quote=notes.get("quote"),
        changed="changed" in notes,
        ended_by=notes.get("ended-by"),
    )


def _indent(line: str) -> int:
    return len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())


def _cells(row: str) -> list[str]:
    cells = fixed(r"(?<!\\)\|").split(row.removeprefix("|").removesuffix("|"))
    return [cell.strip().strip("*").replace("\\|", "|") for cell in cells]


def _row_facts(columns: list[str], row: str, page: str) -> list[tuple[str, str, str]]:
    """Entity, field and value. The first cell names the entity, or on a page the field."""
    first, *values = _cells(row)
    if page:
        return [(page, first, ", ".join(filter(None, values)))] if any(values) else []
    pairs = zip(columns[1:], values, strict=False)
    return [(first, column, value) for column, value in pairs if value]


def _split_pair(content: str) -> tuple[str, str]:
    if bullet := _BULLET.match(content):
        content = content[bullet.end() :]
    pair = _PAIR.match(content)
    return (pair[1].strip(), content[pair.end() :].strip()) if pair else ("", content)


_KEYS = "since|changed|source|quote|ended-by|was-until|field|scope|reason|ends"
_NOTE = fixed(rf'({_KEYS}): ("(?:[^"\\]|\\.)*"|[^\s;"]+)(?:; |$)')
_UNTIL = fixed(r" \(until (\d{4}-\d\d-\d\d)\)$")
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "(": "&#40;", "*": "&#42;"}
_MARKUP = fixed(
    r"&(?=amp;|lt;|gt;|#4[02];)|<(?=[!/?a-zA-Z])|(?<=--)>|(?<=--!)>|\((?=until |confidence:)|^\*"
)
_UNESCAPES = {escape: char for char, escape in _ESCAPES.items()}


class FactLine(NamedTuple):
    """`remark` is the user's own trailing comment, and `notes` are those of memclaw's."""

    text: str
    until: str | None = None
    remark: str = ""
    notes: Mapping[str, str] = {}

    @classmethod
    def parse(cls, line: str) -> FactLine:
        text, remark, notes = line.rstrip(), "", {}
        if text.endswith("-->"):
            before, opening, comment = text.rpartition("<!-- ")
            if opening and (notes := _parse_notes(comment[:-3].strip())):
                text = before.rstrip()
        if text.endswith("-->") and "<!--" in text:
            bare = text.partition("<!--")[0].rstrip()
            text, remark = bare, text[len(bare) :]
        text, until = without_until(text)
        return cls(text, until, remark, notes)

    def noting(self, notes: Mapping[str, str | None]) -> FactLine:
        """None removes a note."""
        merged = {**self.notes, **notes}
        return self._replace(notes={key: value for key, value in merged.items() if value})

    def render(self) -> str:
        until = f" (until {self.until})" if self.until else ""
        notes = "; ".join(f"{key}: {_note_value(value)}" for key, value in self.notes.items())
        return f"{self.text}{until}{self.remark}" + (f" <!-- {notes} -->" if notes else "")


def render_fact(fact: Fact, margin: str) -> str:
    notes = {**evidence_of(fact), "ended-by": fact.ended_by}
    text = f"{margin}{fact.field or 'note'}: {escaped(fact.value)}"
    return FactLine(text, fact.until).noting(notes).render()


def evidence_of(fact: Fact) -> dict[str, str | None]:
    changed = "yes" if fact.changed else None
    return {"since": fact.since, "changed": changed, "source": fact.source, "quote": fact.quote}


def without_until(text: str) -> tuple[str, str | None]:
    found = _UNTIL.search(text) if text.endswith(")") else None
    return (text[: found.start()], found[1]) if found else (text, None)


def escaped(value: str) -> str:
    """A value can then neither open nor close a comment, nor pass for a date or for HTML."""
    return _MARKUP.sub(lambda found: _ESCAPES[found[0]], " ".join(value.split()))


def unescaped(value: str) -> str:
    return re.sub("|".join(_UNESCAPES), lambda found: _UNESCAPES[found[0]], value)


def _parse_notes(comment: str) -> dict[str, str]:
    """Nothing, unless all of the comment is notes."""
    notes, at = {}, 0
    with suppress(ValueError):
        while found := _NOTE.match(comment, at):
            notes[found[1]] = json.loads(found[2]) if found[2][0] == '"' else found[2]
            at = found.end()
    return notes if at == len(comment) else {}


def _note_value(value: str) -> str:
    if fixed(r"[\w./#:-]+").fullmatch(value) and "--" not in value:
        return value
    text = json.dumps(value, ensure_ascii=False)
    return fixed("[<>\x85\xa0\u2028\u2029]|(?<=-)-").sub(lambda c: f"\\u{ord(c[0]):04x}", text)
