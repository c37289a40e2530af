"""The signals by which English tells a standing rule from a passing request."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from memclaw.language.analyzer import terms_in
from memclaw.language.base import RuleSubject
from memclaw.language.english.wordlists import cue, one_of, phrases, word_list


def _any(section: str) -> str:
    return rf"(?<![\w/]){one_of('instructions', section)}(?!\w)"


_LEAD_IN = rf"(?i)(?:(?!no \w){cue('lead-in', 'instruction')}(?![\w'’-])[\s,:!—-]*)*"
_FILLER = r"(?:(?:please|pls|just|and|but|so|then|also|oh|ok|okay|yes|btw|now|actually|kindly) )*"
_ADVERBS = rf"(?:{_any('adverbs')} )*"
_CLAUSE_END = r"[,;:()—–]| - |[.!?](?: |$)| (?=(?:so|but|because|since|and (?:i|never|don't)) )"
_TOPIC_END = r"(?i); (?=never |always )|,? (?:oh,? and|and also|and btw) |, and (?=from now|please)"
_CONDITION = r"(?:when(?:ever)?|if|before|after|unless|any ?time|every time|each time)\b"
_ADDRESS = (
    r"(?:(?:can|could|would|will) you |you (?:should|must|will|need to|have to|are to|can) "
    r"|i(?: want| need|'d like| would like| expect) you to |make sure (?:to |that you |you )"
    r"|(?:remember|be sure|try|don't forget|feel free) to |let's |we (?:should|must) )"
)
_NEGATION = r"\b(?:not|no|never|cannot|nothing|without|zero|\w+n't)\b"
_CONTRAST = r"\b(?:instead of|rather than|as opposed to|not|over|than|never|without)\b"
_FACT = (
    r"(?i)(?:remember|keep in mind)(?: that |(?: this)?: |, | (?=i'm |i am |my ))"
    r"(?!(?:time|day|night|one|thing|when)\b|.*\b(?:yesterday|earlier|tried)\b)(?P<fact>.+)"
)
# "Always returns null", "never liked it": an order has the verb's base form.
_INFLECTED = r"(?!embed|shred|shed)\w{2,}[^e]ed|(?!bring|string)\w{2,}ing|(?!alias)\w+[^su]s"
# Out of its conversation, this says nothing.
_EMPTY = r"\b(?:do (?:that|this|it)(?: again)?|say never|they say)\W*$"
_POINTER = r"\b(?:this|these(?! days)|those|here|above|below|that (?:one|file|part|line|bit))\b"
_PRONOUN = (
    r"^(?:\S+ ){0,4}?(?:it(?! when| if| difficult| hard)|them|both)\b|^(?:\S+ ){0,3}that(?: \w+)?$"
)
_ARTEFACT = r"\w/\w+[/.]\w|\w\.[a-z]{1,4}:\d|\bline \d|#\d|\b(?:option|step|number) \w\b|https?:"
_KIND = (
    r"\b(?:any|every|all|each|anything|everything|whatever)\b(?: [\w-]+){0,3} "
    r"(?:you|i) (?:ever )?(?!did|have|had|just|made|wrote|can|need|said|found)(?P<verb>[a-z]+)"
)

_LASTING = (
    rf"{_any('lasting')}|{_any('everywhere')}|^{_FILLER}(?:{_any('lasting at an edge')}|for future)"
    rf"|^(?!if )(?:.* )?(?:{_any('lasting at an edge')}|always)(?: please)?$"
    rf"|(?:^(?:\w+ )?|{_NEGATION}.* )ever$"
)
# "So that it does not break in the future" says what a task is for.
_PURPOSE = r"(?:so|because|since) (?:that )?(?:we|it|i|they|this)\b(?! (?:want|need|always))"
_HABIT = r"(?:use|work (?:in|on|with)|run|read)\b"
_MAX_ASIDE_WORDS = 5
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")

# The signals that a word or a phrase gives, wherever it stands in the sentence.
_WORDING = {
    "everywhere": _any("everywhere"),
    "of the project": rf"{_any('project')}|\b(?:we|our)\b",
    "manner": _any("manner"),
    "insistence": _any("insistence"),
    "correction": rf"^{_any('corrections')}[,.! ]|, not \w|\binstead\b",
    "reason": r"\b(?:because|since|otherwise|bc|cos|due to)\b|[,;—] (?:as |i |i'm |we |they |it )",
    "thing at hand": _ARTEFACT,
    "sarcasm": rf"^{_any('mock praise')}|{_any('irony')}|\bwhy not\W*$",
    "retraction": rf"{_any('retractions')}|\b(?:that|the|my) (?:[\w-]+ ){{1,3}}rule\b",
    "release": rf"{_any('releases')}|\b(?:(?:you|i|we) (?:can|may)|free to)\b.*\bagain\b|\bput .* back\b",
    "change": _any("changes"),
}
# These count only in or beside the order.
_NEAR = {
    "time limit": rf"(?<!from )(?<!not )(?<!not just ){_any('limits')}|\buntil (?:i|we)\b",
    "hedge": _any("hedges"),
}


def before_draft(text: str) -> str:
    return re.split(rf"(?i){_any('drafts')}[^\n.:]{{0,80}}:[ \t]*\n", text, maxsplit=1)[0]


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
    text = _plain(without_lead_in(sentence))
    points_back = re.match(
        r"(?:that'?s?|this|same|goes|applies|i mean|not just|do (?:that|this|it)|make (?:that|it))\b",
        text,
    )
    is_general = any(re.search(rf"{_LASTING}|{_KIND}|\balways\b", one) for one in _clauses(text))
    if "stance" in _form_of(text) and re.search(r"\b(?:them|it|those)\W*$", text):
        return True
    return bool(is_general and "?" not in text and (points_back or not _terms(text)))


def signals_in(sentence: str) -> set[str]:
    text, bare = _plain(sentence), _plain(without_lead_in(sentence))
    found = {name for name, pattern in _WORDING.items() if re.search(pattern, text)}
    clauses = _clauses(bare)
    forms = [_form_of(clause) for clause in clauses]
    main = next((at for at, form in enumerate(forms) if form), None)
    if main is None and re.match(r"we use .*, (?:not|never) \w", bare):
        return found | {"convention", "own habit"}
    if main is None:
        near = clauses
        found |= {"reported"} if _is_reported(bare) else set()
    else:
        found |= forms[main] | _reach_of(clauses[main], forms[main], is_first=not main)
        found |= {"reported"} if _is_reported(" ".join(clauses[: main + 1])) else set()
        for clause, form in zip(clauses[main + 1 :], forms[main + 1 :], strict=True):
            if "stance" in form and "thing at hand" not in _reach_of(clause, form, is_first=False):
                found |= {"own habit"} if "order" in forms[main] else form
            elif "always or never" in form:
                found |= form
        # A long clause after the order gives its reason, and may well speak of today.
        near = [
            clause
            for at, clause in enumerate(clauses)
            if at <= main or forms[at] or len(clause.split()) <= _MAX_ASIDE_WORDS
        ]
        conditions = filter(_is_general_condition, clauses[max(0, main - 1) : main + 2])
        if any("?" not in text or re.search(r"\bwhen(?:ever)? (?:you|i) ", c) for c in conditions):
            found.add("whole kind")
    found |= {name for name, cue in _NEAR.items() if any(re.search(cue, one) for one in near)}
    if any(re.search(_LASTING, one) for one in clauses if not re.match(_PURPOSE, one)):
        found.add("said to last")
    if any(re.match(rf"{_FILLER}(?:i|we) {_ADVERBS}{_HABIT}", clause) for clause in clauses):
        found.add("own habit")
    if (kind := re.search(_KIND, text)) and not re.fullmatch(_INFLECTED, kind["verb"]):
        found.add("whole kind")
    if "?" in text and not re.search(r"\b(?:can|could|would|will) (?:you|we)\b|mind\b", text):
        found.add("question")
    if re.search(_EMPTY, text) or text.endswith(":") or not _terms(bare):
        found.add("no subject")
    return found


def signals_in_reply(reply: str) -> set[str]:
    text = _plain(reply)
    if re.search(r"\b(?:this time|this one|for now|just this)\b", text):
        return set()
    found = {"given up in the reply"} if re.search(_any("surrenders"), text) else set()
    opening = r"(?:^|[.,!—] ?)(?:and |so )?"
    if re.search(rf"{opening}{_any('assents')}|^\w+(?: \w+)? it is\b", text):
        is_lasting = re.search(rf"{_any('lasting')}|{_any('undertakings')}", text)
        return found | {"undertaking" if is_lasting else "assent"}
    if re.search(r"\b(?:from now on|from here on|going forward)\b", text):
        return found | {"undertaking"}
    return found | ({"courtesy"} if re.match(_any("courtesies"), text) else set())


def subject_of(sentence: str) -> RuleSubject:
    wanted: list[frozenset[str]] = []
    unwanted: list[frozenset[str]] = []
    text = _plain(without_lead_in(sentence))
    for clause in _clauses(text):
        is_stated = _form_of(clause) or re.search(rf"{_WORDING['release']}|^not |\buse\b", clause)
        if not is_stated and (wanted or unwanted or re.match(_CONDITION, clause)):
            continue
        clause = re.sub(rf"(?<=\w) {_CONDITION}.*|don't forget|don't mind", "", clause)
        is_against = re.search(
            rf"^(?:\S+ ){{0,3}}?(?:{_NEGATION}|{_any('dislikes')}|{_any('endings')})"
            rf"|\b(?:aversion|allergic|no longer|no more|enough|done with)\b|{_any('annoyances')}",
            clause,
        )
        first, *others = [clause] if is_against else re.split(_CONTRAST, clause, maxsplit=1)
        (unwanted if is_against else wanted).append(_terms(first))
        unwanted += map(_terms, others)
    conditions = re.findall(rf"(?:^(?:for|in)\b|\b{_CONDITION})(?: [\w'-]+){{1,4}}", text)
    return RuleSubject(
        _terms(text),
        tuple(filter(None, wanted)),
        tuple(filter(None, unwanted)),
        _terms(" ".join(conditions)),
        frozenset(word for term in terms_in(text) for word in _aspects().get(term, ())),
        frozenset(_counts(text)),
    )


def orders_anew(sentence: str) -> bool:
    clauses = _clauses(_plain(without_lead_in(sentence)))
    ending = rf"{_WORDING['retraction']}|{_WORDING['release']}"
    forms = (_form_of(one) for one in clauses if _terms(one) and not re.search(ending, one))
    return any(form and "ending" not in form for form in forms)


def are_alternatives(term: str, other: str) -> bool:
    places = _alternatives()
    ours, theirs = places.get(term), places.get(other)
    return bool(ours and theirs and ours[0] == theirs[0] and ours != theirs)


def _plain(text: str) -> str:
    text = " ".join(text.lower().replace("’", "'").replace("*", "").split())
    text = re.sub(r"\b(do|does|did|ca|wo|should|is|are)nt\b", r"\1n't", text)
    text = re.sub(r"\bi(m|ve)\b|\bi(d)(?= rather| prefer| like)", r"i'\1\2", text)
    return text.replace("do not ", "don't ").replace("cannot ", "can't ").replace("i am ", "i'm ")


def _clauses(text: str) -> list[str]:
    return [clause.strip() for clause in re.split(_CLAUSE_END, text) if clause.strip()]


def _form_of(clause: str) -> set[str]:
    """Whether it is an order, a stance or a convention, and of which sort."""
    clause = re.sub(
        rf"^{_FILLER}(?:(?:in )?(?:{_any('lasting')}|{_any('lasting at an edge')}|{_any('project')}) )?",
        "",
        clause,
    )
    if stance := _stance_in(clause):
        return stance
    habit = re.match(rf"we {_ADVERBS}(always|never|only|don't(?: ever)?|use|prefer) (\S+)", clause)
    if habit and (habit[1] in ("use", "prefer") or _is_base_form(habit[2])):
        # Which tool a team uses is a fact, unless it is held against another.
        is_fact = habit[1] == "use" and not re.search(
            rf"{_CONTRAST}|\bhere\b|{_any('project')}", clause
        )
        if is_fact or habit[2] in ("have", "get", "know", "need", "want"):
            return set()
        return {"convention", *["always or never"] * habit[1].endswith(("always", "ever"))}
    for start in _starts_of_order(clause):
        if order := _order_in(start):
            return order
    modal = re.search(r"\w (?:should|must|has to|have to|needs? to)(n't| \w+)", clause)
    if modal and not re.match(rf"{_FILLER}(?:i|it|th(?:at|is|ere|ey)|s?he|what|how|why)\b", clause):
        is_general = modal[1] in (" always", " never") or re.match(r"(?:all|every) ", clause)
        return {"order", *["whole kind"] * bool(is_general)}
    return {"order"} if re.search(r"\w (?:please|pls|plz)$", clause) else set()


def _starts_of_order(clause: str) -> Iterator[str]:
    """People leave out the comma after a condition: "when you quote prices use euros"."""
    yield clause
    if re.match(rf"{_CONDITION}|(?:for|in|on|with) ", clause):
        words = clause.split()[:14]
        for at in range(2, len(words)):
            is_opener = words[at] in ("always", "never", "don't", "please", "just")
            is_verb = words[at] in phrases("instructions", "orders")
            if (is_opener or is_verb) and words[at - 1] not in _BEFORE_NO_ORDER:
                yield " ".join(clause.split()[at:])


_BEFORE_NO_ORDER = ("i", "you", "we", "they", "to", "a", "an", "the", "my", "don't", "can", "not")


def _order_in(clause: str) -> set[str]:
    opening = re.match(
        rf"{_FILLER}(?P<address>{_ADDRESS})?{_FILLER}"
        r"(?P<how>always |never (?:ever )?|(?:don't|not) (?:ever )?|no (?:more )?|only )?"
        r"(?P<verb>[a-z][\w'-]*) ?(?P<next>[\w'-]*)",
        clause,
    )
    if not opening:
        return set()
    how, verb, following = (opening["how"] or "").strip(), opening["verb"], opening["next"]
    if how.split()[:1] == ["no"]:
        is_ban = verb not in phrases("instructions", "no orders") and verb not in word_list("stop")
        has_verb = re.search(r"\b(?:is|are|was|were|has|have|\w+ed|found)\b", clause)
        return {"order", "ban"} if is_ban and not has_verb else set()
    if not _is_base_form(verb) or (how == "not" and not opening["address"]):
        return set()
    if how == "always" or how.endswith("ever"):
        return {"order", "always or never"}
    if verb in ("stop", "quit") and following.endswith("ing"):
        return {"order", "ban", "ending", "habit of the assistant"}
    if how in ("don't", "not") or verb == "avoid":
        return {"order", "ban"}
    if re.match(_any("endings"), clause[opening.start("verb") :]):
        return {"order", "ending"}
    is_verb = _is_known_verb(verb) or following in phrases("instructions", "objects")
    is_subject = following in ("is", "are", "was", "were", "has", "of")
    return {"order"} if opening["address"] or (is_verb and not is_subject) else set()


def _stance_in(clause: str) -> set[str]:
    me = rf"(?:^|\b(?:and|as|that|so) ){_FILLER}i"
    # The subject reaches over "and": "I live alone and avoid crowds".
    clause = re.sub(rf"^({_FILLER}i\b.*? and) (?!i )", r"\1 i ", clause)
    lasting = (
        rf"{me} {_ADVERBS}(?:always |never |only )?(?:{_any('likes')}|{_any('dislikes')})"
        rf"|{me} {_ADVERBS}(?:don't|can't|won't|will not|never) {_ADVERBS}{_any('tolerances')}"
        rf"|{me}(?:'ve| have| have got|'ve got) (?:[\w-]+ ){{0,4}}{_any('attitudes')}"
        rf"|{me}'m (?:[\w-]+ ){{0,3}}{_any('dispositions')}"
        rf"|{me} (?:\w+ ){{1,2}}(?:best|better) (?:with|when|in|by|through|from)\b"
        rf"|{me} (?:get|feel) (?:\w+ )?(?:\w*sick|anxious|nauseous|dizzy|migraines|headaches) \w"
        rf"|{me} {_ADVERBS}(?:don't|never) want any"
        rf"|{me} find (?:[\w-]+ ){{1,6}}(?:too \w+|un\w+|\w+ing)$"
    )
    if re.search(lasting, clause) and not re.search(r"\bhate to\b|\b(?:love|like) you\b", clause):
        return {"stance"}
    habit = re.search(
        rf"{me} {_ADVERBS}(?:will )?(?:always|never|only|exclusively|strictly) (\S+)", clause
    )
    if habit and (_is_base_form(habit[1]) or habit[1] in ("want", "ever")):
        return set() if habit[1] in ("have", "get", "forget", "remember") else {"stance"}
    wish = rf"{me}(?:'d| would) {_ADVERBS}(?:rather|prefer)\b|{me} {_ADVERBS}(?:don't|never) want\b"
    if re.search(wish, clause):
        return {"order", "ban"} if re.search(_NEGATION, clause) else {"order", "wish"}
    if re.search(_any("annoyances"), clause):
        return {"order", "wish"}
    return {"order"} if re.match(r"i(?: want| need|'d like) (?!to |you )", clause) else set()


def _reach_of(clause: str, form: set[str], *, is_first: bool = True) -> set[str]:
    """Whether its object is one thing at hand, or things of a kind."""
    clause = re.sub(
        rf"{_any('project')}|{_any('lasting')}|{_any('everywhere')}", "", clause
    ).strip()
    # After its topic, as in "semicolons, I'd rather not see them", a pronoun is no thing at hand.
    if is_first and re.search(_PRONOUN, clause):
        return {"thing at hand"}
    if re.search(rf"{_POINTER}|\b(?:like|love|prefer|hate) that\b", clause):
        return {"thing at hand"}
    is_definite = re.search(
        r"^(?:\S+ ){1,4}?(?:the|(?<!in )your|how|what|where) (?!(?:\w+ ){1,3}of\b)", clause
    )
    if "stance" in form:
        is_praise = re.search(r"\b(?:like|love|prefer|appreciate|enjoy) ", clause)
        if is_definite and is_praise:
            return {"thing at hand"}
        return (
            set()
            if is_definite or re.search(r" (?:an?|if) |(?:like|love|prefer) to ", clause)
            else {"things of a kind"}
        )
    plural = r"\b(?<!the )(?<!\d )(?!always|\w+'s)[a-z]{2,}[^\Wsui]s\b(?<!does)"
    if re.search(r"\b(?:every|each|any) ", clause) or (
        not is_definite and re.search(plural, clause)
    ):
        return {"things of a kind"}
    return {"one thing"} if is_definite else set()


def _is_general_condition(clause: str) -> bool:
    """Of what the two do together. "When I click it, it hangs" reports a fault."""
    found = re.search(
        rf"(?:^{_FILLER}(?:if|before|after)|\bwhen(?:ever)?) "
        r"(?:(?:you|we)(?:'re)? (?!done|finished|ready|can|could|want|need|think|are done|get a)"
        rf"(?P<verb>[a-z]+)|i (?:ever )?{_any('dealings')}|\w+ing\b)",
        clause,
    )
    is_past = found and re.fullmatch(r"\w+[^e]ed|was|were|did|had|said|ran", found["verb"] or "")
    return bool(found) and not is_past and not re.search(_POINTER, clause)


def _is_reported(text: str) -> bool:
    text = re.sub(
        rf"{_any('insistence')}|\b(?:what|know|earlier|before) i \w+|\bi said (?:earlier|before|to)",
        "",
        text,
    )
    return bool(re.search(rf"{_any('reports')}(?! you\b)|\btell {_any('third parties')}", text))


def _is_base_form(word: str) -> bool:
    if word in phrases("instructions", "no orders") or re.fullmatch(_INFLECTED, word):
        return False
    return word in ("be", "do") or (word not in word_list("stop") and word[0].isalpha())


def _is_known_verb(word: str) -> bool:
    return word in phrases("instructions", "orders") or word in word_list("common_verbs")


def _terms(text: str) -> frozenset[str]:
    text = re.sub(
        rf"{_any('lasting')}|{_any('changes')}|{_any('everywhere')}|{_any('retractions')}",
        " ",
        text,
    )
    text = re.sub(_any("no subject"), " ", text.replace("-", " "))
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
