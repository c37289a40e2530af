"""Sums a topic up in its own sentences, with no language model."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from memclaw.consolidate.key_phrases import TopicWords, key_phrases
from memclaw.consolidate.segments import is_chore, is_filler, readable, topical_terms
from memclaw.core.model import ASSISTANT
from memclaw.facts.decisions import tells_of_decision
from memclaw.facts.statements import is_doubtful
from memclaw.store.logs import LoggedTurn
from memclaw.text.sentences import sentences_of, shortened, without_lead_in

MAX_SUMMARY_CHARS = 200
MAX_POINTS, MAX_DECISIONS, MAX_CONCLUSIONS = 3, 5, 3

# How an assistant announces work, offers more or declines, rather than reports a result.
_ANNOUNCES = re.compile(
    r"(?i)\W*(?:let me|let's|i'll|i will|now i|would you|do you"
    r"|if you|want me|sorry|i can(?:'t|not)|i don't have|here(?:'s| is| are))\b"
)
_CONCLUDES = re.compile(
    r"(?i)\W*(?:in short|in summary|overall|takeaway|conclusion|result|bottom line|but|however"
    r"|(?:the )?(?:root )?(?:cause|fix|problem)|i recommend|fixed)\b"
)
_TAKES_A_STAND = re.compile(r"\bI (?:[\w']+ ){0,2}(?:like|dislike|prefer|hate|disagree)\b[^?]*$")
_LEANS_ON_CONTEXT = re.compile(
    r"(?i)(?:it|this|that|these|those|they|their|he|his|she|her|then|however|when)\b"
)


class Said(NamedTuple):
    speaker: str
    sentence: str


class Digest(NamedTuple):
    """What an episode says of its topic."""

    summary: str
    tags: Sequence[str]
    decisions: Sequence[str]
    points: Sequence[Said]
    confidence: str
    search_phrases: Sequence[str] = ()
    facts: Sequence[Mapping[str, Any]] = ()


def extract(topic: Sequence[LoggedTurn]) -> Digest | None:
    """None when no person said anything worth an episode."""
    turns = [turn for turn in topic if not is_filler(turn)]
    words = TopicWords(turns)

    def worth(said: Said) -> float:
        terms = sorted(set(topical_terms(said.sentence)))
        return sum(words.weights.get(term, 0.5) for term in terms) / math.pow(
            max(6, len(terms)), 0.6
        )

    spoken = [s for s in _sentences([t for t in turns if t.role != ASSISTANT]) if worth(s)]
    if not spoken:
        return None
    spoken = [said for said in spoken if len(said.sentence.split()) > 3] or spoken
    decisions = [s for s in spoken if tells_of_decision(s.sentence) and not is_doubtful(s.sentence)]
    # What shares no word with the people's own may be the echo of an injected memory.
    asked = {term for said in spoken for term in topical_terms(said.sentence)}
    replies = [_reports(turn, asked) for turn in turns if turn.role == ASSISTANT]
    replies = [reply for reply in replies if reply]
    # The first reply tends to restate the subject, and the last to report the result.
    candidates = decisions or [
        *spoken,
        *(s for reply in replies[:1] + replies[-1:] for s in reply[:2]),
    ]
    lead = max(candidates, key=lambda said: worth(said) * _fitness_as_summary(said.sentence))
    # A request usually comes first, and what follows refines it.
    ranked = sorted(enumerate(spoken), key=lambda pair: -worth(pair[1]) * (1 + 1 / (2 + pair[0])))
    chosen = {said for _, said in ranked[:MAX_POINTS]}
    chosen.update([said for said in spoken if _TAKES_A_STAND.search(said.sentence)][-MAX_POINTS:])
    return Digest(
        summary=shortened(_as_summary(lead.sentence), MAX_SUMMARY_CHARS),
        tags=key_phrases(words),
        decisions=[said.sentence for said in decisions[-MAX_DECISIONS:]],
        points=[*(s for s in spoken if s in chosen and s not in decisions), *_outcome(replies)],
        confidence="high" if decisions else "medium",
    )


def _fitness_as_summary(sentence: str) -> float:
    """A short, plain statement stands on its own better than a question, order or chatter."""
    fitness = min(1.0, MAX_SUMMARY_CHARS / len(sentence)) ** 2
    rest = without_lead_in(sentence)
    if is_chore(sentence):
        fitness *= 0.3
    if sentence.endswith("?") or sentence[0].islower():
        fitness *= 0.6
    if _LEANS_ON_CONTEXT.match(rest):
        fitness *= 0.35
    elif rest != sentence:
        fitness *= 0.6
    return fitness


def _as_summary(sentence: str) -> str:
    sentence = sentence.replace("**", "")
    rest = without_lead_in(sentence) or sentence
    # A name such as iOS keeps its case.
    return rest[0].upper() + rest[1:] if re.match(r"[a-z']+(?:[ ,]|$)", rest) else rest


def _reports(turn: LoggedTurn, asked: set[str]) -> list[Said]:
    return [
        said
        for said in _sentences([turn])
        if len(terms := topical_terms(said.sentence)) > 1
        and not asked.isdisjoint(terms)
        and not said.sentence.rstrip("*").endswith((":", "?"))
        and not _ANNOUNCES.match(said.sentence)
    ]


def _outcome(replies: list[list[Said]]) -> list[Said]:
    """How the last reply opens, and what it concludes."""
    last = replies[-1] if replies else []
    concluding = [said for said in last[1:] if _CONCLUDES.match(said.sentence)]
    return last[:1] + (concluding or last[1:2])[:MAX_CONCLUSIONS]


def _sentences(turns: Sequence[LoggedTurn]) -> list[Said]:
    said = (Said(t.role, shortened(s)) for t in turns for s in sentences_of(readable(t.text)))
    return list(dict.fromkeys(said))
