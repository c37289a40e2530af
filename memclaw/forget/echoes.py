"""What the assistant and the host made of removed words, within their conversation."""

from __future__ import annotations

import re
from collections.abc import Callable, Set
from itertools import pairwise

from memclaw.core.model import ASSISTANT, SUMMARY
from memclaw.forget.catalogue import kind_of, name_of
from memclaw.forget.plan import ASKED, Plan
from memclaw.forget.subject import blocks_of
from memclaw.language.analyzer import is_common, terms_in
from memclaw.store.logs import LoggedTurn, mark_and_part, turns_as_saved
from memclaw.text.passages import MAX_QUOTE_CHARS, TURN_COMMENT
from memclaw.text.sentences import split_sentences

ECHO = "echo"


def take_echoes(plan: Plan) -> None:
    removed: dict[str, set[str]] = {}
    for path, lines in plan.words.items():
        if kind_of(path) == "logs":
            removed.setdefault(_conversation(path), set()).update(terms_in("\n".join(lines)))
    conversations: dict[str, list[str]] = {}
    for path in plan.in_reach() if removed else ():
        if kind_of(path) == "logs" and _conversation(path) in removed:
            conversations.setdefault(_conversation(path), []).append(path)
    for conversation, logs in conversations.items():
        for log in filter(plan.drafts.__contains__, logs):
            _take_replies(plan, log)
        _take_summaries(plan, logs, removed[conversation])
        for log in filter(plan.drafts.__contains__, logs):
            _take_empty_turns(plan, log)
    _take_inherited_summaries(plan, set[str]().union(*removed.values()))


def _conversation(log: str) -> str:
    return (mark_and_part(name_of(log)) or (name_of(log),))[0]


def _take_summaries(plan: Plan, logs: list[str], removed: Set[str]) -> None:
    """A host's summary or title has no words but the conversation's, so one rare one tells."""
    turns = [(log, turn) for log in logs for turn in turns_as_saved(plan.text(log))]
    lost = removed - {t for _, turn in turns if turn.role != SUMMARY for t in terms_in(turn.text)}

    def tells(terms: Set[str]) -> bool:
        return not all(map(is_common, terms & lost)) or _is_mostly(terms, lost)

    for log in logs:
        summaries = (turn for own, turn in turns if own == log and turn.role == SUMMARY)
        plan.take_lines(
            log, {n for one in summaries for n in _telling(plan, log, one, tells)}, ECHO
        )
        if tells(set(terms_in(title := str(plan.fields(log).get("title") or "")))):
            plan.change_field(log, "title", None, "title", title)


def _take_inherited_summaries(plan: Plan, removed: Set[str]) -> None:
    """A fork's summary and title tell of turns that stand only in its parent's log."""
    rare = {term for term in removed if not is_common(term) and any(map(str.isalpha, term))}
    logs = plan.texts(path for path in plan.in_reach() if kind_of(path) == "logs") if rare else ()
    told = {
        log: terms
        for log, text in logs
        if (terms := rare.intersection(terms_in(_told_by_host(text))))
        and plan.view.sees(plan.catalogue.header(log).scope)
    }
    lost = set[str]().union(*told.values())
    for _, text in plan.texts(path for path in plan.in_reach() if kind_of(path) == "logs"):
        if not lost:
            return
        if not lost.isdisjoint(terms_in(text)):
            spoken = (turn.text for turn in turns_as_saved(text) if turn.role != SUMMARY)
            lost.difference_update(terms_in("\n".join(spoken)))
    for log in (log for log, terms in told.items() if terms & lost):
        _take_summaries(plan, [log], lost)
        if log in plan.drafts:
            _take_empty_turns(plan, log)


def _told_by_host(log: str) -> str:
    turns = turns_as_saved(log) if f"### {SUMMARY} " in log else ()
    titles = re.findall(r"\ntitle: (.*)", log.partition("\n---\n")[0])
    return "\n".join((*titles, *(turn.text for turn in turns if turn.role == SUMMARY)))


