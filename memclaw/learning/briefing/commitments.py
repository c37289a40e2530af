"""What is coming up according to memory: dated facts, and sentences that name a coming day."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

from memclaw.core.notes import ASSISTANT, Fact
from memclaw.core.redaction import without_private
from memclaw.learning.briefing.future_dates import Mention, days_named, next_anniversary
from memclaw.learning.briefing.items import Citation, Item, Period, shortened
from memclaw.learning.briefing.material import Entry, Material, frontmatter_of
from memclaw.store.logs import parse_turns
from memclaw.store.timestamps import parse_timestamp

MAX_MEMORIES = 5000
MAX_LOGS = 300
MAX_SENTENCE_CHARS = 600
OVERDUE_DAYS = 7
# Further off, "3 November" more likely means the last one than the next.
MAX_DAYS_WITHOUT_YEAR = 183

_DEADLINE = re.compile(r"(?i)\b(?:deadline|due)\b")
_YEARLY = re.compile(r"(?i)\b(?:birthday|born|anniversary)\b")
_BOOKKEEPING = re.compile(r"(?i)^(?:source|quote|since|updated|created|previous|former|was\b)")
_FINISHED = re.compile(r"(?i)(?:done|finished|completed?|shipped|cancell?ed|closed)\b")
_PROMISE = re.compile(
    r"(?i)\b(?:will|shall|must|due|deadline|remind|promised?|agreed|let['’]s|todo|scheduled"
    r"|plan(?:s|ned|ning)?|(?:going|needs?|ha(?:ve|s)) to|meeting|appointment)\b|['’]ll\b|\[ \]"
)
_NO_PROMISE = re.compile(
    r"(?i)\b(?:cancell?ed|called off|no longer|won['’]t|will not|for example|e\.g)\b|\[x\]|~~"
)
_PAST = re.compile(r"(?i)\b(?:was|were|had|did|went|met|since|last|ago)\b")
_GIVEN_UP = re.compile(r"(?i)(?:instead of|\bnot(?: on)?|(?:moved|postponed|pushed)\b.* from) $")
_EPISODE_LABEL = re.compile(r"\A(?:user|Decided): ")
_BLOCK_START = re.compile(r"\s*(?:[-*+•>#|]|\d{1,3}[.)] )")
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s+[^\sa-z\d])|[。！？]|\Z)", re.DOTALL)


class _Sentence(NamedTuple):
    text: str
    line: int
    written: date


def commitments(material: Material) -> Iterator[Item]:
    period = material.period
    # A sentence that became a fact is told as that fact, and not at all once it is history.
    known = {_words(fact.quote) for fact in material.former_facts if fact.quote}
    for fact, day in _dated_facts(material):
        if period.is_ahead(day):
            known |= {_words(stated(fact)), _words(fact.quote or "")}
            yield _item(period, day, stated(fact), Citation(fact.path, fact.line))
    said = set()
    # A replaced episode takes the promises in its log with it.
    withdrawn = [
        entry.header.source
        for entry in material.memories
        if entry.header.source and entry.header.id in material.superseded
    ]
    # Only a log knows on which day each "tomorrow" in it was said.
    logs = material.logs[:MAX_LOGS]
    log_names = {entry.header.name for entry in logs}
    notes = (*material.current[:MAX_MEMORIES], *material.standing_notes)
    for entry in (*notes, *logs):
        source = entry.header.source
        has_log = source is not None and source.log_name in log_names
        is_dated = not has_log and entry not in material.standing_notes
        for sentence in _sentences_of(material, entry):
            days = _promised_days(sentence, entry, is_dated=is_dated)
            coming = next(filter(period.is_ahead, days), None)
            if coming is None:
                continue
            words = _words(sentence.text)
            if words in known or (coming, words) in said:
                continue
            if any(s.log_name == entry.header.name and s.covers(sentence.line) for s in withdrawn):
                continue
            said.add((coming, words))
            yield _item(period, coming, sentence.text, Citation(entry.header.id, sentence.line))


def overdue(material: Material) -> Iterator[tuple[Fact, date]]:
    first_ahead = material.period.first_ahead
    for fact, day in _dated_facts(material):
        if 0 < (first_ahead - day).days <= OVERDUE_DAYS and _DEADLINE.search(fact.field):
            yield fact, day


def stated(fact: Fact) -> str:
    return f"{fact.entity} {fact.field}".strip() + f": {fact.value}"


def finished_entities(material: Material) -> set[str]:
    statuses = (fact for fact in material.facts if fact.field.lower() == "status")
    return {fact.entity for fact in statuses if _FINISHED.match(fact.value)}


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def _item(period: Period, day: date, text: str, citation: Citation) -> Item:
    return Item(f"{period.name_of(day)}: {shortened(text)}", (citation,), (day.toordinal(), 0))


def _dated_facts(material: Material) -> Iterator[tuple[Fact, date]]:
    first_ahead, finished = material.period.first_ahead, finished_entities(material)
    for fact in material.facts:
        if fact.entity in finished or _BOOKKEEPING.match(fact.field):
            continue
        since = parse_timestamp(fact.since or "")
        written = since.when.date() if since else first_ahead - timedelta(OVERDUE_DAYS)
        mentions = days_named(fact.value[:MAX_SENTENCE_CHARS], written)
        days = [mention.day for mention in mentions if since or not mention.is_relative]
        if days and _YEARLY.search(fact.field):
            days = [next_anniversary(days[0].month, days[0].day, first_ahead) or days[0]]
        if days:
            yield fact, next((day for day in days if day >= first_ahead), days[-1])


def _promised_days(sentence: _Sentence, entry: Entry, *, is_dated: bool) -> list[date]:
    text = sentence.text
    mentions = days_named(text, sentence.written)
    if not mentions or text.endswith(("?", "？")) or _NO_PROMISE.search(text):
        return []
    is_promise = bool(_PROMISE.search(text))

    def counts(mention: Mention) -> bool:
        days_off = (mention.day - sentence.written).days
        if days_off < 0 or _GIVEN_UP.search(text, 0, mention.start):
            return False
        if mention.is_relative:
            return is_promise and is_dated
        if not mention.has_year and days_off > MAX_DAYS_WITHOUT_YEAR:
            return is_promise and not _PAST.search(text)
        # Dialogue is full of pasted dates, and a note often names its own.
        return is_promise or not (entry.header.is_log or days_off == 0)

    return [mention.day for mention in mentions if counts(mention)]


def _sentences_of(material: Material, entry: Entry) -> Iterator[_Sentence]:
    text, written = _blank_hidden(material.text(entry)), entry.when.date()
    if not entry.header.is_log:
        start = frontmatter_of(text).body_start
        yield from _sentences(text[start:], text.count("\n", 0, start) + 1, written)
        return
    for turn in parse_turns(text):
        when = (turn.when or entry.when).astimezone(material.library.zone)
        if turn.role != ASSISTANT and when <= material.period.now:
            yield from _sentences(turn.text, turn.text_line, when.date())


def _blank_hidden(text: str) -> str:
    """Drops inline comments and private spans. Line ends stay, for the citations."""
    text = re.sub(r"(?<=[^\n])<!--.{0,2000}?-->", "", text)
    if without_private(text) == text:
        return text
    return re.sub(r"(?is)<private\b(?:.*</private>|.*)", lambda s: "\n" * s[0].count("\n"), text)


def _sentences(text: str, first_line: int, written: date) -> Iterator[_Sentence]:
    for line, paragraph in _paragraphs(text, first_line):
        if paragraph.startswith(f"{ASSISTANT}: "):
            continue
        at, paragraph = 0, _EPISODE_LABEL.sub("", paragraph)
        for found in _SENTENCE.finditer(paragraph):
            line, at = line + paragraph.count("\n", at, found.start()), found.start()
            if len(found[0]) <= MAX_SENTENCE_CHARS:
                yield _Sentence(" ".join(found[0].split()).lstrip("-*+•># "), line, written)


def _paragraphs(text: str, first_line: int) -> Iterator[tuple[int, str]]:
    """Wrapped lines belong together; list items and headings stand alone; code is left out."""
    lines: list[str] = []
    is_code = False
    for number, line in enumerate([*text.split("\n"), ""], first_line):
        is_fence = line.lstrip().startswith(("```", "~~~"))
        is_prose = bool(line.strip()) and not (is_code or is_fence or line.startswith("<!--"))
        if lines and (not is_prose or _BLOCK_START.match(line) or lines[0].startswith("#")):
            yield number - len(lines), "\n".join(lines)
            lines = []
        is_code ^= is_fence
        if is_prose:
            lines.append(line)
