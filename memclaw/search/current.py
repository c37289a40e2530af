"""Lets the statement that holds now lead, with no parsed fact.

The best answer among people's own statements is followed through the later ones that change it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate

from memclaw.core.model import USER, Chunk
from memclaw.index.protocol import BY_ASSISTANT, IndexReader
from memclaw.language import language_of
from memclaw.search.history import History, Said
from memclaw.search.links import Claim, link_between
from memclaw.search.mentions import with_mentions
from memclaw.search.query import Query
from memclaw.search.rank import in_order
from memclaw.search.score import Hit, score
from memclaw.search.sections import are_together, section_terms, terms_with_parents
from memclaw.search.series import series_in
from memclaw.search.statements import Statement, StatementReader, has_statements
from memclaw.search.subject import Subject
from memclaw.search.tree import Derived, Node, product
from memclaw.search.verdict import JUDGED

MAX_CHANGES = 8
_MAX_JOTTING_TERMS = 30
# A longer question asks for more than one value.
MAX_KEYWORDS = 8
# Fewer are a search for something particular.
_TASK_KEYWORDS = 3
# How many of the memories that share a rare word are read for each statement.
MAX_LATER_MEMORIES = 12
# A common word links nothing, and would cost more with every memory.
_MAX_POSTINGS = 8_000
# A statement leads if it has this share of the keywords of a passage that is no statement.
_SHARE_TO_LEAD = 0.9
# It only orders: what was said earlier is still the next best thing to read.
_EARLIER, _LEADS = 0.9, 1.01
_MERE_TALK = Node("only a doubt, a plan or another person's", 0.45)


def follow(ranked: list[Hit], query: Query, reader: IndexReader) -> tuple[list[Hit], History]:
    subject, statements = Subject(query), StatementReader(reader)
    is_task = query.dropped and not subject.is_asked and len(query.own_keywords) >= _TASK_KEYWORDS
    if is_task and (mentioned := with_mentions(ranked, query, reader)):
        return mentioned, History()
    if len(query.own_keywords) > MAX_KEYWORDS:
        return ranked, History()
    chunks = [chunk for hit in ranked[:JUDGED] for chunk in _sources(hit, reader)]
    # People who talk to each other tell of events, unless the question is about a present state.
    chunks = [c for c in chunks if subject.asks_for_state or {"", USER} & set(c.speakers)]
    terms = subject.terms_of(subject.core)
    fits = {
        one: subject.fit(one) for c in chunks for one in statements.holding(c, subject.is_named_in)
    }
    ranked = _without_mere_talk(ranked, subject, statements)
    fits = {one: fit for one, fit in fits.items() if fit and _may_overrule(one, one, subject)}
    place = {id(chunk): at for at, chunk in enumerate(chunks)}
    best = max(
        (one for one in fits if _may_lead(one, ranked[0], subject)),
        key=lambda one: (round(fits[one], 6), -place[id(one.chunk)], -one.start),
        default=None,
    )
    if best is None:
        return ranked, History()
    claims = _changes(Claim(best, terms, subject, reader), subject, statements, reader)
    in_series = _in_series(hit.body.chunk for hit in ranked)
    for one in sorted(fits, key=lambda one: one.order, reverse=True):
        if (
            id(one.chunk) not in in_series
            and fits[one] >= fits[best] / 2
            and claims[0].statement.follows(one)
        ):
            claim = Claim(one, terms, subject, reader)
            may_overrule = _may_overrule(claims[0].statement, one, subject)
            if may_overrule and (found := link_between(claim, claims[0].statement, subject)):
                claims[0].link = found[0]
                claims.insert(0, claim)
    leading = _holder(claims, query)
    checked = [query.keywords[at].word for at in sorted(claims[-1].keywords)]
    own = (word for part in claims[-1].parts for word in part.words)
    checked += [word.text for word in own if word.term in claims[-1].marks]
    said = tuple(_said(claim, subject) for claim in claims)
    history = History(said, leading, tuple(dict.fromkeys(checked)))
    asks_for_value = subject.is_asked and not subject.wording.asks_about_events(query.text)
    if len(claims) == 1 and (best.speaker != USER or not asks_for_value):
        return ranked, history
    return _reordered(ranked, best, claims, leading, subject, reader), history


def _sources(hit: Hit, reader: IndexReader) -> list[Chunk]:
    """For a generated episode, its log."""
    chunk, source = hit.body.chunk, hit.header.source
    if hit.superseded_by:
        return []
    if chunk.header.is_generated and source:
        logs = reader.chunks_of([f"logs/processed/{source.log_name}", f"logs/{source.log_name}"])
        return list(filter(has_statements, logs))
    return [chunk] if has_statements(chunk) else []


def _without_mere_talk(
    ranked: list[Hit], subject: Subject, statements: StatementReader
) -> list[Hit]:
    """What the user nearly did, or a friend does, is no answer to what holds for the user."""
    if not subject.asks_what_holds:
        return ranked
    hits = list(ranked)
    for at, hit in enumerate(ranked[:JUDGED]):
        chunk, passage = hit.body.chunk, hit.body.paragraph
        if has_statements(chunk) and chunk.speakers[passage] == USER:
            said = list(statements.holding(chunk, subject.is_named_in))
            own = [one for one in said if one.passage == passage]
            if subject.is_only_talked_of(own) and not any(map(subject.fit, said)):
                hits[at] = hit._replace(doubt=_MERE_TALK)
    return hits


def _may_lead(best: Statement, first: Hit, subject: Subject) -> bool:
    body = first.body
    if (body.chunk.header.id, body.paragraph) == (best.chunk.header.id, best.passage):
        return True
    # A question that was asked before matches itself best, and must not hide a note's changes.
    is_users = best.speaker == USER or (not best.speaker and body.chunk.header.is_log)
    if first.replaces or first.via == "vector" or not is_users:
        is_beside = body.chunk is not best.chunk or are_together(
            body.chunk, body.paragraph, best.passage
        )
        is_same_note = body.chunk.header.id == best.chunk.header.id and not best.chunk.speakers[0]
        return is_same_note and is_beside
    if best.speaker and body.chunk.header.is_log and body.chunk.speakers[body.paragraph] == USER:
        return True
    theirs = {match.clause.keyword for match in first.matches if match.place == "centre"}
    needed = _SHARE_TO_LEAD * subject.weight_of(theirs & subject.core)
    return subject.weight_of(subject.held_in(best.turn.terms)) >= needed


def _changes(
    first: Claim, subject: Subject, statements: StatementReader, reader: IndexReader
) -> list[Claim]:
    """Each changes the one before it. A value that comes back is known by its first mention."""
    claims = [first]
    while len(claims) <= MAX_CHANGES:
        last = claims[-1]
        clues = last.clues | last.given_up
        terms = subject.terms_of(last.keywords | subject.heads) | clues

        def is_wanted(held: set[str], clues: set[str] = clues) -> bool:
            return bool(held & clues) or subject.is_named_in(held)

        later = (
            one
            for chunk in _later_chunks(last.statement, terms, subject.query, reader)
            for one in statements.holding(chunk, is_wanted, and_beside=True)
            if _may_overrule(one, last.statement, subject)
        )
        links = (
            (one, link_between(last, one, subject)) for one in sorted(later, key=lambda s: s.order)
        )
        if not (found := next(((one, link) for one, link in links if link), None)):
            break
        statement, (link, shared) = found
        claims.append(Claim(statement, shared, subject, reader, link, last))
    return claims


def _in_series(chunks: Iterable[Chunk]) -> set[int]:
    """The runs of a scheduled job are events, and none takes another back."""
    notes = (chunk for chunk in chunks if not chunk.header.is_log)
    return {id(chunk) for series in series_in(notes).values() for chunk in series}


def _may_overrule(later: Statement, earlier: Statement, subject: Subject) -> bool:
    """A person speaks for themselves, and the user's notes and turns are one voice."""
    query = subject.query
    if (later.chunk.outline or earlier.chunk.outline) and _are_apart(later, earlier, subject):
        return False
    if any(
        later.text in sentence or sentence in later.text for sentence in query.request.withdrawn
    ):
        return False
    if later is not earlier and not later.speaker and not _is_own_news(later):
        return False
    return later.speaker == earlier.speaker or {later.speaker, earlier.speaker} == {"", USER}


