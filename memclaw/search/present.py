"""Turns graded hits into results: each with its quote, its matched words and its reason."""

from __future__ import annotations

import re
from collections.abc import Sequence

from memclaw.core.model import ASSISTANT, SEARCH_PHRASES, SUMMARY, USER
from memclaw.language.analyzer import locate_terms
from memclaw.search.expansion import TYPED
from memclaw.search.facts import FactMatch
from memclaw.search.fallback import Fallback, Nearest
from memclaw.search.query import Query
from memclaw.search.quotes import overview_of, quote_of
from memclaw.search.relevance import KeywordMatch
from memclaw.search.results import Match, Quote, Result, Retrieval, Task
from memclaw.search.score import Hit
from memclaw.search.standing import SET_ASIDE_LABELS
from memclaw.search.triggers import trigger_said
from memclaw.search.verdict import JUDGED, Graded, Verdict
from memclaw.store.layout import is_skill_file

_TELLING_TERMS = 8
MAX_REQUEST_CHARS, MAX_OUTCOME_CHARS = 120, 340


def present(
    ranking: Sequence[Graded],
    facts: Sequence[FactMatch],
    fallback: Fallback,
    nearest: Nearest | None,
    verdict: Verdict,
    query: Query,
) -> Retrieval:
    limit = query.request.limit
    used = ranking[: max(limit, JUDGED)]
    changed = tuple(
        f"{one.hit.body.chunk.header.id}: matches, but has changed since it was indexed and is "
        "left out. Search again, or run `memclaw index`."
        for one in used
        if one.text is None
    )
    files = {chunk.header.id for one in used for chunk in (one.hit.head, one.hit.body.chunk)}
    return Retrieval(
        results=tuple(filter(None, (result_of(one, query) for one in ranking[:limit]))),
        facts=tuple(match.fact for match in facts),
        fallback=fallback,
        warnings=fallback.warnings + changed,
        analysis=query,
        judgement=verdict,
        nearest=nearest,
        graded=tuple(one for one in ranking[:limit] if one.text is not None),
        files=frozenset(files.union(match.fact.path for match in facts)),
    )


def result_of(graded: Graded, query: Query) -> Result | None:
    """None if its file has changed since it was indexed."""
    if (text := graded.text) is None:
        return None
    hit = graded.hit._replace(via=graded.via)
    header, at = hit.header, _quoted_passage(hit, text, query)
    task = _task(hit, text)
    matches = tuple(_match(hit, found, text, query) for found in hit.matches)
    return Result(
        id=header.id,
        timestamp=header.moment.in_zone(query.request.zone),
        summary=_summary(hit),
        tags=tuple(header.tags),
        type=header.type,
        scope=header.scope,
        via=hit.via,
        reason=_reason(hit, matches, query),
        confident=graded.is_confident,
        coverage=graded.coverage.value,
        quote=overview_of(hit, text, query) or quote_of(hit, text, at),
        reply=_reply(hit, text, at, task),
        task=task,
        matches=matches,
        missing=graded.coverage.missing,
        superseded_by=hit.superseded_by,
        changed_by=hit.changed_by,
        explanation=hit.tree,
        author=header.author,
        model=hit.similarity.model if hit.similarity else None,
        cosine=hit.similarity.cosine if hit.similarity else None,
    )


def _summary(hit: Hit) -> str:
    """A note that opens with a section is known by its name, not by that section's heading."""
    header = hit.header
    if header.has_summary or not hit.body.chunk.outline:
        return header.summary
    return header.name.rpartition(".")[0] or header.name


def _task(hit: Hit, text: str) -> Task | None:
    chunk = hit.body.chunk
    if chunk.outcome is None or not chunk.spans:
        return None
    from memclaw.store.tasks import work_in
    from memclaw.text.gist import gist, request_gist

    line = chunk.spans[0].line
    task = next((task for task in work_in(text) if line <= task.last_line), None)
    if task is None or task.turns[0].role == SUMMARY or task.is_remark:
        return None
    focus = {term: match.clause.weight for match in hit.matches for term in match.clause.form.terms}
    return Task(
        request_gist(
            task.request,
            MAX_REQUEST_CHARS,
            focus if hit.body.chunk.speakers[hit.body.paragraph] == USER else None,
        ),
        gist(task.outcome_text, MAX_OUTCOME_CHARS, focus),
        task.outcome[-1].text_line if task.outcome else task.line,
        task.edited,
        task.branch or None,
    )


