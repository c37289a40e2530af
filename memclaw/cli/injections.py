"""The commands that show what prompts were given, and take the user's opinion of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import click

from memclaw.cli.explain import decision_lines, labelled, labelled_rows, tree_lines
from memclaw.cli.options import open_memory, view_and_json_options
from memclaw.cli.terminal import dim, one_line, report, report_styled
from memclaw.context.injections import cited_as, decision_of
from memclaw.context.tally import COUNTS, weekly_sums
from memclaw.memory import library_of

_HEADINGS = ("prompts", "injections", "tokens", "snapshots", "noise", "useful")


@click.command()
@click.argument("count", metavar="[N]", type=click.IntRange(min=1), default=10)
@click.option("--explain", is_flag=True, help="Show the whole tree of each decision.")
@view_and_json_options
def injections(count: int, explain: bool, as_json: bool, **view: Any) -> None:
    """Show what memory added to your latest prompts, and why.

    N is the number of prompts, by default 10.
    """
    memory = open_memory(**view)
    entries, library = memory.injections(count), library_of(memory)
    weeks = weekly_sums(library.root, library.view(), library.zone)
    lines = [line for entry in reversed(entries) for line in _entry_lines(entry, explain)]
    lines += _week_lines(weeks)
    nothing = "No hook has run in this project yet. --all-scopes shows the other projects."
    report_styled(as_json, {"injections": entries, "weeks": weeks}, lines or [nothing])


def _entry_lines(entry: Mapping[str, Any], explain: bool) -> Iterator[str]:
    cost = f"{entry['tokens']} tokens" if entry["tokens"] else "nothing injected"
    yield from labelled(
        "when", f"{entry['at']} · {entry['host']} · {cost} · id {entry['id']}", bold=True
    )
    rows = [("prompt", entry["prompt"]), ("why", entry["why"])]
    for item in entry["items"]:
        marked = f" (marked as {item['mark']})" if item["mark"] else ""
        source = cited_as(item["id"], item.get("key"))
        rows.append(("gave", f"{source}: {item.get('reason')}{marked}"))
    rows += [("warning", warning) for warning in entry["warnings"]]
    yield from labelled_rows((label, text) for label, text in rows if text)
    if tree := decision_of(entry):
        yield from tree_lines(tree) if explain else decision_lines(tree)
    yield ""


def _week_lines(weeks: list[dict[str, Any]]) -> Iterator[str]:
    def row(first: str, cells: list[str]) -> str:
        widths = (max(len(heading), 7) + 2 for heading in _HEADINGS)
        return first.ljust(10) + "".join(map(str.rjust, cells, widths))

    if weeks:
        yield dim(row("week of", list(_HEADINGS)))
        yield from (row(w["week"], [f"{w[name]:,}" for name in COUNTS]) for w in reversed(weeks))
        yield dim("Snapshots are in tokens. `memclaw mark noise ID` keeps noise away.")


@click.command()
@click.argument("mark", type=click.Choice(["noise", "useful", "clear"], case_sensitive=False))
@click.argument("injection", metavar="[ID]", required=False)
@click.option("--item", metavar="PATH[:LINE]", help="Only the item from there.")
@view_and_json_options
def mark(mark: str, injection: str | None, item: str | None, as_json: bool, **view: Any) -> None:
    """Say that what memory added was noise, or useful.

    Noise does not come again for such a prompt, and what is useful comes more readily. ID is one
    that `memclaw injections` shows, by default that of the latest injection that gave something.
    clear takes marks back, by default the latest.
    """
    marks = open_memory(**view).mark(mark, injection, item=item)
    first = marks[0]
    done = "Took back the marks of" if mark == "clear" else f"Marked as {mark} in"
    lines = [f"{done} the injection {first['injection']}:"]
    lines += ["  " + one_line(cited_as(one["item"], one["key"])) for one in marks]
    if mark != "clear" and first["keywords"]:
        lines.append(f"It counts for prompts about: {', '.join(first['keywords'])}")
    elif mark == "noise":
        lines.append("The prompt was not kept, so it counts for any prompt but a direct question.")
    report(as_json, {"marks": marks}, *lines)
