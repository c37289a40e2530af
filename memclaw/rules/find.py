"""Finds the sentences in which the user gives a standing rule, or takes one back."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence, Set
from datetime import datetime
from itertools import pairwise

from memclaw.core.model import ASSISTANT, USER
from memclaw.core.records import NamedTuple
from memclaw.language import language_of
from memclaw.rules.score import SURE, UNSURE, VETOES, score
from memclaw.store.logs import LoggedTurn
from memclaw.text.secrets import REDACTED
from memclaw.text.voices import own_words_by_turn, sentences_in

# A longer message is a brief or a plan, whose orders are about its own task.
MAX_MESSAGE_CHARS = 1500
MAX_RULE_CHARS = 300
# An undertaking stands at the start of a reply.
MAX_REPLY_CHARS = 160

GAP = "\0"

# A rule may quote a phrase, as in: never write "I hope this finds you well".
_QUOTED_PHRASE = r'["“][^.!\n]{1,80}["”]'
_PHRASE = "\ue000"
_TAKING_BACK = frozenset({"retraction", "release", "ending", "given up in the reply"})
_CORRECTING = frozenset({"correction", "ban", "insistence", "wish", "manner", "convention"})


class RuleStatement(NamedTuple):
    """One that is not sure goes to review. A faint one counts only if another conversation
    repeats it, or if it takes back a rule."""

    quote: str
    # The first and the last line of its turn.
    line: int
    last_line: int = 0
    when: datetime | None = None
    is_sure: bool = True
    takes_back: bool = False
    is_faint: bool = False
    # Other words for its subject, such as the assistant's reply.
    context: str = ""
    signals: frozenset[str] = frozenset()


def find_rules(turns: Sequence[LoggedTurn]) -> list[RuleStatement]:
    """The rules and revocations in a log's turns, in order."""
    is_work = any(turn.tools or turn.edited or turn.branch for turn in turns)
    found = []
    for at, (turn, own) in enumerate(zip(turns, own_words_by_turn(turns, GAP), strict=True)):
        if turn.role != USER or not own:
            continue
        replies = [one.text for one in turns[at + 1 : at + 2] if one.role == ASSISTANT]
        found += [
            statement._replace(line=turn.line, last_line=turn.last_line, when=turn.when)
            for statement in statements_in(turn.text, own, "".join(replies), is_work=is_work)
        ]
    return found


def statements_in(
    message: str, own: str, reply: str = "", *, is_work: bool = False
) -> list[RuleStatement]:
    """`own` is the message with GAP for each character that is not the user's own."""
    wording = language_of(message).instructions
    passages = [(said, wording.signals_in(read)) for said, read in passages_of(message, own)]
    if not passages:
        return []
    # Irony and a limit in time reach over the end of a sentence.
    for (_, earlier), (said, later) in pairwise(passages):
        later |= earlier & {"sarcasm", "insistence"}
        earlier |= later & {"sarcasm", "time limit"} if len(said.split()) <= 4 else set()
    _, answered = max(
        reversed(passages),
        key=lambda passage: (score(passage[1] | {"assent"}), bool(passage[1] & _TAKING_BACK)),
    )
    answer = wording.signals_in_reply(reply[:MAX_REPLY_CHARS])
    # An agent at work assents to every task, and so does a reply that goes on to do it.
    is_task = is_work or len(reply) > MAX_REPLY_CHARS
    answered |= answer - ({"assent", "courtesy"} if is_task else set())
    found = []
    for said, signals in passages:
        signals |= {"amid work"} if is_work else set()
        quote, points = wording.without_lead_in(said), score(signals)
        takes_back = bool(signals & _TAKING_BACK)
        if len(quote.split()) < 2 or signals & VETOES:
            continue
        if points >= UNSURE or takes_back or _may_be_repeated(signals):
            found.append(
                RuleStatement(
                    quote,
                    line=0,
                    is_sure=points >= SURE,
                    takes_back=takes_back,
                    is_faint=points < UNSURE,
                    context=reply if len(reply) <= MAX_REPLY_CHARS else "",
                    signals=frozenset(signals),
                )
            )
    return found


def passages_of(message: str, own: str) -> Iterator[tuple[str, str]]:
    """The user's own sentences, each as said and without the phrases that it quotes. One that
    only says how far a rule reaches stays with the rule."""
    if len(own) - own.count(GAP) > MAX_MESSAGE_CHARS:
        return
    wording, quoted = language_of(message).instructions, []

    def stand_in(gap: re.Match[str]) -> str:
        if not re.fullmatch(_QUOTED_PHRASE, phrase := message[gap.start() : gap.end()]):
            return GAP
        quoted.append(phrase)
        return f"{_PHRASE}{len(quoted) - 1}{_PHRASE}"

    text = re.sub(f"{GAP}+", stand_in, own.replace(_PHRASE, " "))
    passages: list[str] = []
    for _, sentence in sentences_in(wording.before_draft(text)):
        sentence = re.sub(r"^\*\*([^*]+)\*\*", r"\1", sentence).lstrip("-*• ")
        if passages and wording.extends_rule(sentence):
            passages[-1] += f" {sentence}"
        elif passages and passages[-1].endswith(";"):
            passages[-1:] = wording.topics_of(f"{passages[-1]} {sentence}")
        else:
            passages += wording.topics_of(sentence)
    number = rf"{_PHRASE}(\d+){_PHRASE}"
    for passage in passages:
        said = re.sub(number, lambda found: quoted[int(found[1])], passage)
        if len(said) <= MAX_RULE_CHARS and REDACTED not in said:
            yield said, re.sub(number, "phrase", passage)


def _may_be_repeated(signals: Set[str]) -> bool:
    is_general = not signals & {"thing at hand", "hedge"}
    return is_general and score(signals | {"assent"}) > 0 and bool(signals & _CORRECTING)
