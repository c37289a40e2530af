"""The grammar of English orders, stances and conventions, clause by clause."""

from __future__ import annotations

import re
from collections.abc import Iterator

from memclaw.language.english.wordlists import one_of, phrases, word_list


def cues(section: str) -> str:
    return rf"(?<![\w/]){one_of('instructions', section)}(?!\w)"


FILLER = r"(?:(?:please|pls|just|and|but|so|then|also|oh|ok|okay|yes|btw|now|actually|kindly) )*"
ADVERBS = rf"(?:{cues('adverbs')} )*"
_CLAUSE_END = r"[,;:()—–]| - |[.!?](?: |$)| (?=(?:so|but|because|since|and (?:i|never|don't)) )"
CONDITION = r"(?:when(?:ever)?|if|before|after|unless|any ?time|every time|each time)\b"
_ADDRESS = (
    r"(?:(?:can|could|would|will) you |you (?:should|must|will|need to|have to|are to|can) "
    r"|i(?: want| need|'d like| would like| expect) you to |make sure (?:to |that you |you )"
    r"|(?:can we |let's )?make it a rule (?:to |that you )"
    r"|(?:remember|be sure|try|don't forget|feel free) to |let's |we (?:should|must) )"
)
NEGATION = r"\b(?:not|no|never|cannot|nothing|without|zero|\w+n't)\b"
CONTRAST = r"\b(?:instead of|rather than|as opposed to|not|over|than|never|without)\b"
# "Always returns null", "never liked it": an order has the verb's base form.
INFLECTED = r"(?!embed|shred|shed)\w{2,}[^e]ed|(?!bring|string)\w{2,}ing|(?!alias)\w+[^su]s"
_LIKING = r"\b(?:like|love|prefer|enjoy|value|adore) (?!the (?:taste|smell|feel|texture) )"
_POINTER = r"\b(?:this|these(?! days)|those|here|above|below|that (?:one|file|part|line|bit))\b"
_PRONOUN = (
    r"^(?:\S+ ){0,4}?(?:it(?! when| if| difficult| hard)|them|both)\b|^(?:\S+ ){0,3}that(?: \w+)?$"
)
_BEFORE_NO_ORDER = ("i", "you", "we", "they", "to", "a", "an", "the", "my", "don't", "can", "not")


def plain(text: str) -> str:
    text = " ".join(text.lower().replace("’", "'").replace("*", "").split())
    text = re.sub(r"\b(do|does|did|ca|wo|should|is|are)nt\b", r"\1n't", text)
    text = re.sub(r"\bi(m|ve)\b|\bi(d)(?= rather| prefer| like)", r"i'\1\2", text)
    return text.replace("do not ", "don't ").replace("cannot ", "can't ").replace("i am ", "i'm ")


def clauses_of(text: str) -> list[str]:
    return [clause.strip() for clause in re.split(_CLAUSE_END, text) if clause.strip()]


def form_of(clause: str) -> set[str]:
    """Whether it is an order, a stance or a convention, and of which sort."""
    reach = "|".join(map(cues, ("lasting", "lasting at an edge", "project")))
    clause = re.sub(
        rf"^{FILLER}(?:(?:in )?(?:{reach}) )?",
        "",
        clause,
    )
    if stance := _stance_in(clause):
        return stance
    habit = re.match(rf"we {ADVERBS}(always|never|only|don't(?: ever)?|use|prefer) (\S+)", clause)
    if habit and (habit[1] in ("use", "prefer") or _is_base_form(habit[2])):
        # Which tool a team uses is a fact, unless it is held against another.
        is_fact = habit[1] == "use" and not re.search(
            rf"{CONTRAST}|\bhere\b|{cues('project')}", clause
        )
        if is_fact or habit[2] in ("have", "get", "know", "need", "want"):
            return set()
        return {"convention", *["always or never"] * habit[1].endswith(("always", "ever"))}
    if re.match(r"you keep \w+ing \w", clause):
        return {"order"}
    if wish := re.search(r"\b(?:help|great|nice|appreciate|prefer)(?: it)? if you (\w+)", clause):
        return {"order", "always or never" if wish[1] in ("always", "never") else "wish"}
    for start in _starts_of_order(clause):
        if order := _order_in(start):
            return order
    modal = re.search(r"\w (?:should|must|has to|have to|needs? to)(n't| \w+)", clause)
    if modal and not re.match(rf"{FILLER}(?:i|it|th(?:at|is|ere|ey)|s?he|what|how|why)\b", clause):
        is_general = modal[1] in (" always", " never") or re.match(r"(?:all|every) ", clause)
        return {"order", *["whole kind"] * bool(is_general)}
    return {"order"} if re.search(r"\w (?:please|pls|plz)$", clause) else set()


