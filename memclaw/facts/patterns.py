"""The English word lists and sentence forms that the rules know."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from memclaw.store.fact_keys import text_key


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


POINTERS = _words(
    "it its it's this that that's these those he she they him her them his their you your yours u"
    " there here such what how when where who which why both either one ones other another same"
)
TIMES = _words(
    "monday tuesday wednesday thursday friday saturday sunday january february march april may june"
    " july august september october november december today tomorrow tonight yesterday"
)
NO_NAMES = POINTERS | _words(
    "i we my our the a an everyone everybody nobody someone somebody anyone anybody everything"
    " nothing something people none neither no not never all some most many each every whoever"
    " does did do is was say tell ask once until before after while since because though although"
    " now then also still just only even today yesterday let please"
)
# "Checkout moved to Adyen" and "Noon works for Sam" are about nobody.
NO_PEOPLE = _words(
    "auth config state search checkout billing payments sales support staging prod dev data code"
    " logic cache storage email mail backend frontend api app ci cd dns docs tests logs traffic"
    " login server database hosting logging caching routing testing marketing monitoring"
    " engineering everything experience option plan lunch dinner noon morning afternoon evening"
    " time life love pain nature history"
)
# "Billing moved to Postgres" names no home.
TOOLS = _words(
    "postgres postgresql mysql sqlite mongodb redis kafka aws azure gcp github gitlab linux ubuntu"
    " debian windows macos mac android ios python rust go typescript javascript java kotlin react"
    " vue svelte docker kubernetes vim neovim emacs vs vscode firefox chrome slack jira notion node"
    " zoom teams discord twitter facebook instagram linkedin reddit strava duolingo tiktok mastodon"
    " bluesky gmail outlook fastmail vercel netlify heroku hetzner cloudflare vault redux webpack"
    " vite npm pnpm yarn bun deno pip uv poetry pytest ruff eslint prettier git terraform safari"
    " claude chatgpt copilot cursor codex obsidian figma"
)
_RELATIONS = (
    "sister|brother|mother|father|mom|mum|dad|wife|husband|partner|son|daughter|cousin|aunt|uncle"
    "|niece|nephew|boss|manager|doctor|dentist|landlord|friend|best friend|colleague|dog|cat"
)
_PERSONAL = (
    r"e-?mail(?: address)?|phone(?: number)?|birthday|address|time ?zone|username|name|nickname"
    r"|employer|role|job title|favou?rite [a-z]+"
)
_TECHNICAL = (
    r"port|url|host|hostname|domain|ip(?: address)?|endpoint|region|version|branch|database|bucket"
    r"|repo|repository|deadline|due date|(?:launch|release|start|end) date|owner|lead|maintainer"
    r"|codename|budget|price|discount|(?:rate )?limit|timeout|quota"
    r"|e-?mail(?: address)?|phone(?: number)?"
)
_ROLES = (
    r"C[A-Z]O|engineer|developer|designer|manager|director|founder|analyst|scientist|architect|lead"
    r"|accountant|lawyer|doctor|nurse|teacher|researcher|consultant|recruiter|head of [a-z]+"
)
_CAPITALISED = r"[^\W\d_a-zß-ÿа-я](?:[\w&-]|\.(?=\w)|'(?!s\b))*"
_TITLE = r"(?:(?:Dr|Mr|Ms|Mrs|St)\. )?"
NAME = rf"{_TITLE}{_CAPITALISED}(?: (?:(?:of|de|van|von|da|&) )?{_CAPITALISED}){{0,3}}"
THING = r"[\w./-]+(?: [\w./-]+){0,2}"
_WHO = rf"(?:(?P<me>[Ii])|(?:[Mm]y (?:{_RELATIONS}),? )?(?P<name>{NAME}),?)"
_BE = r"(?: is| am|'m|'s)"
_IS = (
    r"(?P<verb>is now|is no longer|is|(?:has |was |has been |got )?"
    r"(?:changed|moved|pushed|postponed|extended|slipped)(?: back| forward)?"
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
# Terms of business, of which a scope has one. "The port" or "the limit" could be of anything.
TERM = re.compile(
    rf"(?i:(?:the |our )?(?P<new>new )?(?P<thing>discount|budget|deadline|codename"
    rf"|(?:launch|release) date|(?:hourly|day|daily|tax|VAT) rate)) {_IS} (?P<value>.+)"
)
RELATIVE = re.compile(rf"(?P<name>{NAME}) is my (?P<new>new )?(?P<relation>{_RELATIONS})")
DUTIES = {"own": "owner", "maintain": "maintainer", "lead": "lead"}
DUTY = re.compile(
    rf"{_WHO}{_ADVERB}(?P<over> no longer)? (?P<duty>{'|'.join(DUTIES)}){_AGREES} "
    rf"(?:the |our )?(?P<thing>{THING}?)(?P<now> now)?"
)
NO_DUTIES = _words(
    "two three four five several lots up to by in on at of for with and way room stage mistake pack"
    " me us much little silence calm eye nowhere somewhere stock shares"
)
JOB = re.compile(
    rf"{_WHO}{_BE}{_ADVERB} (?:an?|the|our) (?P<new>new )?(?P<role>(?:[a-z-]+ ){{0,2}}(?:{_ROLES}))"
    rf"(?: at (?P<employer>{NAME}))?"
)
# What may stand before a statement, besides a lead-in.
OPENING = re.compile(
    r"(?:(?i:yesterday|last (?:week|month|year)|(?:please )?(?:note|remember)(?: that)?)[,:]? "
    rf"|I(?:'m| am) {NAME}(?:,| and) (?=I\b|my ))+"
)
CHATTER = re.compile(
    r"(?i)(?:,? (?:haha\w*|lol|btw|by the way|fyi|obviously|anyway|tbh)| [:;]-?[)(DP]"
    r"|[\s.!;\u2600-\u27bf\ufe0f\U0001f300-\U0001faff])+$"
)
CLAUSES = re.compile(
    r",? (?:and|but) (?=(?:I|my|the|our|we|s?he|[A-Z]\w+(?:'s)?) \S+ \S)|, (?=s?he |I )"
    r"|,? and (?=(?:now )?(?:works|lives|prefers) )"
)
SAME_SUBJECT = re.compile(r"s?he |(?=(?:now )?(?:works|lives|prefers) )")
VALUE_END = re.compile(
    r"(?<!\d), |, (?!\d{4})| [-–—] |—| \(| (?:because|since|so|but|which|though|although|as of)\b"
    r"| (?:now|these days|any ?more|too|a lot|from now on|better|best|more|most|after all)$"
)
AFTER_A_NAME = re.compile(
    r"$| (?:now|as|with|and (?![A-Z])|last|this|in (?:[A-Z]|\d)|on [A-Z]|from [A-Z]"
    r"|for (?:work|a)\b|yesterday|today|recently|\w+ \w+ ago)"
)
UNSETTLED = re.compile(
    r"(?i)\b(?:or|until|for now|this time|next (?:week|month|year)|tomorrow|used to|when|only)\b"
)
# "The default port" and "the installed version" do not say of what.
NO_THINGS = re.compile(
    r"(?i)\b(?:old|previous|current|wrong|right|correct|only|first|last|next|latest|actual|said|says"
    r"|check|ensure|sure|verify|confirm|assert)\b|^(?:new|default|max|maximum|min|minimum|total"
    r"|final|full|real|local|remote|source|target|feature|request|character|speed|\w+[^e]ed)$"
)
STATES = "down|up|broken|wrong|ok|fine|null|none|tbd|unknown|missing|open|closed"


def names_person(field: str) -> bool:
    return bool(re.fullmatch(f"{_RELATIONS}|owner|maintainer|lead", field))


def is_place(name: str) -> bool:
    return text_key(name) in _places()


@cache
def _places() -> frozenset[str]:
    lines = Path(__file__).with_name("places.txt").read_text("utf-8").splitlines()
    return frozenset(text_key(n) for line in lines if line[:1] != "#" for n in line.split(","))
