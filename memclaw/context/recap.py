"""Tells each of the latest conversations in one line of quotes, as fully as the room allows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import tzinfo

from memclaw.context.budget import Budget, Piece, Section
from memclaw.context.fence import harmless_line, one_line
from memclaw.context.latest import PastConversation, is_substantial
from memclaw.context.quotes import left_open, request_quote, telling_quote
from memclaw.core.model import ASSISTANT, SUMMARY, localize
from memclaw.core.records import NamedTuple
from memclaw.store.tasks import LoggedTask
from memclaw.text.sentences import shortened

HEADING = "## Where we left off, latest first"
MAX_QUOTE_CHARS, MAX_LATEST_ENDING_CHARS, MAX_BRANCH_CHARS = 240, 400, 60
MAX_FINDINGS = 2
_UNANSWERED = "left unanswered"
# A shorter prompt, such as a slip of the hand, does not name a conversation's subject.
MIN_SUBJECT_WORDS, MAX_SUBJECTS_TRIED = 3, 4
# The order in which the parts of a line get room.
_FRAME, _ENDING, _OPEN, _FIRST, _FINDING = range(5)
_LAST_REQUEST = _FINDING + MAX_FINDINGS


class _Part(NamedTuple):
    rank: int
    text: str


class _Quote(NamedTuple):
    rank: int
    label: str
    text: str


def recap(conversations: Sequence[PastConversation], zone: tzinfo | None) -> Section:
    lines = [list(_parts(one, zone, is_latest=not at)) for at, one in enumerate(conversations)]
    whole = [Piece("".join(part.text for part in line)) for line in lines]
    return Section(HEADING, whole, lambda budget, room: _fitted(lines, budget, room))


def _fitted(lines: Sequence[Sequence[_Part]], budget: Budget, room: int) -> list[Piece]:
    """Whole quotes and whole conversations give way, the older ones first."""
    kept: list[set[int]] = [set() for _ in lines]

    def text(number: int, places: set[int]) -> str:
        return "".join(lines[number][at].text for at in sorted(places))

    def add(number: int, places: set[int]) -> bool:
        nonlocal room
        before = budget.cost(text(number, kept[number])) if kept[number] else 0
        if (extra := budget.cost(text(number, kept[number] | places)) - before) > room:
            return False
        kept[number] |= places
        room -= extra
        return True

    def ranked(number: int, *ranks: int) -> set[int]:
        return {at for at, part in enumerate(lines[number]) if part.rank in ranks}

    # What the very latest left open matters more than any older conversation.
    if not add(0, ranked(0, _FRAME)):
        return []
    for rank in (_ENDING, _OPEN):
        for at in sorted(ranked(0, rank), reverse=True):
            add(0, {at})
    shown = 1
    while shown < len(lines) and add(shown, ranked(shown, _FRAME, _ENDING)):
        shown += 1
    for rank in range(_OPEN, _LAST_REQUEST + 1):
        for number in range(shown):
            add(number, ranked(number, rank))
    return [Piece(text(number, kept[number])) for number in range(shown)]


def _parts(
    conversation: PastConversation, zone: tzinfo | None, *, is_latest: bool
) -> Iterator[_Part]:
    subject = _subject(conversation)
    label = "" if conversation.title else "asked: " if conversation.is_work else "said: "
    branch = shortened(harmless_line(conversation.branch), MAX_BRANCH_CHARS)
    opening = f"- {localize(conversation.ended, zone):%Y-%m-%d %H:%M}"
    opening += " (this conversation)" * conversation.is_asker
    opening += f" (the last of {conversation.runs} alike)" * (conversation.runs > 1)
    yield _Part(_FRAME, opening + f" on {branch}" * bool(branch))
    yield _Part(_FRAME, f' {label}"{subject}"' * bool(subject))
    said = {subject}
    quotes = _work(conversation, is_latest) if conversation.is_work else _chat(conversation)
    for rank, label, quote in quotes:
        if not any(quote in earlier for earlier in said):
            said.add(quote)
            yield _Part(rank, f' {label}: "{quote}"')
        elif quote and label == _UNANSWERED:
            yield _Part(rank, f" {label}")
    more = f", the last of {conversation.parts} logs" * (conversation.parts > 1)
    yield _Part(_FRAME, f" ({one_line(conversation.path)}{more})")


def _subject(conversation: PastConversation) -> str:
    if conversation.title:
        return request_quote(conversation.title)
    prompts = conversation.prompts or [task.request for task in conversation.tasks]
    quotes = map(request_quote, prompts[:MAX_SUBJECTS_TRIED])
    telling = (quote for quote in quotes if len(quote.split()) >= MIN_SUBJECT_WORDS)
    return next(telling, "") or request_quote(prompts[0])


def _chat(conversation: PastConversation) -> Iterator[_Quote]:
    for prompt in conversation.prompts[-1:]:
        yield _Quote(_ENDING, "last said", request_quote(prompt))


def _work(conversation: PastConversation, is_latest: bool) -> Iterator[_Quote]:
    """In the order of the conversation."""
    tasks = [task for task in conversation.tasks if task.turns[0].role != SUMMARY]
    answered = [task for task in tasks if task.outcome]
    most = MAX_LATEST_ENDING_CHARS if is_latest else MAX_QUOTE_CHARS
    if found := _ending(answered, most):
        at, ending = found
        yield from _findings([task.outcome_text for task in answered[:at] if is_substantial(task)])
        if at and answered[at].request != answered[0].request:
            rank = _OPEN if is_latest else _LAST_REQUEST
            yield _Quote(rank, "later asked", request_quote(answered[at].request))
        yield _Quote(_ENDING, "ended", ending)
    else:
        for task in [task for task in conversation.tasks if task.turns[0].role == SUMMARY][-1:]:
            yield _Quote(_ENDING, "summary", telling_quote(task.turns[0].text, most))
    for last in tasks[-1:]:
        if last.outcome:
            yield _Quote(_OPEN, "open", left_open(last.outcome[-1].text))
        elif last.turns[0].role != ASSISTANT:
            # A mere "yes" stands for the request that it approves.
            prompt = last.turns[0].text
            asked = prompt if len(prompt.split()) >= MIN_SUBJECT_WORDS else last.request
            yield _Quote(_OPEN, _UNANSWERED, request_quote(asked))


def _ending(answered: Sequence[LoggedTask], most: int) -> tuple[int, str] | None:
    """The last answer that tells something, which the receipt for a closing chore does not."""
    for at in reversed(range(len(answered))):
        task = answered[at]
        is_receipt = task.request != task.turns[0].text and not is_substantial(task)
        if at and is_receipt:
            continue
        is_strict = bool(at) and not is_substantial(task)
        if quote := telling_quote(task.outcome_text, most, only_full_sentences=is_strict):
            return at, quote
    return None


def _findings(answers: Sequence[str]) -> Iterator[_Quote]:
    """The first answer, and the longest of the others."""
    weightiest = sorted(range(1, len(answers)), key=lambda at: -len(answers[at]))[:MAX_FINDINGS]
    for answer in answers[:1]:
        yield _Quote(_FIRST, "first", telling_quote(answer, MAX_QUOTE_CHARS))
    for at in sorted(weightiest):
        rank = _FINDING + weightiest.index(at)
        yield _Quote(rank, "then", telling_quote(answers[at], MAX_QUOTE_CHARS))
