"""The English sentence forms that the rules for facts know. Their words are in words/facts.txt."""

from __future__ import annotations

import re
from functools import cache

from memclaw.language.analyzer import fold
from memclaw.language.english.cues import confirms_change, is_negated, states_end
from memclaw.language.english.months import MONTH_NAMES, WEEKDAY_NAMES
from memclaw.language.english.wordlists import cue, one_of, phrases

TIMES = phrases("facts", "days").union(MONTH_NAMES, WEEKDAY_NAMES)
TOOLS = phrases("facts", "tools")
_RELATIONS = one_of("facts", "relations")
_PERSONAL = rf"{one_of('facts', 'personal fields')}|favou?rite [a-z]+"
_TECHNICAL = one_of("facts", "technical fields")
_ROLES = rf"C[A-Z]O|{one_of('facts', 'jobs')}|head of [a-z]+"
_CAPITALISED = r"[^\W\d_a-zß-ÿа-я](?:[\w&-]|\.(?=\w)|'(?!s\b))*"
_TITLE = r"(?:(?:Dr|Mr|Ms|Mrs|St)\. )?"
NAME = rf"{_TITLE}{_CAPITALISED}(?: (?:(?:of|de|van|von|da|&) )?{_CAPITALISED}){{0,3}}"
THING = r"[\w./-]+(?: [\w./-]+){0,2}"
_WHO = rf"(?:(?P<me>[Ii])|(?:[Mm]y (?:{_RELATIONS}),? )?(?P<name>{NAME}),?)"
_BE = r"(?: is| am|'m|'s)"
_IS = (
    r"(?P<verb>is now|is no longer|is|(?:has |was |has been |got )?"
    rf"{cue('change', 'shift')}(?: back| forward)?"
    r"(?: from \S+(?: \S+)?)? to)"
)
_ADVERB = r"(?: (?P<adverb>now|still|currently|really|also|actually|always|just|recently|finally))?"
_HAS = r"(?: has| have|'ve|'s)?"
_OVER = r" (?:no longer|(?:does not|doesn't|do not|don't)(?=.* any ?more))"
# After a name the verb ends in s: "Sounds like fun" is about nobody.
_AGREES = r"(?(name)s)"
_DATE_WORD = r"(?:[A-Z]\w+|\d[\w-]*)"
_EMPLOYED = r"(?:works?|working) (?:at|for)"

