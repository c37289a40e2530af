"""Turns a retrieval into lines that could be injected. Each stands alone, with its source."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import Literal

from memclaw.context.fence import harmless_line, one_line
from memclaw.core.model import ASSISTANT, SUMMARY, USER, Fact
from memclaw.core.records import NamedTuple
from memclaw.language import language_of
from memclaw.language.analyzer import terms_in
from memclaw.search.results import SECTION_JOINT, Quote, Result, Retrieval, Task
from memclaw.search.verdict import Graded
from memclaw.store.logs import parse_turns
from memclaw.store.tasks import MAX_TYPED_CHARS
from memclaw.text.roles import speaker_of
from memclaw.text.sentences import sentences_of, shortened
from memclaw.text.voices import IMAGINED, OWN, PASTED, ROLE_PLAY, SCRIPT, voice_of_quote

# Beside a full answer, a note with less than this share of its coverage is noise.
_SHARE_OF_COVERAGE = 0.65
# The best task is quoted from this share of the best score on, and others pointed to from that.
_SHARE_QUOTED, _SHARE_POINTED_TO = 0.85, 0.6
MAX_HEADLINE_CHARS, MAX_POINTER_CHARS = 120, 150
# A shorter pointer does not say what it points to.
MIN_POINTER_WORDS = 8
MAX_EDITED_SHOWN = 3
# Of the headings above a quote, the nearest are shown.
MAX_LABELS, MAX_LABEL_CHARS = 4, 60
_VOICES = {
    PASTED: "user pasted",
    ROLE_PLAY: "said in a role-play",
    SCRIPT: "a script said",
    IMAGINED: "user supposed",
}

# A note is anything that someone wrote down or stated. Work is what was asked for and done.
Kind = Literal["fact", "note", "work", "pointer"]


class Item(NamedTuple):
    """Its line is `opening`, then `said`, then `closing`. Only `said` may be cut."""

    id: str
    reason: str
    kind: Kind = "note"
    said: str = ""
    opening: str = ""
    closing: str = ""
    # What a conversation holds if it has this item: a quote, or a question and its answer.
    quotes: tuple[str, ...] = ()
    # The same for a task, whichever of its sentences are quoted.
    key: str = ""

    @property
    def is_work(self) -> bool:
        return self.kind in ("work", "pointer")


def items_of(retrieval: Retrieval) -> list[Item]:
    """Facts, then the other items in the order of their scores."""
    pairs = [
        (result, graded)
        for result, graded in zip(retrieval.results, _graded(retrieval), strict=True)
        if not _is_echo(result, retrieval.query) and not (graded and graded.hit.repeats)
    ]
    changed_on = _day_of_change(retrieval)
    confident = {result.id for result, _ in pairs if result.confident}
    pairs = [
        (result, graded)
        for result, graded in pairs
        if f"{result.timestamp:%Y-%m-%d}" >= changed_on and result.superseded_by not in confident
    ]
    pairs = [pair for pair in pairs if not _is_outdated(*pair, retrieval)]
    items = (*map(fact_item, retrieval.facts), *_memory_items(pairs))
    return [item for item in items if item.said]


def _is_outdated(result: Result, graded: Graded | None, retrieval: Retrieval) -> bool:
    """An earlier statement stays, marked, where the current one does not name the subject."""
    history = retrieval.history
    if result.disputed == "withdrawn":
        return True
    if not (graded and history.current) or result is retrieval.results[0]:
        return False
    if result.changed_by:
        return history.current.stands_alone and not retrieval.results[0].disputed
    # The assistant only repeated what held then.
    is_before = graded.hit.header.moment.seconds < history.current.chunk.header.moment.seconds
    return bool(history.earlier) and is_before and result.quote.speaker == ASSISTANT


def _graded(retrieval: Retrieval) -> Iterator[Graded | None]:
    """None for a team's result."""
    by_id = {graded.hit.header.id: graded for graded in retrieval.graded}
    return (by_id.get(result.id) for result in retrieval.results)


