"""Says why a memory was missed or outranked, and what would change that."""

from __future__ import annotations

import shlex
from collections import Counter
from typing import Any, Literal

from memclaw.core.errors import NotFoundError
from memclaw.core.model import Chunk
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import View
from memclaw.index.protocol import IndexReader
from memclaw.language.analyzer import is_common, words_in
from memclaw.library.browse import chunks_with_source
from memclaw.library.library import Library
from memclaw.search.pipeline import rank_to_the_limit, search
from memclaw.search.present import result_of
from memclaw.search.query import Query
from memclaw.search.rank import in_order
from memclaw.search.request import Request
from memclaw.search.results import Result, Retrieval
from memclaw.search.score import Hit, is_on_time, score
from memclaw.search.verdict import coverage_in_words, grade
from memclaw.store.archive import find_archived
from memclaw.store.names import ends_in

Status = Literal["returned", "outranked", "pruned", "no-match", "outside-dates", "not-indexed"]


class Diagnosis(NamedTuple):
    """Why a query returns a memory or misses it, and what would change that."""

    query: str
    id: str
    status: Status
    reasons: tuple[str, ...]
    fixes: tuple[str, ...]
    rank: int | None = None
    missing: tuple[str, ...] = ()
    result: Result | None = None
    outranked_by: Result | None = None

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {
            "reasons": list(self.reasons),
            "fixes": list(self.fixes),
            "missing": list(self.missing),
            "result": self.result and self.result.to_dict(),
            "outranked_by": self.outranked_by and self.outranked_by.to_dict(),
        }


def why_not(library: Library, view: View, request: Request, name: str) -> Diagnosis:
    library.index.refresh(sweep=True)
    try:
        id = library.resolve(name, view)
    except NotFoundError:
        if unindexed := _not_indexed(library, view, request.text, name):
            return unindexed
        raise
    return library.index.read(
        view, lambda reader: diagnose(reader, request, id, chunks_with_source(library, reader, id))
    )


def _not_indexed(library: Library, view: View, text: str, name: str) -> Diagnosis | None:
    for id, problem in library.index.problems(view):
        if ends_in(id, name):
            return Diagnosis(text, id, "not-indexed", (problem,), ("Repair the file.",))
    try:
        id = find_archived(library.root, name, view).id
    except NotFoundError:
        return None
    fix = f"Bring it back: `memclaw restore {shlex.quote(id)}`."
    return Diagnosis(
        text, id, "not-indexed", ("It is in the archive, which is not searched.",), (fix,)
    )


def diagnose(reader: IndexReader, request: Request, id: str, chunks: list[Chunk]) -> Diagnosis:
    """`chunks` are those of the memory and of its source log."""
    text, limit, retrieval = request.text, request.limit, search(reader, request)
    if chunks[0].facts:
        return _diagnose_facts(retrieval, id, chunks)
    query = retrieval.analysis
    scored = in_order(score(chunks, query, reader))
    # A log is answered for by the episode made from it.
    own = next((hit for hit in scored if hit.header.id == id), scored[0])
    if request.period and request.period.days_off(own.header.moment):
        reason = f"It is dated {own.header.moment.in_zone(request.zone):%Y-%m-%d}."
        return Diagnosis(text, id, "outside-dates", (reason,), ("Widen --since or --until.",))

    returned = [result.id for result in retrieval.results]
    ranking = rank_to_the_limit(query, retrieval.nearest, reader, also=chunks)
    rank = next((n for n, hit in enumerate(ranking, 1) if hit.header.id == own.header.id), None)
    hit = ranking[rank - 1] if rank else own
    graded, *first = grade([hit, *ranking[:1]], query, reader)
    missing = graded.coverage.missing
    fixes = _word_fixes(reader, query, hit, missing)
    lacks = (f"It lacks: {', '.join(missing)}.",) if missing else ()
    if rank is None:
        cause = "It shares no keyword with the query." if missing else "The query has no keywords."
        return Diagnosis(text, id, "no-match", (cause, *lacks), fixes, None, missing)

    result = result_of(graded, query)
    status: Status
    if own.header.id in returned:
        status, reasons = "returned", [f"It is returned, as result {rank}."]
    elif rank <= limit:
        status = "pruned"
        reasons = [f"It would be result {rank}, but was not among the candidates."]
        fixes += ("Raise retrieval.candidates in config.yaml, or add a rarer word.",)
    else:
        status, reasons = "outranked", [f"It ranks {rank}, and {limit} are shown."]
        fixes += (f"Ask with --limit {rank}.",)
    if result and not result.confident:
        reasons.append(f"It {coverage_in_words(graded.coverage)}, too little to be confident.")
    rival = result_of(first[0], query) if rank > 1 else None
    if result and rival:
        reasons.extend(_losses(query, hit, result, ranking[0], rival))
    return Diagnosis(text, id, status, (*reasons, *lacks), fixes, rank, missing, result, rival)


