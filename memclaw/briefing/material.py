"""The notes, facts and sentences of one scope.

Each scope is read through a view of its own, so that none leaks.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, tzinfo
from functools import cache, lru_cache
from itertools import groupby

from memclaw.briefing.items import BriefingPeriod, SourceLine
from memclaw.capture.turns import digest
from memclaw.core.errors import FileError
from memclaw.core.model import ASSISTANT, SUMMARY, Chunk, Fact, Header
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL, View
from memclaw.facts.review import pending_facts
from memclaw.index.reader import SqliteReader
from memclaw.language import any_phrase
from memclaw.library.library import Library
from memclaw.store.frontmatter import Frontmatter, line_of_key, read_frontmatter
from memclaw.store.layout import SEARCHED_SNAPSHOT_FILES
from memclaw.store.logs import parse_turns
from memclaw.store.pending import PendingFact
from memclaw.text.markdown import code_lines
from memclaw.text.sentences import sentence_spans

_BATCH = 500
# A journal is read once for all its entries.
_FILES_KEPT = 16

MAX_SENTENCE_CHARS = 600

_EPISODE_LABEL = re.compile(r"\A(?:user|Decided): ")
_BLOCK_START = re.compile(r"\s*(?:[-*+•>#|]|\d{1,3}[.)] )")


class DatedHeader(NamedTuple):
    """A memory or a log."""

    header: Header
    when: datetime
    first_line: int
    # For a part of a journal: where it starts and ends in the file.
    extent: tuple[int, int] | None = None


class Holdings:
    """What one scope has."""

    def __init__(self) -> None:
        self.ids: dict[str, list[str]] = defaultdict(list)  # by kind
        self.digests: dict[str, int] = {}
        self.pending: list[PendingFact] = []
        # What the last briefing found in each file, and what this one has.
        self.old_findings: dict[str, int] = {}
        self.findings: dict[str, int] = {}


class Material(NamedTuple):
    library: Library
    scope: str
    period: BriefingPeriod
    # The newest come first, and those dated after the briefing are left out.
    memories: list[DatedHeader]
    logs: list[DatedHeader]
    # USER.md and MEMORY.md, whose dates say nothing about their lines.
    standing_notes: list[DatedHeader]
    facts: list[Fact]
    # The values that no longer hold.
    former_facts: list[Fact]
    superseded: set[str]
    read: Callable[[str], str]
    holdings: Holdings

    @property
    def current(self) -> list[DatedHeader]:
        return [entry for entry in self.memories if entry.header.id not in self.superseded]

    def text(self, entry: DatedHeader) -> str:
        """Of a journal, only that part, on the lines that it has in the file."""
        text = self.read(entry.header.id)
        start, end = entry.extent or (0, len(text))
        return "\n" * text.count("\n", 0, start) + text[start:end]

    def finding(self, find: Callable[[Material, DatedHeader], int], entry: DatedHeader) -> int:
        """`find` runs once for each version of a file, so it must not depend on the period."""
        own, id = self.holdings, entry.header.id
        key = digest(find.__name__, id, own.digests[id], entry.extent, entry.when)
        found = own.old_findings.get(key)
        if found is None:
            found = find(self, entry)
            if not self.read(id):
                return found
        own.findings[key] = found
        return found

    def summary_citation(self, entry: DatedHeader) -> SourceLine:
        text = "" if entry.extent else self.text(entry)
        head = text[: frontmatter_of(text).body_start]
        lines = (line_of_key(head, key) for key in ("summary", "title", "description"))
        return SourceLine(entry.header.id, next(filter(None, lines), entry.first_line))


def gather(library: Library, scope: str, period: BriefingPeriod, holdings: Holdings) -> Material:
    @lru_cache(maxsize=_FILES_KEPT)
    def text_of(id: str) -> str:
        try:
            return library.scanner.read(id)
        except FileError:  # moved or deleted since it was indexed
            return ""

    def entries(reader: SqliteReader, kind: str) -> list[DatedHeader]:
        files = groupby(_chunks(reader, holdings.ids[kind]), key=lambda chunk: chunk.header.id)
        found = (one for _, own in files for one in _parts(list(own), text_of, library.zone))
        return sorted(found, key=lambda entry: (-entry.when.timestamp(), entry.header.id))

    def read(reader: SqliteReader) -> tuple[list[DatedHeader], list[DatedHeader], list[Fact]]:
        facts = [fact for chunk in _chunks(reader, holdings.ids["facts"]) for fact in chunk.facts]
        return entries(reader, "memory"), entries(reader, "log"), facts

    notes, logs, facts = library.index.read(View(frozenset((scope,))), read)
    standing = [entry for entry in notes if entry.header.id in SEARCHED_SNAPSHOT_FILES]
    memories = [entry for entry in notes if entry.when <= period.now and entry not in standing]
    logs = [entry for entry in logs if entry.when <= period.now]
    ids = [entry.header.id for entry in memories]
    superseded = library.index.read(
        View(frozenset((GLOBAL, scope))), lambda reader: reader.superseded(ids)
    )
    facts = [fact._replace(value=_without_comments(fact.value)) for fact in facts]
    holding = [fact for fact in facts if not fact.until]
    former = [fact for fact in facts if fact.until]
    return Material(
        library,
        scope,
        period,
        memories,
        logs,
        standing,
        holding,
        former,
        superseded,
        text_of,
        holdings,
    )


def _parts(
    chunks: list[Chunk], text_of: Callable[[str], str], zone: tzinfo | None
) -> Iterator[DatedHeader]:
    """A memory as a whole, or each day of a journal with its opening words as the summary."""
    first = chunks[0]
    if first.header.set_aside:
        return
    is_standing = first.header.id in SEARCHED_SNAPSHOT_FILES
    if is_standing or not any(chunk.part == "entry" for chunk in chunks):
        line = next(
            (one.line for one in first.spans if one.start >= first.header.properties_end), 1
        )
        yield DatedHeader(first.header, first.header.moment.in_zone(zone), line)
        return
    text, start = text_of(first.header.id), 0
    told = (chunk for chunk in chunks if chunk.part != "cover" and chunk.spans)
    for moment, group in groupby(told, key=lambda chunk: chunk.header.moment):
        chunk, *rest = group
        header, end = chunk.header, (chunk, *rest)[-1].spans[-1].end
        said = (span for at, span in enumerate(chunk.spans) if not chunk.is_heading(at))
        opening = next(said, chunk.spans[0])
        if chunk.part == "entry":
            words = " ".join(text[opening.start : opening.end].split()).lstrip("-*+ ")
            header = header._replace(summary=words)
        yield DatedHeader(header, moment.in_zone(zone), opening.line, (start, end))
        start = end


def holdings_in(library: Library, view: View) -> dict[str, Holdings]:
    """By scope, from one pass over the index."""
    found: dict[str, Holdings] = defaultdict(Holdings)
    for scope, kind, id, file_digest in library.index.read(view, SqliteReader.files):
        found[scope].ids[kind].append(id)
        found[scope].digests[id] = file_digest
    with suppress(FileError):  # the flagged items name an unreadable file
        for fact in pending_facts(library, view):
            found[fact.scope].pending.append(fact)
    return found


@cache
def wording(section: str) -> re.Pattern[str]:
    """Finds a phrase of that section of briefing_cues.txt."""
    cues = any_phrase("briefing_cues", section).replace("'", "['’]")
    return re.compile(rf"(?i)\b{cues}\b")


def frontmatter_of(text: str) -> Frontmatter:
    try:
        return read_frontmatter(text, "")
    except FileError:
        return Frontmatter({})


def _chunks(reader: SqliteReader, ids: Sequence[str]) -> Iterator[Chunk]:
    for start in range(0, len(ids), _BATCH):
        yield from reader.chunks_of(ids[start : start + _BATCH])


def _without_comments(value: str) -> str:
    return re.sub(r"<!--.*?(?:-->|$)", "", value).strip()


class DatedSentence(NamedTuple):
    text: str
    line: int
    written: date


def sentences_of(material: Material, entry: DatedHeader) -> Iterator[DatedSentence]:
    text, written = _without_inline_comments(material.text(entry)), entry.when.date()
    if not entry.header.is_log:
        start = frontmatter_of(text).body_start
        yield from _sentences(text[start:], text.count("\n", 0, start) + 1, written)
        return
    for turn in parse_turns(text):
        when = (turn.when or entry.when).astimezone(material.library.zone)
        if turn.role not in (ASSISTANT, SUMMARY) and when <= material.period.now:
            yield from _sentences(turn.text, turn.text_line, when.date())


def _without_inline_comments(text: str) -> str:
    """Line ends stay, for the citations."""
    return re.sub(r"(?<=[^\n])<!--.{0,2000}?-->", "", text)


def _sentences(text: str, first_line: int, written: date) -> Iterator[DatedSentence]:
    for line, paragraph in _paragraphs(text, first_line):
        if paragraph.startswith(f"{ASSISTANT}: "):
            continue
        at, paragraph = 0, _EPISODE_LABEL.sub("", paragraph)
        for start, end in sentence_spans(paragraph):
            line, at = line + paragraph.count("\n", at, start), start
            if end - start <= MAX_SENTENCE_CHARS:
                sentence = " ".join(paragraph[start:end].split()).lstrip("-*+•># ")
                yield DatedSentence(sentence, line, written)


def _paragraphs(text: str, first_line: int) -> Iterator[tuple[int, str]]:
    """Wrapped lines belong together; list items and headings stand alone; code is left out."""
    lines: list[str] = []
    code = code_lines(text, first_line)
    for number, line in enumerate([*text.split("\n"), ""], first_line):
        is_prose = bool(line.strip()) and not (number in code or line.startswith("<!--"))
        if lines and (not is_prose or _BLOCK_START.match(line) or lines[0].startswith("#")):
            yield number - len(lines), "\n".join(lines)
            lines = []
        if is_prose:
            lines.append(line)
