"""The sections on recent activity, project status, what needs a person, and connections."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator

from memclaw.briefing.commitments import finished_entities, overdue, stated
from memclaw.briefing.items import (
    MAX_FLAGGED,
    MIDNIGHT,
    BriefingItem,
    SourceLine,
    counted,
    shortened,
)
from memclaw.briefing.material import DatedHeader, Material, frontmatter_of, wording
from memclaw.capture.turns import digest
from memclaw.core.model import ASSISTANT, SUMMARY, Fact
from memclaw.core.records import NamedTuple
from memclaw.language import LANGUAGES
from memclaw.language.analyzer import is_common, terms_in, words_in
from memclaw.store.frontmatter import line_of_key
from memclaw.store.layout import PENDING_FILE
from memclaw.store.logs import parse_turns

MAX_OPEN_LOGS = 300
MAX_TOPICS_EACH = 3

NEWS_DAYS = 30
MAX_NEWS = 200
MAX_ENTITIES = 4
MAX_DECISIONS_EACH = 2

# The rest of each kind goes last, so that fifty stale notes hide no other kind.
MAX_OF_A_KIND = 3

_MARKS = (
    ("stale", ("true", "yes"), "Stale, so update or delete it"),
    ("flagged", ("archive",), "Long unused, so perhaps archive it"),
)
_MARK_KEY = re.compile(r"(?im)^(?:stale|flagged)[ \t]*:")

_Lines = Iterator[tuple[str, SourceLine]]

NEW_DAYS = 7
MAX_NEW = 30
MAX_COMPARED = 2000
MAX_COMPARED_CHARS = 4000
MIN_SHARED_WORDS = 3
# Cosines of the rare words. Above the second, one memory only repeats the other.
MIN_COSINE, MAX_COSINE = 0.09, 0.8


def recent_activity(material: Material) -> Iterator[BriefingItem]:
    """New memories, and the conversations that are not consolidated yet."""
    period = material.period
    topics: Counter[str] = Counter()
    for entry in material.current:
        if period.is_recent(entry.when) and (header := entry.header).summary:
            conversation = header.source.log_name if header.source else header.id
            topics[conversation] += 1
            # One long conversation must not crowd out the others.
            order = (topics[conversation] > MAX_TOPICS_EACH, -entry.when.timestamp())
            text = f"{period.name_of(entry.when.date())}: {shortened(header.summary)}"
            yield BriefingItem(text, (material.summary_citation(entry),), order)
    yield from _open_logs(material)


def _open_logs(material: Material) -> Iterator[BriefingItem]:
    """A log is dated by its first turn, so only its turns tell whether it went on lately."""
    period, zone = material.period, material.library.zone
    unprocessed = [entry for entry in material.logs if not entry.id.startswith("logs/processed/")]
    summarised = {one.source.log_name for one in material.episodes_from(unprocessed) if one.source}
    waiting = [entry for entry in unprocessed if entry.name not in summarised]
    for entry in waiting[:MAX_OPEN_LOGS]:
        turns = [turn for turn in parse_turns(material.text(entry)) if turn.role != SUMMARY]
        timed = [((turn.when or entry.when).astimezone(zone), turn) for turn in turns if turn.text]
        recent = [(when, turn) for when, turn in timed if period.is_recent(when)]
        if not recent:
            continue
        when, opening = next((pair for pair in recent if pair[1].role != ASSISTANT), recent[0])
        yield BriefingItem(
            f"{period.name_of(when.date())}: {counted(len(recent), 'turn')}, not yet consolidated, "
            f"from “{shortened(opening.text, 120)}”",
            (SourceLine(entry.id, opening.text_line),),
            (0, -when.timestamp()),
        )


def project_status(material: Material) -> Iterator[BriefingItem]:
    """The projects' facts, the latest decisions, and where work last stopped."""
    period = material.period
    if period.kind != MIDNIGHT:
        yield from list(_from_facts(material))[:MAX_ENTITIES]
    news = [
        entry
        for entry in material.current[:MAX_NEWS]
        if (period.day - entry.when.date()).days <= NEWS_DAYS
        and (period.kind != MIDNIGHT or period.is_recent(entry.when))
    ]
    for entry in news:
        day, order = period.name_of(entry.when.date()), (1, -entry.when.timestamp())
        decisions = list(_decisions(material, entry))[-MAX_DECISIONS_EACH:]
        for decision, citation in decisions:
            yield BriefingItem(f"Decided {day}: {shortened(decision)}", (citation,), order)
        if period.is_recent(entry.when):
            continue  # recent activity has its summary
        summary = shortened(entry.header.summary)
        if entry is news[0] and material.scope.startswith(("project:", "client:")):
            yield BriefingItem(
                f"Last note, {day}: {summary}", (material.summary_citation(entry),), order
            )
        elif entry.header.type == "project" and not decisions:
            yield BriefingItem(f"{day}: {summary}", (material.summary_citation(entry),), order)


