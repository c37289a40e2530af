"""Weighs the signals that a sentence is meant to last."""

from __future__ import annotations

from collections.abc import Set

# From SURE on a rule is saved, and from UNSURE on it goes to review.
SURE, UNSURE = 4.0, 3.0

# A rule has one of these forms. The strongest counts.
FORMS = {"stance": 4.0, "convention": 3.0, "order": 1.0}
WEIGHTS = {
    "always or never": 3.5,
    "said to last": 3.5,
    "whole kind": 3.0,
    "habit of the assistant": 1.5,
    "manner": 1.5,
    "insistence": 1.5,
    "own habit": 1.5,
    "wish": 1.0,
    "ban": 1.0,
    "things of a kind": 1.0,
    "reason": 0.5,
    "undertaking": 3.0,
    "assent": 2.0,
    "courtesy": 0.5,
    "one thing": -1.0,
    "thing at hand": -2.0,
    "amid work": -1.0,
    "hedge": -1.5,
}
# With one of these the sentence neither gives a rule nor takes one back.
VETOES = frozenset({"time limit", "question", "sarcasm", "reported", "no subject"})
EXPLICIT = frozenset({"always or never", "said to last"})
# A rule that says how long it holds is mostly given about the work at hand.
OVERRULES = {
    **dict.fromkeys(EXPLICIT, ("thing at hand", "one thing", "amid work")),
    **dict.fromkeys(("manner", "insistence", "convention"), ("one thing", "amid work")),
    **dict.fromkeys(("whole kind", "habit of the assistant", "undertaking"), ("one thing",)),
    "thing at hand": ("things of a kind",),
}


def score(signals: Set[str]) -> float:
    return sum(counted(signals).values())


def explained(signals: Set[str]) -> str:
    return ", ".join(f"{name} {weight:+g}" for name, weight in counted(signals).items())


def counted(signals: Set[str]) -> dict[str, float]:
    """The signals that make up the score, with their weights."""
    if signals & VETOES:
        return {}
    form = next(({name: weight} for name, weight in FORMS.items() if name in signals), {})
    if not form:
        # Without a verb, as in "metric units from now on", the reply has to bear it out.
        is_promised = signals & {"undertaking", "assent", "courtesy"}
        is_general = signals & {"said to last", "whole kind", "manner", "undertaking"}
        if not (is_promised and is_general) or "amid work" in signals:
            return {}
    overruled = {name for by, names in OVERRULES.items() if by in signals for name in names}
    return form | {
        n: weight for n, weight in WEIGHTS.items() if n in signals and n not in overruled
    }
