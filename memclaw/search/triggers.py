"""Whether a query says a skill's trigger, with any values in the places of its parameters."""

from __future__ import annotations

import re

from memclaw.core.model import Header
from memclaw.language import language_of
from memclaw.language.analyzer import fold, terms_in
from memclaw.store.layout import is_skill_file
from memclaw.text.sentences import sentences_of

# A value is a name or a short phrase. A "could you please" may stand before the trigger.
MAX_VALUE_WORDS = 6
MAX_QUERY_CHARS = 2000

# With the rest of its word, as in v{version}. It is tried only where a word begins.
_PARAMETER = r"(?<!\S)\S*\{[^{}]*\}\S*"


def trigger_said(header: Header, query: str) -> str | None:
    """The index holds a skill's triggers as its participants."""
    if len(query) > MAX_QUERY_CHARS or not is_skill_file(header.id):
        return None
    sentences = sentences_of(query)
    return next((t for t in header.participants if any(_fits(t, s) for s in sentences)), None)


def _fits(trigger: str, sentence: str) -> bool:
    language, parts = language_of(sentence), re.split(_PARAMETER, trigger)
    # "Why did deploy fail?" is no call for "Deploy {service}".
    is_about_it = language.work.enquires(sentence) and not language.work.enquires(trigger)
    if len(parts) < 2 or is_about_it or not terms_in(" ".join(parts)):
        return False
    words = _words(sentence)
    is_idle = [word in language.smalltalk or not terms_in(word) for word in words]
    # Each place in the sentence up to which the trigger has fitted so far.
    places = set(range(min(len(words), [*is_idle, False].index(False) + 1)))
    for number, fixed in enumerate(map(_words, parts)):
        if number:
            places = {at + size for at in places for size in range(1, MAX_VALUE_WORDS + 1)}
        fitting = (at for at in places if words[at : at + len(fixed)] == fixed)
        places = {at + len(fixed) for at in fitting if at <= len(words)}
    end = len(words) - [*reversed(is_idle), False].index(False)
    return any(at >= end for at in places)


def _words(text: str) -> list[str]:
    """A version, a path or an address is one word."""
    return re.findall(r"\w(?:\S*\w)?", fold(text))
