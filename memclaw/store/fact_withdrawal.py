"""Hides, restores or purges the facts that quote some lines of a log. Callers hold the lock."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.core.notes import Fact, Source
from memclaw.core.scopes import View
from memclaw.store.archive import ARCHIVE
from memclaw.store.fact_editing import fact_files, without_fact_lines
from memclaw.store.fact_keys import erase_marks, mark_of, read_marks, record_marks
from memclaw.store.fact_lines import FactLine
from memclaw.store.facts import parse_facts
from memclaw.store.layout import PENDING_FILE
from memclaw.store.notes import parse_note, parse_source
from memclaw.store.pending import parse_pending
from memclaw.store.text import SavedText, read_text
from memclaw.store.writing import remove, write_atomically

# It turns the whole line into a comment, which the line's own trailing comment closes.
_HIDDEN = "<!-- deleted with its memory: "


def hide_facts(root: Path, source: Source, view: View) -> None:
    """A value that one of them had replaced holds again."""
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