def _memory_items(pairs: list[tuple[Result, Graded | None]]) -> Iterator[Item]:
    coverage = max((result.coverage for result, _ in pairs), default=0)
    best, quoted = max((result.score for result, _ in pairs), default=0), False
    for result, graded in pairs:
        is_generated = bool(graded and graded.hit.header.is_generated)
        if not _is_work(result, graded):
            is_near_best = (
                result.coverage >= _SHARE_OF_COVERAGE * coverage
                or result.via == "vector"
                or bool(graded and (graded.hit.stated or graded.hit.replaces))
            )
            if result.confident and is_near_best:
                yield _quote_item(result, graded, "note", has_headline=not is_generated)
        elif result.task and not result.task.outcome:
            if result.confident and result.quote.speaker == USER and not _only_asks(result.quote):
                yield _quote_item(result, graded, "work")
        elif not quoted and (result.confident or result.score >= _SHARE_QUOTED * best):
            quoted = True
            if result.task:
                yield _task_item(result, graded, result.task)
            else:
                yield _quote_item(result, graded, "work")
        elif result.task and result.score >= _SHARE_POINTED_TO * best:
            pointer = _pointer(result, result.task)
            yield from [pointer] * (len(pointer.said.split()) >= MIN_POINTER_WORDS)


def _is_work(result: Result, graded: Graded | None) -> bool:
    quote = result.quote
    if result.task or quote.speaker == SUMMARY:
        return True
    if graded and quote.speaker == USER and _turn_length(graded) > MAX_TYPED_CHARS:
        return True
    if graded and (graded.hit.stated or graded.hit.replaces):
        return False
    if quote.speaker == USER and not result.reply:
        # An old request, of which nothing is known but that it was made.
        return _only_asks(quote)
    # An episode of agent work, whose log did not match as well.
    return bool(graded and graded.hit.body.chunk.header.is_generated and quote.speaker == ASSISTANT)


def _only_asks(quote: Quote) -> bool:
    return all(map(language_of(quote.text).work.asks, sentences_of(quote.text)))


def _turn_length(graded: Graded) -> int:
    """Of the turn in which the best passage stands."""
    body = graded.hit.body
    numbers = range(len(body.chunk.spans))
    turns = (list(run) for _, run in groupby(numbers, key=body.chunk.speakers.__getitem__))
    turn = next(run for run in turns if body.paragraph in run)
    return body.chunk.spans[turn[-1]].end - body.chunk.spans[turn[0]].start


def _day_of_change(retrieval: Retrieval) -> str:
    """If the prompt asks for just a fact that has changed, what was said before is outdated."""
    query, facts = retrieval.analysis, retrieval.facts
    if not facts or not facts[0].changed or query.dates or any(fact.until for fact in facts):
        return ""
    asked = [
        {term for form in keyword.forms if form.origin != "related" for term in form.terms}
        for keyword in query.keywords
        if keyword.is_topical
    ]
    entity, field = set(terms_in(facts[0].entity)), set(terms_in(facts[0].field))
    is_about_it = all(terms & (entity | field) for terms in asked)
    names_field = any(terms & field for terms in asked)
    return (facts[0].since or "") if is_about_it and names_field else ""


def _is_echo(result: Result, prompt: str) -> bool:
    """That the user once typed this very prompt matches perfectly, and tells nothing."""
    if result.quote.speaker != USER or result.reply:
        return False
    return _wording(result.quote.text) in map(_wording, (prompt, *prompt.split("\n\n")))


def _wording(text: str) -> list[str]:
    words = (word.strip(".,;:!。！") for word in text.casefold().split())
    return [word for word in words if word and word not in language_of(text).fillers]


def fact_item(fact: Fact) -> Item:
    said = harmless_line(f"{' · '.join(filter(None, (fact.entity, fact.field)))}: {fact.value}")
    notes = "; ".join(filter(None, (fact.period, f"{fact.path}:{fact.line}")))
    opening = "- Former fact: " if fact.until else "- Fact: "
    return Item(fact.path, "fact", "fact", said, opening, f" ({one_line(notes)})", (said,), said)


