"""Lays out a retrieval for people: the results, their short account, and the trees."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import click

from memclaw.cli.terminal import bold, dim, line_spans, printable, screen_width, width_of, wrapped
from memclaw.core.model import Fact
from memclaw.search.results import FOUND, WEAK, Quote, Result, Retrieval, Task
from memclaw.search.tree import Node

_VERDICT_COLOURS = {FOUND: "green", WEAK: "yellow"}
_SIGNS = {
    "sum": "+",
    "product": "×",
    "ratio": "÷",
    "at least": "≥",
    "max": "─",
    "min": "─",
    "logistic": "+",
}
_CHOICES = {
    "max": ", the highest of",
    "min": ", the lowest of",
    "logistic": ", logistic of the sum",
}
_KIND_NOTES = {"common": "everyday", "part": "part", "date": "date"}
# Constants of a formula. The JSON has them.
_UNPRINTED = ("k1", "b")
# Factors that recur so often that their value is enough, in a product with no other branch.
_BRIEF = ("rarity", "small store")
_EDITED_SHOWN = 8


def retrieval_lines(retrieval: Retrieval, *, explain: bool) -> Iterator[str]:
    yield from _account(retrieval) if explain else _verdict(retrieval)
    if retrieval.facts:
        yield ""
        yield from fact_lines(retrieval.facts)
    for rank, result in enumerate(retrieval.results, 1):
        yield ""
        yield from result_lines(result, rank, explain=explain)


def detail_lines(retrieval: Retrieval) -> Iterator[str]:
    """All that the short account was read from."""
    yield from in_full()
    yield from _trace(retrieval)
    for rank, result in enumerate(retrieval.results, 1):
        yield ""
        yield from labelled(f"result {rank}", result.id, bold=True)
        yield from labelled("why", result.reason)
        yield from tree_lines(result.explanation)


def in_full() -> list[str]:
    return ["", dim("── In full ".ljust(screen_width(), "─")), ""]


def labelled(label: str, text: str, **style: object) -> list[str]:
    return wrapped(text, dim(label.ljust(11)), None, **style)


def labelled_rows(rows: Iterable[tuple[str, str]]) -> Iterator[str]:
    return (line for label, text in rows for line in labelled(label, text))


def offered(label: str, text: str, command: str | None) -> list[str]:
    """A command has a line to itself and is never broken, so that it can be copied."""
    if not command:
        return labelled(label, text)
    return [*labelled(label, f"{text.removesuffix('.')}:"), " " * 13 + bold(printable(command))]


def _verdict(retrieval: Retrieval) -> list[str]:
    missing = f" Missing: {', '.join(retrieval.missing[:12])}." if retrieval.missing else ""
    if retrieval.verdict == FOUND:
        return [click.style("Found.", fg="green", bold=True)]
    opening = "Doubtful" if retrieval.verdict == WEAK else "Nothing found"
    return wrapped(f"{opening}: {retrieval.reason}.{missing}", fg="yellow")


def _account(retrieval: Retrieval) -> Iterator[str]:
    from memclaw.search.account import account_of

    opening, reasons, reading = account_of(retrieval)
    colour = _VERDICT_COLOURS.get(retrieval.verdict, "red")
    yield from wrapped(" ".join(reasons), click.style(opening, fg=colour, bold=True) + " ", "")
    if reading:
        yield from wrapped(" ".join(reading), dim=True)


def _trace(retrieval: Retrieval) -> Iterator[str]:
    query = retrieval.analysis
    yield from labelled("query", query.text[:300] + "…" * (len(query.text) > 300), bold=True)
    yield from labelled("language", f"{query.language.name}, {query.language_reason}")
    notes = ((keyword.word, _KIND_NOTES.get(keyword.kind)) for keyword in query.own_keywords)
    keywords = ", ".join(f"{word} ({note})" if note else word for word, note in notes)
    yield from labelled("keywords", keywords or "none")
    for reason in dict.fromkeys(dropped.reason for dropped in query.dropped):
        words = [dropped.word for dropped in query.dropped if dropped.reason == reason]
        yield from labelled("dropped", f"{', '.join(words[:30])} ({reason})")
    targets: dict[tuple[str, str], list[str]] = {}
    for expansion in retrieval.expansions:
        origin = ", ".join(filter(None, (expansion["origin"], expansion.get("source"))))
        targets.setdefault((expansion["word"], origin), []).append(expansion["to"])
    for number, ((word, origin), forms) in enumerate(targets.items()):
        yield from labelled("" if number else "expanded", f"{word} → {', '.join(forms)} ({origin})")
    if dates := query.dates:
        days = f"{dates.first} to {dates.last}" if dates.first != dates.last else dates.first
        yield from labelled("dates", f'"{dates.phrase}" → {days}')
    if retrieval.missing:
        yield from labelled("missing", ", ".join(retrieval.missing))
    ran = "ran" if retrieval.fallback.ran else "not run"
    yield from labelled("vectors", f"{ran}: {retrieval.fallback.reason}")
    colour = _VERDICT_COLOURS.get(retrieval.verdict, "red")
    yield from labelled("verdict", f"{retrieval.verdict}: {retrieval.reason}", fg=colour)
    yield ""
    yield from tree_lines(retrieval.verdict_explanation)


def fact_lines(facts: Iterable[Fact]) -> Iterator[str]:
    for fact in facts:
        stated = f"{' · '.join(filter(None, (fact.entity, fact.field)))}: {fact.value}"
        stated += f" ({fact.period})" if fact.period else ""
        yield from _with_note(wrapped(stated, " • "), dim(printable(f"{fact.path}:{fact.line}")))


def result_lines(result: Result, rank: int, *, explain: bool) -> Iterator[str]:
    margin = "    "
    title = wrapped(result.summary or result.id, f"{rank:>2}. ", bold=True)
    yield from _with_note(title, bold(f"{result.score:.2f}"))
    notes = [f"{result.timestamp:%Y-%m-%d %H:%M}"]
    notes += [note for note in (result.type, result.scope) if note not in ("episode", "global")]
    notes += [f"shared by {result.author}"] if result.author else []
    notes += [] if result.confident else ["doubtful"]
    if result.quote.path != result.id:
        yield from wrapped(f"{result.id}, from its log", margin, fg="cyan")
    yield from wrapped(" · ".join((citation(result.quote), *notes)), margin, fg="cyan")
    yield from quote_lines(result.quote, margin + dim("│ "))
    if result.task:
        yield from _task_lines(result.task, result.quote, margin)
    elif result.reply:
        yield from quote_lines(result.reply, margin + dim("↳ "))
    if explain:
        yield from _step_lines(result, margin)
    else:
        yield from wrapped(result.reason, margin + dim("why: "), dim=True)


def _step_lines(result: Result, margin: str) -> Iterator[str]:
    from memclaw.search.account import score_steps

    for step in score_steps(result):
        yield from wrapped(step.text, f"{margin}{bold(step.shown.rjust(6))}  ")
    if result.missing:
        yield from wrapped(", ".join(result.missing), margin + dim(" lacks  "), dim=True)


def _task_lines(task: Task, quote: Quote, margin: str) -> Iterator[str]:
    """Without what the quote says already."""
    quoted = " ".join(quote.text.split())
    said = (("asked", task.request), ("outcome", task.outcome))
    rows = [(label, text) for label, text in said if text.rstrip("… ") not in quoted]
    more = len(task.edited) - _EDITED_SHOWN
    rows += [("edited", ", ".join(task.edited[:_EDITED_SHOWN]) + f" and {more} more" * (more > 0))]
    for label, text in (*rows, ("branch", task.branch)):
        if text:
            yield from wrapped(text, margin + dim(f"{label}: "))


def citation(quote: Quote) -> str:
    first, last = quote.lines
    return f"{quote.path}:{first}" + (f"-{last}" if last != first else "")


def quote_lines(quote: Quote, margin: str) -> Iterator[str]:
    if quote.context:
        yield from wrapped(f"{quote.section}:", margin, dim=True)
    if quote.columns:
        yield from wrapped(quote.readable, margin)
        return
    text = printable(quote.text)
    for start, end in line_spans(text, screen_width() - width_of(margin)):
        pieces, at = [margin], start
        for first, last in quote.highlights:
            if (first := max(first, at)) < (last := min(last, end)):
                pieces += [text[at:first], click.style(text[first:last], fg="yellow", bold=True)]
                at = last
        yield "".join(pieces) + text[at:end]


def decision_lines(tree: Node) -> Iterator[str]:
    """The decision whether to speak in brief: a line for each test, with its signals."""
    for number, test in enumerate(_tests(tree)):
        yield from labelled("" if number else "decision", test)


def _tests(node: Node) -> Iterator[str]:
    outcome = {0.0: "no", 1.0: "yes"}.get(node.value) or _number(node.value)
    if node.op == "at least":
        chance, needed = node.parts
        signals = [part for part in chance.parts if chance.op == "logistic" and part.value]
        added = ", ".join(f"{part.value:+.1f} {part.label}" for part in signals)
        sign = "≥" if node.value else "<"
        yield (
            f"{node.label}: {outcome}, {chance.label} {chance.value:.2f} {sign} "
            f"{needed.label} {_number(needed.value)}{f' ({added})' if added else ''}"
        )
    elif node.op in ("product", "max", "min"):
        yield from (test for part in node.parts for test in _tests(part))
    else:
        yield f"{node.label}: {outcome}"


def tree_lines(
    node: Node, branch: str = "", trunk: str = "", *, unfold: bool = True
) -> Iterator[str]:
    """Values in one column; each part stands under its whole, behind the sign that joins them."""
    is_inline = node.op is not None and (not unfold or _is_formula(node))
    label = node.label + (f" = {_formula(node)}" if is_inline else _CHOICES.get(node.op or "", ""))
    value = f"{node.value:z9.2f}  "
    yield from wrapped(
        label,
        (bold(value) if len(trunk) < 9 else value) + dim(_shortened(branch)),
        " " * 11 + dim(_shortened(trunk)) + "  ",
    )
    # Of several tests, only the one that comes nearest to holding is unfolded.
    tests = [part for part in node.parts if part.op == "at least"]
    nearest = max(tests, key=lambda test: (test.value, test.parts[0].value), default=None)
    for number, part in enumerate(() if is_inline else node.parts, 1):
        sign = _SIGNS[node.op or ""] if number > 1 else "─"
        elbow, below = ("└", " ") if number == len(node.parts) else ("├", "│")
        unfolds = part not in tests or part is nearest or part.parts[0].op == "logistic"
        yield from tree_lines(part, f"{trunk}{elbow}{sign} ", f"{trunk}{below}  ", unfold=unfolds)


def _is_formula(node: Node) -> bool:
    """Whether it reads best on one line: a function, or a product of plain numbers."""
    is_flat = all(part.op is None or part.label in _BRIEF for part in node.parts)
    return node.op not in _SIGNS or (is_flat and node.op in ("product", "at least"))


def _formula(node: Node) -> str:
    parts = [
        f"{part.label} {_number(part.value)}"
        if part.op is None or node.op in _SIGNS
        else f"({_formula(part)})"
        for part in node.parts
        if part.label not in _UNPRINTED
    ]
    if node.op in _SIGNS and node.op not in _CHOICES:
        return f" {_SIGNS[node.op]} ".join(parts) or "0"
    return f"{node.op}({', '.join(parts)})"


def _shortened(indent: str) -> str:
    """Leaves room for the label in a very deep tree."""
    room = max(6, screen_width() - 44)
    return indent if len(indent) <= room else "…" + indent[1 - room :]


def _number(value: float) -> str:
    return f"{value:,.2f}".rstrip("0").rstrip(".")


def _with_note(lines: list[str], note: str) -> list[str]:
    """Puts `note` at the right edge of the last line, or under it."""
    gap = screen_width() - width_of(lines[-1]) - width_of(note)
    if width_of(note) > screen_width():
        return [*lines, *wrapped(click.unstyle(note), "   ", dim=True)]
    if gap < 2:
        return [*lines, " " * (screen_width() - width_of(note)) + note]
    return [*lines[:-1], lines[-1] + " " * gap + note]
