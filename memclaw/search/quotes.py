"""The exact words that a result shows, with the matched ones marked and what they stand under."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from memclaw.core.model import Chunk
from memclaw.language.analyzer import locate_terms
from memclaw.search.query import Query
from memclaw.search.results import Quote
from memclaw.search.score import Hit
from memclaw.search.sections import is_row, quoted_range, shared_parents
from memclaw.store.layout import is_skill_file
from memclaw.text.markdown import FENCES, code_spans
from memclaw.text.passages import MAX_QUOTE_CHARS

_MAX_GAP_CHARS = 50
_NO_PROSE = r"(?m)^#+ .*|!\[\[.*?\]\]|!\[.*?\]\(.*?\)|^ *(?:alias|title|tags):: .*"


def quote_of(hit: Hit, text: str, at: int) -> Quote:
    chunk = hit.body.chunk
    if not chunk.spans:
        return Quote(chunk.header.id, (1, 1), text.partition("\n")[0])
    passages = _quoted_range(hit, at)
    (start, _, line), end = chunk.spans[passages[0]], chunk.spans[passages[-1]].end
    if text[end - 1] == ":":
        end = _end_of_code(text, end)
    shown = text[start:end]
    terms = {term for found in hit.matches for term in found.clause.form.terms}
    words = list(locate_terms(shown, terms))
    if is_row(chunk, at):
        # Any of its cells may be the one whose column is asked for.
        first, last = 0, len(shown.rstrip())
    else:
        first, last = _excerpt(shown, 0, len(shown), words)
    line += shown.count("\n", 0, first)
    highlights = _merged((a - first, b - first) for a, b, _ in words if first <= a and b <= last)
    lines = (line, line + shown.count("\n", first, last))
    speaker = chunk.speakers[at] if len(passages) == 1 else ""
    quote = Quote(chunk.header.id, lines, shown[first:last], speaker, highlights)
    return placed(quote, chunk, passages, text)


def overview_of(hit: Hit, text: str, query: Query) -> Quote | None:
    """For a note that matches by its name alone: how it opens, or else what its properties say."""
    chunk, title = hit.body.chunk, hit.title
    is_by_name = title and (title.closeness or hit.keywords <= title.keywords)
    is_by_head = chunk.header.properties_end and not hit.body.occurrences and hit.via != "vector"
    if not (is_by_name or is_by_head) or not chunk.spans:
        return None
    properties = [span for at, span in enumerate(chunk.spans) if chunk.is_property(at)]
    # Another word of the query may be answered by a property with a key that it does not say.
    is_asked = title and len(title.keywords) < len(query.own_keywords)
    prose = next(_prose_in(chunk, text), None)
    if prose is not None and not (properties and is_asked):
        return quote_of(hit, text, prose)
    if not properties:
        return None
    runs = [properties[0]]
    for span in properties[1:]:
        # A little bookkeeping between two properties costs less than the loss of one.
        if span.start - runs[-1].end > _MAX_GAP_CHARS:
            runs.append(span)
        else:
            runs[-1] = runs[-1]._replace(end=span.end)
    start, end, line = max(runs, key=lambda run: run.end - run.start)
    shown = text[start : _excerpt(text, start, end, ())[1]]
    return Quote(chunk.header.id, (line, line + shown.count("\n")), shown, context=_owner(chunk))


def _prose_in(chunk: Chunk, text: str) -> Iterator[int]:
    """The passages that are more than a heading, an embed, a rule or a query in a block of code."""
    code = code_spans(text[: chunk.spans[-1].end])
    for at, (start, end, _) in enumerate(chunk.spans):
        own = re.sub(_NO_PROSE, "", text[start:end])
        is_code = any(a < end <= b for a, b in code)
        if any(map(str.isalnum, own)) and not (
            is_code or chunk.is_property(at) or chunk.is_heading(at)
        ):
            yield at


def placed(quote: Quote, chunk: Chunk, passages: range, text: str) -> Quote:
    """With the context and the columns of the passages that it is from."""
    if chunk.is_property(passages[0]):
        return quote._replace(context=_owner(chunk))
    if not (above := shared_parents(chunk, passages)):
        return quote
    from memclaw.text.outline import columns_of, context_of

    # Only a whole row can be matched with its columns.
    start, end, _ = chunk.spans[passages[0]]
    row = text[text.rfind("\n", 0, start) + 1 : end + 1].partition("\n")[0]
    columns = columns_of(above, text) if quote.text == row.strip() else ()
    context = context_of(above, text)
    if chunk.part == "entry":
        from memclaw.store.timestamps import parse_timestamp

        # A heading that is only the entry's date is told as the result's.
        context = tuple(label for label in context if not parse_timestamp(label))
    return quote._replace(context=context, columns=columns)


def _owner(chunk: Chunk) -> tuple[str, ...]:
    """A property says nothing without the name of what it belongs to."""
    return tuple(chunk.header.titles[-1:])


def _quoted_range(hit: Hit, at: int) -> range:
    body = hit.body
    if not body.chunk.outline or is_skill_file(hit.header.id):
        return range(at, at + 1)
    has_own = hit.via == "vector" or any(m.passage == at and not m.parent for m in hit.matches)
    return quoted_range(body.chunk, at, {one.parent for one in body.inherited.values()}, has_own)


def _end_of_code(text: str, end: int) -> int:
    """ "To restore the ledger:" says nothing without the block of code below it."""
    after = text[end : end + MAX_QUOTE_CHARS]
    blocks = code_spans(after) if after.lstrip().startswith(FENCES) else []
    return end + blocks[0][1] if blocks else end


def _excerpt(
    text: str, start: int, end: int, words: Sequence[tuple[int, int, str]]
) -> tuple[int, int]:
    """The stretch with the most different matches, from the start of a sentence if one is near."""
    if end - start > MAX_QUOTE_CHARS:
        reach = MAX_QUOTE_CHARS * 2 // 3

        def matches_from(place: int) -> int:
            return len({term for a, b, term in words if place <= a and b <= place + reach})

        anchor = max((a for a, _, _ in words), key=matches_from, default=start)
        earliest = anchor - (MAX_QUOTE_CHARS - reach)
        if earliest > start:
            breaks = [text.find(mark, earliest, anchor) for mark in ("\n", ". ", " ")]
            start = next((place + 1 for place in breaks if place >= 0), anchor)
        if end - start > MAX_QUOTE_CHARS:
            latest = start + MAX_QUOTE_CHARS
            breaks = [text.rfind(mark, latest - 120, latest) for mark in ("\n", ". ", " ")]
            end = next((place + 1 for place in breaks if place >= 0), latest)
    excerpt = text[start:end]
    start += len(excerpt) - len(excerpt.lstrip())
    return start, start + len(excerpt.strip())


def _merged(spans: Iterable[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return tuple(merged)