def _diagnose_facts(retrieval: Retrieval, id: str, chunks: list[Chunk]) -> Diagnosis:
    text = retrieval.query
    if lines := sorted({fact.line for fact in retrieval.facts if fact.path == id}):
        reason = f"Its facts are returned, from line {', '.join(map(str, lines))}."
        return Diagnosis(text, id, "returned", (reason,), ())
    entities = list(dict.fromkeys(chunk.facts[0].entity for chunk in chunks))
    reason = "It holds facts, and none of them is among the best for this query."
    fix = f"Name the entity, such as: {', '.join(entities[:5])}."
    return Diagnosis(text, id, "no-match", (reason,), (fix,))


def _losses(query: Query, hit: Hit, result: Result, top: Hit, rival: Result) -> list[str]:
    losses = [f"It scores {result.score:.2f}; {rival.id} scores {rival.score:.2f}."]
    if hit.changed_by:
        losses.append(f"A later statement in {hit.changed_by} changes it.")
    if hit.superseded_by:
        losses.append(f"It is superseded by {hit.superseded_by}.")
    if top.title and top.is_called:
        losses.append(f'The first result is called "{top.title.name}".')
    if hit.copy_of:
        losses.append(f"It is a conflict copy of {hit.copy_of}.")
    if hit.header.set_aside and hit.doubt:
        losses.append(f"It is {hit.doubt.label}, which the query does not ask for.")
    if hit.repeats:
        losses.append(f"It repeats {hit.repeats}.")
    if is_on_time(top.header, query) and not is_on_time(hit.header, query):
        losses.append(f"It is dated {result.timestamp:%Y-%m-%d}, outside the time asked for.")
    own_fields = {match.word: match.field for match in result.matches}
    if extra := [match.word for match in rival.matches if match.word not in own_fields]:
        losses.append(f"The first result also matches: {', '.join(extra)}.")
    for match in rival.matches:
        if match.field in ("tags", "summary") and own_fields.get(match.word) == "body":
            losses.append(f"The first result has {match.word} in its {match.field}.")
    if len(losses) == 1:
        losses.append(
            "Both have the same words; the first has them more densely or is more salient."
        )
    return losses


def _word_fixes(
    reader: IndexReader, query: Query, hit: Hit, missing: tuple[str, ...]
) -> tuple[str, ...]:
    lacking = [k for k in query.keywords if k.word in missing and k.kind == "word"]
    if not lacking:
        return ()
    word = min(lacking, key=lambda keyword: keyword.forms[0].passages).word
    fixes = [f'Add "{word}" to the tags of {hit.header.id}.']
    if own_words := _own_words(reader, query, hit):
        command = f"memclaw aliases add {shlex.quote(word)} {shlex.quote(own_words[0])}"
        others = f" (its other rare words: {', '.join(own_words[1:])})" if own_words[1:] else ""
        fixes.insert(0, f"If they mean the same: `{command}`{others}.")
    return tuple(fixes)


def _own_words(reader: IndexReader, query: Query, hit: Hit) -> list[str]:
    """The memory's tags, then its rare and repeated words, that the query does not use."""
    chunk, head = hit.body.chunk, hit.head
    counts = Counter(f"{head.tags} ".split() * 4 + head.summary.split() * 2 + chunk.body.split())
    asked = {term for keyword in query.keywords for term in keyword.forms[0].terms}
    rarity = reader.counts(t for t in counts if t.isalpha() and not is_common(t))
    unasked = rarity.keys() - asked
    best = sorted(unasked, key=lambda t: (-counts[t] / rarity[t] ** 0.5, -len(t), t))[:4]
    written = " ".join((*head.header.tags, head.header.summary))
    written += " " + (reader.text(chunk.header.id) or "")[:100_000]
    # Whole words only: "Postgre" is a part of PostgreSQL, and no word to offer.
    words = words_in(written)
    spellings = {word.term: word.text.lower() for word in words if word.term in best}
    return [spellings[term] for term in best if term in spellings]
