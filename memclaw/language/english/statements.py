"""How English states a value, changes it, or only talks about it. See words/statements.txt."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from memclaw.core.patterns import fixed
from memclaw.language.base import Mood, Phrase, Value, ValueKind
from memclaw.language.english.cues import without_lead_in
from memclaw.language.english.months import MONTH_NAMES
from memclaw.language.english.wordlists import any_of, cue_column, irregular_bases, one_of, phrases
from memclaw.language.english.work import asks

_NUMBERS: frozenset[ValueKind] = frozenset(("number", "money", "duration", "percent"))
_TIMES: frozenset[ValueKind] = frozenset(("time", "day", "date"))
_ASKED: dict[str, frozenset[ValueKind]] = {
    "time": frozenset(("time",)),
    "day": frozenset(("day", "date")),
    "date": frozenset(("day", "date")),
    "number": _NUMBERS,
    "name": frozenset(("name",)),
}
_SUBJECTS = r"(?:i|we|you|it|that|this|there|they|he|she|my|our|the|a|an|any\w*)\b"


def _any(section: str) -> str:
    return one_of("statements", section)


@cache
def _pattern(section: str) -> re.Pattern[str]:
    words = phrases("statements", section)
    if section == "unreal":  # a condition is a plan here
        words |= cue_column("doubt", "answer") - {"if", "whether"}
    return fixed(rf"(?i)\b{any_of(words)}\b".replace("'", "['’]"))


def _holds(section: str, text: str) -> bool:
    return bool(_pattern(section).search(text))


def phrases_of(sentence: str) -> list[Phrase]:
    joints = rf"(?i)[,;:]\s+|\s[-–—]+\s|—|\s(?={_any('joints')}\s(?!far\b))"
    texts = [text for text in fixed(joints).split(sentence) if text.strip()]
    moods = [_mood(text, is_first=not at) for at, text in enumerate(texts)]
    if sentence.rstrip("\"”') ").endswith("?") and not {"question", "request"} & set(moods):
        moods = ["question"] * len(texts)
    parts: list[Phrase] = []
    is_unreal = False
    for text, mood in zip(texts, moods, strict=True):
        # A doubt reaches to the end of its sentence, or to a "but".
        is_unreal = is_unreal and not fixed(r"(?i)but|because|since|so\b|which").match(text)
        doubt = _pattern("unreal").search(text) if mood != "question" else None
        if mood == "request" and doubt and not doubt.start():
            doubt = None
        plan = _pattern("plans").search(text)
        if plan and fixed(r"going to (?:the|an?|my|our|[A-Z]\w*)\b").match(text[plan.start() :]):
            plan = None
        if plan and not (doubt or is_unreal or mood == "question"):
            # "I hope to beat my record of 25:50" takes the record for granted.
            given = fixed(r"(?i)\b(?:my|our) (?:\w+ ){1,4}of \W?\d|\Z").search(text, plan.end())
            cuts = (0, plan.start(), given.start() if given else len(text), len(text))
            kinds: tuple[Mood, ...] = (mood, "plan", mood)
            parts += [Phrase(text[cuts[n] : cuts[n + 1]], kind) for n, kind in enumerate(kinds)]
            is_unreal = plan[0].lower() == "if" and plan.start() < len("and if")
            continue
        if doubt and len(text.split()) == 1:  # as in "..., maybe"
            parts = [part._replace(mood="doubt") for part in parts]
        is_unreal = is_unreal or bool(doubt) or _denies_change(text)
        parts.append(Phrase(text, "doubt" if is_unreal else mood))
    return [part for part in parts if part.text.strip()]


def _mood(clause: str, *, is_first: bool) -> Mood:
    bare = without_lead_in(clause.strip()).lower().replace("’", "'")
    if fixed(r"(?:can|could|would|will) you\b|please\b|pls\b").match(bare):
        return "request"
    wh, verb = _any("question words"), _any("auxiliaries")
    if fixed(r"which (?:is|was|are|i|we)\b|(?:who|where|when) (?:i|we)\b").match(bare):
        return "statement"
    if fixed(rf"{wh}(?:'?s\b|(?: \w+){{0,3}} {verb}\b)|(?:how|why)\b|{verb} {_SUBJECTS}").match(
        bare
    ):
        return "question"
    if is_first and fixed(r"(?:is|are|does|did|would|should|could|can|do(?! not)) ").match(bare):
        return "question"
    return "request" if asks(bare.rstrip("?")) and not _holds("changes", bare) else "statement"


def _denies_change(clause: str) -> bool:
    denial = r"(?i)(?:n['’]t|\b(?:not|never|nothing|nobody|havent|hasnt|didnt))(?: \w+)? "
    verbs = "mov|switch|chang|replac|cancel|dropp|migrat"
    return bool(fixed(rf"{denial}(?:(?:{verbs})\w+|(?=\w+ed\b){_any('changes')}\b)").search(clause))


def is_question(text: str) -> bool:
    """With or without a question mark."""
    if fixed(r"(?i)\W*(?:remind me|(?:can|could) you (?:remind|tell) me|tell me wh)").match(text):
        return True
    opens = fixed(rf"(?i){_any('question words')}(?:['’]?s)?\b").match(
        without_lead_in(text.strip())
    )
    return bool(opens) or any(part.mood == "question" for part in phrases_of(text))


def asks_for_state(text: str) -> bool:
    """For one value of the present, as "where is ...?" and "who is ...?" do."""
    return bool(fixed(r"(?i)\W*(?:where|who|which \w+|what time)(?:['’]s| is| does)\b").match(text))


def asks_about_events(text: str) -> bool:
    return bool(
        fixed(r"(?i)^\W*ha(?:ve|d) (?:i|we)\b|\b(?:when|since|after) (?:i|we)\b").search(text)
    )


def speaks_of_self(text: str) -> bool:
    return bool(fixed(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b").search(text))


def asks_what_holds(text: str) -> bool:
    """Unlike a question about the asker's plans, doubts or past."""
    is_present = fixed(
        r"(?i)\W*(?:wh|how)\w*(?:['’]?s|(?: \w+){0,3} (?:is|are|am|do|does))\b"
    ).match(text)
    is_open = (
        _holds("unreal", text) or _holds("plans", text) or fixed(r"(?i)\bplan|idea").search(text)
    )
    return bool(is_present and fixed(r"(?i)\b(?:i|my|we|our)\b").search(text)) and not is_open


