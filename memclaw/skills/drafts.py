"""Writes a draft SKILL.md for each new pattern. It never changes a file that exists."""

from __future__ import annotations

import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence

from memclaw.capture.shell_calls import command_of
from memclaw.core.model import iso_utc
from memclaw.core.scopes import View
from memclaw.language import any_phrase, language_of
from memclaw.language.analyzer import fold, terms_in
from memclaw.library.library import Library
from memclaw.skills.patterns import Pattern, find_patterns
from memclaw.skills.prefixspan import is_subsequence
from memclaw.store.files import locked, write_atomically
from memclaw.store.frontmatter import compose
from memclaw.store.layout import SKILL_FILE, SKILLS_FOLDER
from memclaw.store.skills import DRAFT, REJECTED, SOURCES_HEADING, Skill, list_skills, parse_skill
from memclaw.text.sentences import split_sentences

# With a suffix it stays within the 64 that hosts allow a skill's name.
MAX_NAME_CHARS = 54
_COMPARED_REQUESTS = 200

MAX_TRIGGERS = 5
MAX_TRIGGER_CHARS = 120
MAX_PARAMETERS = 5

_FIXED_SHARE = 0.7
_SHAPES = {
    "url": r"https?://\S+",
    "email": r"[\w.+-]+@[\w.-]+",
    "date": rf"\d{{4}}-\d\d-\d\d|(?i:{any_phrase('skill_cues', 'day')})",
    "time": r"\d\d?:\d\d|\d\d?[ap]m",
    "version": r"v?\d+(?:\.\d+)+\S*|v\d+",
    "number": r"#?\d+",
    "ticket": r"[A-Z]+-\d+",
    "file": r"\S*/\S+|\S+\.[a-z]{1,4}",
    "name": r"[A-Z][a-z]+(?: [A-Z][a-z]+)*",
}
_WORD = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+(?: [A-Z][a-z]+)+\b|[\w#/](?:\S*[\w/])?")


def compile_skills(library: Library, view: View, threshold: int | None = None) -> list[Skill]:
    """Returns the new drafts."""
    patterns, drafts = find_patterns(library, view, threshold), []
    with locked(library.root):
        known = list_skills(library.root, View())
        for pattern in patterns:
            if any(_settles(skill, pattern) for skill in known):
                continue
            name = _name(pattern, known)
            id = f"{SKILLS_FOLDER}/{name}/{SKILL_FILE}"
            if not (library.root / id).exists():
                write_atomically(library.root / id, text := _draft(name, pattern))
                drafts.append(parse_skill(id, text))
                known.append(drafts[-1])
    return drafts


def _settles(skill: Skill, pattern: Pattern) -> bool:
    """What was rejected does not come back with a step more or less."""
    if skill.scope != pattern.scope or not skill.pattern:
        return False
    shorter, longer = sorted((skill.pattern, pattern.actions), key=len)
    leeway = skill.status == REJECTED
    return len(longer) - len(shorter) <= leeway and is_subsequence(shorter, longer)


def _name(pattern: Pattern, known: list[Skill]) -> str:
    steps = (action.rpartition(":")[2].rpartition("__")[2] for action in pattern.actions)
    words = re.findall(r"[a-z0-9]+", " ".join((pattern.scope.partition(":")[2], *steps)).lower())
    name = "-".join(dict.fromkeys(words))
    if len(name) > MAX_NAME_CHARS:
        name = name[:MAX_NAME_CHARS].rpartition("-")[0]
    # A namesake without a pattern is this skill, rewritten by hand.
    if name and not any(s.pattern and s.path.split("/")[1] == name for s in known):
        return name
    return f"{name or 'skill'}-{zlib.crc32(ascii((pattern.scope, pattern.actions)).encode()):08x}"


def _draft(name: str, pattern: Pattern) -> str:
    tasks = pattern.tasks
    triggers, examples = _templates_of([task.request for task in tasks[-_COMPARED_REQUESTS:]])
    steps = [_step(action) for action in pattern.actions]
    description = ", then ".join(steps).replace("`", "")
    occasion = f' Use when asked: "{triggers[0]}".' if triggers else ""
    fields = {
        "name": name,
        "description": f"{_capitalised(description)}.{occasion}",
        "status": DRAFT,
        "scope": pattern.scope,
        "timestamp": iso_utc(tasks[-1].when),
        "triggers": triggers,
        "pattern": pattern.actions,
    }
    parameters = [f"- `{key}`, such as {', '.join(seen)}" for key, seen in examples.items()]
    period = f"{tasks[0].when:%Y-%m-%d} to {tasks[-1].when:%Y-%m-%d}"
    lines = (
        "## Parameters",
        *(parameters or ["None: nothing varies in the same way from request to request."]),
        "",
        "## Steps",
        *(f"{number}. {_capitalised(step)}." for number, step in enumerate(steps, 1)),
        "",
        SOURCES_HEADING,
        f"Seen in {len(tasks):,} tasks, {period}. The latest:",
        *(f"- {source}" for source in pattern.sources),
    )
    return compose(fields, "\n".join(lines))


def _step(action: str) -> str:
    return f"run `{command_of(action[5:])}`" if action.startswith("Bash:") else f"use `{action}`"


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _templates_of(requests: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
    """What stays between requests is a trigger, and what varies a parameter, with examples."""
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
    return [text for text, _ in templates.most_common(MAX_TRIGGERS)], parameters


def _opening(request: str) -> str:
    sentence = "".join(split_sentences(request.strip().partition("\n")[0])[:1])
    text = " ".join(sentence.split()).rstrip(".!")
    if len(text) > MAX_TRIGGER_CHARS:
        return text[:MAX_TRIGGER_CHARS].rpartition(" ")[0] or text[:MAX_TRIGGER_CHARS]
    return text


def _says_something(text: str) -> bool:
    """A "yes" or "ok, thanks" starts a task too, but must not call up a skill."""
    words = (word for word in _WORD.findall(fold(text)) if word not in language_of(text).smalltalk)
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
