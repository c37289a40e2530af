"""Exact words with their speaker, place and date, taken from the files and checked against them."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Any, Final, Literal

from memclaw.core.errors import FileError
from memclaw.core.model import ASSISTANT, USER, Chunk, Fact, Passage, localize
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import View
from memclaw.language import language_of
from memclaw.language.analyzer import terms_line
from memclaw.library.library import Library
from memclaw.search.history import Said
from memclaw.search.quotes import placed
from memclaw.search.request import Request
from memclaw.search.results import SECTION_JOINT, Quote, Result, Retrieval, Task
from memclaw.store.frontmatter import read_frontmatter
from memclaw.store.layout import find_log
from memclaw.store.logs import parse_turns
from memclaw.store.notes import parse_source
from memclaw.store.tasks import tasks_of
from memclaw.store.timestamps import parse_timestamp
from memclaw.text.markdown import code_spans
from memclaw.text.outline import with_columns
from memclaw.text.passages import split_passages
from memclaw.text.sentences import prose_of, sentences_of
from memclaw.text.voices import (
    IMAGINED,
    PASTED,
    ROLE_PLAY,
    SCRIPT,
    main_voice,
    spans_by_turn,
    spans_from_quote,
)

CitationKind = Literal["quote", "reply", "fact"]
QUOTE: Final = "quote"
REPLY: Final = "reply"
FACT: Final = "fact"
# A quote takes in further paragraphs until it is this long.
ENOUGH_CHARS = 700
MAX_OUTCOME_PASSAGES = 2
_VOICES = {PASTED: "pasted", ROLE_PLAY: "in a role-play", SCRIPT: "a script", IMAGINED: "supposed"}

_LIST_ITEM = re.compile(r"(?m)^[ \t]*(?:[-*+•]|\d{1,3}[.)]) ")
_HEADING = re.compile(r"#{1,6} |\*\*.*\*\*:?$|.*\n[=-]{3,}$", re.MULTILINE)
_TABLE_RULE = re.compile(r"(?m)^[-: ]++\|[-:| ]++$")
_WRAP = re.compile(r"\n(?=[a-z\d(])(?!\d+[.)] )")


class Citation(NamedTuple):
    """`text` stands verbatim within `lines`, which count from 1 and include both ends."""

    kind: CitationKind
    path: str
    lines: tuple[int, int]
    text: str
    speaker: str
    when: datetime
    # The memory that it belongs to; for words from a log, that may be an episode.
    id: str
    # For a fact, its entity and field.
    about: str = ""
    entity: str = ""
    # Start, end and voice of what is not the user's own, counted from the start of `text`.
    foreign: tuple[tuple[int, int, str], ...] = ()
    # The headings and list items that it stands under, and the names of a row's columns.
    context: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()

    @property
    def place(self) -> str:
        first, last = self.lines
        return f"{self.path}:{first}" + (f"-{last}" if last != first else "")

    @property
    def label(self) -> str:
        voice = main_voice(self.foreign, len(self.text))
        who = f"fact about {self.entity}" if self.entity else _VOICES.get(voice, self.speaker)
        section = f"under {SECTION_JOINT.join(self.context)}" if self.context else ""
        return ", ".join(filter(None, (who, section, f"{self.when:%Y-%m-%d}")))

    @property
    def is_block(self) -> bool:
        """Whether its line ends matter, as in a list, a table, code or several paragraphs."""
        text = self.text
        has_layout = "\n\n" in text or _LIST_ITEM.search(text) or prose_of(text) != text
        return "\n" in text and bool(has_layout or _TABLE_RULE.search(text))

    @property
    def shown(self) -> str:
        text = with_columns(self.text, self.columns)
        return text if self.is_block else " ".join(text.split())

    def sentence_spans(self) -> list[tuple[int, int]]:
        unwrapped, spans, end = _WRAP.sub(" ", self.text), [], 0
        for sentence in sentences_of(unwrapped):
            if (start := unwrapped.find(sentence, end)) >= 0:
                spans.append((start, end := start + len(sentence)))
        return spans

    def sentences(self) -> list[Citation]:
        return [self.narrowed(*span) for span in self.sentence_spans()]

    def narrowed(self, start: int, end: int) -> Citation:
        first = self.lines[0] + self.text.count("\n", 0, start)
        lines = (first, first + self.text.count("\n", start, end))
        foreign = tuple((a - start, b - start, voice) for a, b, voice in self.foreign)
        columns = self.columns if end - start == len(self.text) else ()
        text = self.text[start:end]
        return self._replace(lines=lines, text=text, foreign=foreign, columns=columns)

    def overlaps(self, other: Citation) -> bool:
        is_near = self.lines[0] <= other.lines[1] and other.lines[0] <= self.lines[1]
        return self.path == other.path and is_near

    def holding(self, words: str) -> Citation | None:
        """The part that says `words`. Only the white space may differ."""
        found = re.search(rf"(?<!\w){_spaced_freely(words)}(?!\w)", self.text)
        if not found and not words.isascii():  # some scripts have no word boundaries
            found = re.search(_spaced_freely(words), self.text)
        return self.narrowed(*found.span()) if found and found[0] else None

    def to_dict(self) -> dict[str, Any]:
        fields = self._asdict() | {"lines": list(self.lines), "speaker": self.speaker or None}
        fields |= {"context": list(self.context), "columns": list(self.columns)}
        when = fields.pop("when")
        del fields["entity"], fields["foreign"]
        return fields | {"date": f"{when:%Y-%m-%d}", "about": self.about or None}


def is_request(cited: Citation) -> bool:
    """It only asks for something, so what came of it says more."""
    sentences = sentences_of(cited.text.removeprefix(f"{cited.speaker}: "))
    return bool(sentences) and all(map(language_of(cited.text).work.asks, sentences))


def _spaced_freely(words: str) -> str:
    return r"\s+".join(map(re.escape, words.split()))


class Citer:
    """Reads each file once for a question; only `still_stands` reads it again."""

    def __init__(self, library: Library, view: View, request: Request) -> None:
        self._library, self._view, self._zone = library, view, request.zone
        self._text, self._spans = cache(self._read), cache(self._read_spans)
        self._turns = cache(lambda path: parse_turns(self._text(path)))
        self._voices = cache(lambda path: spans_by_turn(self._turns(path)))
        self._tasks = cache(lambda path: tasks_of(self._turns(path)))

    def of_result(self, result: Result) -> list[Citation]:
        """Its quote, and the reply if that is a question or an order."""
        quotes: dict[CitationKind, Quote | None] = {QUOTE: result.quote, REPLY: result.reply}
        cited = (
            self._cite(kind, q, result.timestamp, result.id) for kind, q in quotes.items() if q
        )
        statement = list(map(self._continued, cited))
        if result.task:
            return statement + self._behind(result.task, statement)
        return statement + self._reply_to(statement[0]) if len(statement) == 1 else statement

    def of_said(self, said: Said, retrieval: Retrieval) -> Citation:
        text, span = self._text(said.path), said.chunk.spans[said.passage]
        line = span.line + text.count("\n", span.start, said.start)
        lines = (line, line + text.count("\n", said.start, said.end))
        words = text[said.start : said.end].rstrip()
        quote = Quote(said.path, lines, words, said.chunk.speakers[said.passage])
        quote = placed(quote, said.chunk, range(said.passage, said.passage + 1), text)
        id = next((r.id for r in retrieval.results if r.quote.path == said.path), said.path)
        return self._cite(QUOTE, quote, said.chunk.header.moment.in_zone(self._zone), id)

    def _behind(self, task: Task, statement: list[Citation]) -> list[Citation]:
        """The further passages that the sentences of a task's outcome stand in."""
        logged = (one for one in self._tasks(statement[0].path) if task.line <= one.last_line)
        if not (own := next(logged, None)):
            return []
        told = f" {terms_line(task.outcome)} "

        def is_told(sentence: str) -> bool:
            return " " in (terms := terms_line(sentence)) and f" {terms} " in told

        return [
            passage._replace(kind=REPLY)
            for passage in self.passages_of(statement[0])
            if own.closes_at(passage.lines[0])
            and not any(passage.text in cited.text for cited in statement)
            and any(map(is_told, sentences_of(passage.text)))
        ][:MAX_OUTCOME_PASSAGES]

    def _reply_to(self, cited: Citation) -> list[Citation]:
        """An order such as "fix the importer" is answered by what the assistant said next."""
        if cited.speaker != USER or not is_request(cited):
            return []
        later = (p for p in self.passages_of(cited) if p.lines[0] > cited.lines[1])
        reply = next(later, cited)
        return [self._continued(reply._replace(kind=REPLY))] if reply.speaker == ASSISTANT else []

    def passages_of(self, citation: Citation) -> Iterator[Citation]:
        """All the passages of the file that it stands in."""
        path, text, line, offset = citation.path, self._text(citation.path), 1, 0
        chunks = [] if path.startswith("logs/") else self._chunks(path)
        if any(chunk.outline for chunk in chunks) and chunks[-1].stands_in(text):
            yield from (one for chunk in chunks for one in self._outlined(chunk, citation.id))
            return
        for start, end, speaker, *_ in self._spans(path):
            line, offset = line + text.count("\n", offset, start), start
            lines = (line, line + text.count("\n", start, end))
            quote = Quote(path, lines, text[start:end], speaker)
            yield self._cite(QUOTE, quote, citation.when, citation.id)

    def _outlined(self, chunk: Chunk, id: str) -> Iterator[Citation]:
        """The passages of a note in sections, each with its context and its own date."""
        text, when = self._text(chunk.header.id), chunk.header.moment.in_zone(self._zone)
        for at, (start, end, line) in enumerate(chunk.spans):
            if not chunk.is_heading(at):
                lines = (line, line + text.count("\n", start, end))
                quote = Quote(chunk.header.id, lines, text[start:end], chunk.speakers[at])
                yield self._cite(QUOTE, placed(quote, chunk, range(at, at + 1), text), when, id)

    def of_fact(self, fact: Fact) -> list[Citation]:
        """Its line, and the words that it was learnt from if they are in view."""
        lines = self._text(fact.path).split("\n")
        chunks = self._chunks(fact.path)
        if not chunks or fact.line > len(lines):
            return []
        stamp = parse_timestamp(fact.since or "")
        when = localize(
            stamp.when if stamp else chunks[0].header.moment.in_zone(self._zone), self._zone
        )
        text = lines[fact.line - 1].partition("<!--")[0].strip().removeprefix("- ")
        about = " ".join(filter(None, (fact.entity, fact.field)))
        place = (fact.line, fact.line)
        cited = Citation(FACT, fact.path, place, text, "", when, fact.path, about, fact.entity)
        holders = (p.holding(fact.quote or "") for p in self._passages_at(fact.source, cited))
        return [cited, *filter(None, holders)][:2]

    def end_of(self, fact: Fact) -> Citation | None:
        """The words that ended a fact, or else its own line, dated with its end."""
        if not (own := self.of_fact(fact)):
            return None
        stamp = parse_timestamp(fact.until or "")
        ended = own[0]._replace(when=localize(stamp.when, self._zone)) if stamp else own[0]
        return next(iter(self._passages_at(fact.ended_by, ended)), ended)

    def versions_of(self, fact: Fact) -> list[Fact]:
        """The other values that its file has for the same entity and field."""
        key = (fact.entity.casefold(), fact.field.casefold())
        return [
            other
            for chunk in self._chunks(fact.path)
            for other in chunk.facts
            if (other.entity.casefold(), other.field.casefold()) == key and other != fact
        ]

    def opening_of(self, id: str) -> Citation | None:
        if not (chunks := self._chunks(id)):
            return None
        when = chunks[0].header.moment.in_zone(self._zone)
        passages = self.passages_of(Citation(QUOTE, id, (1, 1), "", "", when, id))
        return next((passage for passage in passages if not passage.text.startswith("#")), None)

    def still_stands(self, citation: Citation) -> bool:
        first, last = citation.lines
        lines = self._read(citation.path).split("\n")[first - 1 : last]
        return citation.text in "\n".join(lines)

    def _continued(self, cited: Citation) -> Citation:
        """A reply goes on to the end of its turn, and "To deploy, run:" to what it announces."""
        is_reply = cited.kind == REPLY
        announces = cited.text.rstrip("*").endswith(
            (":", "：") if cited.speaker else (":", "：", "?")
        )
        if not (is_reply or announces):
            return cited
        text = self._text(cited.path)
        line_start = sum(len(line) + 1 for line in text.split("\n")[: cited.lines[0] - 1])
        if (start := text.find(cited.text, line_start)) < 0:
            return cited
        own_end = end = start + len(cited.text)
        spans = [span for span in self._spans(cited.path) if span.end > start]
        code = code_spans(text)
        for span in (span for span in spans if span.end > own_end):
            # Between passages stands the next turn's heading, or the empty lines of private text.
            gap = text[end : span.start]
            is_apart = span.speaker != spans[0].speaker or gap.strip() or gap.count("\n") > 3
            is_section = not cited.speaker and _HEADING.match(text, span.start)
            is_open = _LIST_ITEM.match(text, span.start) or any(a < end < b for a, b in code)
            belongs = is_reply or is_open or end == own_end
            if is_apart or is_section or end - start > ENOUGH_CHARS or not belongs:
                break
            end = span.end
        words = text[start:end].rstrip()
        lines = (cited.lines[0], cited.lines[0] + words.count("\n"))
        return cited._replace(text=words, lines=lines)

    def _read_spans(self, path: str) -> tuple[Passage, ...]:
        text = self._text(path)
        return split_passages(text, read_frontmatter(text, path).body_start)

    def _passages_at(self, link: str | None, cited: Citation) -> list[Citation]:
        """Those at a link such as NAME_raw.md#L12, if that log is in view."""
        source = parse_source(link or "")
        log = source and find_log(self._library.root, source.log_name)
        if not (source and log and self._chunks(log)):
            return []
        return [
            passage
            for passage in self.passages_of(cited._replace(path=log, id=log))
            if any(map(source.covers, range(passage.lines[0], passage.lines[1] + 1)))
        ]

    def _cite(self, kind: CitationKind, quote: Quote, when: datetime, id: str) -> Citation:
        turns, speaker = self._turns(quote.path), quote.speaker
        if at := bisect_right(turns, quote.lines[0], key=lambda turn: turn.line):
            turn = turns[at - 1]
            speaker, when = turn.role, localize(turn.when, self._zone) if turn.when else when
        elif speaker and (label := re.match(rf"(?i)\W*({re.escape(speaker)})\W*:", quote.text)):
            speaker = label[1]
        cited = Citation(kind, quote.path, quote.lines, quote.text, speaker, when, id)
        cited = cited._replace(context=quote.context, columns=quote.columns)
        if not at or speaker != USER:
            return cited
        spans = self._voices(quote.path)[at - 1]
        foreign = spans_from_quote(turns[at - 1], spans, quote.lines[0], quote.text)
        return cited._replace(foreign=tuple(foreign))

    def _chunks(self, id: str) -> list[Chunk]:
        return self._library.index.read(self._view, lambda reader: reader.chunks_of([id]))

    def _read(self, id: str) -> str:
        try:
            return self._library.scanner.read(id)
        except FileError:
            return ""