def tells_of_change(clause: str) -> bool:
    return _holds("changes", clause)


def hints_at_change(clause: str) -> bool:
    return _holds("hints of change", clause)


def tells_of_trait(clause: str) -> bool:
    return _holds("traits", clause)


def tells_of_return(clause: str) -> bool:
    return _holds("returns", clause)


def stands_for_person(clause: str) -> bool:
    return bool(fixed(r"(?i)s?he(?:['’]?s)?\b").match(without_lead_in(clause.strip())))


def refuses_change(text: str) -> bool:
    return _holds("refusals", text)


def leans_back(clause: str) -> bool:
    return _holds("pronouns", clause)


def other_people(text: str) -> list[str]:
    """Those who have or do something in it, unlike the sister in "I told my sister"."""
    people = rf"(?:{_any('family')}|{_any('acquaintances')})"
    found = fixed(rf"(?i)(?:^|[,;] |\b(?:and|but) )(?:\w+ ){{0,2}}({people})s?\b").finditer(text)
    owners = fixed(rf"(?i)\b({people})['’]s\b").finditer(text)
    return [one[1].lower() for one in (*found, *owners)]


def is_family(folded: str) -> bool:
    return folded in phrases("statements", "family")


def is_owned_by_another(text: str, word: str) -> bool:
    return bool(re.search(rf"(?i)\b(?:their|his|her|your) (?:\w+ )?{re.escape(word)}", text))


def is_inflected(folded: str) -> bool:
    """A verb or an adverb by its ending, and so no name of a thing."""
    return folded.endswith(("ed", "ing", "ly"))


def has_article(text: str, word: str) -> bool:
    return bool(re.search(rf"(?i)\b(?:an?|the|my|our|some|this|any) {re.escape(word)}\b", text))


def is_person_in(clause: str, word: str) -> bool:
    """It can, likes or wants something."""
    return bool(re.search(rf"(?i)\b{re.escape(word)} {_any('personal verbs')}\b", clause))


def is_verb(word: str) -> bool:
    """An auxiliary, or a verb of change."""
    return _holds("auxiliaries", word) or word == "got" or tells_of_change(word)


