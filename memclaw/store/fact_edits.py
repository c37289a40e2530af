"""Adds, ends and removes facts line by line, leaving the rest of the file as it was."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from memclaw.core.errors import FileError, NotFoundError, did_you_mean
from memclaw.core.model import Fact, Source
from memclaw.core.scopes import View
from memclaw.store.archive import ARCHIVE
from memclaw.store.fact_keys import (
    mark_of,
    read_marks,
    record_marks,
    slot_of,
    text_key,
)
from memclaw.store.facts import FactFile, FactLine, evidence_of, parse_facts, render_fact
from memclaw.store.files import all_or_nothing, append, edit_text, locked
from memclaw.store.layout import PENDING_FILE, id_of, is_markdown
from memclaw.store.notes import parse_note, parse_source
from memclaw.store.pending import parse_pending
from memclaw.text.encoding import read_text
from memclaw.text.private import without_lines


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
    with locked(root), all_or_nothing():
        saved = read_text(root / id, id).text if id else ""
        note = parse_note(id, saved, modified=0) if id else None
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
        lines = saved.split("\n")
        kept = "".join(f"{lines[number - 1]}\n" for number in sorted(_with_owners(lines, numbers)))
        append(root / ARCHIVE / f"{note.header.id}.deleted", kept, durable=True)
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
    return without_lines(text, gone)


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


def withdrawn_lines(
    facts: Sequence[Fact],
    line_of: Callable[[Fact], str],
    gone: Collection[Fact],
    is_cut: Callable[[str | None], bool],
    learnt: Container[str],
) -> Iterator[tuple[Fact, str | None]]:
    """What the lines of facts become when the words behind `gone` go; None where a line goes too.

    A value that one of them had replaced holds again. One that was corrected by hand stays.
    """
    corrected = [fact for fact in gone if _is_corrected(fact, learnt)]
    replacing = {(slot_of(fact), fact.source) for fact in corrected}
    sources = {fact.source for fact in gone} - {None}
    # Were a link in the middle of a chain to give way, two values would be current.
    outdated = {fact.source for fact in gone if fact.until and fact.since}
    for fact in facts:
        line = FactLine.parse(line_of(fact))
        if fact in corrected:
            yield fact, line.noting({"source": None, "quote": None}).render()
        elif fact in gone:
            yield fact, None
        elif fact.ended_by in sources or is_cut(fact.ended_by):
            stays_ended = fact.ended_by in outdated or (slot_of(fact), fact.ended_by) in replacing
            line = line if stays_ended else line._replace(until=None)
            yield fact, line.noting({"ended-by": None, "was-until": None}).render()


def _is_corrected(fact: Fact, learnt: Container[str]) -> bool:
    """A value that was neither learnt nor quoted is the user's own."""
    is_quoted = set(text_key(fact.value).split()) <= set(text_key(fact.quote or "").split())
    is_settled = fact.path != PENDING_FILE and bool(fact.quote)
    return is_settled and mark_of(fact) not in learnt and not is_quoted


def facts_in(id: str, text: str) -> list[Fact]:
    """Of a file of facts, or of the pending ones. One that cannot be read has none."""
    if id == PENDING_FILE:
        return [one.as_fact()._replace(path=id, line=one.line) for one in parse_pending(text)]
    with suppress(FileError):
        return list(parse_facts(parse_note(id, text, modified=0)).facts)
    return []


# Format 1 left a deleted memory's facts in place, in a comment that opens like this.
HIDDEN = "<!-- deleted with its memory: "


def show_hidden_facts(root: Path, source: Source) -> None:
    """Brings back the facts that format 1 hid with these lines of a log."""

    def shown(line: str) -> str:
        parts = FactLine.parse(line)
        if HIDDEN in line and _cites(parts.notes.get("source") or line, source):
            line = line.replace(HIDDEN, "", 1)
            line = line if "<!--" in line else line.removesuffix(" -->")
            parts = FactLine.parse(line)
        if "was-until" in parts.notes and _cites(parts.notes.get("ended-by"), source):
            parts = parts._replace(until=parts.notes["was-until"])
            return parts.noting({"was-until": None}).render()
        return line

    for id in (*fact_files(root), PENDING_FILE):
        with suppress(FileError):
            if HIDDEN not in (text := read_text(root / id, id).text):
                continue
            before = facts_in(id, text)
            edit_text(root / id, lambda text: "\n".join(map(shown, text.split("\n"))))
            back = (f for f in facts_in(id, read_text(root / id, id).text) if f not in before)
            record_marks(root, sorted(set(map(mark_of, back)) - read_marks(root)))


def _cites(text: str | None, source: Source) -> bool:
    return any(
        cited.log_name == source.log_name and source.covers(cited.first_line)
        for cited in sources_in(text or "")
    )


def sources_in(line: str) -> list[Source]:
    """The lines of logs that a line of facts, pending facts or a skill cites."""
    notes = FactLine.parse(line).notes
    cited = [notes["source"]] if "source" in notes else re.findall(r"\S+_raw\.md[#:L\d-]*", line)
    return list(filter(None, map(parse_source, cited)))