def _from_facts(material: Material) -> Iterator[BriefingItem]:
    entities: dict[tuple[str, str], list[Fact]] = {}
    finished = finished_entities(material)
    for fact in material.facts:
        is_project = "project" in fact.path.lower() or material.scope.startswith("project:")
        is_status = wording("status").search(fact.field) or wording("owner").fullmatch(fact.field)
        if is_project and is_status and fact.entity not in finished:
            entities.setdefault((fact.path, fact.entity), []).append(fact)
    for (path, entity), facts in entities.items():
        if any(wording("status").search(fact.field) for fact in facts):
            fields = "; ".join(f"{fact.field}: {fact.value}" for fact in facts)
            yield BriefingItem(
                shortened(f"{entity} — {fields}"), (SourceLine(path, facts[0].line),), (0,)
            )


def _decisions(material: Material, entry: DatedHeader) -> Iterator[tuple[str, SourceLine]]:
    text = material.text(entry)
    listed = frontmatter_of(text).fields.get("decisions")
    key_line = line_of_key(text, "decisions") or 1
    lines = text.split("\n")[key_line - 1 :]
    for decision in listed if isinstance(listed, list) else [listed]:
        if isinstance(decision, str) and decision.strip():
            below = next((at for at, line in enumerate(lines) if decision[:40] in line), 0)
            yield decision, SourceLine(entry.id, key_line + below)


def flagged_items(material: Material) -> tuple[list[BriefingItem], int]:
    """Passed deadlines, facts under review, bad files, and the marks of upkeep.

    With the number of further marks, for which there is no room.
    """
    marked, further = _marked(material)
    kinds = (_passed_deadlines(material), _pending(material), _unreadable(material), marked)
    items = [
        BriefingItem(text, (citation,), (number >= MAX_OF_A_KIND, rank, number))
        for rank, kind in enumerate(kinds)
        for number, (text, citation) in enumerate(kind)
    ]
    return items, further


def _passed_deadlines(material: Material) -> _Lines:
    for fact, day in overdue(material):
        text = f"Was due {material.period.name_of(day)}: {shortened(stated(fact))}"
        yield text, SourceLine(fact.path, fact.line)


def _pending(material: Material) -> _Lines:
    for fact in material.holdings.pending:
        claim = shortened(stated(fact.as_fact())) + (" (said to have ended)" if fact.ends else "")
        yield f"Awaits `memclaw review`: {claim}", SourceLine(PENDING_FILE, fact.line)


def _unreadable(material: Material) -> _Lines:
    for id, problem in material.library.index.problems(material.view):
        place = re.match(rf"{re.escape(id)}(?::(\d+))?: ", problem)
        cause, line = (problem[place.end() :], int(place[1] or 1)) if place else (problem, 1)
        yield f"Problem in {id.rpartition('/')[2]}: {shortened(cause)}", SourceLine(id, line)


def _marked(material: Material) -> tuple[list[tuple[str, SourceLine]], int]:
    lines, texts = [], set[str]()
    for entry in material.current:
        if found := material.finding(_mark, entry):
            line, mark, text = found
            if len(texts) < MAX_FLAGGED:
                lines.append((_mark_text(mark, entry), SourceLine(entry.id, line)))
            texts.add(text)
    return lines, max(0, len(texts) - MAX_FLAGGED)


def _mark(material: Material, entry: DatedHeader) -> tuple[int, int, str] | None:
    """Its line, its place in _MARKS, and a digest by which to count equal lines once."""
    text = material.text(entry)
    fields = frontmatter_of(text).fields if _MARK_KEY.search(text) else {}
    for at, (key, values, _) in enumerate(_MARKS):
        if str(fields.get(key)).lower() in values:
            return line_of_key(text, key) or 1, at, digest(_mark_text(at, entry))
    return None


