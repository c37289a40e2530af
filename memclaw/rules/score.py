"""Weighs the signals that a sentence is meant to last."""

from __future__ import annotations

from collections.abc import Set

# From SURE on a rule is saved, and from UNSURE on it goes to review.
SURE, UNSURE = 4.0, 3.0

# A rule has one of these forms. The strongest counts.
FORMS = {"stance": 4.0, "convention": 2.0, "order": 1.0}
WEIGHTS = {
    "always or never": 3.5,
    "said to last": 3.5,
    "whole kind": 2.0,
    "habit of the assistant": 1.5,
    "manner": 1.5,
    "insistence": 1.5,
    "own habit": 1.5,
    "wish": 1.0,
    "ban": 1.0,
    "things of a kind": 1.0,
    "reason": 0.5,
    "undertaking": 2.0,
    "assent": 1.0,
    "thing at hand": -2.0,
    "amid work": -1.0,
    "hedge": -1.5,
}
# With one of these the sentence neither gives a rule nor takes one back.
VETOES = frozenset({"time limit", "question", "sarcasm", "reported", "no subject"})
EXPLICIT = frozenset({"always or never", "said to last"})


def score(signals: Set[str]) -> float:
    if signals & VETOES:
        return 0.0
    form = max((FORMS[name] for name in signals & FORMS.keys()), default=0.0)
    counted = signals & WEIGHTS.keys()
    if form and signals & EXPLICIT:
        # A rule that says how long it holds is mostly given about the work at hand.
        counted = counted - {"thing at hand", "amid work"}
    elif not form:
        # Without a verb, as in "metric units from now on", the reply has to bear it out.
        is_borne_out = counted & {"undertaking", "assent"} and "amid work" not in counted
        if not (is_borne_out and counted & {"said to last", "whole kind", "manner"}):
            return 0.0
    return form + sum(WEIGHTS[name] for name in counted)


def explained(signals: Set[str]) -> str:
    weights = FORMS | WEIGHTS
    return ", ".join(f"{name} {weights[name]:+g}" for name in weights if name in signals)
