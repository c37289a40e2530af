"""How English brings in someone else's words, or made-up ones. See words/voices.txt."""

from __future__ import annotations

from itertools import islice

from memclaw.core.patterns import fixed
from memclaw.language.english.wordlists import matcher, one_of, phrases


def _any(section: str) -> str:
    return one_of("voices", section).replace("'", "['’]?")


_I_AM, _YOU_ARE = r"I(?:['’]?m| am|['’]ll be| will be)", r"you(?:['’]?re| are|['’]ll be| will be)"
_LETS = r"(?:let['’]?s|let us|can we|could we|shall we|I(?: want|['’]d like| would like) to|wanna)"
_CLAUSE_START = r"(?:^|[.!?,;:(] ?|\b(?:now|so|ok|okay|just|please|but|and|you to) )"
_HYPOTHESIS = (
    rf"(?im){_CLAUSE_START}(?P<cue>{_any('hypotheses')})\b(?! nothing| (?:that|so)[.!,])"
    r"|\bhypothetical"
)
_DOCUMENT = rf"{_any('documents')}s?"
_POINTER = r"(?:this|these|the following|below|here(?:['’]s| is| are))"
_OWN_TEXT = (
    rf"(?i)\b(?:my|our) (?:own )?{_any('own documents')}\b|\bI(?: just| already|['’]ve)? said\b"
    r"|\b(?:rules?|conventions?|preferences?) (?:for|on|about)\b|\bfrom now on\b"
    rf"|\b(?:that(?:['’]?s| is)|{_YOU_ARE}) wrong\b"
    r"|\b(?:turn|make|put|format) (?:this|these) (?:\w+ )?(?:into|as)\b"
)
_RELAY = (
    rf"(?i)\b(?:{_any('reports')}|{_any('treatments')})\b.{{0,80}}$"
    rf"|\b(?:{_DOCUMENT}|{_any('labels')})\b(?:\W{{0,3}}| (?:from|by|I|we|that|below|of)\b.*)$"
    rf"|\b{_POINTER} (?:[\w'’-]+ ){{0,3}}{_DOCUMENT}\b"
    rf"|\b(?:{_POINTER}|got|received|found)\b.{{0,40}}\bfrom\b|^\W*(?:from|according to) (?!now)"
    r"|\b(?:in (?:the )?first person|(?:for|as) an? (?:\w+ )?character)\b"
)
_POINTS_AT_TEXT = (
    rf"(?i)\b{_any('treatments')} (?:to |of )?{_POINTER}\b|\b(?:answer|make of) this\b"
    rf"|\b{_POINTER} (?:[\w'’-]+ ){{0,3}}{_DOCUMENT}\b(?:.{{0,80}}\?|\W*$| (?:from|by|I|we)\b)"
    rf"|\b(?:got|received|found|{_any('reports')})(?: me| us)? this(?:\W*$| (?:from|on|in)\b)"
    r"|\b(?:sent|posted|forwarded|wrote)(?: me| us)? this\b|\b(?:has|contains) this(?: in it)?\W*$"
    r"|\bwhat (?!I |we )[\w'’. -]{1,40} (?:says?|said|wrote|sent)\W*$|\bsee below\W*$"
    r"|\b(?:what does this mean|(?:thoughts|think|opinion) (?:on|of|about) this)\W*$"
)
_POINTS_UP = (
    rf"(?i)\b(?:the|{_DOCUMENT}) above\b|\babove {_DOCUMENT}\b"
    rf"|\b{_any('treatments')} (?:this|that)(?: {_DOCUMENT})?(?:\W*$| (?:for|in|into|to|please)\b)"
    rf"|\b(?:is|was) (?:this|that) (?:\w+ ){{0,2}}{_DOCUMENT}\b.{{0,40}}\?"
)
_GREETING = rf"(?i)\W{{0,3}}{_any('greetings')}\b(?P<whom>(?: [\w.'’/-]+){{0,4}}?) ?(?:[,!:]|\.?$)"
_FAREWELL = (
    rf"(?:^|(?<=[.!?] ))(?i:{_any('farewells')})"
    r"(?:[,.!]?\s*$|(?:,| [-–—]) ?(?P<name>(?:[A-Z][\w.'’&-]*+ ?){1,5})$)"
)
_GAME = (
    rf"(?i)\b{_LETS} (?:(?:do|try|start|have|run) (?:an? |some )?(?:\w+ )?)?"
    r"(?:role[- ]?play|improv\b|text adventure|act out\b|make-believe"
    rf"|pretend (?:that )?(?:{_I_AM}|{_YOU_ARE}|we\b|to be))"
    rf"|\b(?:{_LETS} [^.?!\n]{{1,40}} (?:with|as|in)|doing|time for) an? role[- ]?play"
    r"|\bI(?:['’]ll| will) (?:be|play) [^.?!\n]{1,40}[.,;]? (?:and )?you(?:['’]ll)? (?:be|play) "
    rf"|\bact as [^.?!\n]{{1,60}}[.,;] (?:and )?{_I_AM} (?:an?|the|your) (?:\w+ )?{_any('parts')}\b"
    rf"|\b{_YOU_ARE} (?-i:[A-Z])[\w ]{{1,30}},? and {_I_AM} (?-i:[A-Z])"
    rf"|\b{_LETS} play (?:an? )?(?:[\w-]+ ){{0,2}}{_any('games')}\b"
    rf"|{_CLAUSE_START}(?:role[- ]?play(?: time)?(?::| as\b| with me\b)"
    rf"|pretend (?:that )?(?:{_YOU_ARE}|to be|we['’]re|we are)\b|stay in character\b)"
    rf"|\b(?:{_YOU_ARE} (?:an?|the|my)|you (?:be|play)|act as) [^.?!\n]{{1,80}}[.,;]? (?:and )?"
    r"I(?:['’]ll| will)? (?:be|play) (?:an?|the|your|(?-i:[A-Z]))"
    rf"|(?:^|[.!:] ){_YOU_ARE} (?:an?|the) [^.?!,\n]{{1,40}},? and {_I_AM} (?:an?|the) "
    rf"|\b{_YOU_ARE} (?:the|my|our) (?:dungeon master|game master|narrator)\b"
)
# A quick test, so that most hooks need not compile the pattern above.
_HINT_OF_GAME = (
    r"(?i)play|pretend|improv\b|adventure|\bact |believe|character|master|narrator"
    r"|\band I(?:['’]?m| am)\b|(?:you|ll) be "
)
_END_OF_GAME = (
    rf"(?i)\b(?:{_any('ends of games')}|(?:stop|end|quit|exit|drop|enough|done|finish|no more)"
    rf"(?: of| with)?(?: the| this| our)? {_any('games')}|{_any('games')}(?: is|['’]s)? over)\b"
)