def _quoted_passage(hit: Hit, text: str, query: Query) -> int:
    spans, at = hit.body.chunk.spans, hit.body.paragraph
    if hit.via == "vector" and hit.similarity and hit.similarity.passage >= 0:
        at = hit.similarity.passage
    if hit.body.chunk.outcome and hit.body.chunk.is_aside(at):
        # "Let me look at the code first" has the words, and what came of it the answer.
        return _best_of_outcome(hit)
    is_called = trigger_said(hit.header, query.text)
    if is_skill_file(hit.header.id) and (is_called or not hit.body.occurrences):
        # A skill that is found by its name or its trigger is wanted for its steps.
        steps = re.search(r"(?im)^#+ Steps\b", text)
        return next((n for n, span in enumerate(spans) if steps and span.start > steps.start()), at)
    if at + 1 >= len(spans) or hit.body.chunk.parents_of(at):
        return at
    start, end, _ = spans[at]
    # A heading alone answers nothing, and nobody said the search phrases.
    if text.startswith(SEARCH_PHRASES, start):
        return 0 if at else 1
    return at + (text.startswith("#", start) and "\n" not in text[start:end])


def _best_of_outcome(hit: Hit) -> int:
    """The passage with the most of the matched words, or else the first that says something."""
    chunk = hit.body.chunk
    passages = [set(line.split()) for line in chunk.body.split("\n")]

    def worth(at: int) -> float:
        held = (
            m.clause.weight for m in hit.matches if passages[at].issuperset(m.clause.form.terms)
        )
        return (1 + sum(held)) * min(len(passages[at]), _TELLING_TERMS)

    return max(chunk.outcome or (), key=worth)


def _reply(hit: Hit, text: str, at: int, task: Task | None) -> Quote | None:
    """In a dialogue, a question's words are often the best match, and the answer comes next."""
    speakers = hit.body.chunk.speakers
    if task:
        is_answered = hit.body.chunk.outcome and speakers[at] != ASSISTANT
        return quote_of(hit, text, _best_of_outcome(hit)) if is_answered else None
    if at + 1 >= len(speakers) or not speakers[at] or speakers[at + 1] in ("", speakers[at]):
        return None
    start, end, _ = hit.body.chunk.spans[at]
    is_question = "?" in text[start:end] or "？" in text[start:end]
    return quote_of(hit, text, at + 1) if is_question else None


def _match(hit: Hit, found: KeywordMatch, text: str, query: Query) -> Match:
    header, form = hit.header, found.clause.form
    if found.field == "tags":
        holder = " ".join((*header.tags, *header.participants, *header.clues))
    elif found.parent and found.field == found.parent.kind:
        holder = text[found.parent.start : found.parent.end]
    elif found.field == "body" and found.passage is not None:
        start, end, _ = hit.body.chunk.spans[found.passage]
        holder = text[start:end]
    else:
        holder = header.summary if found.field == "summary" else header.name
    matched = form.text
    if len(form.terms) == 1:
        matched = next((holder[a:b] for a, b, _ in locate_terms(holder, form.terms)), matched)
    return Match(query.keywords[found.clause.keyword].word, matched, form.origin, found.field)


def _reason(hit: Hit, matches: Sequence[Match], query: Query) -> str:
    by_field: dict[str, list[str]] = {}
    weighed = sorted(zip(hit.matches, matches, strict=True), key=lambda m: -m[0].clause.weight)
    for found, match in weighed[:6]:
        how = "" if match.origin == TYPED else f" (for {match.word}, {match.origin})"
        if context := query.keywords[found.clause.keyword].context:
            how = f" (from {context.name})"
        by_field.setdefault(match.field, []).append(match.matched + how)
    clauses = [f"{', '.join(dict.fromkeys(words))} in {field}" for field, words in by_field.items()]
    if hit.title:
        clauses.insert(0, f'is called "{hit.title.name}"')
    if kind := hit.header.set_aside:
        clauses.append(SET_ASIDE_LABELS[kind])
    if hit.copy_of:
        clauses.append(f"conflict copy of {hit.copy_of}")
    if similarity := hit.similarity:
        clauses.insert(0, f"near in meaning (cosine {similarity.cosine:.2f}, {similarity.model})")
    if query.dates:
        days = query.dates.span.days_off(hit.header.moment)
        unit = "day" if abs(days) == 1 else "days"
        off = f"{abs(days)} {unit} {'after' if days > 0 else 'before'}" if days else "within"
        clauses.append(f'{off} "{query.dates.phrase}"')
    elif query.asks_for_latest:
        clauses.append("among the latest work")
    elif query.asks_only_when:
        clauses.append("within the dates asked for")
    if hit.replaces and hit.replaces.header.id != hit.header.id and not hit.changed_by:
        clauses.append(f"replaces {hit.replaces.header.id}")
    if hit.superseded_by:
        clauses.append(f"superseded by {hit.superseded_by}")
    if hit.changed_by:
        clauses.append(f"earlier: changed by {hit.changed_by}")
    if hit.repeats:
        clauses.append(f"repeats {hit.repeats}")
    return "; ".join(clauses)
