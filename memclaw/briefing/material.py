"""The notes, facts and sentences of one scope.

Each scope is read through a view of its own, so that none leaks.
"""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, tzinfo
from functools import cache, lru_cache
from itertools import groupby
from typing import Any, TypeVar

from memclaw.briefing.items import BriefingPeriod, SourceLine
from memclaw.core.errors import FileError
from memclaw.core.model import ASSISTANT, SUMMARY, Chunk, Fact, Header, Moment
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL, View
from memclaw.facts.review import pending_facts
from memclaw.index.reader import SqliteReader
from memclaw.index.sketches import SketchedFile, read_sketches, write_sketches
from memclaw.language import any_phrase
from memclaw.library.library import Library
from memclaw.store.frontmatter import Frontmatter, line_of_key, read_frontmatter
from memclaw.store.layout import SEARCHED_SNAPSHOT_FILES
from memclaw.store.logs import parse_turns
from memclaw.store.pending import PendingFact
from memclaw.text.markdown import code_lines
from memclaw.text.sentences import sentence_spans

_SKETCH = "briefing"
_BATCH = 500
# A journal is read once for all its entries.
_FILES_KEPT = 16

MAX_SENTENCE_CHARS = 600

_EPISODE_LABEL = re.compile(r"\A(?:user|Decided): ")
_BLOCK_START = re.compile(r"\s*(?:[-*+•>#|]|\d{1,3}[.)] )")

_Found = TypeVar("_Found")


class _Part(NamedTuple):
    header: Header
    first_line: int
    # For a part of a journal: where it starts and ends in the file.
    extent: tuple[int, int] | None = None


class DatedHeader:
    """A memory, a day of a journal or a log. Only its id and its time are known unasked."""

    __slots__ = ("_load", "_number", "findings", "id", "when")

    def __init__(
        self,
        file: SketchedFile,
        number: int,
        zone: tzinfo | None,
        load: Callable[[str], Sequence[_Part]],
    ) -> None:
        seconds, floating, findings = file.sketch[number]
        self.id, self.when = file.id, Moment(seconds, floating).in_zone(zone)
        self.findings: dict[str, Any] = findings
        self._number, self._load = number, load

    @property
    def name(self) -> str:
        return _name_of(self.id)

    @property
    def is_indexed(self) -> bool:
        """Not if another process has indexed a change meanwhile, or deleted the index."""
        return self._number < len(self._load(self.id))

    @property
    def part(self) -> _Part:
        if self.is_indexed:
            return self._load(self.id)[self._number]
        return _Part(Header(self.id, Moment.of(self.when), ""), 1)

    @property
    def header(self) -> Header:
        return self.part.header


class Holdings:
    """What one scope has."""

    def __init__(self) -> None:
        self.files: list[SketchedFile] = []
        self.pending: list[PendingFact] = []
        # The files whose sketches this briefing has made or added to.
        self.changed: set[str] = set()


class Material(NamedTuple):
    library: Library
    scope: str
    period: BriefingPeriod
    # The newest come first, and those dated after the briefing are left out.
    memories: list[DatedHeader]
    logs: list[DatedHeader]
    # Those of the memories that no other replaces.
    current: list[DatedHeader]
    # USER.md and MEMORY.md, whose dates say nothing about their lines.
    standing_notes: list[DatedHeader]
    facts: list[Fact]
    # The values that no longer hold.
    former_facts: list[Fact]
    superseded: set[str]
    read: Callable[[str], str]
    holdings: Holdings

    @property
    def view(self) -> View:
        return View(frozenset((self.scope,)))

    def episodes_from(self, logs: Iterable[DatedHeader]) -> list[Header]:
        """Those among `memories`."""
        names = [log.name for log in logs]
        chunks = self.library.index.read(self.view, lambda reader: reader.episodes_from(names))
        ids = {entry.id for entry in self.memories} if chunks else ()
        return [chunk.header for chunk in chunks if chunk.header.id in ids]

    def text(self, entry: DatedHeader) -> str:
        """Of a journal, only that part, on the lines that it has in the file."""
        text = self.read(entry.id)
        start, end = entry.part.extent or (0, len(text))
        return "\n" * text.count("\n", 0, start) + text[start:end]

    def finding(
        self, find: Callable[[Material, DatedHeader], _Found], entry: DatedHeader
    ) -> _Found:
        """`find` runs once for each version of a file, so it must not depend on the period.

        What it returns is kept as JSON.
        """
        if (name := find.__name__) in entry.findings:
            kept: _Found = entry.findings[name]
            return kept
        found = find(self, entry)
        if self.read(entry.id) and entry.is_indexed:
            entry.findings[name] = found
            self.holdings.changed.add(entry.id)
        return found

    def summary_citation(self, entry: DatedHeader) -> SourceLine:
        text = "" if entry.part.extent else self.text(entry)
        head = text[: frontmatter_of(text).body_start]
        lines = (line_of_key(head, key) for key in ("summary", "title", "description"))
        return SourceLine(entry.id, next(filter(None, lines), entry.part.first_line))


