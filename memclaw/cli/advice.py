"""What to try after a query has found nothing.

Only the command line says this. It looks into the scopes that are out of view, which its user may
open with a flag, and which a hook, an agent's tools and a team must not betray.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from memclaw.cli.explain import offered
from memclaw.core.scopes import View
from memclaw.library.command_lines import command_line
from memclaw.library.library import Library
from memclaw.search.request import Request
from memclaw.search.results import FOUND, NONE

_MAX_REPEATED_CHARS = 200

# What to do, and the command that does it.
Advice = tuple[str, str | None]


def advice_lines(advice: Iterator[Advice]) -> Iterator[str]:
    for at, (text, command) in enumerate(advice):
        yield from [] if at else [""]
        yield from offered("" if at else "try", text, command)


def for_empty_store(library: Library) -> Iterator[Advice]:
    yield "Save a memory", command_line(library, "remember", "Staging uses port 5544", view=False)
    yield "Or let your agents save theirs", command_line(library, "install", view=False)


def after_miss(
    library: Library, command: str, query: str, verdict: str, **asking: Any
) -> Iterator[Advice]:
    """`asking` are the arguments of `Memory.retrieve` that `command` was given as flags."""
    request = library.request(query, **asking).by_keywords_alone()
    flags = {"weight" if name == "weights" else name: value for name, value in asking.items()}
    view = library.view()
    if not library.index.read(View(), lambda reader: reader.totals().chunks):
        yield from for_empty_store(library)
        return

    def line(command: str, **flags: Any) -> str | None:
        is_short = len(query) <= _MAX_REPEATED_CHARS
        return command_line(library, command, query, **flags) if is_short else None

    # Only `search` tries other forms of the words, so it is the one to offer.
    is_literal, command = command == "index-search", command.removeprefix("index-")
    if is_literal and _has_more(library, request, view, view, verdict):
        yield "Other forms of these words match", line(command, **flags)
    elif view.scopes is not None and _has_more(library, request, View(), view, verdict):
        text = "Memories of another project, agent or client match. Add --all-scopes."
        yield text, line(command, **flags, all_scopes=True)
    elif request.period and _has_more(library, request._replace(period=None), view, view, verdict):
        text = "Memories of other dates match. Leave out --since and --until."
        yield text, line(command, **flags | {"since": None, "until": None})
    elif command == "ask" and _has_more(library, request, view, view, NONE):
        yield "See the memories that come nearest", line("retrieve", **flags)
    else:
        yield "Use fewer words, or those that the memory itself would have.", None
        yield "See what there is", command_line(library, "list")
        yield (
            "`memclaw why-not QUERY TITLE` says why one memory was missed.",
            None,
        )


def _has_more(library: Library, request: Request, wider: View, view: View, verdict: str) -> bool:
    """Whether this request does better than `verdict`. It asks no team and records no use."""
    found = library.retrieve(request, wider)
    if verdict != NONE and found.verdict != FOUND:
        return False
    results = (one for one in found.results if one.confident or verdict == NONE)
    scopes = [*(one.scope for one in results), *(fact.scope for fact in found.facts)]
    return any(wider == view or not view.sees(scope) for scope in scopes)
