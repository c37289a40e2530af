"""Reads the facts in semantic/*.md."""

from __future__ import annotations

import re
from typing import NamedTuple

from memclaw.core.notes import Fact, Note
from memclaw.store.frontmatter import read_frontmatter
from memclaw.store.notes import as_items

_BULLET = re.compile(r"(?:[-*+•]|\d{1,3}[.)])\s+")
_PAIR = re.compile(r"(?:\*\*)?(.{1,100}?)(?:\*\*)?(?::(?:\*\*)?(?:\s+|$)|：\s*)")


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
    for number, line in enumerate(note.text[note.body_start :].split("\n"), first_line):
        content = line.strip()
        if not content or content.startswith(("<!--", "---", "```")):
            continue
        if content.startswith("#"):
            heading, entity = content.lstrip("# ") or heading, ""
            continue
        indent = len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
        key, value = _split_pair(content)
        if entity and indent > entity_indent:
            # A bare item continues the field above it, as in a YAML list.
            field = key or (field if _BULLET.match(content) else "")
            owner, name = entity, field
        elif page:
            owner, name = page, key
        else:
            entity, entity_indent, field = key or value, indent, ""
            owner, name = key or heading, ""
        if value:
            facts.append(Fact(owner, name, value, note.header.id, number, note.header.scope))
    return FactFile(tuple(facts), page, aliases)


def _split_pair(content: str) -> tuple[str, str]:
    if bullet := _BULLET.match(content):
        content = content[bullet.end() :]
    pair = _PAIR.match(content)
    return (pair[1].strip(), content[pair.end() :].strip()) if pair else ("", content)
