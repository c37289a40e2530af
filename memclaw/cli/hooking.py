"""hook and injections."""

from __future__ import annotations

from typing import Any

import click

from memclaw.cli.explaining import labelled
from memclaw.cli.options import json_option, open_memory, view_options
from memclaw.cli.terminal import say, say_json


# Only its help is ever used: `main` runs hooks before click is imported.
@click.command()
@click.argument("host", type=click.Choice(["before-llm", "claude-code", "codex", "openclaw"]))
def hook(host: str) -> None:
    """Answer an agent's hook: JSON in, JSON out, always exit 0.

    before-llm reads {"prompt", "cwd"?, "conversation"?} and prints {"context": TEXT}. The
    others speak their host's own protocol; `memclaw install` sets them up.
    """


@click.command()
@click.argument("count", metavar="[N]", type=click.IntRange(min=1), default=10)
@view_options
@json_option
def injections(count: int, as_json: bool, **view: Any) -> None:
    """Show what the last N prompts were given, and why."""
    entries = open_memory(**view).injections(count)
    if as_json:
        say_json({"injections": entries})
        return
    for entry in reversed(entries):
        cost = f"{entry['tokens']} tokens" if entry["tokens"] else "nothing injected"
        say(*labelled("when", f"{entry['at']} · {entry['host']} · {cost}", bold=True))
        rows = [("prompt", entry["prompt"]), ("why", entry["why"])]
        rows += [("gave", f"{item['id']}: {item['reason']}") for item in entry["items"]]
        rows += [("warning", warning) for warning in entry["warnings"]]
        say(*(line for label, text in rows if text for line in labelled(label, text)), "")
    if not entries:
        say("No hook has run in this project yet. --all-scopes shows the other projects.")
