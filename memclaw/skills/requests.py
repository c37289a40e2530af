"""Compares the requests behind a pattern: what stays is a trigger, what varies a parameter."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memclaw.language.analyzer import fold, terms_in
from memclaw.language.wordlists import word_list

MAX_TRIGGERS = 5
MAX_TRIGGER_CHARS = 120
MAX_PARAMETERS = 5

_FIXED_SHARE = 0.7
_SHAPES = {
    "url": r"https?://\S+",
    "email": r"[\w.+-]+@[\w.-]+",
    "date": r"\d{4}-\d\d-\d\d|(?i:(?:mon|tues|wednes|thurs|fri|satur|sun)day|today|tomorrow)",
    "time": r"\d\d?:\d\d|\d\d?[ap]m",
    "version": r"v?\d+(?:\.\d+)+\S*|v\d+",
    "number": r"#?\d+",
    "ticket": r"[A-Z]+-\d+",
    "file": r"\S*/\S+|\S+\.[a-z]{1,4}",
    "name": r"[A-Z][a-z]+(?: [A-Z][a-z]+)*",
}
_WORD = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+(?: [A-Z][a-z]+)+\b|[\w#/](?:\S*[\w/])?")


class Usage(NamedTuple):
    triggers: list[str]
    # Examples of each parameter.
    parameters: dict[str, list[str]]


def usage_of(requests: Sequence[str]) -> Usage:
    openings = [opening for opening in map(_opening, requests) if _says_something(opening)]
    counts = Counter(word for text in openings for word in set(_WORD.findall(text.lower())))
    fixed = {word for word, count in counts.items() if count >= _FIXED_SHARE * len(openings)}
    slots = [dict(_slots(opening, fixed)) for opening in openings]
    parameters: dict[str, list[str]] = {}
    for name, count in Counter(name for own in slots for name in own).most_common():
        values = list(dict.fromkeys(own[name][0] for own in slots if name in own))
        if 2 * count >= len(openings) and len(values) > 1 and len(parameters) < MAX_PARAMETERS:
            parameters[name] = values[:3]
    templates: Counter[str] = Counter()
    for text, own in zip(openings, slots, strict=True):
        for name, word in sorted(own.items(), key=lambda slot: -slot[1].start()):
            if name in parameters:
                text = f"{text[: word.start()]}{{{name}}}{text[word.end() :]}"
        templates[text] += 1
    return Usage([text for text, _ in templates.most_common(MAX_TRIGGERS)], parameters)


def _opening(request: str) -> str:
    sentence = re.split(r"(?<=[.?!])\s|\n", request.strip(), maxsplit=1)[0]
    text = " ".join(sentence.split()).rstrip(".!")
    if len(text) > MAX_TRIGGER_CHARS:
        return text[:MAX_TRIGGER_CHARS].rpartition(" ")[0] or text[:MAX_TRIGGER_CHARS]
    return text


def _says_something(text: str) -> bool:
    """A "yes" or "ok, thanks" starts a task too, but must not call up a skill."""
    words = (word for word in _WORD.findall(fold(text)) if word not in word_list("smalltalk"))
    return bool(terms_in(" ".join(words)))


def _slots(text: str, fixed: set[str]) -> Iterator[tuple[str, re.Match[str]]]:
    """The words that other requests lack, named after their shape or the fixed word before."""
    before, taken = "", Counter[str]()
    for word in _WORD.finditer(text):
        plain = word[0].lower()
        if plain not in fixed and word.start() and terms_in(plain):
            shapes = (name for name, shape in _SHAPES.items() if re.fullmatch(shape, word[0]))
            if name := next(shapes, "subject" if before in fixed else ""):
                taken[name] += 1
                yield name + (str(taken[name]) if taken[name] > 1 else ""), word
        before = plain