def _quote_item(
    result: Result, graded: Graded | None, kind: Kind, *, has_headline: bool = False
) -> Item:
    if graded and graded.hit.header.set_aside == "empty":
        said = harmless_line(result.summary)
        opening, closing = (
            f'- {result.timestamp:%Y-%m-%d} a note with no text yet: "',
            _source(result, 1, []),
        )
        return Item(result.id, result.reason, kind, said, opening, closing, (said + closing,), said)
    quote, said = result.quote, _spoken(result.quote)
    headline = shortened(harmless_line(result.summary), MAX_HEADLINE_CHARS)
    # A log's summary is its opening, and a long note's may be about another part of it.
    is_own = (
        has_headline and not quote.path.startswith("logs/") and headline.rstrip("…") not in said
    )
    # The opening words of a note in sections are about only one of them.
    is_own = is_own and not (
        graded and graded.hit.body.chunk.outline and not graded.hit.header.has_summary
    )
    is_own = is_own and result.summary not in quote.context
    about = f" {headline}{'.' * headline[-1:].isalnum()}" if is_own and headline else ""
    # A matched word may be one that was just taken out.
    hidden = "" if harmless_line(quote.text) == one_line(quote.text) else quote.text
    words = (match.matched for match in result.matches[:6])
    matched = ", ".join(dict.fromkeys(w for w in words if w in said or w not in hidden))
    notes = [f"matched: {matched}" if matched else result.reason]
    quotes = [said]
    if reply := result.task.outcome if result.task else result.reply and _spoken(result.reply):
        quotes.append(harmless_line(reply))
        said += f'" {_speaker(result.reply or quote)}: "{quotes[1]}'
    about = " (a sync tool's conflict copy)" * bool(graded and graded.hit.copy_of) + about
    about = " (earlier, changed since)" * bool(result.changed_by) + about
    about = " (unconfirmed, pending review)" * (result.disputed == "pending") + about
    speaker = _VOICES.get(_voice(quote, graded)) or _speaker(quote)
    opening = f'- {result.timestamp:%Y-%m-%d}{about} {speaker}{_under(quote)}: "'
    closing = _source(result, quote.lines[0], notes)
    return Item(result.id, result.reason, kind, said, opening, closing, tuple(quotes), said)


def _under(quote: Quote) -> str:
    context = quote.context
    labels = (shortened(harmless_line(one), MAX_LABEL_CHARS) for one in context[-MAX_LABELS:])
    return f" under {SECTION_JOINT.join(labels)}" if context else ""


def _task_item(result: Result, graded: Graded | None, task: Task) -> Item:
    said = harmless_line(task.outcome)
    turns = parse_turns(graded.text or "") if graded else []
    prompts = [turn for turn in turns if turn.role == USER and turn.line <= task.line]
    asker = "a script " if prompts and prompts[-1].voice == SCRIPT else ""
    asked = f' {asker}asked: "{harmless_line(task.request)}"' if task.request else ""
    names = list(dict.fromkeys(path.rpartition("/")[2] for path in task.edited))
    more = f" and {len(names) - MAX_EDITED_SHOWN} more" * (len(names) > MAX_EDITED_SHOWN)
    notes = [f"edited {', '.join(names[:MAX_EDITED_SHOWN])}{more}"] if names else []
    opening, closing = (
        f'- {result.timestamp:%Y-%m-%d}{asked} outcome: "',
        _source(result, task.line, notes),
    )
    return Item(
        result.id, result.reason, "work", said, opening, closing, (said,), _key(result, task)
    )


def _pointer(result: Result, task: Task) -> Item:
    from memclaw.text.gist import gist

    focus = dict.fromkeys(terms_in(" ".join(match.matched for match in result.matches)), 1.0)
    said = harmless_line(gist(task.outcome.replace(" … ", "\n"), MAX_POINTER_CHARS, focus))
    opening, closing = f'- {result.timestamp:%Y-%m-%d} related: "', _source(result, task.line, [])
    return Item(
        result.id, result.reason, "pointer", said, opening, closing, (said,), _key(result, task)
    )


def _key(result: Result, task: Task) -> str:
    """Without its folder, since a log moves when it is consolidated."""
    return f"{result.quote.path.rpartition('/')[2]}:{task.line}"


def _source(result: Result, line: int, notes: list[str]) -> str:
    notes = [f"{result.quote.path}:{line}", *notes]
    notes += [f"superseded by {result.superseded_by}"] if result.superseded_by else []
    notes += [f"shared by {result.author}"] if result.author else []
    return f'" ({one_line("; ".join(notes))})'


def _spoken(quote: Quote) -> str:
    """Without a label such as "user:", since the item names the speaker."""
    label, colon, rest = quote.text.partition(":")
    is_label = (
        colon
        and quote.speaker in (USER, ASSISTANT)
        and speaker_of(label.strip("*")) == quote.speaker
    )
    return harmless_line(rest.lstrip("*") if is_label else quote.readable)


def _voice(quote: Quote, graded: Graded | None) -> str:
    if quote.speaker != USER or not (graded and graded.text):
        return OWN
    return voice_of_quote(parse_turns(graded.text), quote.lines[0], quote.text)


def _speaker(quote: Quote) -> str:
    if quote.speaker == SUMMARY:
        return "the agent summed up"
    return f"{quote.speaker} said" if quote.speaker in ("user", "assistant") else "noted"
