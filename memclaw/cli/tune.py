"""aliases and eval."""

from __future__ import annotations

from datetime import datetime
from typing import Any

import click

from memclaw.cli.explain import labelled, labelled_rows, offered
from memclaw.cli.options import json_option, open_memory, parse_time, view_and_json_options
from memclaw.cli.terminal import report, report_styled, say, say_json, warn
from memclaw.library.command_lines import command_line
from memclaw.memory import library_of
from memclaw.store.layout import ALIASES_FILE


@click.group()
def aliases() -> None:
    """Teach it which words mean the same."""


@aliases.command("list")
@click.argument("word", required=False)
@click.option("--all", "with_packs", is_flag=True, help="Include the shipped packs.")
@json_option
def list_aliases(word: str | None, with_packs: bool, as_json: bool) -> None:
    """List your aliases, or all those of WORD."""
    groups = open_memory().aliases()
    if word:
        groups = [
            g for g in groups if word.casefold() in map(str.casefold, (g["word"], *g["aliases"]))
        ]
    shown = [g for g in groups if word or with_packs or g["source"] == ALIASES_FILE]
    lines = [f"{g['word']}: {', '.join(g['aliases'])}  ({g['source']})" for g in shown]
    if hidden := len(groups) - len(shown):
        lines.append(f"{hidden} groups come from the shipped packs; --all lists them.")
    report(as_json, {"aliases": shown}, *lines or ["There are no such aliases."])


@aliases.command("add")
@click.argument("word")
@click.argument("others", metavar="ALIAS...", nargs=-1, required=True)
@json_option
def add_aliases(word: str, others: tuple[str, ...], as_json: bool) -> None:
    """Make WORD and each ALIAS find one another."""
    open_memory().add_aliases(word, *others)
    report(as_json, {"word": word, "added": others}, f"Added {word}: {', '.join(others)}")


@aliases.command("remove")
@click.argument("word")
@click.argument("others", metavar="[ALIAS]...", nargs=-1)
@json_option
def remove_aliases(word: str, others: tuple[str, ...], as_json: bool) -> None:
    """Remove the given aliases of WORD, or all of them."""
    open_memory().remove_aliases(word, *others)
    report(
        as_json, {"word": word, "removed": others}, f"Removed {word}: {', '.join(others) or 'all'}"
    )


@aliases.command("suggest")
@click.option("--accept", metavar="WORD", multiple=True, help="Add the suggestion for this word.")
@view_and_json_options
def suggest_aliases(accept: tuple[str, ...], as_json: bool, **view: Any) -> None:
    """Propose aliases for queries that keywords missed."""
    memory = open_memory(**view)
    suggestions = memory.suggest_aliases()
    if unknown := set(accept) - {suggestion.word for suggestion in suggestions}:
        raise click.ClickException(
            f"Nothing is suggested for {min(unknown)!r}. See the list first."
        )
    if accepted := [suggestion for suggestion in suggestions if suggestion.word in accept]:
        for suggestion in accepted:
            memory.add_aliases(suggestion.word, suggestion.alias)
        added = (f"Added {suggestion.word}: {suggestion.alias}" for suggestion in accepted)
        report(as_json, {"accepted": [suggestion.to_dict() for suggestion in accepted]}, *added)
    elif as_json:
        say_json({"suggestions": [suggestion.to_dict() for suggestion in suggestions]})
    elif not suggestions:
        say("No suggestions. They come from missed queries, with vectors or WordNet installed.")
    else:
        for one in suggestions:
            evidence = f"cosine {one.cosine:.2f}" if one.cosine else "WordNet"
            add = command_line(library_of(memory), "aliases add", one.word, one.alias, view=False)
            say(
                *labelled("alias", f"{one.word} = {one.alias}", bold=True),
                *labelled("query", one.query),
                *labelled("finds", f"{one.id} ({evidence}): {one.quote}"),
                *offered("accept", "If they mean the same", add),
                "",
            )


@click.command("eval")
@click.argument("file")
@click.option("--now", metavar="ISO", callback=parse_time, help="Ask as of then.")
@view_and_json_options
def evaluate(file: str, now: datetime | None, as_json: bool, **view: Any) -> None:
    """Measure how well your own questions are answered.

    FILE is JSON Lines, JSON, YAML or CSV. Each entry has a `question` and the ids that are
    `expected`; with none, the right verdict is anything but found.
    """
    memory = open_memory(**view)
    scores = memory.evaluate(file, now=now)
    warn(scores["warnings"])
    shares = {f"R@{depth}": share for depth, share in scores["recall"].items()}
    shares |= {"found": scores["found"], "quiet": scores["quiet"]}
    rows = [("questions", str(scores["questions"]))]
    rows += [(label, f"{share:.1%}") for label, share in shares.items() if share is not None]
    lines = list(labelled_rows(rows))
    for row in scores["rows"]:
        if not row["ranks"] and row["verdict"] == "found":
            lines += labelled("noise", row["question"])
        for id, rank in row["ranks"].items():
            if rank is None or rank > 5:
                why = command_line(library_of(memory), "why-not", row["question"], id, now=now)
                lines += offered("missed", row["question"], why)
    report_styled(as_json, scores, lines)