def _are_apart(later: Statement, earlier: Statement, subject: Subject) -> bool:
    """Whether their sections or rows show that they are about two things."""
    if later.chunk.header == earlier.chunk.header:
        is_one_chunk = later.chunk.number == earlier.chunk.number
        if not (is_one_chunk and are_together(later.chunk, later.passage, earlier.passage)):
            return True
    asked = {at for at in subject.core if subject.query.keywords[at].kind != "date"}
    # What is asked for and heads a section of either note must be true of both.
    heads = asked & subject.held_in(section_terms(later.chunk) | section_terms(earlier.chunk))
    return not all(
        heads <= subject.held_in(terms_with_parents(one.chunk, one.passage))
        for one in (later, earlier)
    )


def _is_own_news(statement: Statement) -> bool:
    """In a note, a jotting or a sentence with "we". One saved article does not correct another."""
    is_jotting = len(statement.chunk.body.split()) <= _MAX_JOTTING_TERMS
    return is_jotting or language_of(statement.text).statements.speaks_of_self(statement.text)


def _later_chunks(
    statement: Statement, terms: set[str], query: Query, reader: IndexReader
) -> list[Chunk]:
    """Those with the rarest of the terms."""
    counts = reader.counts(terms)
    rarest = sorted(counts, key=lambda term: (counts[term], term))
    totals = accumulate(map(counts.__getitem__, rarest))
    rare = [term for term, total in zip(rarest, totals, strict=True) if total <= _MAX_POSTINGS]
    worth: dict[int, float] = {}
    for term, tier, keys in reader.postings(sorted(rare)):
        for key in keys:
            worth[key] = worth.get(key, 0.0) + (0.3 if tier == BY_ASSISTANT else 1) / counts[term]
    most = 4 * MAX_LATER_MEMORIES
    lowest = sorted(worth.values(), reverse=True)[:most][-1] if worth else 0
    keys = [key for key, value in worth.items() if value > lowest]
    keys += reader.newest(
        [key for key, value in worth.items() if value == lowest], most - len(keys)
    )
    period, own = query.request.period, statement.chunk.header

    def is_later(chunk: Chunk) -> bool:
        """A log that began before may still have later turns."""
        return chunk.header.moment.seconds > statement.order[0] or chunk.header.id == own.id

    chunks = [
        chunk
        for chunk in reader.chunks(keys)
        if has_statements(chunk) and query.request.admits(chunk.header)
        if not (period and period.days_off(chunk.header.moment))
    ]

    def age(chunk: Chunk) -> tuple[float, str, int]:
        return chunk.header.moment.seconds, chunk.header.id, chunk.number

    def rarity(chunk: Chunk) -> float:
        return sum(1 / counts[term] for term in sorted(counts.keys() & chunk.body.split()))

    in_series = _in_series(chunks)
    chunks = [chunk for chunk in chunks if id(chunk) not in in_series]
    chunks = [chunk for chunk in chunks if chunk.header.is_log or is_later(chunk)]
    chunks.sort(key=lambda chunk: (is_later(chunk), rarity(chunk), age(chunk)), reverse=True)
    return chunks[:MAX_LATER_MEMORIES]


