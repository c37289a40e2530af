"""patterns, compile, skills, approve-skill and reject-skill."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from memclaw.cli.options import json_option, open_memory, view_options
from memclaw.cli.terminal import report, say, say_json, warn, wrapped

if TYPE_CHECKING:
    from memclaw.store.skills import Skill

_threshold = click.argument("threshold", metavar="[N]", required=False, type=click.IntRange(min=2))


@click.command()
@_threshold
@view_options
@json_option
def patterns(threshold: int | None, as_json: bool, **view: Any) -> None:
    """List sequences of actions that the logs repeat.

    Each stands in at least N tasks; the default is consolidation.skillThreshold.
    """
    found = open_memory(**view).patterns(threshold)
    if as_json:
        say_json({"patterns": [pattern.to_dict() for pattern in found]})
    elif not found:
        say("No sequence of actions repeats that often. Reading and editing do not count.")
    else:
        for pattern in found:
            say(*wrapped(" → ".join(pattern.actions), f"{len(pattern.tasks):>5}×  ", bold=True))
            say(*wrapped(f"{pattern.scope} · last in {pattern.sources[-1]}", " " * 8, dim=True))


@click.command("compile")
@_threshold
@view_options
@json_option
def compile_skills(threshold: int | None, as_json: bool, **view: Any) -> None:
    """Draft a skill for each new pattern.

    Each stands in at least N tasks; the default is consolidation.skillThreshold.
    """
    drafts = open_memory(**view).compile_skills(threshold)
    _show(drafts, as_json, "No new pattern to draft. `memclaw patterns` shows what repeats.")
    if drafts and not as_json:
        say("Read each draft, then: memclaw approve-skill NAME, or reject-skill NAME")


@click.command()
@view_options
@json_option
def skills(as_json: bool, **view: Any) -> None:
    """List the skills, with their status."""
    _show(open_memory(**view).skills(), as_json, "No skills yet. `memclaw compile` drafts them.")


@click.command("approve-skill")
@click.argument("name")
@view_options
@json_option
def approve_skill(name: str, as_json: bool, **view: Any) -> None:
    """Let a skill be recalled. memclaw never runs one."""
    skill = open_memory(**view).review_skill(name, approve=True)
    report(as_json, skill.to_dict(), f"Approved {skill.path}. It is recalled from now on.")


@click.command("reject-skill")
@click.argument("name")
@view_options
@json_option
def reject_skill(name: str, as_json: bool, **view: Any) -> None:
    """Keep a skill from being recalled or drafted again."""
    skill = open_memory(**view).review_skill(name, approve=False)
    report(as_json, skill.to_dict(), f"Rejected {skill.path}. The file stays, but is not recalled.")


def _show(listed: Sequence[Skill], as_json: bool, when_empty: str) -> None:
    warn(skill.problem for skill in listed if skill.problem)
    if as_json:
        say_json({"skills": [skill.to_dict() for skill in listed]})
        return
    for skill in listed:
        say(*wrapped(f"{skill.name} ({skill.status})", bold=True))
        if about := skill.description or ", ".join(skill.triggers):
            say(*wrapped(about, "    "))
        say(*wrapped(f"{skill.path} · {skill.scope}", "    ", dim=True))
    if not listed:
        say(when_empty)