# Field, what the statement does, and the words between the subject and the value.
PREDICATES = [
    (field, effect, re.compile(rf"{_WHO}{pattern} (?P<value>.+)"))
    for field, effect, pattern in (
        ("works at", "states", rf"{_BE}?{_ADVERB} {_EMPLOYED}"),
        ("works at", "changes", rf"{_HAS}{_ADVERB} started (?:working|a new job) at"),
        ("works at", "changes", rf"{_HAS} (?:just|recently) started at"),
        ("works at", "changes", rf"{_HAS}{_ADVERB} (?:left|quit) {NAME} (?:and joined|to join)"),
        ("works at", "changes", rf"{_HAS}{_ADVERB} joined(?= {NAME} as (?:an? |the |their |C.O))"),
        # One can join a club too, so this alone replaces no employer.
        ("works at", "states", rf"{_HAS}{_ADVERB} joined"),
        ("manager", "states", rf"{_ADVERB} reports? to"),
        ("works at", "ends", rf"(?:{_BE}?{_OVER}| stopped) {_EMPLOYED}"),
        ("works at", "may end", rf"{_HAS}{_ADVERB} (?:left|quit)"),
        ("lives in", "states", rf"{_BE}?{_ADVERB} (?:lives?|living|based) in"),
        ("lives in", "changes", rf"{_HAS}{_ADVERB} (?:moved|relocated)(?: back| from {NAME})? to"),
        ("lives in", "ends", rf"{_OVER} lives? in"),
        ("role", "states", rf"{_ADVERB} works? as an?"),
        ("prefers", "states", rf"{_ADVERB} prefers?"),
        ("prefers", "ends", rf"{_OVER} prefers?"),
        ("likes", "states", rf"{_ADVERB} (?:like|love|enjoy){_AGREES}"),
        ("likes", "ends", rf"{_OVER} (?:likes?|loves?|enjoys?)"),
        ("dislikes", "states", rf"{_ADVERB} (?:dislike|hate){_AGREES}"),
        ("allergic to", "states", rf"{_BE}{_ADVERB} allergic to"),
        ("allergic to", "ends", rf"{_BE} no longer allergic to"),
        ("diet", "states", rf"{_BE}{_ADVERB}(?: an?)?(?= (?:vegetarian|vegan|pescatarian)$)"),
        ("diet", "ends", rf"{_BE} no longer(?: an?)?(?= (?:vegetarian|vegan|pescatarian)$)"),
        ("speaks", "states", rf"{_ADVERB} speaks?"),
    )
]
PROPERTIES = [
    re.compile(rf"{pattern} {_IS} (?P<value>.+)")
    for pattern in (
        rf"(?:[Mm]y|(?P<name>{NAME})'s) (?P<new>new )?"
        rf"(?P<field>(?P<relation>{_RELATIONS})|{_PERSONAL})(?:'s name)?",
        rf"(?i:(?:the |our )?(?P<new>new )?(?P<field>{_TECHNICAL}) (?:for|of) (?:the |our )?)"
        rf"(?P<thing>{THING}?)",
        rf"(?i:(?:the |our )?(?P<new>new )?(?P<thing>{THING}?)(?:'s)? (?P<field>{_TECHNICAL}))",
    )
]
PLACEMENTS = [
    (field, re.compile(rf"(?i:the |our )?(?P<thing>{thing}){pattern}"))
    for field, thing, pattern in (
        (
            "port",
            f"{THING}?",
            r"(?: now)? (?:(?:runs|listens|is) on|uses|(?:has )?moved to) port (?P<value>\d{1,5})"
            r"(?: now)?",
        ),
        (
            "deadline",
            f"{THING}?",
            r" is (?:now )?due (?:on |by )?"
            rf"(?P<value>(?=.*\d){_DATE_WORD}(?:,? (?:of )?{_DATE_WORD}){{0,3}})(?: now)?",
        ),
        (
            "location",
            r"(?:[\w-]+ )?(?:office|headquarters|warehouse|studio|offsite)",
            rf" (?:is (?:now )?(?:in|at|on)|(?:has )?(?:moved|relocated) (?:from {NAME} )?to) "
            rf"(?P<value>(?:\d+ )?{NAME}|the \w+ floor)(?: now| last \w+| yesterday| in \d{{4}})?",
        ),
        (
            "time",
            r"(?i:(?:daily |weekly |team )?(?:stand-?up|retro|all-hands))",
            r" (?:is (?:now )?at|(?:has )?moved to) (?P<value>\d\d?(?:[:.]\d\d)?(?: ?[ap]m)?)"
            r"(?: now)?",
        ),
    )
]
TERM = re.compile(
    rf"(?i:(?:the |our )?(?P<new>new )?(?P<thing>{one_of('facts', 'business terms')})) {_IS} "
    r"(?P<value>.+)"
)
RELATIVE = re.compile(rf"(?P<name>{NAME}) is my (?P<new>new )?(?P<relation>{_RELATIONS})")
DUTIES = {"own": "owner", "maintain": "maintainer", "lead": "lead"}
DUTY = re.compile(
    rf"{_WHO}{_ADVERB}(?P<over> no longer)? (?P<duty>{'|'.join(DUTIES)}){_AGREES} "
    rf"(?:the |our )?(?P<thing>{THING}?)(?P<now> now)?"
)
JOB = re.compile(
    rf"{_WHO}{_BE}{_ADVERB} (?:an?|the|our) (?P<new>new )?(?P<role>(?:[a-z-]+ ){{0,2}}(?:{_ROLES}))"
    rf"(?: at (?P<employer>{NAME}))?"
)
# What may stand before a statement, besides a lead-in.
OPENING = re.compile(
    rf"(?:(?i:{cue('lead-in', 'fact')})[,:]? "
    rf"|I(?:'m| am) {NAME}(?:,| and) (?=I\b|my ))+"
)
CHATTER = re.compile(
    r"(?i)(?:,? (?:haha\w*|lol|btw|by the way|fyi|obviously|anyway|tbh)| [:;]-?[)(DP]"
    r"|[\s.!;\u2600-\u27bf\ufe0f\U0001f300-\U0001faff])+$"
)
CLAUSES = re.compile(
    r",? (?:and|but) (?=(?:(?:now )?I(?:'m)?|my|the|our|we|s?he|[A-Z]\w+(?:'s)?) \S+ \S)"
    r"|(?:,|:| [-–—]|,? so) (?=s?he |I[ ']|now I )"
    r"|,? and (?=(?:now )?(?:works|lives|prefers) )"
)
SAME_SUBJECT = re.compile(r"s?he |(?=(?:now )?(?:works|lives|prefers) )")
VALUE_END = re.compile(
    r"(?<!\d), |, (?!\d{4})| [-–—] |—| \(| (?:because|since|so|but|which|though|although|as of)\b"
    r"| (?:now|nowadays|these days|any ?more|too|a lot|from now on"
    r"|better|best|more|most|after all)$"
)
AFTER_A_NAME = re.compile(
    r"$| (?:now|as|with|and (?![A-Z])|last|this|in (?:[A-Z]|\d)|on [A-Z]|from [A-Z]"
    r"|for (?:work|a)\b|yesterday|today|recently|\w+ \w+ ago)"
)
NOWADAYS = r" (?:now|nowadays|these days)(?:,|$)"
UNSETTLED = re.compile(rf"(?i)\b(?:or|used to|when|only|{cue('temporary', 'fact')})\b")
# "The default port" and "the installed version" do not say of what.
NO_THINGS = re.compile(
    rf"(?i)\b{one_of('facts', 'no things')}\b|^(?:{one_of('facts', 'no things alone')}|\w+[^e]ed)$"
)

