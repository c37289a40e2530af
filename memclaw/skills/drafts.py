"""Writes a draft SKILL.md for each new pattern. It never changes a file that exists."""

from __future__ import annotations

import re
import zlib

from memclaw.capture.shell_calls import command_of
from memclaw.core.model import iso_utc
from memclaw.core.scopes import View
from memclaw.library.library import Library
from memclaw.skills.patterns import Pattern, find_patterns
from memclaw.skills.prefixspan import is_subsequence
from memclaw.skills.requests import usage_of
from memclaw.store.files import locked, write_atomically
from memclaw.store.frontmatter import compose
from memclaw.store.layout import SKILL_FILE, SKILLS_FOLDER
from memclaw.store.skills import DRAFT, REJECTED, SOURCES_HEADING, Skill, list_skills, parse_skill
from memclaw.text.secrets import redact

# With a suffix it stays within the 64 that hosts allow a skill's name.
MAX_NAME_CHARS = 54
_COMPARED_REQUESTS = 200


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
    usage = usage_of([redact(task.request) for task in tasks[-_COMPARED_REQUESTS:]])
    steps = [_step(action) for action in pattern.actions]
    description = ", then ".join(steps).replace("`", "")
    occasion = f' Use when asked: "{usage.triggers[0]}".' if usage.triggers else ""
    fields = {
        "name": name,
        "description": f"{_capitalised(description)}.{occasion}",
        "status": DRAFT,
        "scope": pattern.scope,
        "timestamp": iso_utc(tasks[-1].when),
        "triggers": usage.triggers,
        "pattern": pattern.actions,
    }
    parameters = [f"- `{key}`, such as {', '.join(seen)}" for key, seen in usage.parameters.items()]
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
