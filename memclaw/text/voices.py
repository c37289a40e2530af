"""Whose words a message holds: the user's own, pasted ones, a character's or a script's.

Whatever learns a rule, a fact or a current value reads `own_words` of one message, or better
`own_words_by_turn` of a whole log, which also knows of games and scripted runs.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Protocol

from memclaw.core.model import ASSISTANT, SUMMARY
from memclaw.core.patterns import fixed
from memclaw.core.records import NamedTuple
from memclaw.language import language_of
from memclaw.text.markdown import code_spans
from memclaw.text.private import blank_private
from memclaw.text.roles import ROLE_PLAY as ROLE_PLAY
from memclaw.text.roles import SCRIPT as SCRIPT
from memclaw.text.secrets import REDACTED
from memclaw.text.sentences import prose_of, split_sentences

if TYPE_CHECKING:
    from memclaw.language.base import Voices

OWN, PASTED, CODE, IMAGINED = "", "pasted", "code", "imagined"

# Nobody types more. What follows counts as pasted, unread.
MAX_READ_CHARS = 50_000
MAX_SENTENCE_CHARS = 300
# A game that nobody ended is over after this pause.
MAX_GAME_PAUSE = timedelta(hours=6)
# How much of a line or paragraph is read for a cue.
_CUE_CHARS = 300
_GONE = "\0"
_PASTE = "pasted_content"
_STOP = fixed(r"[.!?](?=\s)|(?=\n\n)")

# What a terminal or a program printed has columns, frames, or more signs than words.
_PRINTED = (
    r"^(?: {4}|\t)|\S {3,}\S|[│─⎿❯]|^\s*(?:\$ |=== |--- |\+\+\+ |@@|at \S+ \()|[{};]\s*$|\w:\d+:"
)
_TAG = r"<(/?)([a-zA-Z][\w-]{0,40})( [^<>]{0,200})?>"
_QUOTATION = (
    r'"""(?s:.){0,5000}?"""|"[^"]{0,2000}"|“[^“”]{0,2000}”|«[^«»]{0,2000}»|„[^„“]{0,2000}“'
    + (r"|(?<!\w)['‘](?:[^'‘’]|(?<=\w)['’](?=\w)){9,600}['’](?!\w)")
)
_TIME = r"\d{1,2}:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?"
_CHAT_LINE = (
    rf"(?P<time>\[?(?:[\d/.-]{{6,10}},? )?{_TIME}\]? (?:- )?)?"
    rf"(?P<name>[^\W\d][\w.-]{{0,20}}(?: [A-Z][\w.-]{{0,20}})?)(?P<late> [(\[]{_TIME}[)\]])?: "
)


class Span(NamedTuple):
    start: int
    end: int
    voice: str


class Spoken(Protocol):
    """A turn of a log. `voice` is ROLE_PLAY or SCRIPT if the log marks it so."""

    @property
    def role(self) -> str: ...
    @property
    def text(self) -> str: ...
    @property
    def when(self) -> datetime | None: ...
    @property
    def voice(self) -> str: ...
    @property
    def text_line(self) -> int: ...


def own_words(text: str, fill: str = " ") -> str:
    """One message with `fill` for each character that is not the user's own or is private.

    Offsets and line ends stay. Pass a `fill` such as "\\0" to see that a sentence lost a part.
    """
    return _blanked(blank_private(text, fill), foreign_spans(text), fill)


def own_words_by_turn(turns: Iterable[Spoken], fill: str = " ") -> list[str]:
    """`own_words` for each of `parse_turns(log)`, in order, to be zipped with the turns.

    It is empty for the assistant's turns and summaries, in a scripted run and during a game.
    """
    words = []
    for turn, spans in _read_turns(turns):
        has_none = turn.role in (ASSISTANT, SUMMARY) or any(
            span == (0, len(turn.text), voice) for span in spans for voice in (ROLE_PLAY, SCRIPT)
        )
        words.append("" if has_none else _blanked(blank_private(turn.text, fill), spans, fill))
    return words


def spans_by_turn(turns: Iterable[Spoken]) -> list[list[Span]]:
    """`foreign_spans` for each turn of a log, with games and scripts. The assistant has none."""
    return [spans for _, spans in _read_turns(turns)]


def voice_of_quote(turns: Sequence[Spoken], line: int, quote: str) -> str:
    """Whose most of a quote is that begins at a line of a log."""
    said = [turn for turn in turns if turn.text_line <= line]
    spans = spans_from_quote(said[-1], spans_by_turn(said)[-1], line, quote) if said else ()
    return main_voice(spans, len(quote))


def spans_from_quote(turn: Spoken, spans: Iterable[Span], line: int, quote: str) -> list[Span]:
    """A turn's spans, counted from the start of a quote that begins at a line of its log."""
    above = turn.text.split("\n")[: max(0, line - turn.text_line)]
    at = turn.text.find(quote, sum(len(one) + 1 for one in above))
    return [Span(start - at, end - at, voice) for start, end, voice in spans if at >= 0]


