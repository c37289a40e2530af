"""Tells each of the latest conversations in one line of quotes, as fully as the room allows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import tzinfo
from typing import NamedTuple

from memclaw.context.budget import Budget, Piece, Section
from memclaw.context.fence import harmless, harmless_line, one_line
from memclaw.context.latest import PastConversation
from memclaw.core.model import SUMMARY, localize
from memclaw.language import language_of
from memclaw.text.gist import gist, request_gist
from memclaw.text.sentences import sentences_of, shortened

HEADING = "## Where we left off, latest first"
MAX_REQUEST_CHARS, MAX_QUOTE_CHARS, MAX_SENTENCE_CHARS = 110, 200, 320
MIN_SENTENCE_WORDS = 10
MAX_FINDINGS = 2
# Of a reply only so much is read, at its start for the gist and at its end for what is open.
MAX_READ_CHARS = 2500
# The order in which the parts of a line get room.
_FRAME, _ENDING, _OPEN, _FIRST, _FINDING = range(5)


class _Part(NamedTuple):
    rank: int
    text: str


def recap(conversations: Sequence[PastConversation], zone: tzinfo | None) -> Section:
    lines = [list(_parts(conversation, zone)) for conversation in conversations]
    whole = [Piece("".join(part.text for part in line)) for line in lines]
    return Section(HEADING, whole, lambda budget, room: _fitted(lines, budget, room))


def _fitted(lines: Sequence[Sequence[_Part]], budget: Budget, room: int) -> list[Piece]:
    """Whole quotes and whole conversations give way, the older ones first."""
    kept: list[set[int]] = []

    def text(number: int, places: set[int]) -> str:
        return "".join(lines[number][at].text for at in sorted(places))

    for number, line in enumerate(lines):
        places = {at for at, part in enumerate(line) if part.rank <= _ENDING}
        if not kept and budget.cost(text(number, places)) > room:
            places = {at for at in places if line[at].rank == _FRAME}
        if (cost := budget.cost(text(number, places))) > room:
            break
        kept.append(places)
        room -= cost
        # What the very latest left open matters more than any older conversation.
        for at, part in enumerate(line):
            if not number and part.rank == _OPEN and budget.cost(part.text) <= room:
                places.add(at)
                room -= budget.cost(part.text)
    for _, number, at in sorted(
        (part.rank, number, at)
        for number, line in enumerate(lines[: len(kept)])
        for at, part in enumerate(line)
        if at not in kept[number]
    ):
        more = kept[number] | {at}
        extra = budget.cost(text(number, more)) - budget.cost(text(number, kept[number]))
        if extra <= room:
            kept[number], room = more, room - extra
    return [Piece(text(number, places)) for number, places in enumerate(kept)]


def _parts(conversation: PastConversation, zone: tzinfo | None) -> Iterator[_Part]:
    opening = f"- {localize(conversation.ended, zone):%Y-%m-%d %H:%M}"
    opening += " (this conversation)" * conversation.is_asker
    opening += f" (run {conversation.runs} times)" * (conversation.runs > 1)
    prompts = conversation.prompts or [task.request for task in conversation.tasks]
    subject = _request(conversation.title or prompts[0])
    label = "" if conversation.title else "asked: " if conversation.is_work else "said: "
    branch = next((task.branch for task in reversed(conversation.tasks) if task.branch), "")
    opening += f' {label}"{subject}"' * bool(subject)
    yield _Part(_FRAME, opening + f" on {shortened(harmless_line(branch), 60)}" * bool(branch))
    said = {"", subject}
    for rank, label, quote in (_work if conversation.is_work else _chat)(conversation):
        if not any(quote in earlier for earlier in said):
            said.add(quote)
            yield _Part(rank, f' {label}: "{quote}"')
    more = f", the last of {conversation.parts} logs" * (conversation.parts > 1)
    yield _Part(_FRAME, f" ({one_line(conversation.path)}{more})")


def _chat(conversation: PastConversation) -> Iterator[tuple[int, str, str]]:
    for prompt in conversation.prompts[-1:]:
        yield _ENDING, "last said", _request(prompt)


def _work(conversation: PastConversation) -> Iterator[tuple[int, str, str]]:
    """The rank, the label and the text of each quote, in the order of the conversation."""
    short = [task.outcome_text for task in conversation.tasks if task.outcome]
    answers = conversation.answers or short[-1:]
    if answers[1:]:
        yield _FIRST, "first", _quote(answers[0])
    between = range(1, len(answers) - 1)
    weightiest = sorted(between, key=lambda at: -len(answers[at]))[:MAX_FINDINGS]
    for at in sorted(weightiest):
        yield _FINDING + weightiest.index(at), "then", _quote(answers[at])
    if answers:
        yield _ENDING, "ended", _quote(answers[-1])
    yield _OPEN, *_open_item(conversation)


def _request(prompt: str) -> str:
    return harmless_line(request_gist(harmless(prompt[: 2 * MAX_READ_CHARS]), MAX_REQUEST_CHARS))


def _quote(answer: str) -> str:
    text = harmless(answer[: 2 * MAX_READ_CHARS])[:MAX_READ_CHARS]
    quote = gist(text, MAX_QUOTE_CHARS)
    if quote.endswith("…"):
        quote = gist(text, MAX_SENTENCE_CHARS)
    return harmless_line(quote)


def _open_item(conversation: PastConversation) -> tuple[str, str]:
    tasks = [task for task in conversation.tasks if task.turns[0].role != SUMMARY]
    if not tasks:
        return "", ""
    if not tasks[-1].outcome:
        prompt = tasks[-1].turns[0].text
        return "unanswered", _request(prompt) if prompt in conversation.prompts else ""
    reply = tasks[-1].outcome[-1].text
    work, sentences = language_of(reply).work, sentences_of(harmless(reply)[-MAX_READ_CHARS:])
    sentences = [one.replace("**", "") for one in sentences if len(one) <= MAX_SENTENCE_CHARS]
    left = [one for one in sentences[-1:] if one.endswith(("?", "？"))]
    left = left or [one for one in sentences if work.leaves_open(one) and not one.endswith(":")]
    return "open", harmless_line(left[-1]) if left else ""
