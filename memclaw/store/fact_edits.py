"""Adds, ends and removes facts line by line, leaving the rest of the file as it was."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from memclaw.core.errors import FileError, NotFoundError, did_you_mean
from memclaw.core.model import Fact, Source
from memclaw.core.scopes import View
from memclaw.store.archive import ARCHIVE
from memclaw.store.fact_keys import (
    erase_marks,
    mark_of,
    read_marks,
    record_marks,
    slot_of,
    text_key,
)
from memclaw.store.facts import FactFile, FactLine, evidence_of, parse_facts, render_fact
from memclaw.store.files import all_or_nothing, append, edit_text, locked, remove, write_atomically
from memclaw.store.layout import PENDING_FILE, id_of, is_markdown
from memclaw.store.notes import parse_note, parse_source
from memclaw.store.pending import parse_pending
from memclaw.text.encoding import SavedText, read_text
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


# It turns the whole line into a comment, which the line's own trailing comment closes.
_HIDDEN = "<!-- deleted with its memory: "


def hide_facts(root: Path, source: Source, view: View) -> None:
    """A value that one of them had replaced holds again. One corrected by hand stays."""
    _release_corrected(root, source, view)
    files = list(_files_naming(root, source))
    quoting = {id: _quoting(id, saved.text, source, view) for id, saved in files}
    # Were a link in the middle of a chain to give way, two values would be current.
    outdated = {f.source for facts in quoting.values() for f in facts if f.until and f.since}
    for id, saved in files:
        lines = saved.text.split("\n")
        for fact in _facts_in(id, saved.text, view):
            line = lines[fact.line - 1]
            if fact in quoting[id]:
                margin = line[: len(line) - len(line.lstrip())]
                closing = "" if line.rstrip().endswith("-->") else " -->"
                lines[fact.line - 1] = f"{margin}{_HIDDEN}{line.lstrip()}{closing}"
            elif _cites(fact.ended_by, source) and fact.ended_by not in outdated:
                parts = FactLine.parse(line)._replace(until=None)
                lines[fact.line - 1] = parts.noting(
                    {"was-until": fact.until} if fact.until else {}
                ).render()
        erase_marks(root, set(map(mark_of, quoting[id])))
        _save(root / id, saved, "\n".join(lines))


def _release_corrected(root: Path, source: Source, view: View) -> None:
    """A value that was neither learnt nor quoted is the user's own, and stops citing the log."""
    learnt = read_marks(root)
    for id, saved in _files_naming(root, source):
        corrected = [
            fact
            for fact in (_quoting(id, saved.text, source, view) if id != PENDING_FILE else ())
            if fact.quote
            and mark_of(fact) not in learnt
            and not set(text_key(fact.value).split()) <= set(text_key(fact.quote).split())
        ]
        replacing = {(slot_of(fact), fact.source) for fact in corrected}
        lines = saved.text.split("\n")
        for fact in _facts_in(id, saved.text, view) if corrected else ():
            dropped = ["source", "quote"] * (fact in corrected)
            dropped += ["ended-by"] * ((slot_of(fact), fact.ended_by) in replacing)
            if dropped:
                line = FactLine.parse(lines[fact.line - 1])
                lines[fact.line - 1] = line.noting(dict.fromkeys(dropped)).render()
        _save(root / id, saved, "\n".join(lines))


def restore_facts(root: Path, source: Source, view: View) -> None:
    for id, saved in _files_naming(root, source):
        lines, shown = saved.text.split("\n"), _all_shown(saved.text)
        quoting = _quoting(id, shown, source, view)
        for fact in quoting:
            lines[fact.line - 1] = _all_shown(lines[fact.line - 1])
        for at, line in enumerate(lines):
            parts = FactLine.parse(line)
            if _cites(parts.notes.get("ended-by"), source) and "was-until" in parts.notes:
                parts = parts._replace(until=parts.notes["was-until"])
                lines[at] = parts.noting({"was-until": None}).render()
        _save(root / id, saved, "\n".join(lines))
        record_marks(root, sorted(set(map(mark_of, quoting)) - read_marks(root)))


def purge_facts(root: Path, source: Source, view: View) -> None:
    hide_facts(root, source, view)
    for id, saved in _files_naming(root, source):
        numbers = {fact.line for fact in _quoting(id, _all_shown(saved.text), source, view)}
        kept = without_fact_lines(saved.text, numbers).split("\n")
        text = "\n".join(_without_ending(line, source) for line in kept)
        # The name of an emptied page would still tell what it was about.
        if numbers and re.fullmatch(r"---\nentity: .*\n(?:scope: .*\n)?---\s*", text):
            remove(root / id)
        else:
            _save(root / id, saved, text)
    for path in (root / ARCHIVE / "semantic").rglob("*.deleted"):
        saved = read_text(path)
        kept = [
            _without_ending(line, source)
            for line in saved.text.split("\n")
            if not _cites(FactLine.parse(line).notes.get("source"), source)
        ]
        if any(kept):
            _save(path, saved, "\n".join(kept))
        else:
            remove(path)


def _files_naming(root: Path, source: Source) -> Iterator[tuple[str, SavedText]]:
    # In a comment, a double hyphen is escaped.
    name = max(source.log_name.split("--"), key=len)
    for id in (*fact_files(root), PENDING_FILE):
        try:
            saved = read_text(root / id, id)
            if name in saved.text:
                _facts_in(id, saved.text, View())
                yield id, saved
        except FileError:
            continue  # nothing is recalled from it either, and `status` names it


def _facts_in(id: str, text: str, view: View) -> list[Fact]:
    if id == PENDING_FILE:
        facts = [one.as_fact()._replace(line=one.line) for one in parse_pending(text)]
    else:
        facts = list(parse_facts(parse_note(id, text, modified=0)).facts)
    return [fact for fact in facts if view.sees(fact.scope)]


def _quoting(id: str, text: str, source: Source, view: View) -> list[Fact]:
    return [fact for fact in _facts_in(id, text, view) if _cites(fact.source, source)]


def _cites(citation: str | None, source: Source) -> bool:
    cited = parse_source(citation or "")
    return bool(cited and cited.log_name == source.log_name and source.covers(cited.first_line))


def _all_shown(text: str) -> str:
    def shown(found: re.Match[str]) -> str:
        return found[1] if "<!--" in found[1] else found[1].removesuffix(" -->")

    return re.sub(f"{_HIDDEN}(.*)", shown, text)


def _without_ending(line: str, source: Source) -> str:
    parts = FactLine.parse(line)
    if not _cites(parts.notes.get("ended-by"), source):
        return line
    return parts.noting({"ended-by": None, "was-until": None}).render()


def _save(path: Path, saved: SavedText, text: str) -> None:
    if text != saved.text:
        write_atomically(path, saved.encode(text))