def main_voice(spans: Sequence[tuple[int, int, str]], length: int) -> str:
    """Whose most of the first `length` characters are. Code counts as the user's."""
    for voice in (SCRIPT, ROLE_PLAY, PASTED, IMAGINED):
        runs = (range(max(0, a), min(b, length)) for a, b, whose in spans if whose == voice)
        if 2 * len(set().union(*runs)) > length:
            return voice
    return OWN


def voice_after(turns: Iterable[Spoken], when: datetime | None) -> str:
    """ROLE_PLAY if a game still goes on at `when`. Capture logs a user's turn with
    `voice=turn.voice or voice_after(earlier, when)`, so that a log without the game's start
    knows of it, and then reads `own_words_by_turn([logged])[0]`."""
    game = _Game()
    for turn in turns:
        game.spans_in(turn)
    return ROLE_PLAY if game.goes_on_at(when) else OWN


def sentences_in(own: str) -> Iterator[tuple[int, str]]:
    """The whole sentences of own words that were filled with "\\0", each with its line from 0.
    One that the next takes back as a joke is left out."""
    discourse = language_of(own).discourse
    for number, line in enumerate(own.split("\n")):
        # A gap after a full stop takes nothing from the sentences around it.
        line = fixed(r"(?<=[.!?] )\0++(?= [A-Z]|$)|^\0++(?= [A-Z])").sub("\n", line)
        wholes = (whole for piece in line.split("\n") for whole in split_sentences(piece))
        parts = [part for whole in wholes for part in fixed(r"(?<=;) +").split(whole)]
        for part, following in pairwise([*parts, ""]):
            is_whole = _GONE not in part and REDACTED not in part
            is_meant = is_whole and not discourse.takes_back_as_joke(following)
            if is_meant and len(part) <= MAX_SENTENCE_CHARS:
                yield number, part


def typed_part(prompt: str) -> str:
    """Without code, logs and other output, but with pasted prose, which tells of the subject."""
    lines = prose_of(prompt).split("\n")
    return "\n".join(line for line in lines if not fixed(_PRINTED).search(line)).strip()


def foreign_spans(text: str) -> list[Span]:
    """What is not the user's own in one message, by start. Spans may overlap."""
    spans = [Span(MAX_READ_CHARS, len(text), PASTED)] if len(text) > MAX_READ_CHARS else []
    text = blank_private(text, _GONE)[:MAX_READ_CHARS]
    voices = language_of(text).voices
    # Each step reads only what the earlier ones left.
    for find in (_code, _elements, _letters, _quotations, _marked_lines, _relayed, _made_up):
        found = list(find(text, voices))
        text = _blanked(text, found, _GONE)
        spans += found
    return sorted(spans)


def _blanked(text: str, spans: Iterable[Span], fill: str) -> str:
    pieces, at = [], 0
    for start, end, _ in sorted(spans):
        if end > at:
            lines = text[max(start, at) : end].split("\n")
            pieces += [text[at:start], "\n".join(fill * len(line) for line in lines)]
            at = end
    return "".join(pieces) + text[at:]


def _lines(text: str) -> list[tuple[int, str]]:
    lines = text.split("\n")
    return list(zip(accumulate((len(line) + 1 for line in lines), initial=0), lines, strict=False))


def _code(text: str, _: Voices) -> Iterator[Span]:
    return (Span(start, end, CODE) for start, end in code_spans(text))


