"""Pairs a new memory with an older one that shares its rare words and is not linked to it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from memclaw.briefing.items import MIDNIGHT, Item, shortened
from memclaw.briefing.material import Entry, Material, frontmatter_of
from memclaw.language.analyzer import is_common, terms_in, words_in
from memclaw.language.english.months import MONTH_NAMES, WEEKDAY_NAMES
from memclaw.text.secrets import redact

NEW_DAYS = 7
MAX_NEW = 30
MAX_COMPARED = 2000
MAX_COMPARED_CHARS = 4000
MIN_SHARED_WORDS = 3
# Cosines of the rare words. Above the second, one memory only repeats the other.
MIN_LIKENESS, MAX_LIKENESS = 0.09, 0.8


class _Profile(NamedTuple):
    entry: Entry
    # Each term with a spelling of it to show.
    words: dict[str, str]
    # The terms of its summary and tags.
    subject: frozenset[str]


def connections(material: Material) -> Iterator[Item]:
    period, entries = material.period, material.current[:MAX_COMPARED]
    days = 0 if period.kind == MIDNIGHT else NEW_DAYS
    new = sum((period.day - entry.when.date()).days <= days for entry in entries[:MAX_NEW])
    if not new:
        return
    people = (name for entry in entries for name in entry.header.participants)
    ignored = frozenset(terms_in(" ".join((*MONTH_NAMES, *WEEKDAY_NAMES, *people))))
    profiles = [_profile(material, entry, ignored) for entry in entries]
    holders = Counter(term for profile in profiles for term in profile.words)
    rarity = {term: math.log1p(len(profiles) / count) for term, count in holders.items()}
    lengths = [math.hypot(*(rarity[term] for term in profile.words)) for profile in profiles]
    most_holders = max(4, len(profiles) // 20)
    pairs = []
    for at, one in enumerate(profiles[:new]):
        rare = {term for term in one.words if holders[term] <= most_holders}
        for other_at, other in enumerate(profiles[at + 1 :], at + 1):
            shared, subject = rare & other.words.keys(), one.subject | other.subject
            if len(shared) < MIN_SHARED_WORDS or not shared & subject:
                continue
            likeness = math.fsum(rarity[t] ** 2 for t in shared) / (lengths[at] * lengths[other_at])
            if MIN_LIKENESS <= likeness <= MAX_LIKENESS and not _are_linked(one.entry, other.entry):
                telling = sorted(shared, key=lambda t: (t not in subject, holders[t], t))
                pairs.append((-likeness, at, other_at, telling[:4]))
    paired: set[int] = set()
    for order, at, other_at, terms in sorted(pairs):
        if paired.isdisjoint((at, other_at)):
            paired |= {at, other_at}
            yield _item(material, profiles[at], profiles[other_at], terms, order)


def _profile(material: Material, entry: Entry, ignored: frozenset[str]) -> _Profile:
    text, header = material.text(entry), entry.header
    subject = " ".join((header.summary, *header.tags))
    body = text[frontmatter_of(text).body_start :][:MAX_COMPARED_CHARS]
    words: dict[str, str] = {}
    for word in words_in(redact(f"{subject}\n{body}").replace("[redacted]", " ")):
        if word.term[:1].isalpha() and not (word.term in ignored or is_common(word.term)):
            words.setdefault(word.term, word.text)
    return _Profile(entry, words, frozenset(terms_in(subject)))


def _are_linked(one: Entry, other: Entry) -> bool:
    """Nobody needs telling that the notes of one day or one conversation belong together."""
    logs = [entry.header.source.log_name for entry in (one, other) if entry.header.source]
    return one.when.date() == other.when.date() or len(set(logs)) < len(logs)


def _item(material: Material, new: _Profile, old: _Profile, terms: list[str], order: float) -> Item:
    first, second = (shortened(profile.entry.header.summary, 80) for profile in (new, old))
    day = material.period.name_of(old.entry.when.date())
    words = shortened(", ".join(new.words[term] for term in terms))
    citations = tuple(material.summary_citation(profile.entry) for profile in (new, old))
    return Item(f"“{first}” and, from {day}, “{second}” share: {words}", citations, (order,))
