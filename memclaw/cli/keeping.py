"""init, index and status."""

from __future__ import annotations

from typing import Any

import click

from memclaw.cli.explaining import labelled
from memclaw.cli.options import json_option, open_memory
from memclaw.cli.syncing import describe_conflict
from memclaw.cli.terminal import report, say, say_json, warn


@click.command()
@click.option("--vectors", is_flag=True, help="Also set up the vector fallback (a 90 MB model).")
@json_option
def init(vectors: bool, as_json: bool) -> None:
    """Create a store. An existing one only gets what it lacks."""
    memory = open_memory()
    created = memory.init(vectors=vectors)
    outcome: dict[str, Any] = memory.index() if vectors else {"warnings": [], "embedded": 0}
    warn(outcome["warnings"])
    report(
        as_json,
        {"store": str(memory.path), "created": created},
        f"The store at {memory.path} is ready"
        + (f"; added {', '.join(created)}" if created else ""),
        *[f"The vector fallback is on; embedded {outcome['embedded']:,} passages."] * vectors,
        'Try: memclaw remember "Staging uses port 5544", then: memclaw retrieve staging port',
    )


@click.command()
@click.option("--rebuild", is_flag=True, help="Read every file again.")
@json_option
def index(rebuild: bool, as_json: bool) -> None:
    """Check every file and bring the index up to date."""
    outcome = open_memory().index(rebuild=rebuild)
    warn(outcome["warnings"])
    report(
        as_json,
        outcome,
        f"Indexed {outcome['indexed']:,} files and removed {outcome['removed']:,}."
        + (f" Embedded {outcome['embedded']:,} passages." if outcome["embedded"] else ""),
    )
    if outcome["behind"]:
        raise SystemExit(1)


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show counts, unreadable files and what is behind."""
    state = open_memory().status()
    warn(state["warnings"])
    if as_json:
        say_json(state)
        return
    counts, index = state["counts"], state["index"]
    level = f"{index['behind']:,} files behind" if index["behind"] else "up to date"
    caught_up = f" (caught up on {index['caught_up']:,} files)" if index["caught_up"] else ""
    rows = [
        ("store", state["store"]),
        ("config", state["config"] or "defaults"),
        *(("source", source) for source in state["sources"]),
        ("memories", f"{counts['memories']:,}, and {counts['archived']:,} archived"),
        ("logs", f"{counts['logs']:,}, of which {counts['unprocessed_logs']:,} not consolidated"),
        ("facts", f"{counts['facts']:,}, and {counts['pending_facts']:,} awaiting review"),
        ("index", f"{index['bytes'] / 2**20:.1f} MB, {level}{caught_up}"),
        *(("problem", problem["problem"]) for problem in state["problems"]),
        *(("conflict", describe_conflict(conflict)) for conflict in state["conflicts"]),
        *(("hook", f"{f['at']} {f['host']}: {f['cause']}") for f in state["hook_failures"]),
    ]
    say(*(line for label, text in rows for line in labelled(label, text)))
