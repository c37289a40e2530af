"""How an English conversation hangs together. Its words are in words/discourse.txt."""

from __future__ import annotations

import re
from collections.abc import Sequence

from memclaw.language.english import work
from memclaw.language.english.months import MONTH_NAMES, WEEKDAY_NAMES
from memclaw.language.english.wordlists import irregular_bases, matcher, one_of, phrases

fillers = phrases("discourse", "fillers")
calendar_words = frozenset((*MONTH_NAMES, *WEEKDAY_NAMES))

_TIMES = calendar_words | phrases("facts", "days")
_NO_TOPICS = phrases("discourse", "no topics").union(_TIMES, (f"{time}s" for time in _TIMES))
_SPELLED_OUT = (
    ("’", "'"), ("can't", "can not"), ("cannot", "can not"), ("won't", "will not"),
    ("n't", " not"), ("'re", " are"), ("'ve", " have"), ("'ll", " will"), ("i'm", "i am"),
    ("it's", "it is"), (" & ", " and "),
)  # fmt: skip
_CLAUSE_BREAK = re.compile(
    r"(?i)[,;:] | [-–] |[—()]|\b(?:since|because|as|given|that|so|and|but|I know)\b"
)
_AS_THE_USER = {"you": "I", "you're": "I'm", "you are": "I am", "your": "my"}
_ADDRESS = re.compile(r"(?i)\byou(?:'re| are|r)?\b")

takes_a_stand = matcher(r"\bI (?:[\w']+ ){0,2}(?:like|dislike|prefer|hate|disagree)\b[^?]*$")
announces_topic = matcher(
    r"(?i)\b(?:unrelated|by the way|btw|(?:new|different|another|separate|next) "
    r"(?:topic|question|subject|thing|task)|(?:switch|chang)\w* (?:topics?|subjects?|gears)"
    r"|on (?:another|a different|a separate) note|separately|something else)\b"
)
cites_memory = matcher(
    r"(?i)\b(?:I (?:remember|recall)|(?:according to|from|per|based on) (?:my|your) "
    r"(?:memory|notes)|(?:my|your) (?:memory|notes) (?:says?|shows?)"
    r"|you(?: once| previously|'ve)? told me"
    r"|(?:as|since) you (?:said|mentioned) (?:before|earlier|last))\b"
)
is_heartbeat = matcher(rf"(?i)\W*{one_of('discourse', 'heartbeats')}(?![a-z])", "match")
takes_back_as_joke = matcher(rf"(?i){one_of('discourse', 'jokes')}\b", "match")
opens_dependently = matcher(rf"(?i){one_of('discourse', 'dependent openers')}\b", "match")
carries_on = matcher(rf"(?i)\W*{one_of('discourse', 'continuations')}\b", "match")


def announces_work(sentence: str) -> bool:
    is_idle = work.announces(sentence) or work.is_courtesy(sentence)
    return is_idle or _opens_with("offers and refusals", sentence)


def concludes(sentence: str) -> bool:
    return work.concludes(sentence) or _opens_with("verdicts", sentence)


def refers_back(sentence: str) -> bool:
    has_reference = re.search(rf"(?i)\b{one_of('discourse', 'back references')}\b", sentence)
    return bool(has_reference) or _opens_with("follow-ups", sentence)


def clauses_as_the_user(sentence: str) -> list[str]:
    return _CLAUSE_BREAK.split(_ADDRESS.sub(lambda you: _AS_THE_USER[you[0].lower()], sentence))


def is_unlike_a_noun(folded: str, following: str) -> bool:
    endings = ("ly", "ed", "ful", "ous", "est", "ble")
    return folded.endswith(endings) or following in phrases("discourse", "objects")


def may_name_topic(folded: str, *, is_tag: bool = False) -> bool:
    return folded not in _NO_TOPICS and (is_tag or not folded.endswith(("ed", "ly")))


def spelled_out(text: str) -> str:
    # The A of "plan A" is a name, not an article.
    text = re.sub(r"(?<=\w )A\b", "A′", text).casefold()
    for short, long in _SPELLED_OUT:
        text = text.replace(short, long)
    return text


def has_relative_time(words: Sequence[str]) -> bool:
    return not phrases("discourse", "relative times").union(WEEKDAY_NAMES).isdisjoint(words)


def tells_of_event(words: Sequence[str]) -> bool:
    return any(
        (re.fullmatch(r"\w{2,}[^e]ed|was|were|did|had", word) or word in irregular_bases())
        and word not in phrases("discourse", "lasting verbs")
        and before not in ("is", "are", "be")
        for before, word in zip(["", *words], words, strict=False)
    )


def _opens_with(section: str, text: str) -> bool:
    return bool(re.match(rf"(?i)\W*{one_of('discourse', section)}\b", text))
