"""Takes out the passages that a later memory supersedes by their lines, as in `ID#L12`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from memclaw.core.model import ASSISTANT, USER, Chunk, Span
from memclaw.index.chunks import stands_for_line
from memclaw.index.protocol import IndexReader
from memclaw.search.query import Query
from memclaw.search.score import Hit, score
from memclaw.search.tree import Derived, product


def with_corrections(hits: Sequence[Hit], query: Query, reader: IndexReader) -> Iterator[Hit]:
    """A correction takes over the match of its passage, and the rest of the file competes alone."""
    successors = reader.superseding({_origin(hit.body.chunk) for hit in hits})
    period = query.request.period
    successors = [
        one
        for one in successors
        if any("#L" in name for name in one.header.supersedes)
        and not (period and period.days_off(one.header.moment))
    ]
    for hit in hits:
        chunk = hit.body.chunk
        if _sums_up_corrected_lines(chunk, successors):
            continue
        if not (corrected := _corrected_passages(chunk, successors)):
            yield hit
            continue
        by_meaning = hit.similarity and hit.similarity.passage in corrected
        at = hit.similarity.passage if hit.similarity and by_meaning else hit.body.paragraph
        shown = (corrected[one] for one in (at, *_answers_to(chunk, at)) if one in corrected)
        if successor := next(shown, None):
            (own,) = score([successor], query, reader)
            inherited = product(f"match of {chunk.header.id}:{chunk.spans[at].line}", hit.tree)
            yield own._replace(tree=Derived("score", "max", (own.tree, inherited)), replaces=hit)
        similarities = [hit.similarity] if hit.similarity and not by_meaning else []
        (rest,) = score([_without(chunk, corrected)], query, reader, similarities)
        yield rest._replace(corrected=tuple(chunk.spans[at] for at in corrected))


def corrected_spans(id: str, reader: IndexReader) -> list[Span]:
    """For those who read a file itself, and not a hit."""
    successors = reader.superseding([id])
    chunks = reader.chunks_of([id]) if successors else []
    return [chunk.spans[at] for chunk in chunks for at in _corrected_passages(chunk, successors)]


def blanked(text: str, spans: Iterable[Span]) -> str:
    """With spaces for these passages, so that no quote or gist holds their words."""
    for start, end, _ in spans:
        spaces = "\n".join(" " * len(line) for line in text[start:end].split("\n"))
        text = text[:start] + spaces + text[end:]
    return text


def _answers_to(chunk: Chunk, at: int) -> list[int]:
    """A request has the words of a query, and what came of it is what gets quoted."""
    is_answered = chunk.speakers[at : at + 2] == [USER, ASSISTANT]
    return chunk.outcome or [at + 1] * is_answered


def _origin(chunk: Chunk) -> str:
    header = chunk.header
    return header.source.log_name if header.is_generated and header.source else header.id


def _corrected_passages(chunk: Chunk, successors: Iterable[Chunk]) -> dict[int, Chunk]:
    """By their numbers, each with its latest correction."""
    return {
        at: successor
        for successor in sorted(successors, key=lambda one: one.header.moment.seconds)
        for name in successor.header.supersedes
        for line in stands_for_line(name, chunk.header.id)
        for at, span in enumerate(chunk.spans)
        if span.line == line
    }


def _sums_up_corrected_lines(chunk: Chunk, successors: Iterable[Chunk]) -> bool:
    """A generated episode only repeats its log, which answers in its place."""
    if not (chunk.header.is_generated and (source := chunk.header.source)):
        return False
    names = (name for successor in successors for name in successor.header.supersedes)
    return any(source.covers(n) for name in names for n in stands_for_line(name, source.log_name))


def _without(chunk: Chunk, passages: Iterable[int]) -> Chunk:
    terms, speakers = chunk.body.split("\n"), list(chunk.speakers)
    for at in passages:
        terms[at] = speakers[at] = ""
    return chunk._replace(
        body="\n".join(terms),
        speakers=speakers,
        outcome=chunk.outcome and [at for at in chunk.outcome if terms[at]],
        # Unless someone wrote it, it is the opening of the text.
        summary=chunk.summary if chunk.header.has_summary else "",
    )
