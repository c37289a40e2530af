"""How people ask in English."""

from __future__ import annotations

import re
from collections.abc import Sequence

from memclaw.language.analyzer import Word, fold, terms_in
from memclaw.language.english.wordlists import matcher, phrases, word_list

_NOT_KNOWN = (
    r"(?i)\b(?:I (?:do|did|can|could) ?(?:n['’]t|['’]t|not) (?:have|know|find|see|recall|remember)"
    r"|no (?:record|memory|information))\b"
)

is_plain_question = matcher(
    r"(?i)\s*(?:(?:what|which|who)(?:['’]s| is| was) my"
    r"|(?:when|where)(?:(?:['’]s| is| was) (?:my|our|the)| do I)) \w+(?: \w+)?\W*",
    "fullmatch",
)
is_first_person = matcher(r"(?i)\b(?:I|my)\b")
asks_for_history = matcher(
    r"(?i)\b(?:use[ds]? to (?:be|live|work|like|have)|previous(?:ly)?|former(?:ly)?|in the past"
    r"|originally|(?:did|was|were|had)\b.{0,80}\b(?:before|earlier))\b"
)
only_asks = matcher(
    r"(?i)(?:\w+: )?(?:wh(?:at|ich|o|en|ere|y)|how|do|does|did|is|are|was|were)\b[^.!]*\?",
    "fullmatch",
)


def is_smalltalk(words: Sequence[Word], text: str) -> bool:
    said = [fold(word.text) for word in words[:50] if word.terms]
    return bool(said) and len(words) < 50 and word_list("smalltalk").issuperset(said)


def is_remark(words: Sequence[Word]) -> bool:
    is_sentence = len(words) > 2 and any(not word.terms for word in words)
    return is_sentence and phrases("grammar", "asking").isdisjoint(fold(w.text) for w in words[:50])


def is_task(text: str, words: Sequence[Word]) -> bool:
    first, second = (fold(word.text) for word in words[:2])
    is_request = not phrases("grammar", "requests").isdisjoint((first, f"{first} {second}"))
    return is_request or ("?" not in text and first not in phrases("grammar", "question openers"))


def property_asked(text: str) -> str:
    found = re.search(r"(\w+)['’]s((?: \w+){1,2})\W*$", text[-200:])
    return found[2] if found and terms_in(found[1]) else ""


def keys_asked_by(term: str) -> str:
    pairs = (pair.partition(": ") for pair in phrases("grammar", "keys asked by"))
    return " ".join(sorted(keys for verbs, _, keys in pairs if term in terms_in(verbs)))


def admits_ignorance(reply: str) -> bool:
    is_brief = len(reply) < 200 and not re.search(r"(?i)\b(?:but|however)\b", reply)
    return is_brief and bool(re.search(_NOT_KNOWN, reply))