def gather(library: Library, scope: str, period: BriefingPeriod, holdings: Holdings) -> Material:
    @lru_cache(maxsize=_FILES_KEPT)
    def text_of(id: str) -> str:
        try:
            return library.scanner.read(id)
        except FileError:  # moved or deleted since it was indexed
            return ""

    view, loaded = View(frozenset((scope,))), dict[str, list[_Part]]()

    def load(ids: Sequence[str]) -> None:
        def read(reader: SqliteReader) -> None:
            loaded.update({id: [] for id in ids})
            for id, chunks in groupby(_chunks(reader, ids), key=lambda chunk: chunk.header.id):
                loaded[id] = list(_parts(list(chunks), text_of))

        library.index.read(view, read)

    def parts_of(id: str) -> list[_Part]:
        if id not in loaded:
            load([id])
        return loaded[id]

    def entries(kind: str) -> list[DatedHeader]:
        found = [
            DatedHeader(file, number, library.zone, parts_of)
            for file in holdings.files
            if file.kind == kind
            for number in range(len(file.sketch))
        ]
        # The files are in the order of their ids, which decides between equal times.
        return sorted(found, key=lambda entry: -entry.when.timestamp())

    def look(reader: SqliteReader) -> tuple[list[Fact], set[str]]:
        ids = [file.id for file in holdings.files if file.kind == "facts"]
        logs = [_name_of(file.id) for file in holdings.files if file.kind == "log"]
        return [f for chunk in _chunks(reader, ids) for f in chunk.facts], reader.hidden_logs(logs)

    facts, hidden = library.index.read(view, look)
    holdings.files = [
        file
        for file in holdings.files
        if file.kind == "memory" or (file.kind == "log" and _name_of(file.id) not in hidden)
    ]
    if new := [file.id for file in holdings.files if file.sketch is None]:
        load(new)
        holdings.changed.update(new)
        holdings.files = [
            file._replace(sketch=[[*part.header.moment, {}] for part in loaded[file.id]])
            if file.sketch is None
            else file
            for file in holdings.files
        ]
    notes = entries("memory")
    standing = [entry for entry in notes if entry.id in SEARCHED_SNAPSHOT_FILES]
    memories = [entry for entry in notes if entry.when <= period.now and entry not in standing]
    logs = [entry for entry in entries("log") if entry.when <= period.now]
    ids = [entry.id for entry in memories]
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
        [entry for entry in memories if entry.id not in superseded],
        standing,
        holding,
        former,
        superseded,
        text_of,
        holdings,
    )


def _name_of(id: str) -> str:
    return id.rpartition("/")[2]


def _parts(chunks: list[Chunk], text_of: Callable[[str], str]) -> Iterator[_Part]:
    """A memory as a whole, or each day of a journal with its opening words as the summary."""
    first = chunks[0]
    if first.header.set_aside:
        return
    is_standing = first.header.id in SEARCHED_SNAPSHOT_FILES
    if is_standing or not any(chunk.part == "entry" for chunk in chunks):
        line = next(
            (one.line for one in first.spans if one.start >= first.header.properties_end), 1
        )
        yield _Part(first.header, line)
        return
    text, start = text_of(first.header.id), 0
    told = (chunk for chunk in chunks if chunk.part != "cover" and chunk.spans)
    for _, group in groupby(told, key=lambda chunk: chunk.header.moment):
        chunk, *rest = group
        header, end = chunk.header, (chunk, *rest)[-1].spans[-1].end
        said = (span for at, span in enumerate(chunk.spans) if not chunk.is_heading(at))
        opening = next(said, chunk.spans[0])
        if chunk.part == "entry":
            words = " ".join(text[opening.start : opening.end].split()).lstrip("-*+ ")
            header = header._replace(summary=words)
        yield _Part(header, opening.line, (start, end))
        start = end


def holdings_in(library: Library, view: View) -> dict[str, Holdings]:
    """By scope, from one pass over the index."""
    found: dict[str, Holdings] = defaultdict(Holdings)
    for file in read_sketches(library.index, _SKETCH, view.scopes, _zone_of(library)):
        found[file.scope].files.append(file)
    with suppress(FileError):  # the flagged items name an unreadable file
        for fact in pending_facts(library, view):
            found[fact.scope].pending.append(fact)
    return found


def keep_findings(library: Library, holdings: Iterable[Holdings]) -> None:
    """An empty sketch is not kept, since it may come from an index that was just deleted."""
    files = (f for own in holdings for f in own.files if f.id in own.changed and f.sketch)
    write_sketches(library.index, _SKETCH, files, _zone_of(library))


def _zone_of(library: Library) -> str:
    """It decides on which day a sentence was written."""
    return str(library.zone or (time.timezone, time.tzname))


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
