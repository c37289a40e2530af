"""Copies lasting facts about the user, and repeated preferences, into USER.md and MEMORY.md."""

from __future__ import annotations

import re
from datetime import datetime
from functools import partial

from memclaw.analysis.terms import terms_in
from memclaw.core.errors import MemclawError
from memclaw.core.notes import Fact
from memclaw.core.redaction import REDACTED, redact
from memclaw.core.scopes import GLOBAL, View
from memclaw.index.sqlite_reader import SqliteReader
from memclaw.learning.facts.statements import NEGATION
from memclaw.learning.run import Run
from memclaw.learning.upkeep.ledger import LEDGER_FILE, Action, Ledger, carrying_on, key_of
from memclaw.learning.upkeep.preferences import repeated_preferences
from memclaw.recall.forgetting import forget_traces
from memclaw.recall.library import Library
from memclaw.store.frontmatter import read_frontmatter
from memclaw.store.snapshot_files import edit_entries, read_entries
from memclaw.store.text import read_text
from memclaw.store.writing import edit_text, locked

# The rest of a cap is left for what the user and the agent add.
SHARE_OF_CAP = 0.8
MAX_ENTRY_CHARS = 200

_USER_NAMES = ("user", "the user", "me", "i")
# Tastes count only when they are repeated.
_PASSING_FIELD = re.compile(
    r"(?i)\b(?:prefer\w*|likes?|loves?|dislikes?|hates?|wants?|needs?|plans?|deadline|due|mood"
    r"|status|task|todo|meeting|appointment|working on|password|token|secret)\b"
)
_PASSING_VALUE = re.compile(
    r"(?i)\b(?:today|tonight|tomorrow|yesterday|for now|currently|(?:this|next) (?:week|month))\b"
)


def promote(run: Run, ledger: Ledger) -> None:
    with carrying_on(run):
        for name, cap, due in _due_entries(run):
            with carrying_on(run):
                if _is_editable(run, name):
                    _retire_outdated(run, ledger, name, due)
                    _add_missing(run, ledger, name, cap, due)


def withdraw_promotions(library: Library, now: datetime) -> None:
    """After a purge, takes out at once the entries that nothing supports any more."""
    if not (library.root / LEDGER_FILE).exists():
        return
    run = Run(library, now)
    with carrying_on(run), locked(run.root, "consolidation"):
        ledger = Ledger(run)
        for name, _, due in _due_entries(run):
            if _is_editable(run, name):
                _retire_outdated(run, ledger, name, due)
    if run.changes:
        forget_traces(library, [change.detail for change in run.changes])
    if run.failures:
        raise MemclawError(
            "The memory is purged, but USER.md or MEMORY.md may repeat it until the next "
            f"`memclaw consolidate`. {run.failures[0]}"
        )


def _due_entries(run: Run) -> list[tuple[str, int, list[str]]]:
    """Each file, its cap and what belongs in it."""
    run.library.index.refresh()
    preferences = repeated_preferences(run)
    about_user = run.library.index.read(View.of(), _lasting_facts)
    about_user += [p.sentence for p in preferences if not p.is_request]
    requests = [p.sentence for p in preferences if p.is_request]
    caps = run.settings.injection
    return [
        ("USER.md", caps.user_chars, list(filter(_is_safe, about_user))),
        ("MEMORY.md", caps.memory_chars, list(filter(_is_safe, requests))),
    ]


def _lasting_facts(reader: SqliteReader) -> list[str]:
    facts = (fact for chunk in reader.chunks_of(reader.ids("facts")) for fact in chunk.facts)
    return list(dict.fromkeys(_entry(fact) for fact in facts if _is_lasting(fact)))


def _is_lasting(fact: Fact) -> bool:
    return (
        fact.entity.casefold() in _USER_NAMES
        and not fact.until
        and not _PASSING_FIELD.search(fact.field)
        and not _PASSING_VALUE.search(fact.value)
    )


def _entry(fact: Fact) -> str:
    field = f"{fact.field[0].upper()}{fact.field[1:]}: " if fact.field else ""
    return " ".join(f"{field}{fact.value}".split())


def _is_safe(entry: str) -> bool:
    is_plain = entry[:1].isalnum() and len(entry) <= MAX_ENTRY_CHARS
    return is_plain and REDACTED not in entry and redact(entry) == entry


def _is_editable(run: Run, name: str) -> bool:
    path = run.root / name
    return not (path.exists() and read_frontmatter(read_text(path, name).text, name).warning)


def _retire_outdated(run: Run, ledger: Ledger, name: str, due: list[str]) -> None:
    entries = read_entries(run.root, name)
    ledger.drop_begun(name, keep=set(map(key_of, entries)))
    # The old value lives on as history in semantic/, or in the logs.
    outdated = [
        entry for entry in entries if entry not in due and ledger.knows(name, key_of(entry))
    ]
    retiring = [Action(partial(_retire, run, name, e), forgets=[key_of(e)]) for e in outdated]
    ledger.carry_out(name, retiring)


def _add_missing(run: Run, ledger: Ledger, name: str, cap: int, due: list[str]) -> None:
    said = [_gist(entry) for entry in read_entries(run.root, name)]
    room = cap * SHARE_OF_CAP - _size(run, name)
    for entry in due:
        gist, key = _gist(entry), key_of(entry)
        if len(f"\n\n- {entry}") > room or ledger.is_done(name, key):
            continue
        if not any(gist <= other for other in said):
            ledger.carry_out(name, [Action(partial(_add, run, name, entry), [key])])
            said.append(gist)
            room = cap * SHARE_OF_CAP - _size(run, name)


def _size(run: Run, name: str) -> int:
    return len(read_text(run.root / name, name).text.strip()) if (run.root / name).exists() else 0


def _gist(entry: str) -> set[str]:
    return {*terms_in(entry), *["¬"] * bool(NEGATION.search(entry))}


def _add(run: Run, name: str, entry: str) -> None:
    edit_entries(run.root, run.settings.injection, View.of(), name, "add", entry, None)
    run.note("promoted", name, entry, GLOBAL)


def _retire(run: Run, name: str, entry: str) -> None:
    line = re.compile(rf"(?m)^(?:[-*+] +)?{re.escape(entry)}[ \t]*(?:\n|\Z)(?:§\n(?=(?s:.*)§))?")
    with locked(run.root):
        edit_text(run.root / name, lambda text: line.sub("", text, count=1))
    run.note("outdated", name, entry, GLOBAL)
