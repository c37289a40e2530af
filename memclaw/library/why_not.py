"""Says why a memory was missed or outranked, and what would change that."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal

from memclaw.core.errors import NotFoundError
from memclaw.core.model import Chunk
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import View
from memclaw.core.settings import MAX_RESULTS
from memclaw.index.protocol import IndexReader
from memclaw.language.analyzer import is_common, words_in
from memclaw.library.browse import chunks_with_source
from memclaw.library.command_lines import command_line
from memclaw.library.library import Library
from memclaw.library.titles import id_titled
from memclaw.search.candidates import find_candidates
from memclaw.search.pipeline import rank_to_the_limit, search
from memclaw.search.present import result_of
from memclaw.search.query import Query
from memclaw.search.rank import in_order
from memclaw.search.request import Request
from memclaw.search.results import Result, Retrieval
from memclaw.search.score import Hit, is_on_time, score
from memclaw.search.verdict import grade
from memclaw.store.archive import find_archived
from memclaw.store.names import ends_in

# A rank is counted among the best so many chunks. Scoring more would take many seconds.
MAX_SCORED = 20_000

Status = Literal["returned", "outranked", "pruned", "no-match", "outside-dates", "not-indexed"]
FixKind = Literal["alias", "tag", "limit", "dates", "restore", "advice"]


class Fix(NamedTuple):
    """One change that would help, in words and as data for a program to apply.

    By its `kind`: "alias" is `add_aliases(*words)`, "tag" is `update(id, tags=words)`, and
    "restore" is `restore(id)`. "limit" asks again with `limit`, and "dates" without `since` and
    `until`. "advice" is only for a person to follow.
    """

    kind: FixKind
    text: str
    id: str | None = None
    words: tuple[str, ...] = ()
    limit: int | None = None
    # The same for a shell. Advice has none, and neither has a fix on a team server.
    command: str | None = None

    @property
    def sentence(self) -> str:
        return f"{self.text.removesuffix('.')}: `{self.command}`" if self.command else self.text

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"words": list(self.words)}


class Diagnosis(NamedTuple):
    """Why a query returns a memory or misses it, and what would change that."""

    query: str
    id: str
    status: Status
    reasons: tuple[str, ...]
    actions: tuple[Fix, ...]
    rank: int | None = None
    missing: tuple[str, ...] = ()
    result: Result | None = None
    outranked_by: Result | None = None

    @property
    def fixes(self) -> tuple[str, ...]:
        """Each of `actions` as a sentence."""
        return tuple(fix.sentence for fix in self.actions)

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {
            "reasons": list(self.reasons),
            "fixes": list(self.fixes),
            "actions": [fix.to_dict() for fix in self.actions],
            "missing": list(self.missing),
            "result": self.result and self.result.to_dict(),
            "outranked_by": self.outranked_by and self.outranked_by.to_dict(),
        }


def why_not(
    library: Library, view: View, request: Request, name: str, flags: Mapping[str, Any]
) -> Diagnosis:
    """`name` is an id or a title, and `flags` are those of `retrieve` that make this request."""
    library.index.refresh(sweep=True)
    diagnosis = _diagnose_named(library, view, request, name)
    actions = (
        fix._replace(command=_command(library, fix, request.text, flags))
        for fix in diagnosis.actions
    )
    return diagnosis._replace(actions=tuple(actions))


def _diagnose_named(library: Library, view: View, request: Request, name: str) -> Diagnosis:
    try:
        id = library.resolve(name, view)
    except NotFoundError:
        if titled := library.index.read(view, lambda reader: id_titled(reader, name)):
            id = titled
        elif unindexed := _not_indexed(library, view, request.text, name):
            return unindexed
        else:
            raise
    return library.index.read(
        view, lambda reader: diagnose(reader, request, id, chunks_with_source(library, reader, id))
    )


def _command(library: Library, fix: Fix, query: str, flags: Mapping[str, Any]) -> str | None:
    if fix.kind == "alias":
        return command_line(library, "aliases add", *fix.words, view=False)
    if fix.kind == "tag" and fix.id:
        return command_line(library, "update", fix.id, tag=fix.words)
    if fix.kind == "restore" and fix.id:
        return command_line(library, "restore", fix.id)
    if fix.kind == "advice":
        return None
    changed = {"limit": fix.limit} if fix.kind == "limit" else {"since": None, "until": None}
    return command_line(library, "retrieve", query, **{**flags, **changed})


def _not_indexed(library: Library, view: View, text: str, name: str) -> Diagnosis | None:
    for id, problem in library.index.problems(view):
        if ends_in(id, name):
            fix = Fix("advice", "Repair the file.", id)
            return Diagnosis(text, id, "not-indexed", (problem,), (fix,))
    try:
        id = find_archived(library.root, name, view).id
    except NotFoundError:
        return None
    reason = "It is in the archive, which is not searched."
    return Diagnosis(text, id, "not-indexed", (reason,), (Fix("restore", "Bring it back.", id),))


def diagnose(reader: IndexReader, request: Request, id: str, chunks: list[Chunk]) -> Diagnosis:
    """`chunks` are those of the memory and of its source log."""
    text, limit, retrieval = request.text, request.limit, search(reader, request)
    if chunks[0].facts:
        return _diagnose_facts(retrieval, id, chunks)
    query, period = retrieval.analysis, request.period
    # Of a journal, only the entries within the dates count.
    on_time = [one for one in chunks if not (period and period.days_off(one.header.moment))]
    if not on_time:
        reason = f"It is dated {chunks[0].header.moment.in_zone(request.zone):%Y-%m-%d}."
        fix = Fix("dates", "Ask without --since and --until.")
        return Diagnosis(text, id, "outside-dates", (reason,), (fix,))
    scored = in_order(score(on_time, query, reader))
    # A log is answered for by the episode made from it.
    own = next((hit for hit in scored if hit.header.id == id), scored[0])

    ranking = [one.hit for one in retrieval.graded]
    is_returned = bool(rank := _place(own, ranking))
    if not is_returned:
        deepest = query._replace(request=request._replace(limit=MAX_RESULTS))
        ranking = rank_to_the_limit(deepest, retrieval.nearest, reader, also=on_time)
        rank = _place(own, ranking)
    hit = ranking[rank - 1] if rank else own
    graded, *first = grade([hit, *ranking[:1]], query, reader)
    missing = graded.coverage.missing
    fixes = _word_fixes(reader, query, hit, missing)
    lacks = (f"It lacks: {', '.join(missing)}.",) if missing else ()
    if rank is None:
        cause = "It shares no keyword with the query." if missing else "The query has no keywords."
        return Diagnosis(text, id, "no-match", (cause, *lacks), fixes, None, missing)

    status: Status = "returned"
    reasons = [f"It is returned, as result {rank}."]
    if not is_returned:
        further, is_all = _further_ahead(hit, ranking, query, reader)
        rank += further
        shown = f"only the first {f'{limit} are' if limit > 1 else 'is'} shown"
        status = "outranked"
        reasons = [f"It ranks {rank:,}{'' if is_all else ' or lower'}, and {shown}."]
        if rank <= limit:
            status = "pruned"
            reasons = [f"It would be result {rank}, but the first, quick choice passed it over."]
            fixes += (Fix("advice", "Raise retrieval.candidates in config.yaml."),)
        fixes += (_limit_fix(reader, request, hit, rank),)
    result = result_of(graded, query)
    if result and not result.confident:
        reasons.append("It has too little of the query to count as an answer.")
    rival = result_of(first[0], query) if rank > 1 else None
    if result and rival:
        reasons.extend(_losses(query, hit, result, ranking[0], rival))
    return Diagnosis(text, id, status, (*reasons, *lacks), fixes, rank, missing, result, rival)


def _place(hit: Hit, ranking: list[Hit]) -> int | None:
    return next((n for n, one in enumerate(ranking, 1) if one.header.id == hit.header.id), None)


def _further_ahead(
    hit: Hit, ranking: list[Hit], query: Query, reader: IndexReader
) -> tuple[int, bool]:
    """How many score more without being in the longest list, and whether all were counted."""
    if query.totals.chunks <= 2 * MAX_RESULTS:
        return 0, True
    ranked = {one.header.id for one in ranking}
    candidates = find_candidates(query, reader, MAX_SCORED // 2)
    others = score([one for one in candidates if one.header.id not in ranked], query, reader)
    ahead = {one.header.id for one in others if one.tree.value > hit.tree.value} - ranked
    return len(ahead), len(candidates) < MAX_SCORED or not ahead


def _limit_fix(reader: IndexReader, request: Request, hit: Hit, rank: int) -> Fix:
    """A limit is tried before it is offered, since it also sets how many memories are scored."""
    limit = max(rank, request.limit + 1)
    while limit <= MAX_RESULTS:
        graded = search(reader, request._replace(limit=limit)).graded
        if _place(hit, [one.hit for one in graded]):
            return Fix("limit", f"Ask with --limit {limit}.", limit=limit)
        limit = min(2 * limit, max(MAX_RESULTS, limit + 1))
    return Fix("advice", "Add a word to the query that few other memories have.")


def _diagnose_facts(retrieval: Retrieval, id: str, chunks: list[Chunk]) -> Diagnosis:
    text = retrieval.query
    if lines := sorted({fact.line for fact in retrieval.facts if fact.path == id}):
        reason = f"Its facts are returned, from line {', '.join(map(str, lines))}."
        return Diagnosis(text, id, "returned", (reason,), ())
    entities = list(dict.fromkeys(chunk.facts[0].entity for chunk in chunks))
    reason = "It holds facts, and none of them is among the best for this query."
    fix = Fix("advice", f"Name whom or what the fact is about, such as: {', '.join(entities[:5])}.")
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
            "Both have the same words. The first has them more densely, or is newer or more used."
        )
    return losses


def _word_fixes(
    reader: IndexReader, query: Query, hit: Hit, missing: tuple[str, ...]
) -> tuple[Fix, ...]:
    lacking = [k for k in query.keywords if k.word in missing and k.kind == "word"]
    if not lacking:
        return ()
    keyword, header = min(lacking, key=lambda one: one.forms[0].passages), hit.header
    word, fixes = keyword.word, []
    # A team's aliases are the server's, which no member can change.
    if not header.id.startswith("team/") and (own := _own_words(reader, query, hit)):
        others = f" (its other rare words: {', '.join(own[1:])})" if own[1:] else ""
        text = f'If "{word}" means the same as "{own[0]}"{others}, make it an alias.'
        fixes.append(Fix("alias", text, words=(word, own[0])))
    text = f'Add "{word}" to the tags of {header.id}.'
    if header.id.startswith("episodes/"):
        fixes.append(Fix("tag", text, header.id, (*header.tags, word)))
    elif not header.is_log:
        fixes.append(Fix("advice", text, header.id))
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
