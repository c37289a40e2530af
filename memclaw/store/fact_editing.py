"""Adds, ends and removes facts line by line, leaving the rest of the file as it was."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from memclaw.core.errors import FileError, NotFoundError, did_you_mean
from memclaw.core.notes import Fact
from memclaw.core.scopes import View
from memclaw.store.archive import ARCHIVE
from memclaw.store.fact_keys import mark_of, record_marks
from memclaw.store.fact_lines import FactLine, evidence_of, render_fact
from memclaw.store.facts import FactFile, parse_facts
from memclaw.store.layout import PENDING_FILE, id_of, is_markdown
from memclaw.store.notes import parse_note
from memclaw.store.text import read_text
from memclaw.store.writing import append, edit_text, locked


def fact_files(root: Path) -> list[str]:
    paths = (root / "semantic").rglob("*")
    ids = (id_of(path, root) for path in paths if is_markdown(path.name) and path.is_file())
    return sorted(id for id in ids if id != PENDING_FILE and "/." not in id)


def ways_to_add(text: str, file: FactFile, fact: Fact) -> Iterator[str]:
    """The text with the fact added, best place first. The caller checks that it reads back."""
    lines = text.split("\n")
    own = [other.line for other in file.facts if other.entity == fact.entity]
    if own and "|" not in lines[own[-1] - 1].lstrip()[:1]:
        margin = re.match(r"\s*(?:[-*+] )?", lines[own[-1] - 1])
        for start in (margin[0] if margin else "", "- " if file.page else "  "):
            yield "\n".join([*lines[: own[-1]], render_fact(fact, start), *lines[own[-1] :]])
    text = text if text.endswith("\n") else text + "\n"
    gap = "" if text.endswith(("\n\n", "---\n")) else "\n"
    entry = "" if file.page else f"- {fact.entity}:\n"
    yield f"{text}{gap}{entry}{render_fact(fact, '- ' if file.page else '  ')}\n"


def with_dates(text: str, old: Fact, new: Fact) -> str:
    """Gives the line of `old` the dates and evidence of `new`. A table cell takes only an end."""
    lines = text.split("\n")
    line = lines[old.line - 1]
    if line.lstrip().startswith("|"):
        cell = rf"(?<=\|)(\s*\**{re.escape(old.value)})(?=\**\s*(?:\||$))"
        lines[old.line - 1] = re.sub(cell, rf"\1 (until {new.until})", line) if new.until else line
    else:
        notes = {**evidence_of(new), "ended-by": new.ended_by}
        lines[old.line - 1] = FactLine.parse(line)._replace(until=new.until).noting(notes).render()
    return "\n".join(lines)


def delete_facts(root: Path, file: str, key: str, view: View) -> list[Fact]:
    """`key` is an entity, or an entity and a field. The lines are kept in the archive."""
    name = file.replace("\\", "/").removeprefix("semantic/")
    files = fact_files(root)
    id = next((id for id in files if id in (f"semantic/{name}", f"semantic/{name}.md")), None)
    with locked(root):
        note = parse_note(id, read_text(root / id, id).text, modified=0) if id else None
        if note is None or not view.sees(note.header.scope):
            raise NotFoundError(f"semantic/ has no file in view that is called {file!r}.")
        facts = parse_facts(note).facts
        doomed = [fact for fact in facts if _plain(key) in _keys_of(fact)]
        if not doomed:
            keys = [f"{fact.entity} {fact.field}".strip() for fact in facts]
            raise NotFoundError(f"{note.header.id} has no fact {key!r}. {did_you_mean(key, keys)}")
        numbers = {fact.line for fact in doomed}
        if shared := [fact for fact in facts if fact.line in numbers and fact not in doomed]:
            problem = f"{key!r} shares its line with other facts"
            fix = f"Edit the row yourself, or delete all of {shared[0].entity!r}."
            raise FileError(note.header.id, problem, fix=fix, line=shared[0].line)
        lines = note.text.split("\n")
        kept = "".join(f"{lines[number - 1]}\n" for number in sorted(_with_owners(lines, numbers)))
        append(root / ARCHIVE / f"{note.header.id}.deleted", kept)
        record_marks(root, sorted(set(map(mark_of, doomed))))
        edit_text(root / note.header.id, lambda text: without_fact_lines(text, numbers))
    return doomed


def without_fact_lines(text: str, numbers: Collection[int]) -> str:
    """An entity's own line goes too when none of its fields is left."""
    lines = text.split("\n")
    gone = set(numbers)
    for owner in _with_owners(lines, numbers) - gone:
        has_value = ": " in lines[owner - 1].rstrip("* ").replace("*", "")
        if not has_value and gone.issuperset(_fields_of(lines, owner)):
            gone.add(owner)
    return "\n".join(line for number, line in enumerate(lines, 1) if number not in gone)


def _with_owners(lines: list[str], numbers: Collection[int]) -> set[int]:
    def owner(number: int) -> int:
        while number > 1 and lines[number - 1][:1] in (" ", "\t", ""):
            number -= 1
        return number

    return {*numbers, *map(owner, numbers)}


def _fields_of(lines: list[str], owner: int) -> list[int]:
    fields = []
    for number, line in enumerate(lines[owner:], owner + 1):
        if line[:1] not in (" ", "\t", ""):
            break
        if line.strip():
            fields.append(number)
    return fields


def _keys_of(fact: Fact) -> set[str]:
    return {_plain(fact.entity), _plain(f"{fact.entity} {fact.field}")}


def _plain(key: str) -> str:
    return " ".join(key.casefold().replace(".", " ").replace(":", " ").split())
