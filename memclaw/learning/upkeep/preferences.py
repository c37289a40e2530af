"""Finds the preferences that the user has stated in several conversations."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from memclaw.analysis.terms import terms_in
from memclaw.core.notes import USER, Header
from memclaw.core.scopes import View
from memclaw.index.protocol import BY_ASSISTANT
from memclaw.index.sqlite_reader import SqliteReader
from memclaw.learning.facts.statements import NEGATION, is_doubtful, own_sentences
from memclaw.learning.run import Run
from memclaw.learning.sentences import without_lead_in
from memclaw.store.logs import mark_and_part, parse_turns
from memclaw.store.text import read_text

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
            if found and _is_lasting(found) and not is_doubtful(text):
                yield turn.when.timestamp() if turn.when else 0.0, conversation, found


def _is_lasting(found: re.Match[str]) -> bool:
    is_short = len(found["sentence"]) <= MAX_PREFERENCE_CHARS
    return is_short and bool(terms_in(found["liked"])) and not _PASSING.search(found["sentence"])


def _logs_with_cues(reader: SqliteReader) -> list[Header]:
    postings = reader.postings(terms_in(_CUES))
    keys = {key for _, tier, keys in postings if tier != BY_ASSISTANT for key in keys}
    logs = {chunk.header.id: chunk.header for chunk in reader.chunks(keys) if chunk.header.is_log}
    return sorted(logs.values(), key=lambda log: log.name)