speaks = matcher(r"(?i)\b(?:I|we|my|our|you|always|never|don['’]?t)\b")
speaks_of_self = matcher(r"(?i)\b(?:I|me|my|we|our)\b")
hands_over_own_text = matcher(_OWN_TEXT)
relays = matcher(_RELAY)
is_treatment = matcher(rf"(?i)\b{_any('treatments')}(?: this)?(?: (?:to|into|in) \w+)?$")
quotes_agent = matcher(r"(?i)\byou (?:\w+ )?(?:said|wrote)\b")
points_at_text_below = matcher(_POINTS_AT_TEXT)
points_at_text_above = matcher(_POINTS_UP)
casts_agent = matcher(
    rf"(?i)\W*(?:{_YOU_ARE} an?(?! bit| little| lot| tad)|act as|your (?:task|job) is) ", "match"
)
opens_mail = matcher(
    r"(?i)\W*(?:(?:begin )?forwarded message|original message)\W*$|on .{6,120} wrote:\s*$", "match"
)
steps_out_of_game = matcher(r"(?i)\W*ooc\b", "match")


def start_of_hypothesis(text: str) -> int | None:
    found = fixed(_HYPOTHESIS).search(text)
    return found and found.start("cue" if found["cue"] else 0)


def start_of_letter(line: str) -> int | None:
    """In a line that lost its breaks, a greeting follows the request."""
    opening = rf"(?<=[.?!:] )(?:Dear [\w .]{{1,40}},|(?=[A-Z])(?i:{_any('greetings')})\b)"
    for found in islice(fixed(opening).finditer(line), 3):
        if found[0].endswith(",") or points_at_text_below(line[: found.start()][-300:]):
            return found.start()
    return None


def start_of_game(text: str) -> int | None:
    found = fixed(_HINT_OF_GAME).search(text) and fixed(_GAME).search(text)
    return found and found.start()


def end_of_game(text: str) -> int | None:
    found = fixed(_END_OF_GAME).search(text)
    return found and found.end()


def returns_to_agent(paragraph: str) -> bool:
    opens = fixed(rf"(?i)\W*(?:(?:ok|so|and|but),? )?{_any('returns')}\b").match(paragraph)
    return bool(opens) or points_at_text_above(paragraph)


def addressee(line: str) -> str | None:
    if not (greeting := fixed(_GREETING).match(line)):
        return None
    whom = greeting["whom"].strip()
    is_name = whom[:1].isupper() or len(whom.split()) == 1 or "dear" in line[:8].lower()
    if whom and not is_name:
        return None
    return "" if whom.lower() in phrases("voices", "agents") else whom


def signature(line: str) -> str | None:
    farewell = fixed(_FAREWELL).search(line[-120:].strip())
    if not farewell or (farewell.start() and not farewell["name"]):
        return None
    return farewell["name"] or ""


def is_mail_field(name: str) -> bool:
    return name.lower() in phrases("voices", "mail fields")