def _elements(text: str, _: Voices) -> Iterator[Span]:
    """A tag that is never closed hides the rest only if it opens a line, unlike `List<Item>`."""
    if "<" not in text:
        return
    for comment in fixed(r"(?s)<!--.*?(?:-->|\Z)").finditer(text):
        yield Span(*comment.span(), PASTED)
    opened: dict[str, int] = {}
    tags, paste = list(fixed(_TAG).finditer(text)), ""
    closing_tags = {tag[0] for tag in tags if tag[1]}
    for tag in tags:
        # A paste ends only at the tag with its own id, whatever tags it holds.
        name = tag[2] + (tag[3] or "") * (tag[2] == _PASTE)
        if not tag[1]:
            paste = name if tag[2] == _PASTE else paste
            opened.setdefault(name, tag.start())
        elif name in opened:
            yield Span(opened.pop(name), tag.end(), PASTED)
        elif name == _PASTE and paste in opened and f"</{paste}>" not in closing_tags:
            yield Span(opened.pop(paste), tag.end(), PASTED)
    for name, start in opened.items():
        if text[start - 1 : start] in "\n" or name.startswith(_PASTE):
            yield Span(start, len(text), PASTED)


def _quotations(text: str, voices: Voices) -> Iterator[Span]:
    """A name or a term in quotation marks is part of the user's sentence."""
    for found in fixed(_QUOTATION).finditer(text):
        inner = found[0][1:-1]
        words = len(inner.split())
        is_clause = words > 2 and (voices.speaks(inner) or inner.endswith((".", "!", "?")))
        if words > 4 or is_clause or "\n" in inner:
            yield Span(*found.span(), PASTED)


def _marked_lines(text: str, _: Voices) -> Iterator[Span]:
    """Block quotes, printed output and the lines of a copied chat."""
    lines, chat = _lines(text), []
    for start, line in lines:
        end = start + len(line)
        if fixed(r" {0,3}>").match(line):
            yield Span(start, end, PASTED)
        elif fixed(r"\s*(?:[-*+•]|\d{1,3}[.)]) ").match(line):
            continue
        elif fixed(r" {0,3}[$|]| {4}|\t").match(line) or (
            len(lines) > 1 and fixed(rf"^ {{0,3}}#|{_PRINTED}").search(line.rstrip(";"))
        ):
            yield Span(start, end, CODE)
        elif len(lines) > 1 and ": " in line and (said := fixed(_CHAT_LINE).match(line)):
            chat.append((Span(start, end, PASTED), said["name"], said["time"] or said["late"]))
    names = [name for _, name, _ in chat]
    takes_turns = any(a == c != b for a, b, c in zip(names, names[1:], names[2:], strict=False))
    yield from (span for span, _, time in chat if takes_turns or (time and len(chat) > 1))


def _letters(text: str, voices: Voices) -> Iterator[Span]:
    """From a mail's head or a greeting to the signature. A user may also greet their agent."""
    lines, at = _lines(text), 0
    if (start := voices.start_of_letter(lines[0][1])) is not None:
        yield Span(start, _end_of_paste(text, start, voices), PASTED)
    if len(lines) < 2:
        return
    first = next((n for n, (_, line) in enumerate(lines) if line.strip()), 0)
    fields = [voices.is_mail_field(line.partition(":")[0].strip("* ")) for _, line in lines]
    fields = [is_field and ":" in line for is_field, (_, line) in zip(fields, lines, strict=True)]
    ends = _signature_ends(lines, voices)
    while at < len(lines):
        start, line = lines[at]
        is_mail = fields[at : at + 2] == [True, True] or voices.opens_mail(line[:_CUE_CHARS])
        whom = None if is_mail else voices.addressee(line[:_CUE_CHARS])
        signed = ends[at]
        if whom is not None:
            stands_alone = len(line.split()) <= len(whom.split()) + 2
            is_followed = signed is not None and bool(text[signed:].strip())
            if at == first:
                is_mail = is_followed or (bool(whom) and (stands_alone or signed is not None))
            else:
                is_mail = signed is not None or stands_alone or not lines[at - 1][1].strip()
        at += 1
        if is_mail:
            is_quoted = text[start + len(line) :].lstrip().startswith(">")
            end = start + len(line) if is_quoted else signed or _end_of_paste(text, start, voices)
            if not voices.hands_over_own_text(text[max(0, start - _CUE_CHARS) : start]):
                yield Span(start, end, PASTED)
            while at < len(lines) and lines[at][0] < end:
                at += 1


def _signature_ends(lines: list[tuple[int, str]], voices: Voices) -> list[int | None]:
    """For each line, the end of the next signature, with its short lines and postscripts."""
    ends: list[int | None] = [None] * (len(lines) + 1)
    for at in reversed(range(len(lines))):
        ends[at] = ends[at + 1]
        if (name := voices.signature(lines[at][1])) is None:
            continue
        last = at
        for number, (_, line) in enumerate(lines[at + 1 : at + 9], at + 1):
            is_next = number == last + 1 or (last == at and not name)
            is_short = 0 < len(line.split()) <= 6 and not line.rstrip().endswith(("?", "."))
            if (is_next and is_short) or fixed(r"P\.? ?S\b").match(line):
                last = number
            elif line.strip():
                break
        if name or last > at:
            ends[at] = lines[last][0] + len(lines[last][1])
    return ends


