"""Sums a topic up in its own sentences, with no language model."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from memclaw.core.notes import ASSISTANT
from memclaw.learning.key_phrases import key_phrases, term_weights
from memclaw.learning.sentences import sentences_of, shortened
from memclaw.learning.topics import is_filler, readable, topical_terms
from memclaw.store.logs import LoggedTurn

MAX_SUMMARY_CHARS = 160
MAX_POINTS, MAX_DECISIONS, MAX_OUTCOMES = 4, 5, 2

_DECIDES = re.compile(
    r"(?i)\b(?:(?:we|i)(?:'ve| have| just| finally)* (?:decided|agreed|chose|chosen"
    r"|settled on|switched|picked|went with|opted)"
    r"|let'?s (?:go with|use|switch|keep|stick|move|drop)|decision(?::| is)"
    r"|(?:we'll|we will|we're going to|we are going to) (?:go with|use|switch|keep|stick|move|drop)"
    r"|(?:we|i)(?:'re|'m| are| am) (?:going with|switching|sticking))"
)
_DOUBTS = re.compile(r"(?i)\b(?:if|whether|maybe|might|unless|suppose)\b|\?")
# How an assistant announces work or offers more, rather than reports a result.
_ANNOUNCES = re.compile(
    r"(?i)\W*(?:let me|let's|i'll|i will|now i|would you|do you"
    r"|if you|want me|here(?:'s| is| are))\b"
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
    weights = term_weights(turns)

    def worth(said: Said) -> float:
        terms = sorted(set(topical_terms(said.sentence)))
        return sum(weights.get(term, 0.5) for term in terms) / math.pow(max(6, len(terms)), 0.6)

    people = [turn for turn in turns if turn.role != ASSISTANT]
    spoken = [said for said in _sentences(people) if worth(said)]
    if not spoken:
        return None
    decisions = [
        s for s in spoken if _DECIDES.search(s.sentence) and not _DOUBTS.search(s.sentence)
    ]
    # A request usually comes first, and what follows refines it.
    ranked = sorted(enumerate(spoken), key=lambda pair: -worth(pair[1]) * (1 + 1 / (2 + pair[0])))
    lead = max(decisions, key=worth) if decisions else ranked[0][1]
    points = [said for _, said in sorted(ranked[:MAX_POINTS]) if said not in decisions]
    return Digest(
        summary=shortened(lead.sentence.replace("**", ""), MAX_SUMMARY_CHARS),
        tags=key_phrases(turns),
        decisions=[said.sentence for said in decisions[-MAX_DECISIONS:]],
        points=[*points, *_outcome(turns)],
        confidence="high" if decisions else "medium",
    )


def _outcome(turns: Sequence[LoggedTurn]) -> list[Said]:
    """The opening of the assistant's last reply that reports something."""
    for turn in reversed(turns):
        reports = [
            said
            for said in _sentences([turn] if turn.role == ASSISTANT else [])
            if len(topical_terms(said.sentence)) > 1
            and not said.sentence.rstrip("*").endswith((":", "?"))
            and not _ANNOUNCES.match(said.sentence)
        ]
        if reports:
            return reports[:MAX_OUTCOMES]
    return []


def _sentences(turns: Sequence[LoggedTurn]) -> list[Said]:
    said = (Said(t.role, shortened(s)) for t in turns for s in sentences_of(readable(t.text)))
    return list(dict.fromkeys(said))