def _starts_of_order(clause: str) -> Iterator[str]:
    """People leave out the comma after a condition: "when you quote prices use euros"."""
    yield clause
    if re.match(rf"{CONDITION}|(?:for|in|on|with) ", clause):
        words = clause.split()[:14]
        for at in range(2, len(words)):
            is_opener = words[at] in ("always", "never", "don't", "please", "just")
            is_verb = words[at] in phrases("instructions", "orders")
            if (is_opener or is_verb) and words[at - 1] not in _BEFORE_NO_ORDER:
                yield " ".join(clause.split()[at:])


def _order_in(clause: str) -> set[str]:
    opening = re.match(
        rf"{FILLER}(?P<address>{_ADDRESS})?{FILLER}"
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
    if re.match(cues("endings"), clause[opening.start("verb") :]):
        return {"order", "ending"}
    is_verb = _is_known_verb(verb) or following in phrases("instructions", "objects")
    is_subject = following in ("is", "are", "was", "were", "has", "of")
    return {"order"} if opening["address"] or (is_verb and not is_subject) else set()


def _stance_in(clause: str) -> set[str]:
    me = rf"(?:^|\b(?:and|as|so|(?:remember|note|know|mind) that) ){FILLER}i"
    # The subject reaches over "and": "I live alone and avoid crowds".
    clause = re.sub(rf"^({FILLER}i (?:(?!to )\S+ )*?and) (?!i )", r"\1 i ", clause)
    lasting = (
        rf"{me} {ADVERBS}(?:always |never |only )?(?:{cues('likes')}|{cues('dislikes')})"
        rf"|{me} {ADVERBS}(?:don't|can't|won't|will not|never) {ADVERBS}{cues('tolerances')}"
        rf"|{me}(?:'ve| have| have got|'ve got) (?:[\w-]+ ){{0,4}}{cues('attitudes')}"
        rf"|{me}'m (?:[\w-]+ ){{0,3}}{cues('dispositions')}"
        rf"|{me} (?:\w+ ){{1,2}}(?:best|better) (?:with|when|in|by|through|from)\b"
        rf"|{me} (?:get|feel) (?:\w+ )?(?:\w*sick|anxious|nauseous|dizzy|migraines|headaches) \w"
        rf"|{me} {ADVERBS}(?:don't|never) want any"
        rf"|{me} find (?:[\w-]+ ){{1,6}}(?:too \w+|un\w+|\w+ing)$"
    )
    if re.search(lasting, clause) and not re.search(r"\bhate to\b|\b(?:love|like) you\b", clause):
        return {"stance"}
    habit = re.search(
        rf"{me} {ADVERBS}(?:will )?(?:always|never|only|exclusively|strictly) (\S+)", clause
    )
    if habit and (_is_base_form(habit[1]) or habit[1] in ("want", "ever")):
        return set() if habit[1] in ("have", "get", "forget", "remember") else {"stance"}
    wish = (
        rf"{me}(?:'d| would) {ADVERBS}(?:rather|prefer)\b"
        rf"|{me} {ADVERBS}(?:don't|never) (?:ever )?want\b"
    )
    if re.search(wish, clause):
        return {"order", "ban"} if re.search(NEGATION, clause) else {"order", "wish"}
    if re.search(cues("annoyances"), clause):
        return {"order", "wish"}
    return {"order"} if re.match(r"i(?: want| need|'d like) (?!to |you )", clause) else set()


def reach_of(clause: str, form: set[str], *, is_first: bool = True) -> set[str]:
    """Whether its object is one thing at hand, or things of a kind."""
    clause = re.sub(
        rf"{cues('project')}|{cues('lasting')}|{cues('everywhere')}", "", clause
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
        # "I like the idea of a picnic" answers a suggestion.
        if re.search(rf"{_LIKING}(?:the|your|how|what|where|all the|both) ", clause):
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


def is_general_condition(clause: str) -> bool:
    """Of what the two do together. "When I click it, it hangs" reports a fault."""
    found = re.search(
        rf"(?:^{FILLER}(?:if|before|after)|\bwhen(?:ever)?) "
        r"(?:(?:you|we)(?:'re)? (?!done|finished|ready|can|could|want|need|think|are done|get a"
        r"|understand|have|know|find|see|don't)"
        rf"(?P<verb>[a-z]+)|i (?:ever )?{cues('dealings')}|\w+ing\b)",
        clause,
    )
    is_past = found and re.fullmatch(r"\w+[^e]ed|was|were|did|had|said|ran", found["verb"] or "")
    return bool(found) and not is_past and not re.search(_POINTER, clause)


def is_reported(text: str) -> bool:
    text = re.sub(
        rf"{cues('insistence')}|\b(?:what|know|earlier|before) i \w+"
        r"|\bi said (?:earlier|before|to)",
        "",
        text,
    )
    return bool(re.search(rf"{cues('reports')}(?! you\b)|\btell {cues('third parties')}", text))


def _is_base_form(word: str) -> bool:
    if word in phrases("instructions", "no orders") or re.fullmatch(INFLECTED, word):
        return False
    return word in ("be", "do") or (word not in word_list("stop") and word[0].isalpha())


def _is_known_verb(word: str) -> bool:
    return word in phrases("instructions", "orders") or word in word_list("common_verbs")
