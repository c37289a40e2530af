"""The signals by which English tells a standing rule from a passing request."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from memclaw.language.analyzer import terms_in
from memclaw.language.base import RuleSubject
from memclaw.language.english.orders import (
    ADVERBS,
    CONDITION,
    CONTRAST,
    FILLER,
    INFLECTED,
    NEGATION,
    clauses_of,
    cues,
    form_of,
    is_general_condition,
    is_reported,
    plain,
    reach_of,
)
from memclaw.language.english.wordlists import cue, phrases

_LEAD_IN = rf"(?i)(?:(?!no \w){cue('lead-in', 'instruction')}(?![\w'’-])[\s,:!—-]*)*"
_TOPIC_END = r"(?i); (?=never |always )|,? (?:oh,? and|and also|and btw) |, and (?=from now|please)"
_FACT = (
    r"(?i)(?:remember|keep in mind)(?: that |(?: this)?: |, | (?=i'm |i am |my ))"
    r"(?!(?:time|day|night|one|thing|when)\b|.*\b(?:yesterday|earlier|tried)\b)(?P<fact>.+)"
)
# Out of its conversation, this says nothing.
_EMPTY = r"\b(?:do (?:that|this|it)(?: again)?|say never|they say)\W*$"
_ARTEFACT = r"\w/\w+[/.]\w|\w\.[a-z]{1,4}:\d|\bline \d|#\d|\b(?:option|step|number) \w\b|https?:"
_KIND = (
    r"\b(?:any|every|all|each|anything|everything|whatever)\b(?: [\w-]+){0,3} "
    r"(?:you|i) (?:ever )?(?!did|have|had|just|made|wrote|can|need|said|found)(?P<verb>[a-z]+)"
)

_LASTING = (
    rf"{cues('lasting')}|{cues('everywhere')}|^{FILLER}(?:{cues('lasting at an edge')}|for future)"
    rf"|^(?!if )(?:.* )?(?:{cues('lasting at an edge')}|always)(?: please)?$"
    rf"|(?:^(?:\w+ )?|{NEGATION}.* )ever$"
)
# "So that it does not break in the future" says what a task is for.
_PURPOSE = r"(?:so|because|since) (?:that )?(?:we|it|i|they|this)\b(?! (?:want|need|always))"
_HABIT = r"(?:use|work (?:in|on|with)|run|read)\b"
_MAX_ASIDE_WORDS = 5
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")

# The signals that a word or a phrase gives, wherever it stands in the sentence.
_WORDING = {
    "everywhere": cues("everywhere"),
    "of the project": rf"{cues('project')}|\b(?:we|our)\b",
    "manner": cues("manner"),
    "insistence": cues("insistence"),
    "correction": rf"^{cues('corrections')}[,.! ]|, not \w|\binstead\b",
    "reason": r"\b(?:because|since|otherwise|bc|cos|due to)\b|[,;—] (?:as |i |i'm |we |they |it )",
    "thing at hand": _ARTEFACT,
    "sarcasm": rf"^{cues('mock praise')}|{cues('irony')}|\bwhy not\W*$",
    "retraction": rf"{cues('retractions')}|\b(?:that|the|my) (?:[\w-]+ ){{1,3}}rule\b",
    "release": rf"{cues('releases')}"
    r"|\b(?:(?:you|i|we) (?:can|may)|free to)\b.*\bagain\b|\bput .* back\b",
    "change": cues("changes"),
}
# These count only in or beside the order.
_NEAR = {
    "time limit": rf"(?<!from )(?<!not )(?<!not just )(?<!not only ){cues('limits')}"
    r"|\buntil (?:i|we)\b",
    "hedge": cues("hedges"),
}


def before_draft(text: str) -> str:
    return re.split(rf"(?i){cues('drafts')}[^\n.:]{{0,80}}:[ \t]*\n", text, maxsplit=1)[0]


def topics_of(sentence: str) -> list[str]:
    return [part for part in re.split(_TOPIC_END, sentence) if part]


def without_lead_in(sentence: str) -> str:
    return re.sub(_LEAD_IN, "", sentence, count=1)


def asks_to_remember(sentence: str) -> bool:
    fact = re.match(_FACT, sentence)
    if not fact or sentence.endswith(("?", ":")) or "time limit" in signals_in(sentence):
        return False
    return len(fact["fact"].replace("'", " ").split()) >= 3


def extends_rule(sentence: str) -> bool:
    text = plain(without_lead_in(sentence))
    points_back = re.match(
        r"(?:that'?s?|this|same|goes|applies|i mean|not just"
        r"|do (?:that|this|it)|make (?:that|it))\b",
        text,
    )
    is_general = any(re.search(rf"{_LASTING}|{_KIND}|\balways\b", one) for one in clauses_of(text))
    if re.fullmatch(r"(?:don't|stop|quit)(?: (?:it|that|doing that|please))*\W*", text):
        return True
    if "stance" in form_of(text) and re.search(r"\b(?:them|it|those)\W*$", text):
        return True
    return bool(is_general and "?" not in text and (points_back or not _terms(text)))


def signals_in(sentence: str) -> set[str]:
    text, bare = plain(sentence), plain(without_lead_in(sentence))
    found = {name for name, pattern in _WORDING.items() if re.search(pattern, text)}
    clauses = clauses_of(bare)
    forms = [form_of(clause) for clause in clauses]
    main = next((at for at, form in enumerate(forms) if form), None)
    if main is None and re.match(r"we use .*, (?:not|never) \w", bare):
        return found | {"convention", "own habit"}
    if main is None:
        near = clauses
        found |= {"reported"} if is_reported(bare) else set()
    else:
        found |= forms[main] | reach_of(clauses[main], forms[main], is_first=not main)
        found |= {"reported"} if is_reported(" ".join(clauses[: main + 1])) else set()
        for clause, form in zip(clauses[main + 1 :], forms[main + 1 :], strict=True):
            if "stance" in form and "thing at hand" not in reach_of(clause, form, is_first=False):
                found |= {"own habit"} if "order" in forms[main] else form
            elif "always or never" in form:
                found |= form
        # A long clause after the order gives its reason, and may well speak of today.
        near = [
            clause
            for at, clause in enumerate(clauses)
            if at <= main or forms[at] or len(clause.split()) <= _MAX_ASIDE_WORDS
        ]
        conditions = filter(is_general_condition, clauses[max(0, main - 1) : main + 2])
        if any("?" not in text or re.search(r"\bwhen(?:ever)? (?:you|i) ", c) for c in conditions):
            found.add("whole kind")
    found |= {name for name, cue in _NEAR.items() if any(re.search(cue, one) for one in near)}
    if any(re.search(_LASTING, one) for one in clauses if not re.match(_PURPOSE, one)):
        found.add("said to last")
    if any(re.match(rf"{FILLER}(?:i|we) {ADVERBS}{_HABIT}", clause) for clause in clauses):
        found.add("own habit")
    kind = None if "?" in text and " any " in text else re.search(_KIND, text)
    if kind and not re.fullmatch(INFLECTED, kind["verb"]):
        found.add("whole kind")
    if "?" in text and not re.search(r"\b(?:can|could|would|will) (?:you|we)\b|mind\b", text):
        found.add("question")
    if re.search(_EMPTY, text) or text.endswith(":") or not _terms(bare):
        found.add("no subject")
    return found


def signals_in_reply(reply: str) -> set[str]:
    text = plain(reply)
    if re.search(r"\b(?:this time|this one|for now|just this)\b", text):
        return set()
    found = {"given up in the reply"} if re.search(cues("surrenders"), text) else set()
    opening = r"(?:^|[.,!—] ?)(?:and |so )?"
    if re.search(rf"{opening}{cues('assents')}|^\w+(?: \w+)? it is\b", text):
        is_lasting = re.search(rf"{cues('lasting')}|{cues('undertakings')}", text)
        return found | {"undertaking" if is_lasting else "assent"}
    is_terse = len(text.split()) <= 8 and re.search(cues("lasting"), text)
    if is_terse or re.search(r"\b(?:from now on|from here on|going forward)\b", text):
        return found | {"undertaking"}
    return found | ({"courtesy"} if re.match(cues("courtesies"), text) else set())


def subject_of(sentence: str) -> RuleSubject:
    wanted: list[frozenset[str]] = []
    unwanted: list[frozenset[str]] = []
    text = plain(without_lead_in(sentence))
    for clause in clauses_of(text):
        is_stated = form_of(clause) or re.search(rf"{_WORDING['release']}|^not |\buse\b", clause)
        if not is_stated and (wanted or unwanted or re.match(CONDITION, clause)):
            continue
        clause = re.sub(rf"(?<=\w) {CONDITION}.*|don't forget|don't mind", "", clause)
        is_against = re.search(
            rf"^(?:\S+ ){{0,3}}?(?:{NEGATION}|{cues('dislikes')}|{cues('endings')})"
            rf"|\b(?:aversion|allergic|no longer|no more|you keep|enough|done with)\b"
            rf"|{cues('annoyances')}",
            clause,
        )
        first, *others = [clause] if is_against else re.split(CONTRAST, clause, maxsplit=1)
        (unwanted if is_against else wanted).append(_terms(first))
        unwanted += map(_terms, others)
    conditions = re.findall(rf"(?:^(?:for|in)\b|\b{CONDITION})(?: [\w'-]+){{1,4}}", text)
    return RuleSubject(
        _terms(text),
        tuple(filter(None, wanted)),
        tuple(filter(None, unwanted)),
        _terms(" ".join(conditions)),
        frozenset(word for term in terms_in(text) for word in _aspects().get(term, ())),
        frozenset(_counts(text)),
    )


def orders_anew(sentence: str) -> bool:
    clauses = clauses_of(plain(without_lead_in(sentence)))
    ending = rf"{_WORDING['retraction']}|{_WORDING['release']}"
    forms = (form_of(one) for one in clauses if _terms(one) and not re.search(ending, one))
    return any(form and "ending" not in form for form in forms)


def are_alternatives(term: str, other: str) -> bool:
    places = _alternatives()
    ours, theirs = places.get(term), places.get(other)
    return bool(ours and theirs and ours[0] == theirs[0] and ours != theirs)


def _terms(text: str) -> frozenset[str]:
    text = re.sub(
        rf"{cues('lasting')}|{cues('changes')}|{cues('everywhere')}|{cues('retractions')}",
        " ",
        text,
    )
    text = re.sub(cues("no subject"), " ", text.replace("-", " "))
    # The stemmer leaves "quizz" of "quizzing".
    terms = (term.replace("zz", "z") for term in terms_in(text))
    return frozenset(_synonyms().get(term, term) for term in terms)


def _counts(text: str) -> Iterator[tuple[str, str]]:
    for number, noun in re.findall(rf"\b(\d+|{'|'.join(_NUMBERS)}|single)[ -]([a-z]+)", text):
        value = str(_NUMBERS.index(number) + 1) if number in _NUMBERS else number
        for term in terms_in(noun):
            yield _aspects().get(term, [term])[0], value.replace("single", "1")


@cache
def _aspects() -> dict[str, list[str]]:
    groups = map(terms_in, sorted(phrases("instructions", "aspects")))
    return {term: group for group in groups for term in group}


@cache
def _synonyms() -> dict[str, str]:
    groups = (terms_in(group) for group in phrases("instructions", "synonyms"))
    return {term: group[0] for group in groups for term in group}


@cache
def _alternatives() -> dict[str, tuple[str, str]]:
    """For each term, its line and its place in the line."""
    return {
        terms_in(word)[0]: (line, choice)
        for line in phrases("instructions", "alternatives")
        for choice in line.split()
        for word in choice.split("/")
    }