def _take_replies(plan: Plan, log: str) -> None:
    turns = turns_as_saved(plan.catalogue.text(log))
    prompts = [turn for turn in turns if turn.role not in (ASSISTANT, SUMMARY)]
    kept = {term for turn in prompts for term in terms_in(_left_of(plan, log, turn))}
    # A forget names the words that matter, and long work is more than an echo of its prompt.
    is_strict = any(one.path == log and one.kind == ASKED for one in plan.removed)
    places, taken = {turn.line: at for at, turn in enumerate(turns)}, set[int]()
    for prompt, following in pairwise([*prompts, None]):
        assert prompt
        if (left := _left_of(plan, log, prompt)) == prompt.text:
            continue
        was_asked = prompt.text.endswith(("?", "？")) and not left.strip()
        sentences = (s for line in prompt.text.split("\n") for s in split_sentences(line))
        lost = [terms for sentence in sentences if (terms := set(terms_in(sentence)) - kept)]
        between = turns[places[prompt.line] : places[following.line] if following else None]
        replies = [turn for turn in between if turn.role == ASSISTANT]
        is_brief = sum(len(reply.text) for reply in replies) <= MAX_QUOTE_CHARS
        for reply in replies if is_brief or not is_strict else ():
            if was_asked and is_brief:
                taken.update(_text_lines(reply))
            else:
                taken.update(_telling(plan, log, reply, _repeating(lost, is_strict)))
    plan.take_lines(log, taken, ECHO)


def _repeating(sentences: list[set[str]], is_strict: bool) -> Callable[[Set[str]], bool]:
    def repeats(terms: Set[str], said: Set[str]) -> bool:
        shared = terms & said
        if not all(map(is_common, shared)) and (not is_strict or _is_mostly(terms, said)):
            return True
        return len(shared) > 1 and _is_mostly(said, terms)

    return lambda terms: any(repeats(terms, said) for said in sentences)


def _is_mostly(terms: Set[str], others: Set[str]) -> bool:
    return 0 < len(terms) <= 2 * len(terms & others)


def _telling(
    plan: Plan, log: str, turn: LoggedTurn, tells: Callable[[Set[str]], bool]
) -> list[int]:
    taken = (block for block in blocks_of(_left_of(plan, log, turn)) if tells(block.terms))
    return [number + turn.text_line - 1 for block in taken for number in block.numbers]


def _take_empty_turns(plan: Plan, log: str) -> None:
    turns, emptied = turns_as_saved(plan.catalogue.text(log)), set[int]()
    archived = {change.line for change in plan.archived_lines(name_of(log))}
    is_answered, end = False, max(archived, default=0) + 1
    for turn in reversed(turns):
        has_text = bool(_left_of(plan, log, turn).strip())
        lines, end = range(turn.line, max(end, turn.last_line + 1)), turn.line
        # Or its reply would pass for the end of the one before, and lines that are restored too.
        is_needed = (is_answered and turn.role != ASSISTANT) or not archived.isdisjoint(lines)
        is_answered = turn.role == ASSISTANT and (has_text or is_answered)
        if turn.text and not (has_text or is_needed):
            emptied.update(range(turn.line, turn.last_line + 1))
        elif turn.keys and plan.line(log, turn.line) and not plan.line(log, turn.last_line):
            # Its files or its branch were about the subject. The keys stay, as the turn does.
            voice = f"; voice: {turn.voice}" if turn.voice else ""
            bare = f"{TURN_COMMENT}{' '.join(turn.keys)}{voice} -->"
            plan.change_line(log, turn.last_line, bare, ECHO, "")
    plan.take_lines(log, emptied, ECHO)


def _text_lines(turn: LoggedTurn) -> range:
    return range(turn.text_line, turn.text_line + turn.text.count("\n") + bool(turn.text))


def _left_of(plan: Plan, log: str, turn: LoggedTurn) -> str:
    if log not in plan.drafts:
        return turn.text
    return "\n".join(map(plan.drafts[log].line, _text_lines(turn)))