def _end_of_paste(text: str, start: int, voices: Voices, gaps: str = r"\n(?=\S)") -> int:
    """Nothing marks it, so it runs until the user plainly turns to their agent again."""
    for gap in re.compile(gaps).finditer(text, start):
        if voices.returns_to_agent(text[gap.end() : gap.end() + _CUE_CHARS].partition("\n")[0]):
            return gap.start()
    return len(text)


def _relayed(text: str, voices: Voices) -> Iterator[Span]:
    """What follows "she wrote:" or "summarise this", and what stands before "the above"."""
    done = 0
    for mark in fixed(r":(?=\s)| [-–—](?= )|(?<=[^\s:\0])[ \t]*+(?=\n)").finditer(text):
        if mark.start() < done:
            continue
        line = text[max(done, mark.start() - _CUE_CHARS) : mark.start()].rpartition("\n")[2]
        if mark[0] == ":":
            is_relay = voices.relays(fixed(r"[.!?] |: ").split(line)[-1])
            is_relay = is_relay or voices.points_at_text_below(line)
        elif mark[0].strip():
            is_relay = voices.is_treatment(line)
        else:
            is_relay = voices.points_at_text_below(line)
        if not is_relay or voices.hands_over_own_text(line):
            continue
        start = len(text) - len(text[mark.end() :].lstrip())
        # A paste that has its own marks ends with them.
        if not text.startswith(_GONE, start):
            done = _end_of_paste(text, start, voices)
            if voices.quotes_agent(line) and (stop := _STOP.search(text, start, done)):
                done = stop.end()
            yield Span(start, done, PASTED)
    before, _, last = text.rstrip().rpartition("\n\n")
    is_unmarked = not done and _GONE not in before and len(last) <= _CUE_CHARS
    is_paste = before and is_unmarked and voices.points_at_text_above(last)
    if is_paste and not voices.hands_over_own_text(last):
        yield Span(0, len(before), PASTED)


def _made_up(text: str, voices: Voices) -> Iterator[Span]:
    """A brief that casts the agent and has no speaker, a game, or a hypothesis."""
    if voices.casts_agent(text[:_CUE_CHARS]) and not voices.speaks_of_self(text):
        yield Span(0, len(text), IMAGINED)
    if (start := voices.start_of_game(text)) is not None:
        yield Span(start + (text[start] in ".!?"), len(text), ROLE_PLAY)
    if (start := voices.start_of_hypothesis(text)) is not None:
        yield Span(start, _end_of_paste(text, start, voices, r"(?<=[.!?]) |\n(?=\S)"), IMAGINED)


class _Game:
    """Follows a person's turns into a game and out of it."""

    def __init__(self) -> None:
        self._is_on = False
        self._last: datetime | None = None

    def goes_on_at(self, when: datetime | None) -> bool:
        return self._is_on and not (when and self._last and when - self._last > MAX_GAME_PAUSE)

    def spans_in(self, turn: Spoken) -> list[Span]:
        if turn.voice == SCRIPT:
            return [Span(0, len(turn.text), SCRIPT)]
        if turn.role in (ASSISTANT, SUMMARY):
            self._is_on |= turn.voice == ROLE_PLAY
            return []
        text, spans = turn.text, foreign_spans(turn.text)
        was_on = turn.voice == ROLE_PLAY or self.goes_on_at(turn.when)
        self._is_on, self._last = any(span.voice == ROLE_PLAY for span in spans), turn.when
        if not was_on:
            return spans
        language, read = language_of(text), text[:MAX_READ_CHARS]
        end = language.voices.end_of_game(read)
        if end is not None:
            # The sentence that ends the game is the user's already.
            start = max(read.rfind(stop, 0, end) for stop in (". ", "! ", "? ", "\n")) + 1
            return [Span(0, start, ROLE_PLAY), *spans] if start else spans
        self._is_on = True
        return spans if language.voices.steps_out_of_game(read) else [Span(0, len(text), ROLE_PLAY)]


def _read_turns(turns: Iterable[Spoken]) -> Iterator[tuple[Spoken, list[Span]]]:
    game = _Game()
    return ((turn, game.spans_in(turn)) for turn in turns)
