"""What is coming up according to memory: dated facts, and sentences that name a coming day."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta

from memclaw.briefing.items import BriefingItem, BriefingPeriod, SourceLine, shortened
from memclaw.briefing.material import (
    MAX_SENTENCE_CHARS,
    DatedHeader,
    DatedSentence,
    Material,
    sentences_of,
    wording,
)
from memclaw.core.model import Fact
from memclaw.core.records import NamedTuple
from memclaw.language import DatePhrase, language_of
from memclaw.language.analyzer import is_everyday, terms_in, words_in
from memclaw.language.english.date_names import next_anniversary
from memclaw.store.timestamps import parse_timestamp

MAX_MEMORIES = 5000
MAX_LOGS = 300
OVERDUE_DAYS = 7
# Further off, "3 November" more likely means the last one than the next.
MAX_DAYS_WITHOUT_YEAR = 183

_END_OF_TIME = datetime.max.replace(tzinfo=UTC)
_OPEN_BOX = "[ ]"
_STRUCK_OUT = re.compile(r"(?i)\[x\]|~~")


class _Promise(NamedTuple):
    sentence: DatedSentence
    id: str
    day: date


class _Notice(NamedTuple):
    """That what has these terms was moved or called off."""

    sentence: DatedSentence
    id: str
    subject: frozenset[str]


def commitments(material: Material) -> Iterator[BriefingItem]:
    period = material.period
    # A sentence that became a fact is told as that fact, and not at all once it is history.
    known = {_words(fact.quote) for fact in material.former_facts if fact.quote}
    for fact, day in _dated_facts(material):
        if period.is_ahead(day):
            known |= {_words(stated(fact)), _words(fact.quote or "")}
            yield _item(period, day, stated(fact), SourceLine(fact.path, fact.line))
    promises, notices = _promises_and_notices(material)
    outdated = {promise for notice in notices for promise in _withdrawn_by(notice, promises)}
    said = set()
    for promise in promises:
        text, words = promise.sentence.text, _words(promise.sentence.text)
        if not (words in known or (promise.day, words) in said or promise in outdated):
            said.add((promise.day, words))
            yield _item(period, promise.day, text, SourceLine(promise.id, promise.sentence.line))


def _promises_and_notices(material: Material) -> tuple[list[_Promise], list[_Notice]]:
    """Reads the files that name a day of the period, and those that may withdraw what they say."""
    logs = material.logs[:MAX_LOGS]
    entries = (*material.current[:MAX_MEMORIES], *material.standing_notes, *logs)
    period = material.period
    ahead = range(period.first_ahead.toordinal(), period.last_ahead.toordinal() + 1)
    due, withdrawing = [], []
    for entry in entries:
        days, subjects = material.finding(_days_and_subjects, entry)
        if any(day in ahead for day in days):
            due.append(entry)
        elif subjects:
            withdrawing.append((entry, subjects))
    promises, notices = _said_in(material, due, logs)
    terms = [set(terms_in(promise.sentence.text)) for promise in promises]
    related = [
        entry
        for entry, subjects in withdrawing
        if any(own.issuperset(subject) for subject in subjects for own in terms)
    ]
    return promises, notices + _said_in(material, related, logs)[1]


def _said_in(
    material: Material, entries: list[DatedHeader], logs: list[DatedHeader]
) -> tuple[list[_Promise], list[_Notice]]:
    promises, notices = [], []
    # Only a log knows on which day each "tomorrow" in it was said.
    log_names = {entry.name for entry in logs}
    # A replaced episode takes the promises in its log with it.
    episodes = material.episodes_from(entries)
    withdrawn = [one.source for one in episodes if one.source and one.id in material.superseded]
    for entry in entries:
        source = entry.header.source
        has_log = source is not None and source.log_name in log_names
        is_dated = not has_log and entry not in material.standing_notes
        for sentence in sentences_of(material, entry):
            subject = _subject_withdrawn(sentence.text, sentence.written)
            days = _promised_days(sentence, entry, is_dated=is_dated, is_move=bool(subject))
            coming = next(filter(material.period.is_ahead, days), None)
            if not (coming or subject) or any(
                s.log_name == entry.header.name and s.covers(sentence.line) for s in withdrawn
            ):
                continue
            if coming:
                promises.append(_Promise(sentence, entry.header.id, coming))
            if subject:
                notices.append(_Notice(sentence, entry.header.id, subject))
    return promises, notices


def _days_and_subjects(material: Material, entry: DatedHeader) -> tuple[list[int], list[list[str]]]:
    """The ordinals of the days that it may promise anything for, and what it may withdraw."""
    timeless = material._replace(period=material.period._replace(now=_END_OF_TIME))
    days, subjects = set[date](), []
    for sentence in sentences_of(timeless, entry):
        if subject := _subject_withdrawn(sentence.text, sentence.written):
            subjects.append(sorted(subject))
        days.update(_promised_days(sentence, entry, is_dated=True, is_move=bool(subject)))
    return sorted(day.toordinal() for day in days), subjects


def _withdrawn_by(notice: _Notice, promises: list[_Promise]) -> list[_Promise]:
    """None if the subject fits promises for several days, since either may be meant."""

    def is_earlier(promise: _Promise) -> bool:
        is_above = promise.id == notice.id and promise.sentence.line < notice.sentence.line
        return is_above or promise.sentence.written < notice.sentence.written

    own_words = _words(notice.sentence.text)
    meant = [
        promise
        for promise in filter(is_earlier, promises)
        if notice.subject.issubset(terms_in(promise.sentence.text))
        and _words(promise.sentence.text) != own_words
    ]
    # An episode repeats the sentence of its log, under another date and line.
    told = {_words(promise.sentence.text) for promise in meant}
    days = {promise.day for promise in meant if not _may_reschedule(promise.sentence.text)}
    return [p for p in promises if _words(p.sentence.text) in told] if len(days) <= 1 else []


def overdue(material: Material) -> Iterator[tuple[Fact, date]]:
    first_ahead = material.period.first_ahead
    for fact, day in _dated_facts(material):
        if 0 < (first_ahead - day).days <= OVERDUE_DAYS and wording("deadline").search(fact.field):
            yield fact, day


def stated(fact: Fact) -> str:
    return f"{fact.entity} {fact.field}".strip() + f": {fact.value}"


def finished_entities(material: Material) -> set[str]:
    statuses = (fact for fact in material.facts if fact.field.lower() == "status")
    return {fact.entity for fact in statuses if wording("finished").match(fact.value)}


def _days_named(text: str, written: date) -> list[DatePhrase]:
    """The earliest first. "Friday" counts only where no date is given, "in a few days" never."""
    phrases = language_of(text).find_date_phrases(text, written, future=True)
    named = [phrase for phrase in phrases if not phrase.relative]
    exact = named or [phrase for phrase in phrases if phrase.first == phrase.last]
    return sorted(exact, key=lambda phrase: phrase.first)


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def _item(period: BriefingPeriod, day: date, text: str, citation: SourceLine) -> BriefingItem:
    return BriefingItem(
        f"{period.name_of(day)}: {shortened(text)}", (citation,), (day.toordinal(), 0)
    )


def _dated_facts(material: Material) -> Iterator[tuple[Fact, date]]:
    first_ahead, finished = material.period.first_ahead, finished_entities(material)
    for fact in material.facts:
        if fact.entity in finished or wording("bookkeeping").match(fact.field):
            continue
        since = parse_timestamp(fact.since or "")
        written = since.when.date() if since else first_ahead - timedelta(OVERDUE_DAYS)
        mentions = _days_named(fact.value[:MAX_SENTENCE_CHARS], written)
        days = [mention.first for mention in mentions if since or not mention.relative]
        if days and wording("yearly").search(fact.field):
            days = [next_anniversary(days[0].month, days[0].day, first_ahead) or days[0]]
        if days:
            yield fact, next((day for day in days if day >= first_ahead), days[-1])


def _promised_days(
    sentence: DatedSentence, entry: DatedHeader, *, is_dated: bool, is_move: bool
) -> list[date]:
    text = sentence.text
    mentions = _days_named(text, sentence.written)
    if not mentions or text.endswith(("?", "？")) or _is_void(text):
        return []
    is_promise = is_move or _OPEN_BOX in text or bool(wording("promise").search(text))

    def counts(mention: DatePhrase) -> bool:
        days_off = (mention.first - sentence.written).days
        if days_off < 0 or _is_given_up(text[: mention.span[0]]):
            return False
        if mention.relative:
            return is_promise and is_dated
        if str(mention.first.year) not in mention.phrase and days_off > MAX_DAYS_WITHOUT_YEAR:
            return is_promise and not wording("past").search(text)
        # Dialogue is full of pasted dates, and a note often names its own.
        return is_promise or not (entry.header.is_log or days_off == 0)

    return [mention.first for mention in mentions if counts(mention)]


def _is_void(text: str) -> bool:
    is_cancelled = language_of(text).cues.mentions_cancellation(text)
    return bool(is_cancelled or _STRUCK_OUT.search(text) or wording("no promise").search(text))


def _is_given_up(before: str) -> bool:
    """Whether the words before a day exclude it, as "instead of" and "moved from" do."""

    def ends_with(section: str) -> bool:
        return bool(re.search(wording(section).pattern + " $", before))

    return ends_with("excluded day") or (ends_with("former day") and _may_reschedule(before))


def _subject_withdrawn(sentence: str, written: date) -> frozenset[str]:
    """The terms of the appointment that a sentence moves or calls off.

    "The meeting" alone could be any, and a move needs its new day.
    """
    cues = language_of(sentence).cues
    if not cues.may_reschedule(sentence) or cues.is_doubtful(sentence):
        return frozenset()
    moved = cues.appointment_moved(sentence) if _days_named(sentence, written) else ""
    for subject in (cues.appointment_cancelled(sentence), moved):
        words = [word for word in words_in(subject) if word.term]
        if not all(map(is_everyday, words)):
            return frozenset(word.term for word in words)
    return frozenset()


def _may_reschedule(text: str) -> bool:
    return language_of(text).cues.may_reschedule(text)
