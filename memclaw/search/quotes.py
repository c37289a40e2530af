"""Turns a ranked memory into a result: its quote, its matched words and its reason."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import tzinfo

from memclaw.core.model import SEARCH_PHRASES
from memclaw.language.analyzer import locate_terms
from memclaw.search.query import TYPED, Query
from memclaw.search.rank import Ranked
from memclaw.search.relevance import Found
from memclaw.search.results import Match, Quote, Result

MAX_QUOTE_CHARS = 480


def present(
    memory: Ranked,
    text: str,
    query: Query,
    zone: tzinfo | None,
    *,
    coverage: float,
    confident: bool,
    missing: tuple[str, ...],
) -> Result:
    """`text` is that of the file in which the best passage stands."""
    header, at = memory.header, _quoted_passage(memory, text)
    matches = tuple(_match(memory, found, text, query) for found in memory.found)
    return Result(
        id=header.id,
        timestamp=header.moment.in_zone(zone),
        summary=header.summary,
        tags=tuple(header.tags),
        type=header.type,
        scope=header.scope,
        via=memory.via,
        reason=_reason(memory, matches, query),
        confident=confident,
        coverage=coverage,
        quote=_quote(memory, text, at),
        reply=_reply(memory, text, at),
        matches=matches,
        missing=missing,
        superseded_by=memory.superseded_by,
        explanation=memory.tree,
        author=header.author,
        model=memory.likeness.model if memory.likeness else None,
        cosine=memory.likeness.cosine if memory.likeness else None,
    )


def _quoted_passage(memory: Ranked, text: str) -> int:
    spans, at = memory.reading.chunk.spans, memory.reading.paragraph
    if memory.via == "vector" and memory.likeness and memory.likeness.passage >= 0:
        at = memory.likeness.passage
    if at + 1 >= len(spans):
        return at
    start, end, _ = spans[at]
    # A heading alone answers nothing, and nobody said the search phrases.
    if text.startswith(SEARCH_PHRASES, start):
        return 0 if at else 1
    return at + (text.startswith("#", start) and "\n" not in text[start:end])


def _reply(memory: Ranked, text: str, at: int) -> Quote | None:
    """In a dialogue, a question's words are often the best match, and the answer comes next."""
    speakers = memory.reading.chunk.speakers
    if at + 1 >= len(speakers) or not speakers[at] or speakers[at + 1] in ("", speakers[at]):
        return None
    start, end, _ = memory.reading.chunk.spans[at]
    is_question = "?" in text[start:end] or "？" in text[start:end]
    return _quote(memory, text, at + 1) if is_question else None


def _quote(memory: Ranked, text: str, at: int) -> Quote:
    chunk = memory.reading.chunk
    if not chunk.spans:
        return Quote(chunk.header.id, (1, 1), text.partition("\n")[0])
    start, end, line = chunk.spans[at]
    terms = {term for found in memory.found for term in found.sought.form.terms}
    words = [(start + a, start + b, term) for a, b, term in locate_terms(text[start:end], terms)]
    first, last = _excerpt(text, start, end, words)
    line += text.count("\n", start, first)
    highlights = _merged((a - first, b - first) for a, b, _ in words if first <= a and b <= last)
    lines = (line, line + text.count("\n", first, last))
    return Quote(chunk.header.id, lines, text[first:last], chunk.speakers[at], highlights)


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


def _match(memory: Ranked, found: Found, text: str, query: Query) -> Match:
    header, form = memory.header, found.sought.form
    if found.field == "tags":
        holder = " ".join((*header.tags, *header.participants, *header.clues))
    elif found.field == "body" and found.passage is not None:
        start, end, _ = memory.reading.chunk.spans[found.passage]
        holder = text[start:end]
    else:
        holder = header.summary if found.field == "summary" else header.name
    matched = form.text
    if len(form.terms) == 1:
        matched = next((holder[a:b] for a, b, _ in locate_terms(holder, form.terms)), matched)
    return Match(query.keywords[found.sought.keyword].word, matched, form.origin, found.field)


def _reason(memory: Ranked, matches: Sequence[Match], query: Query) -> str:
    by_field: dict[str, list[str]] = {}
    weighed = sorted(zip(memory.found, matches, strict=True), key=lambda m: -m[0].sought.weight)
    for _, match in weighed[:6]:
        how = "" if match.origin == TYPED else f" (for {match.word}, {match.origin})"
        by_field.setdefault(match.field, []).append(match.matched + how)
    clauses = [f"{', '.join(dict.fromkeys(words))} in {field}" for field, words in by_field.items()]
    if like := memory.likeness:
        clauses.insert(0, f"near in meaning (cosine {like.cosine:.2f}, {like.model})")
    if query.dates:
        days = query.dates.span.days_off(memory.header.moment)
        unit = "day" if abs(days) == 1 else "days"
        off = f"{abs(days)} {unit} {'after' if days > 0 else 'before'}" if days else "within"
        clauses.append(f'{off} "{query.dates.phrase}"')
    elif query.asks_only_when:
        clauses.append("within the dates asked for")
    if memory.replaces:
        clauses.append(f"replaces {memory.replaces.header.id}")
    if memory.superseded_by:
        clauses.append(f"superseded by {memory.superseded_by}")
    if memory.repeats:
        clauses.append(f"repeats {memory.repeats}")
    return "; ".join(clauses)
