"""Which lines of a text are about a subject."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Set
from itertools import groupby, takewhile

from memclaw.core.errors import InvalidValueError
from memclaw.core.model import ASSISTANT, SUMMARY, USER
from memclaw.core.records import NamedTuple
from memclaw.language.analyzer import terms_in, words_in
from memclaw.language.inflection import inflected_in
from memclaw.store.fact_keys import digest
from memclaw.store.facts import FactLine
from memclaw.text.markdown import code_lines
from memclaw.text.passages import TURN_COMMENT, TURN_HEADING
from memclaw.text.roles import speaker_of

MAX_QUERY_CHARS = 2000

# A line as long as this that ends no sentence was wrapped by an editor.
_WRAPPED_CHARS = 60
_ITEM = re.compile(r"\s*(?:[-*+•>] |\d{1,3}[.)] |\||\w{2,20}: )")
_HEADING = re.compile(r"(#{1,6}) ")
# Depths: a turn, then headings from 1 to 6, then prose, then items by their indent.
_TURN, _PROSE, _ITEMS = 0, 7, 8


class Block(NamedTuple):
    """A line, or the lines of a wrapped sentence."""

    first: int
    last: int
    depth: int
    text: str
    terms: frozenset[str]

    @property
    def numbers(self) -> range:
        return range(self.first, self.last + 1)

    @property
    def is_parent(self) -> bool:
        return self.depth != _PROSE or self.text.rstrip("* ").endswith(":")


class Subject(NamedTuple):
    """A text is about it when it has each of its words, in any inflection."""

    # By term, as typed.
    words: dict[str, str]

    @classmethod
    def of(cls, query: str) -> Subject:
        if len(query) > MAX_QUERY_CHARS:
            raise InvalidValueError(f"Name the subject in at most {MAX_QUERY_CHARS:,} characters.")
        words = {word.term: word.text for word in words_in(query) if word.term}
        if not words:
            raise InvalidValueError(f"{query!r} names no subject. Give a name or a telling word.")
        return cls(words)

    @property
    def digest(self) -> str:
        return digest(*sorted(self.words))

    def is_in(self, text: str) -> bool:
        return self.words.keys() <= self._with_inflected(frozenset(terms_in(text)), text)

    def _with_inflected(self, terms: frozenset[str], text: str, around: str = "") -> frozenset[str]:
        return terms | inflected_in(text, terms, self.words, around)

    def is_all_of(self, title: str) -> bool:
        """Whether it is what a heading or a name is about, and not one thing among several."""
        terms = {word.term for word in words_in(title) if any(map(str.isalpha, word.term))}
        return self.is_in(title) and len(terms - self.words.keys()) <= 1

    def lines_in(self, text: str, first_line: int = 1, title: str = "") -> set[int]:
        """The words of a line count together with those of the title, headings and items above."""
        top = Block(0, 0, -1, title, frozenset(terms_in(title)))
        top, *blocks = (
            block._replace(terms=self._with_inflected(block.terms, block.text, text))
            for block in (top, *blocks_of(text, first_line))
        )
        hits, above, wanted = [], [top], self.words.keys()
        for at, block in enumerate(blocks):
            above = [parent for parent in above if parent.depth < block.depth]
            inherited = (parent.terms for parent in above)
            if not wanted.isdisjoint(block.terms) and wanted <= block.terms.union(*inherited):
                hits.append(at)
            above += [block] if block.is_parent else []
        taken = {*hits, *self._spread_over_lines(blocks, set(hits))}
        for at in hits:
            parent = blocks[at]
            below = _below(blocks, at)
            is_section = parent.depth < _PROSE
            if not is_section or self.is_all_of(parent.text) or taken.isdisjoint(below):
                taken.update(below)
        return {number for at in taken for number in blocks[at].numbers}

    def _spread_over_lines(self, blocks: list[Block], hits: Set[int]) -> Iterator[int]:
        """In a paragraph that has all the words but in no one line, the lines that have some."""
        for paragraph in _paragraphs(blocks):
            terms = frozenset().union(*(blocks[at].terms for at in paragraph))
            if hits.isdisjoint(paragraph) and self.words.keys() <= terms:
                yield from (at for at in paragraph if self.words.keys() & blocks[at].terms)


def blocks_of(text: str, first_line: int = 1) -> Iterator[Block]:
    lines, code = text.split("\n"), code_lines(text)
    first, depth, said = 0, 0, list[str]()

    def block() -> Block:
        joined = " ".join(said)
        return Block(first, first + len(said) - 1, depth, joined, frozenset(terms_in(joined)))

    for number, line in enumerate(lines[first_line - 1 :], first_line):
        if not line.strip():
            continue
        own_depth = _depth(line, number in code)
        may_go_on = own_depth >= _PROSE and number not in code and not _ITEM.match(line)
        if not (first + len(said) == number and may_go_on and _was_wrapped(lines[number - 2])):
            yield from [block()] if said else ()
            first, depth, said = number, own_depth, []
        said.append(_said_in(line))
    yield from [block()] if said else ()


def _depth(line: str, is_code: bool) -> int:
    if line.startswith(TURN_COMMENT) or TURN_HEADING.match(line):
        return _TURN
    if not is_code and (heading := _HEADING.match(line)):
        return len(heading[1])
    indent = len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
    is_item = (
        is_code or indent or ((_ITEM.match(line) and not line[0].isalnum()) or line[0].isdigit())
    )
    return _ITEMS + indent if is_item else _PROSE


def _said_in(line: str) -> str:
    """Without memclaw's own marks, which are about nothing."""
    if heading := TURN_HEADING.match(line):
        return "" if speaker_of(heading[1]) in (USER, ASSISTANT, SUMMARY) else heading[1]
    if line.startswith(TURN_COMMENT):
        return " ".join(re.findall(r"; (?:tools|edited|branch): ([^;]*)", line))
    if line.endswith("-->") and (fact := FactLine.parse(line)).notes:
        return f"{fact.text}{fact.remark} {fact.notes.get('quote', '')}"
    return line


def _was_wrapped(line: str) -> bool:
    ends = line.rstrip("*_\"'”’)] ").endswith((*".!?:;。！？|", "-->"))
    return len(line) >= _WRAPPED_CHARS and not ends and not line.startswith("#")


def _below(blocks: list[Block], at: int) -> list[int]:
    parent = blocks[at]
    following = range(at + 1, len(blocks)) if parent.is_parent else ()
    return list(takewhile(lambda n: blocks[n].depth > parent.depth, following))


def _paragraphs(blocks: list[Block]) -> Iterable[list[int]]:
    starts, start = [], 0
    for at, block in enumerate(blocks):
        before = blocks[at - 1]
        goes_on = before.last + 1 == block.first and before.depth == block.depth == _PROSE
        starts.append(start := start if goes_on else at)
    return (list(group) for _, group in groupby(range(len(blocks)), starts.__getitem__))