def _holder(claims: Sequence[Claim], query: Query) -> int:
    """The last one, or the last up to the date that is asked about."""
    last, dates = len(claims) - 1, query.dates
    if dates and not any(dates.phrase.lower() in c.statement.text.lower() for c in claims):
        moments = (claim.statement.turn.moment for claim in claims)
        return max(0, sum(dates.span.days_off(moment) <= 0 for moment in moments) - 1)
    language = language_of(query.text)
    if language.questions.asks_for_history(query.text) and not dates:
        return max(0, last - 1)
    return last


def _said(claim: Claim, subject: Subject) -> Said:
    """With the next sentence, where the new value may stand."""
    one = claim.statement
    has_value = any(value in part.values for part in one.real for value in claim.values)
    is_short = claim.link and not has_value
    start = one.preceding.start if is_short and one.preceding else one.start
    end = one.following.end if is_short and one.following else one.end
    is_sure = has_value or bool(claim.link and claim.link.kind == "stated change")
    stands_alone = is_sure and subject.held_in(one.turn.terms) >= subject.core
    kind, label = (claim.link.kind, claim.link.label) if claim.link else (None, "")
    return Said(one.chunk, one.passage, start, end, one.text, kind, label, stands_alone)


def _reordered(
    ranked: list[Hit],
    best: Statement,
    claims: Sequence[Claim],
    leading: int,
    subject: Subject,
    reader: IndexReader,
) -> list[Hit]:
    query, first, ids = subject.query, ranked[0], [claim.statement for claim in claims]
    hits = score([s.chunk for s in ids], query, reader, passages=[s.passage for s in ids])
    answer = hits[ids.index(best)]
    if (best.speaker == USER or len(claims) > 1) and subject.has_value(best) and subject.is_asked:
        answer = answer._replace(stated=subject.coverage(best, is_dated=len(claims) > 1))
        hits[ids.index(best)] = answer
    lead = hits[leading]
    if lead is not answer:
        lead = lead._replace(replaces=answer)
    if len(claims) > 1 or lead.header.id != first.header.id or lead.tree.value < first.tree.value:
        links = [Node(claim.link.label, 1.0) for claim in claims[: leading + 1] if claim.link]
        why = "holds at the time asked about" if leading < len(claims) - 1 else "is the newest"
        reason = Node(f"this statement {why if len(claims) > 1 else 'answers best'}", _LEADS)
        inherited = product(f"match of {first.header.id}", first.tree, *links, reason)
        lead = lead._replace(tree=Derived("score", "max", (lead.tree, inherited)))
    if leading < len(claims) - 1:
        lead = lead._replace(changed_by=hits[-1].header.id)
    by_id = {hit.header.id: hit for hit in ranked}
    for at, hit in enumerate(hits):
        if at < leading:
            ceiling = product(f"score of {lead.header.id}", lead.tree)
            if ceiling.value < hit.tree.value:
                hit = hit._replace(tree=Derived("score", "min", (hit.tree, ceiling)))
            hit = hit.scaled(f"earlier than {lead.header.id}", _EARLIER)
            hit = hit._replace(changed_by=lead.header.id)
        if at != leading and hit.tree.value:
            by_id[hit.header.id] = hit
    return in_order((by_id | {lead.header.id: lead}).values())
