"""Tells whether two statements give the same rule, or the later one ends the earlier."""

from __future__ import annotations

from collections.abc import Iterable, Set
from functools import lru_cache

from memclaw.language import language_of
from memclaw.language.analyzer import is_common
from memclaw.language.base import RuleSubject
from memclaw.rules.find import RuleStatement

# The share of their terms that two wordings of one rule have in common.
MIN_LIKENESS = 0.6
# The weight of shared terms that links a revocation to a rule, by how plain the revocation is.
MIN_LINK = {"retraction": 0.5, "release": 1.0, "ending": 1.0, "given up in the reply": 1.0}
MIN_LINK_AMID_WORK = 2.0
COMMON_WEIGHT = CONTEXT_WEIGHT = 0.5
CERTAIN = 10.0


@lru_cache(maxsize=4096)
def subject_of(text: str) -> RuleSubject:
    return language_of(text).instructions.subject_of(text)


def are_alike(quote: str, other: str) -> bool:
    ours, theirs = subject_of(quote), subject_of(other)
    if _clashes(ours, theirs) or _clashes(theirs, ours) or _offers_alternative(quote, ours, theirs):
        return False
    if _counts_differ(ours, theirs, is_change=True):
        return False
    sides = [(ours.wanted, theirs.wanted), (ours.unwanted, theirs.unwanted)]
    stated = [(_union(one), _union(two)) for one, two in sides if one and two]
    # "Tabs in Go" and "tabs in Make" are two rules: neither holds the other.
    is_within = all(one <= two or two <= one for one, two in stated)
    is_close = any(_likeness(one, two) >= 0.5 for one, two in stated)
    if not (stated and is_within and is_close):
        return False
    is_same_choice = len(stated) == 2 or all(one == two for one, two in stated)
    is_plain = not (ours.conditions and theirs.conditions) or ours.conditions & theirs.conditions
    is_alike = is_same_choice or _likeness(ours.terms, theirs.terms) >= MIN_LIKENESS
    return bool(is_plain) and (is_alike or _share_rare_term(stated))


def ending_strength(later: RuleStatement, quote: str, context: str = "") -> float:
    """How firmly `later` takes back or replaces the rule `quote`. Zero if it does not."""
    new, old, signals = subject_of(later.quote), subject_of(quote), later.signals
    is_rule = later.is_sure or (later.takes_back and "amid work" not in signals)
    is_apart = new.conditions and old.conditions and not new.conditions & old.conditions
    is_change = "change" in signals or later.takes_back
    if is_rule and not is_apart:
        if _clashes(new, old) or _counts_differ(new, old, is_change):
            return CERTAIN
        if _offers_alternative(quote, new, old) and _same_frame(new, old, is_change):
            return CERTAIN
        if "change" in signals and later.is_sure and _swaps_value(new, old):
            return CERTAIN
    if not later.takes_back:
        return 0.0
    cue = next((name for name in MIN_LINK if name in signals), "retraction")
    (wants, bans), (wanted, banned) = _sides(new), _sides(old)
    is_opposed = wants & banned or bans & wanted
    if cue != "retraction" and not is_opposed and (wants & wanted or bans & banned):
        return 0.0
    reply, earlier_reply = subject_of(later.context), subject_of(context)
    shared = new.terms & old.terms
    if cue == "ending":
        # What it ends is its object, not a word of its reason.
        shared &= bans
    if cue == "retraction" or signals & {"assent", "undertaking", "given up in the reply"}:
        shared |= reply.terms & old.terms
    has_aspect = (new.aspects | reply.aspects) & old.aspects and (wanted or cue != "ending")
    if not (link := max(_weight(shared), float(bool(has_aspect)))):
        return 0.0
    echoed = (new.terms | reply.terms) & (old.terms | earlier_reply.terms) - shared
    link += CONTEXT_WEIGHT * _weight(echoed)
    is_task = "amid work" in signals and cue != "retraction" and not later.is_sure
    # One word in common is chance, if the sentence gives no order and says much else.
    is_addressed = signals & {"order", "stance", "convention", "assent", "undertaking"}
    is_remark = not is_addressed and len(new.terms - shared) > 3
    least = MIN_LINK_AMID_WORK if is_task else max(MIN_LINK[cue], 1.5 * is_remark)
    return link if link >= least else 0.0


def _sides(subject: RuleSubject) -> tuple[frozenset[str], frozenset[str]]:
    return _union(subject.wanted), _union(subject.unwanted)


def _counts_differ(new: RuleSubject, old: RuleSubject, is_change: bool) -> bool:
    """As in "indent by two spaces" and "by four spaces"."""
    is_other = any(
        thing == same and number != other
        for thing, number in new.counts - old.counts
        for same, other in old.counts
    )
    return is_other and ((is_change and not new.conditions) or len(new.terms - old.terms) <= 1)


def _clashes(new: RuleSubject, old: RuleSubject) -> bool:
    """What the one asks for, the other bans. A narrower ban is an exception, not a reversal."""
    pairs = [(one, two) for one in new.wanted for two in old.unwanted if one not in old.wanted]
    pairs += [(one, two) for one in new.unwanted for two in old.wanted if one not in old.unwanted]
    return any(
        (one <= two and 2 * len(one) >= len(two)) or _likeness(one, two) > 2 / 3
        for one, two in pairs
    )


def _offers_alternative(quote: str, new: RuleSubject, old: RuleSubject) -> bool:
    ours, theirs = _union(new.wanted), _union(old.wanted)
    wording = language_of(quote).instructions
    return any(wording.are_alternatives(one, two) for one in ours - theirs for two in theirs - ours)


def _same_frame(new: RuleSubject, old: RuleSubject, is_change: bool) -> bool:
    """Apart from its choice, the new one is about no more than the old."""
    ours, theirs = _union(new.wanted), _union(old.wanted)
    is_akin = bool(ours & theirs) or len(theirs) <= 2
    return len(ours - theirs) <= 1 or (is_change and is_akin and len(ours - theirs) <= 3)


def _swaps_value(new: RuleSubject, old: RuleSubject) -> bool:
    """The same words but for one, as in "deploy to staging on Mondays" and "on Fridays"."""
    return any(
        len(one - two) == len(two - one) == 1 and len(one & two) >= 2
        for one in new.wanted
        for two in old.wanted
    )


def _share_rare_term(sides: Iterable[tuple[Set[str], Set[str]]]) -> bool:
    """And differ only in everyday words."""
    return all(
        not all(map(is_common, one & two)) and all(map(is_common, one ^ two)) for one, two in sides
    )


def _union(groups: Iterable[frozenset[str]]) -> frozenset[str]:
    return frozenset().union(*groups)


def _likeness(one: Set[str], two: Set[str]) -> float:
    return len(one & two) / (len(one | two) or 1)


def _weight(terms: Iterable[str]) -> float:
    return sum(COMMON_WEIGHT if is_common(term) else 1.0 for term in terms)
