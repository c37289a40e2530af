"""Reads a memory as statements: people's own sentences, each cut into clauses."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property

from memclaw.core.model import ASSISTANT, SUMMARY, Chunk, Moment, Span
from memclaw.core.patterns import fixed
from memclaw.core.records import NamedTuple
from memclaw.index.protocol import IndexReader
from memclaw.language import language_of
from memclaw.language.analyzer import Word, fold, is_everyday, terms_in, words_in
from memclaw.language.base import Phrase, Value
from memclaw.search.corrections import corrected_spans
from memclaw.search.sections import is_label
from memclaw.search.standing import original_chunks
from memclaw.store.logs import parse_turns
from memclaw.text.sentences import sentence_spans
from memclaw.text.voices import own_words, own_words_by_turn

# These bound what one query may read.
MAX_PASSAGES = 60
MAX_SENTENCE_CHARS = 600
_NAMED_WITHIN_CHARS = 1200

_LABEL = r"(?:\*\*)?(?i:{})(?:\*\*)?:(?:\*\*)?\s+"
_WITHIN_A_SENTENCE = fixed(r"(?<=[\w,] )[^\W\d_a-z]\w+")
_LINE = fixed(r"\S.*(?:\n(?=[a-z\d(]).*)*")
_GONE = "\0"


class Part:
    """A clause."""

    def __init__(self, phrase: Phrase, names: Collection[str]) -> None:
        self.text, self.mood, self._names = phrase.text, phrase.mood, names
        self.words = list(words_in(self.text))
        self.terms = {term for word in self.words for term in word.terms}

    @property
    def is_real(self) -> bool:
        return self.mood in ("statement", "request")

    @cached_property
    def values(self) -> list[Value]:
        found = list(language_of(self.text).statements.values_in(self.text))
        taken = set(terms_in(" ".join(value.text for value in found)))
        names = (word.term for word in self.words if self._is_name(word))
        return found + [Value("name", name) for name in names if name not in taken]

    def _is_name(self, word: Word) -> bool:
        if not word.term or is_everyday(word) or word.text[0].isdigit():
            return False
        if word.term in self._names:
            return True
        # A capital may only open the sentence. Then a verb follows a name, and no article.
        language, folded = language_of(self.text), fold(word.text)
        following = self.words[1] if len(self.words) > 1 and word is self.words[0] else None
        return (
            word.text[0].isupper()
            and folded not in language.smalltalk
            and not language.statements.is_inflected(folded)
            and not (following and following.text in ("a", "an", "the", "my", "that", "this"))
        )


class Statement:
    """A sentence. `start` and `end` are offsets into its file."""

    def __init__(self, turn: Turn, start: int, text: str) -> None:
        self.turn, self.start, self.end, self.text = turn, start, start + len(text), text
        self.chunk, self.passage = turn.chunk, turn.passage
        phrases = language_of(text).statements.phrases_of(text[:MAX_SENTENCE_CHARS])
        self.parts = [Part(phrase, turn.names) for phrase in phrases]
        self.real = [part for part in self.parts if part.is_real]
        self.terms = {term for part in self.real for term in part.terms}

    @property
    def speaker(self) -> str:
        return self.chunk.speakers[self.passage]

    @property
    def order(self) -> tuple[float, str, int]:
        return self.turn.moment.seconds, self.chunk.header.id, self.start

    @property
    def following(self) -> Statement | None:
        return next((one for one in self.turn.statements if one.start > self.start), None)

    @property
    def preceding(self) -> Statement | None:
        return next((one for one in reversed(self.turn.statements) if one.start < self.start), None)

    def follows(self, other: Statement) -> bool:
        if self.chunk.header.id == other.chunk.header.id:
            # A journal's entries may stand in any order.
            days = [one.chunk.header.moment.seconds for one in (self, other)]
            return (days[0], self.start) > (days[1], other.start)
        # A turn's time is in minutes, and a log's in seconds.
        mine, theirs = ((one.order[0], one.chunk.header.moment.seconds) for one in (self, other))
        return mine > theirs


class _File(NamedTuple):
    text: str
    # For a log: its text with a filler for all but people's own words, and when each turn began.
    own: str = ""
    times: Sequence[tuple[int, Moment]] = ()


class Turn:
    """A passage by a person, without what they pasted or quoted."""

    def __init__(self, chunk: Chunk, passage: int, file: _File, names: Collection[str]) -> None:
        self.chunk, self.passage, self.names, self._file = chunk, passage, names, file
        start, end, line_number = chunk.spans[passage]
        own = file.own[start:end] if file.own else own_words(file.text[start:end], _GONE)
        times = (when for line, when in reversed(file.times) if line <= line_number)
        self.moment = next(times, chunk.header.moment)
        label = re.match(_LABEL.format(re.escape(chunk.speakers[passage])), own)
        offset, self.statements = chunk.spans[passage].start, list[Statement]()
        for line in _LINE.finditer(own, label.end() if label else 0):
            for start, end in sentence_spans(line[0]):
                if (text := line[0][start:end]).strip(_GONE + " .") and text[0] != "#":
                    said = text.replace(_GONE, " ")
                    self.statements.append(Statement(self, offset + line.start() + start, said))
        self.terms = {term for one in self.statements for term in one.terms}

    def beside(self, step: int) -> set[str]:
        """The terms of the passage that many further on."""
        lines, at = self.chunk.body.split("\n"), self.passage + step
        return set(lines[at].split()) if 0 <= at < len(self.chunk.spans) else set()

    @property
    def text_before(self) -> str:
        start, end, _ = self.chunk.spans[self.passage - 1]
        return self._file.text[start:end] if self.passage else ""

    @cached_property
    def reply(self) -> set[str]:
        is_answered = self.chunk.speakers[self.passage + 1 : self.passage + 2] == [ASSISTANT]
        return self.beside(1) if is_answered else set()


def has_statements(chunk: Chunk) -> bool:
    """A generated episode only repeats its log."""
    return bool(chunk.spans) and not chunk.header.is_generated


class StatementReader:
    """Reads each file and each passage once for a query."""

    def __init__(self, reader: IndexReader) -> None:
        self._reader = reader
        self._files: dict[str, _File | None] = {}
        self._corrected: dict[str, list[Span]] = {}
        self._turns: dict[tuple[str, int, int], Turn] = {}
        # The terms that someone wrote with a capital in the middle of a sentence.
        self.names: set[str] = set()

    def holding(
        self, chunk: Chunk, is_wanted: Callable[[set[str]], object], *, and_beside: bool = False
    ) -> Iterator[Statement]:
        """Those of the passages whose terms are wanted, and perhaps of the turns beside them."""
        if chunk.header.set_aside or original_chunks(chunk, self._reader):
            return
        lines = chunk.body.split("\n")[: len(chunk.spans)]
        holding = {at for at, line in enumerate(lines) if is_wanted(set(line.split()))}
        near = {at + step for at in holding for step in ((-1, 0, 1, 2) if and_beside else (0,))}
        for at in sorted(near.intersection(range(len(lines)))):
            is_person = chunk.speakers[at] not in (ASSISTANT, SUMMARY)
            is_said = is_person and not (is_label(chunk, at, lines[at]) or chunk.is_property(at))
            if is_said and not self._is_corrected(chunk, at) and (turn := self._turn(chunk, at)):
                yield from turn.statements

    def _is_corrected(self, chunk: Chunk, at: int) -> bool:
        if (id := chunk.header.id) not in self._corrected:
            self._corrected[id] = corrected_spans(id, self._reader)
        return chunk.spans[at] in self._corrected[id]

    def _turn(self, chunk: Chunk, at: int) -> Turn | None:
        key = (chunk.header.id, chunk.number, at)
        if key not in self._turns and len(self._turns) < MAX_PASSAGES:
            if not (file := self._file(chunk)):
                return None
            text, (start, end, _) = file.text, chunk.spans[at]
            # Who types in lower case has their names spelt by the assistant.
            around = text[start : end + _NAMED_WITHIN_CHARS * text[start:end].islower()]
            self.names.update(terms_in(" ".join(_WITHIN_A_SENTENCE.findall(around))))
            self._turns[key] = Turn(chunk, at, file, self.names)
        return self._turns.get(key)

    def _file(self, chunk: Chunk) -> _File | None:
        if (id := chunk.header.id) not in self._files:
            text = self._reader.text(id)
            self._files[id] = None
            if text is not None and chunk.stands_in(text):
                self._files[id] = _read_log(text) if chunk.header.is_log else _File(text)
        return self._files[id]


def _read_log(log: str) -> _File:
    turns, lines = parse_turns(log), log.split("\n")
    for turn, own in zip(turns, own_words_by_turn(turns, _GONE), strict=True):
        own = own or re.sub(r".", _GONE, turn.text)
        for at, said in enumerate(own.split("\n"), turn.text_line - 1):
            if _GONE in said and at < len(lines):
                lines[at] = said.rjust(len(lines[at]))[: len(lines[at])]
    times = [(turn.line, Moment.of(turn.when)) for turn in turns if turn.when]
    return _File(log, "\n".join(lines) if turns else "", times)
