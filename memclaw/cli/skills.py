"""The commands that find routines, draft skills of them, and approve or reject those."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from memclaw.cli.options import list_or_hand_on, open_memory, view_and_json_options
from memclaw.cli.terminal import report, report_styled, say, warn, wrapped

if TYPE_CHECKING:
    from memclaw.store.skills import Skill

_threshold = click.argument("threshold", metavar="[N]", required=False, type=click.IntRange(min=2))


@click.command()
@_threshold
@view_and_json_options
def patterns(threshold: int | None, as_json: bool, **view: Any) -> None:
    """List the steps that your agents keep repeating.

    Each stands in at least N tasks; the default is consolidation.skillThreshold.
    """
    found = open_memory(**view).patterns(threshold)
    lines = []
    for pattern in found:
        lines += wrapped(" → ".join(pattern.actions), f"{len(pattern.tasks):>5}×  ", bold=True)
        lines += wrapped(f"{pattern.scope} · last in {pattern.sources[-1]}", " " * 8, dim=True)
    nothing = "No sequence of actions repeats that often. Reading and editing do not count."
    report_styled(as_json, {"patterns": [one.to_dict() for one in found]}, lines or [nothing])


@click.command("compile")
@_threshold
@view_and_json_options
def compile_skills(threshold: int | None, as_json: bool, **view: Any) -> None:
    """Write down repeated steps as drafts of skills.

    Each stands in at least N tasks; the default is consolidation.skillThreshold.
    """
    drafts = open_memory(**view).compile_skills(threshold)
    _show_skills(drafts, as_json, "No new pattern to draft. `memclaw patterns` shows what repeats.")
    if drafts and not as_json:
        say("Read each draft, then: memclaw skills approve|reject NAME")


@click.group(invoke_without_command=True)
@view_and_json_options
def skills(**options: Any) -> None:
    """List, approve and reject the drafted skills.

    Without a command it lists them. `memclaw compile` drafts new ones.
    """
    list_or_hand_on(list_skills, options)


@skills.command("list")
@view_and_json_options
def list_skills(as_json: bool, **view: Any) -> None:
    """List the skills, with their status."""
    _show_skills(
        open_memory(**view).skills(), as_json, "No skills yet. `memclaw compile` drafts them."
    )


@skills.command("approve")
@click.argument("name")
@view_and_json_options
def approve_skill(name: str, as_json: bool, **view: Any) -> None:
    """Let a skill be recalled. memclaw never runs one."""
    skill = open_memory(**view).review_skill(name, approve=True)
    report(as_json, skill.to_dict(), f"Approved {skill.path}. It is recalled from now on.")


@skills.command("reject")
@click.argument("name")
@view_and_json_options
def reject_skill(name: str, as_json: bool, **view: Any) -> None:
    """Keep a skill from being recalled or drafted again."""
    skill = open_memory(**view).review_skill(name, approve=False)
    report(as_json, skill.to_dict(), f"Rejected {skill.path}. The file stays, but is not recalled.")


def _show_skills(listed: Sequence[Skill], as_json: bool, when_empty: str) -> None:
    warn(skill.problem for skill in listed if skill.problem)
    lines = []
    for skill in listed:
        lines += wrapped(f"{skill.name} ({skill.status})", bold=True)
        if about := skill.description or ", ".join(skill.triggers):
            lines += wrapped(about, "    ")
        lines += wrapped(f"{skill.path} · {skill.scope}", "    ", dim=True)
    report_styled(as_json, {"skills": [skill.to_dict() for skill in listed]}, lines or [when_empty])
