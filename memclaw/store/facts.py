"""Reads the facts in semantic/*.md."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import NamedTuple

from memclaw.core.notes import Fact, Note
from memclaw.store.fact_lines import FactLine, unescaped, without_until
from memclaw.store.frontmatter import read_frontmatter
from memclaw.store.notes import as_items

_BULLET = re.compile(r"(?:[-*+•]|\d{1,3}[.)])\s+")
_PAIR = re.compile(r"(?:\*\*)?(.{1,100}?)(?:\*\*)?(?::(?:\*\*)?(?:\s+|$)|：\s*)")
_TABLE_RULE = re.compile(r"[|:\s]*-[-|:\s]*")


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
        if not content or content.startswith(("<!--", "---", "```")):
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
    cells = re.split(r"(?<!\\)\|", row.removeprefix("|").removesuffix("|"))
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