_JUST = r"(?:'ve| have| has)?(?: just| recently| finally| now)?"
_VERBS = cue("change", "set")
_TO = r"(?: back| forward| up| down)?(?: from (?P<old>\S+(?: \S+)?))? to (?P<new>.+)"
_CHANGED = (
    re.compile(rf"(?:[Ww]e|[Ii]){_JUST} (?:{_VERBS}) (?P<what>.+?){_TO}"),
    re.compile(rf"(?P<what>.+?) (?:was|has been|got) (?:{_VERBS}){_TO}"),
)
_SYNONYMS = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"(?i:now|nowadays|these days),? (I\b.+)", r"\1 now"),
        (r"(.+) is now on (port .+)", r"\1 moved to \2"),
        (rf"({NAME}|i){_JUST} got a new job at (.+)", r"\1 started a new job at \2"),
        (rf"({NAME}|i)(?:'m| am| is) no longer (?:at|with) (.+)", r"\1 left \2"),
        (rf"({NAME}|i){_JUST} (?:got|was|been) promoted to (.+)", r"\1 is now a \2"),
        (rf"({NAME}) is (?:now my (\w+)|my (\w+) now)", r"\1 is my new \2\3"),
        (rf"({NAME}){_JUST} t(?:ook|aken) over (.+) from {NAME}", r"\1 now owns \2"),
        (rf"({NAME}){_JUST} t(?:ook|aken) over (the .+ (?:service|project))", r"\1 now owns \2"),
    )
]
_INTRODUCTION = re.compile(rf"(?i:hi|hello|hey)(?: there)?[,!]? I(?:'m| am) ({NAME})(?:$|,| and )")
_NATIONALITY = re.compile(rf"(?:ish|ese|ian|[cm]an)$|^{one_of('facts', 'nationalities')}$")


def reworded(clause: str) -> str:
    """So "we raised the budget to $50k" becomes "the budget moved to $50k"."""
    for pattern in _CHANGED:
        if found := pattern.fullmatch(clause):
            unit = "port " if (found["old"] or "").startswith("port ") else ""
            # "Sam was moved to Berlin" and "I moved Sam to Berlin" tell of no new home.
            if unit or not re.fullmatch(rf"{NAME} {NAME}.*", f"{found['what']} {found['new']}"):
                return f"{found['what']} moved to {unit}{found['new'].removeprefix(unit)}"
    for pattern, plain in _SYNONYMS:
        if found := pattern.fullmatch(clause):
            return found.expand(plain)
    return clause


def announces_change(clause: str) -> bool:
    """Such as "I got a new job", after which the next clause gives the new value."""
    tells_of_self = re.match(r"(?i:I|we|my|\w+ed|got|new|(?:\w+ )?news)\b", clause)
    frames = rf"(?i)\b(?:that|dream\w*|thought|told|{one_of('voices', 'reports')})\b"
    is_plain = not (re.search(frames, clause) or is_negated(clause))
    return bool(tells_of_self) and is_plain and (confirms_change(clause) or states_end(clause))


def introduced_name(sentence: str) -> str:
    """Only after a greeting does "I'm …" give a name, and not a mood or a nationality."""
    found = _INTRODUCTION.match(sentence)
    is_name = found and found[1].istitle() and not _NATIONALITY.search(found[1])
    return found[1] if found and is_name else ""


def trimmed(value: str) -> str:
    """Without the reason or the aside that follows it."""
    return VALUE_END.split(value, maxsplit=1)[0].strip(" ,")


def stands_alone(value: str, max_words: int) -> bool:
    """False of words that need their conversation to be understood."""
    words = re.findall(r"[\w']+", value.lower())
    return (
        0 < len(words) <= max_words
        and phrases("facts", "pointers").isdisjoint(words)
        and words[-1] != "not"
    )


def is_place(name: str) -> bool:
    return _place_key(name) in _places()


@cache
def _places() -> frozenset[str]:
    return frozenset(map(_place_key, phrases("places", "places")))


def _place_key(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", fold(name))).removeprefix("the ")