def tells_of_event(clause: str) -> bool:
    """It has a verb in the past."""
    words = fixed(r"[a-z]+").findall(clause.lower())
    return any(
        (len(word) > 4 and word.endswith("ed") and not word.endswith("eed"))
        or (word in irregular_bases() and irregular_bases()[word] not in ("be", "have", "do"))
        for word in words
        if not word.endswith(("s", "ing"))
    )


def doubt_opens(clause: str, word: str) -> bool:
    """Whether the doubt covers the word, unlike the boss in "my boss wondered about it"."""
    before = clause.partition(word)[0]
    return _holds("unreal", before) or _holds("plans", before)


def possessors(text: str) -> list[str]:
    return fixed(r"\b(\w++)['’]s \w").findall(text)


def equates(clause: str, word: str) -> bool:
    """As "the plumber is ..." does."""
    return bool(re.search(rf"(?i)\b{re.escape(word)}(?:['’]s| is| are) (?!\w+ing\b|not\b)", clause))


@cache
def _values() -> re.Pattern[str]:
    months = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTH_NAMES)
    sure_months = "|".join(name for name in MONTH_NAMES if name not in ("may", "march"))
    day, number = r"\d\d?(?:st|nd|rd|th)?", rf"(?:\d+(?:[.,]\d+)*|{_any('numbers')})"
    return fixed(
        rf"(?i)(?<![\w.-])(?:(?P<date>{day} (?:of )?(?:{months})|(?:{months}) {day}|{sure_months}"
        r"|\d{4}-\d\d-\d\d|the \d\d?(?:st|nd|rd|th))"
        r"|(?P<time>\d\d?(?:[:.]\d\d)? ?[ap]m|\d\d?:\d\d|noon|midnight|half past \w+)"
        r"|(?P<day>(?:mon|tues|wednes|thurs|fri|satur|sun)day)s?"
        rf"|(?P<money>[$£€]{number}[km]?|{number}[km]? {_any('currencies')}s?)"
        rf"|(?P<percent>{number} ?(?:%|per ?cent))"
        rf"|(?P<duration>{number}[ -]{_any('durations')}s?"
        rf"|(?:every|once an?|twice an?) (?:other |{number} )?{_any('durations')}s?"
        r"|daily|(?:bi-?)?weekly|fortnightly|monthly|quarterly|yearly|annually)"
        rf"|(?P<number>v?{number})(?: ?(?P<unit>[a-z][\w/]*))?)(?!\w)"
    )


def values_in(clause: str) -> Iterator[Value]:
    for found in _values().finditer(clause):
        for kind in (*_TIMES, *_NUMBERS):
            if found[kind]:
                yield Value(kind, found[kind].lower(), (found["unit"] or "").lower())


def kinds_asked(question: str) -> frozenset[ValueKind]:
    if fixed(r"(?i)\W*when").match(question):
        return _TIMES
    asked = (kinds for name, kinds in _ASKED.items() if _holds(f"asks for {name}", question))
    return next(asked, frozenset())


def frame_words(question: str) -> list[str]:
    """Those that say what is asked for, and not about what: "breed" in "what breed is Rex?"."""
    sort = fixed(rf"(?i)\b(?:what|which) (\w+) {_any('auxiliaries')}\b").findall(question)
    # In "is the database MySQL?" the last word is the value that is asked about.
    guess = fixed(r"(?i)^\W*(?:is|are) (?:the|my|our) (?:\w+ ){1,4}(\w+)\W*$").findall(question)
    return sort + guess + _pattern("frames").findall(question)


def verb_of(question: str) -> str:
    """The main verb, where grammar gives it away."""
    forms = (
        r"^\W*who (?!is|was|does|has)(\w+(?:s|ed))\b",
        r"\b(?:do|does|did|am|are|have) (?:i|we) (?:usually |still |currently )?(\w+)",
        r"\b(?:do|does|did) (?:\w+ ){1,3}?(\w+) (?:me|us)\b",
        r"\b(?:do|does|did) (?:my|our|the) (?:\w+ ){1,3}(\w+)\W*$",
        r"\b(?:im|i'm|we're|get|got|is \w+ \w+|are \w+ \w+) (\w+(?:ed|ing))(?: \w{2,4})?\W*$",
    )
    found = (fixed(form).search(question.lower()) for form in forms)
    return next((one[1] for one in found if one), "")
