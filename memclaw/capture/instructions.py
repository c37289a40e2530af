"""Saves a user's plain standing instructions as memories. It would rather miss one than guess."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from memclaw.capture.seen_turns import digest
from memclaw.capture.turns import Turn
from memclaw.core.model import iso_utc
from memclaw.core.scopes import GLOBAL
from memclaw.store.files import write_atomically
from memclaw.store.frontmatter import compose
from memclaw.store.memories import slug
from memclaw.text.secrets import REDACTED

# A longer message is mostly pasted material, whose rules are not the user's.
MAX_MESSAGE_CHARS = 1500
MAX_SENTENCE_CHARS = 300
MAX_PER_MESSAGE = 3

_HINTS = ("always", "never", "remember", "now on", "going forward", "future", "in mind", "ever ")
_LEAD_IN = (
    r"(?i)(?:(?:ok|okay|and|also|but|so|oh|no|yes|btw|by the way|thanks|please|pls|important|note"
    r"|actually|rule|one more thing)\b[\s,:!—-]*)*"
)
_ONWARDS = r"(?:from now on|going forward|in (?:the )?future)"
# A wish or a forecast has a subject, an order has none.
_NO_SUBJECT = r"(?!(?:i|it|its|they|he|she|the|there|this|that|these|things|we(?! use\b))\b)"
_RULE = (
    rf"(?i){_ONWARDS}\b,? (?:i want you to|you will|{_NO_SUBJECT}"
    r"(?!.*\b(?:might|may|maybe|will|could)\b)\w+)"
    r"|(?:use|write|answer|reply|respond|call|keep|run|put|prefer|avoid|stop|don't|do not) "
    r".* (?:from now on|going forward)\W*$"
    r"|(?:(?:in|for|when|before|after) [^,]{1,40}, |in this (?:repo|repository|project|codebase) )?"
    r"(?:please |you (?:should|must) |i(?: want|'d like) you to |make sure (?:to|you) "
    r"|remember to |we (?=\w+ use ))?"
    r"(?:always|never(?: ever)?|don'?t ever|do not ever),? (?P<verb>[a-z]+)"
)
_FACT = (
    r"(?i)(?:remember|keep in mind)(?: that |(?: this)?: |, | (?=i'm |i am |my ))"
    r"(?!(?:time|day|night|one|thing|when)\b|.*\b(?:yesterday|earlier|tried)\b)(?P<fact>.+)"
)
# "Never mind", "always a pleasure", "always returns null": what follows is no order.
_NO_ORDER = (
    r"mind|again|an?|the|so|too|very|been|seen|heard|done|had|gonna|was|were|is|are|has|thought"
    r"|knew|felt|got|said|met|gone|saw|did|would|will|could|in|on|at|good|nice|great|happy|glad"
    r"|fun|here|there|before|more|better|ran|took|found|made|came|went|gave|told|kept|meant|sent"
    r"|wrote|written|built|understood|true|false|null|none|empty|zero|same|quite|really|actually"
    r"|even|once|this|that|with|when|(?!embed|shred|shed)\w{2,}[^e]ed|used"
    r"|(?!bring|string)\w{2,}ing|(?!alias)\w+[^su]s"
)
# Out of its conversation, this says nothing.
_EMPTY = r"(?i)\b(?:do (?:that|this|it)(?: again)?|say never|they say)\W*$"
# What follows a line such as "The error says:" or "Write a prompt with these rules:".
_RELAYED = (
    r"(?i)\b(?:says?|said|reads|wrote|translate|proofread|rewrite|summari[sz]e|prompt|poem|draft"
    r"|error|warning|output)\b[^\n.:]{0,80}:[ \t]*\n"
)
_PASSING = (
    r"(?i)\b(?:for now|this time|right now|today|tonight|for this (?:task|one|session|run))\b"
)


def standing_instructions(text: str) -> Iterator[tuple[str, str]]:
    """The type of memory and the sentence, for each instruction in a user's message."""
    lowered = text.lower()
    if len(text) > MAX_MESSAGE_CHARS or not any(hint in lowered for hint in _HINTS):
        return
    prose = re.sub(
        r'(?s)```.*?(?:```|\Z)|(?m:^\s*>[^\n]*)|["“][^"“”]{0,600}[.!\n][^"“”]{0,600}["”]',
        "\n",
        text,
    )
    prose = re.split(_RELAYED, prose, maxsplit=1)[0]
    for sentence in re.split(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|\n|; (?=never )", prose):
        sentence = re.sub(r"^\*\*([^*]+)\*\*", r"\1", sentence.strip().removeprefix("- "))
        sentence = sentence.lstrip("-*• ")
        if lead_in := re.match(_LEAD_IN, sentence):
            sentence = sentence[lead_in.end() :]
        is_plain = len(sentence.split()) >= 3 and len(sentence) <= MAX_SENTENCE_CHARS
        if (
            not is_plain
            or sentence.endswith(("?", ":"))
            or REDACTED in sentence
            or re.search(_PASSING, sentence)
            or re.search(_EMPTY, sentence)
        ):
            continue
        if rule := re.match(_RULE, sentence.replace("’", "'")):
            if not re.fullmatch(_NO_ORDER, (rule["verb"] or "").lower()):
                yield "feedback", sentence
        elif (fact := re.match(_FACT, sentence)) and len(
            fact["fact"].replace("'", " ").split()
        ) >= 3:
            yield "user", sentence


def save_standing_instructions(root: Path, turn: Turn, scope: str, source: str) -> list[str]:
    """A file's name follows from its words, so saying it again, or deleting it, is final."""
    found = list(standing_instructions(turn.text))
    saved = []
    for type, sentence in found if len(found) <= MAX_PER_MESSAGE else ():
        words = re.findall(r"\w+", sentence.lower())
        id = f"episodes/{type}_{slug(sentence)}-{digest(scope, *words)[:6]}.md"
        if not (root / id).exists() and not (root / "archive" / id).exists():
            fields = {
                "timestamp": turn.when and iso_utc(turn.when),
                "type": type,
                "scope": None if scope == GLOBAL else scope,
                "source": source,
            }
            write_atomically(root / id, compose(fields, sentence))
            saved.append(id)
    return saved
