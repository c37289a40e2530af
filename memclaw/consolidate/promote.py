"""Copies lasting facts about the user, and repeated preferences, into USER.md and MEMORY.md."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import NamedTuple

from memclaw.consolidate.done import LEDGER_FILE, Action, Ledger, carrying_on, key_of
from memclaw.consolidate.run import Run
from memclaw.core.errors import MemclawError
from memclaw.core.model import USER, Fact, Header
from memclaw.core.scopes import GLOBAL, View
from memclaw.facts.statements import NEGATION, is_doubtful, own_sentences
from memclaw.index.protocol import BY_ASSISTANT
from memclaw.index.reader import SqliteReader
from memclaw.language.analyzer import terms_in
from memclaw.library.forget import forget_traces
from memclaw.library.library import Library
from memclaw.store.files import edit_text, locked
from memclaw.store.frontmatter import read_frontmatter
from memclaw.store.logs import mark_and_part, parse_turns
from memclaw.store.snapshot import edit_entries, read_entries
from memclaw.text.encoding import read_text
from memclaw.text.secrets import REDACTED, redact
from memclaw.text.sentences import without_lead_in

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


MIN_CONVERSATIONS = 3
MAX_PREFERENCE_CHARS = 160

_CUES = "prefer like love hate dislike please"
_PREFERENCE = re.compile(
    r"(?P<sentence>(?P<opening>"
    r"i (?:(?:really|much|still|now|always|generally|usually|strongly|do|not|don't|no longer) )*"
    r"(?:prefer|like|love|hate|dislike)"
    r"|please (?:don't |do not |stop )?(?:use|using|avoid|keep|answer|reply|respond)"
    r") (?P<liked>.+?)(?: (?:over|instead of|rather than) (?P<rejected>.+?))?)"
    r"(?:,? (?:because|since) .*|,? (?:now|anymore|by the way|thanks))?[.!;]*",
    re.IGNORECASE,
)
# About the moment, not about the user.
_PASSING = re.compile(
    r"(?i)\b(?:this|that|these|those|it|them|here|today|tonight|your?|one|option|former|latter"
    r"|first|second|idea|going|working|trying|for now)\b"
)


class Preference(NamedTuple):
    """In the user's first wording. A request says how to work; the rest is about the user."""

    sentence: str
    is_request: bool
    is_against: bool
    conversations: set[str]


def repeated_preferences(run: Run) -> list[Preference]:
    """From the global logs, the most repeated first. Saying the opposite starts the count anew."""
    held: dict[frozenset[str], Preference] = {}
    for _, conversation, found in sorted(_statements(run), key=lambda stated: stated[0]):
        opening = found["opening"].lower()
        is_against = bool(NEGATION.search(opening)) != bool(
            re.search("hate|dislike|avoid|stop", opening)
        )
        subject = frozenset(terms_in(found["liked"]))
        held.pop(frozenset(terms_in(found["rejected"] or "")), None)
        if subject not in held or held[subject].is_against != is_against:
            sentence = f"{found['sentence'][0].upper()}{found['sentence'][1:]}."
            held[subject] = Preference(sentence, opening.startswith("please"), is_against, set())
        held[subject].conversations.add(conversation)
    repeated = [p for p in held.values() if len(p.conversations) >= MIN_CONVERSATIONS]
    return sorted(repeated, key=lambda p: (-len(p.conversations), p.sentence))


def _statements(run: Run) -> Iterator[tuple[float, str, re.Match[str]]]:
    for log in run.library.index.read(View.of(), _logs_with_cues):
        conversation = (mark_and_part(log.name) or (log.name,))[0]
        turns = parse_turns(read_text(run.root / log.id, log.id).text)
        for text, _, turn in (s for t in turns if t.role == USER for s in own_sentences(t)):
            found = _PREFERENCE.fullmatch(without_lead_in(text.replace("’", "'")))
            if found and _is_lasting_preference(found) and not is_doubtful(text):
                yield turn.when.timestamp() if turn.when else 0.0, conversation, found


def _is_lasting_preference(found: re.Match[str]) -> bool:
    is_short = len(found["sentence"]) <= MAX_PREFERENCE_CHARS
    return is_short and bool(terms_in(found["liked"])) and not _PASSING.search(found["sentence"])


def _logs_with_cues(reader: SqliteReader) -> list[Header]:
    postings = reader.postings(terms_in(_CUES))
    keys = {key for _, tier, keys in postings if tier != BY_ASSISTANT for key in keys}
    logs = {chunk.header.id: chunk.header for chunk in reader.chunks(keys) if chunk.header.is_log}
    return sorted(logs.values(), key=lambda log: log.name)