def _mark_text(mark: int, entry: DatedHeader) -> str:
    return f"{_MARKS[mark][2]}: {shortened(entry.header.summary, 120)}"


class _Profile(NamedTuple):
    entry: DatedHeader
    words: list[str]
    # The terms of its summary and tags.
    subject: frozenset[str]


def connections(material: Material) -> Iterator[BriefingItem]:
    """Pairs a new memory with an older one that shares its rare words and is not linked to it."""
    period, entries = material.period, material.current[:MAX_COMPARED]
    days = 0 if period.kind == MIDNIGHT else NEW_DAYS
    new = sum((period.day - entry.when.date()).days <= days for entry in entries[:MAX_NEW])
    if not new:
        return
    found = [material.finding(_terms, entry) for entry in entries]
    people = dict.fromkeys(names for _, _, names in found)
    times = (word for language in LANGUAGES for word in language.discourse.calendar_words)
    ignored = frozenset(terms_in(" ".join((*times, *people))))
    profiles = [
        _Profile(entry, [t for t in words.split() if t not in ignored], frozenset(subject.split()))
        for entry, (words, subject, _) in zip(entries, found, strict=True)
    ]
    holders = Counter(term for profile in profiles for term in profile.words)
    rarity = {term: math.log1p(len(profiles) / count) for term, count in holders.items()}
    lengths = [math.hypot(*(rarity[term] for term in profile.words)) for profile in profiles]
    most_holders = max(4, len(profiles) // 20)
    pairs = []
    for at, one in enumerate(profiles[:new]):
        rare = {term for term in one.words if holders[term] <= most_holders}
        for other_at, other in enumerate(profiles[at + 1 :], at + 1):
            if len(shared := rare.intersection(other.words)) < MIN_SHARED_WORDS:
                continue
            if not shared & (subject := one.subject | other.subject):
                continue
            cosine = math.fsum(rarity[t] ** 2 for t in shared) / (lengths[at] * lengths[other_at])
            if MIN_COSINE <= cosine <= MAX_COSINE:
                distinctive = sorted(shared, key=lambda t: (t not in subject, holders[t], t))
                pairs.append((-cosine, at, other_at, distinctive[:4]))
    paired: set[int] = set()
    for order, at, other_at, terms in sorted(pairs):
        if paired.isdisjoint((at, other_at)) and not _are_linked(entries[at], entries[other_at]):
            paired |= {at, other_at}
            yield _item(material, profiles[at], profiles[other_at], terms, order)


def _terms(material: Material, entry: DatedHeader) -> tuple[str, str, str]:
    """Its telling terms, those of its summary and tags, and who took part."""
    header = entry.header
    subject = terms_in(" ".join((header.summary, *header.tags)))
    return " ".join(_spellings(material, entry)), " ".join(subject), " ".join(header.participants)


def _spellings(material: Material, entry: DatedHeader) -> dict[str, str]:
    text, header = material.text(entry), entry.header
    subject = " ".join((header.summary, *header.tags))
    body = text[frontmatter_of(text).body_start :][:MAX_COMPARED_CHARS]
    words: dict[str, str] = {}
    for word in words_in(f"{subject}\n{body}".replace("[redacted]", " ")):
        if word.term[:1].isalpha() and not is_common(word.term):
            words.setdefault(word.term, word.text)
    return words


def _are_linked(one: DatedHeader, other: DatedHeader) -> bool:
    """Nobody needs to be told that the notes of one day or one conversation belong together."""
    logs = [entry.header.source.log_name for entry in (one, other) if entry.header.source]
    return one.when.date() == other.when.date() or len(set(logs)) < len(logs)


def _item(
    material: Material, new: _Profile, old: _Profile, terms: list[str], order: float
) -> BriefingItem:
    first, second = (shortened(profile.entry.header.summary, 80) for profile in (new, old))
    day = material.period.name_of(old.entry.when.date())
    spellings = _spellings(material, new.entry)
    words = shortened(", ".join(spellings.get(term, term) for term in terms))
    citations = tuple(material.summary_citation(profile.entry) for profile in (new, old))
    return BriefingItem(
        f"“{first}” and, from {day}, “{second}” share: {words}", citations, (order,)
    )
