"""Copies lasting facts about the user, and repeated preferences, into USER.md and MEMORY.md."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

from memclaw.consolidate.run import Action, Run, UpkeepState, done_keys, key_of, reporting_failure
from memclaw.core.errors import MemclawError
from memclaw.core.model import USER, Fact
from memclaw.core.scopes import GLOBAL, View
from memclaw.facts.extract import own_sentences
from memclaw.index.protocol import BY_ASSISTANT
from memclaw.index.reader import SqliteReader
from memclaw.index.sketches import sketches_of, write_sketches
from memclaw.language import LANGUAGES, language_of
from memclaw.language.analyzer import terms_in
from memclaw.language.base import Preference
from memclaw.library.library import Library
from memclaw.rules.files import read_rules
from memclaw.rules.links import are_alike
from memclaw.store.files import edit_text, locked
from memclaw.store.frontmatter import read_frontmatter
from memclaw.store.logs import mark_and_part, parse_turns
from memclaw.store.public import public_text, read_public
from memclaw.store.snapshot import edit_entries, read_entries
from memclaw.text.encoding import read_text
from memclaw.text.secrets import REDACTED

# The rest of a cap is left for what the user and the agent add.
SHARE_OF_CAP = 0.8
MAX_ENTRY_CHARS = 200
MIN_CONVERSATIONS = 3
PROMOTED_TO = ("USER.md", "MEMORY.md")

_SKETCH = "preferences"


def promote(run: Run, state: UpkeepState) -> None:
    with reporting_failure(run):
        for name, cap, due in _due_entries(run):
            with reporting_failure(run):
                if _is_editable(run, name):
                    _retire_outdated(run, state, name, due)
                    _add_missing(run, state, name, cap, due)


def withdraw_promotions(library: Library, now: datetime, patience: float) -> None:
    """Takes out at once the entries that nothing supports any more."""
    if not any(done_keys(library.root, name) for name in PROMOTED_TO):
        return
    run = Run(library, now)
    with reporting_failure(run), locked(run.root, "consolidation", patience):
        state = UpkeepState(run)
        for name, _, due in _due_entries(run):
            if _is_editable(run, name):
                _retire_outdated(run, state, name, due)
    if run.failures:
        raise MemclawError(
            "USER.md or MEMORY.md may repeat what was removed, until the next "
            f"`memclaw consolidate`. {run.failures[0]}"
        )


def promoted_from(root: Path, facts: Iterable[Fact]) -> set[str]:
    """The entries that upkeep has made of these facts."""
    known = done_keys(root, "USER.md")
    entries = (_entry(fact) for fact in facts if fact.scope == GLOBAL)
    return {entry for entry in entries if key_of(entry) in known}


def _due_entries(run: Run) -> list[tuple[str, int, list[str]]]:
    """Each file, its cap and what belongs in it."""
    run.library.index.refresh()
    rules = list(read_rules(run.root))
    ended = {id for rule in rules if rule.header.scope == GLOBAL for id in rule.header.supersedes}
    revoked = [rule.quote for rule in rules if rule.header.id in ended]
    preferences = [
        preference
        for preference in _repeated_preferences(run)
        if not any(are_alike(preference.sentence, quote) for quote in revoked)
    ]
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
    rules = language_of(fact.value).facts
    return not fact.until and rules.belongs_in_profile(fact.entity, fact.field, fact.value)


def _entry(fact: Fact) -> str:
    field = f"{fact.field[0].upper()}{fact.field[1:]}: " if fact.field else ""
    return " ".join(f"{field}{fact.value}".split())


def _is_safe(entry: str) -> bool:
    is_plain = entry[:1].isalnum() and len(entry) <= MAX_ENTRY_CHARS
    return is_plain and REDACTED not in entry and public_text(entry) == entry


def _is_editable(run: Run, name: str) -> bool:
    path = run.root / name
    return not (path.exists() and read_frontmatter(read_text(path, name).text, name).warning)


def _retire_outdated(run: Run, state: UpkeepState, name: str, due: list[str]) -> None:
    entries = read_entries(run.root, name)
    state.drop_begun(name, keep=set(map(key_of, entries)))
    # The old value lives on as history in semantic/, or in the logs.
    outdated = [entry for entry in entries if entry not in due and state.knows(name, key_of(entry))]
    retiring = [Action(partial(_retire, run, name, e), forgets=[key_of(e)]) for e in outdated]
    state.carry_out(name, retiring)


def _add_missing(run: Run, state: UpkeepState, name: str, cap: int, due: list[str]) -> None:
    said = [_gist(entry) for entry in read_entries(run.root, name)]
    room = cap * SHARE_OF_CAP - _size(run, name)
    for entry in due:
        gist, key = _gist(entry), key_of(entry)
        if len(f"\n\n- {entry}") > room or state.is_done(name, key):
            continue
        if not any(gist <= other for other in said):
            state.carry_out(name, [Action(partial(_add, run, name, entry), [key])])
            said.append(gist)
            room = cap * SHARE_OF_CAP - _size(run, name)


def _size(run: Run, name: str) -> int:
    return len(read_text(run.root / name, name).text.strip()) if (run.root / name).exists() else 0


def _gist(entry: str) -> set[str]:
    return {*terms_in(entry), *["¬"] * language_of(entry).cues.is_negated(entry)}


def _add(run: Run, name: str, entry: str) -> None:
    edit_entries(run.root, run.settings.injection, View.of(), name, "add", entry, None)
    run.note("promoted", name, entry, GLOBAL)


def _retire(run: Run, name: str, entry: str) -> None:
    line = re.compile(rf"(?m)^(?:[-*+] +)?{re.escape(entry)}[ \t]*(?:\n|\Z)(?:§\n(?=(?s:.*)§))?")
    with locked(run.root):
        edit_text(run.root / name, lambda text: line.sub("", text, count=1))
    run.note("outdated", name, entry, GLOBAL)


def _repeated_preferences(run: Run) -> list[Preference]:
    """From the global logs, in the user's first wording, the most repeated first. Saying the
    opposite starts the count anew."""
    held: dict[frozenset[str], tuple[Preference, set[str]]] = {}
    for _, conversation, said in sorted(_stated_preferences(run), key=lambda stated: stated[0]):
        held.pop(said.rejected, None)
        if said.subject not in held or held[said.subject][0].is_against != said.is_against:
            held[said.subject] = said, set()
        held[said.subject][1].add(conversation)
    ranked = sorted(held.values(), key=lambda pair: (-len(pair[1]), pair[0].sentence))
    return [said for said, conversations in ranked if len(conversations) >= MIN_CONVERSATIONS]


def _stated_preferences(run: Run) -> Iterator[tuple[float, str, Preference]]:
    """Each version of a log is read once."""
    index = run.library.index
    logs = sketches_of(index, _SKETCH, index.read(View.of(), _logs_with_cues))
    logs.sort(key=lambda log: log.id.rpartition("/")[2])
    made = {
        log.id: log._replace(sketch=list(_preferences_in(run, log.id)))
        for log in logs
        if log.sketch is None
    }
    write_sketches(index, _SKETCH, made.values())
    for log in logs:
        name = log.id.rpartition("/")[2]
        conversation = (mark_and_part(name) or (name,))[0]
        for when, sentence, subject, rejected, *stance in made.get(log.id, log).sketch:
            said = Preference(sentence, frozenset(subject), frozenset(rejected), *stance)
            yield when, conversation, said


def _preferences_in(run: Run, id: str) -> Iterator[tuple[object, ...]]:
    turns = parse_turns(read_public(run.root / id, id))
    for text, _, turn in (s for t in turns if t.role == USER for s in own_sentences(t)):
        if said := language_of(text).choices.preference_in(text):
            when = turn.when.timestamp() if turn.when else 0.0
            terms = sorted(said.subject), sorted(said.rejected)
            yield when, said.sentence, *terms, said.is_request, said.is_against


def _logs_with_cues(reader: SqliteReader) -> list[str]:
    postings = reader.postings(
        [cue for language in LANGUAGES for cue in language.choices.preference_cues()]
    )
    keys = {key for _, tier, keys in postings if tier != BY_ASSISTANT for key in keys}
    names = {id: id.rpartition("/")[2] for id in reader.ids_of(keys, "log")}
    hidden = reader.hidden_logs(names.values())
    return [id for id, name in names.items() if name not in hidden]
