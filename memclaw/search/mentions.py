"""For a task that names someone or something, what the user has said about them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from memclaw.core.model import USER
from memclaw.index.protocol import BY_ASSISTANT, IndexReader
from memclaw.language import language_of
from memclaw.language.analyzer import terms_in, words_in
from memclaw.search.query import Query
from memclaw.search.rank import in_order
from memclaw.search.score import Hit, score
from memclaw.search.statements import Statement, StatementReader, has_statements
from memclaw.search.tree import Derived, Node, product

# A name in more memories is the subject of daily work, and says nothing about one task.
MAX_MEMORIES = 16
_MAX_PASSAGES = 32 * MAX_MEMORIES
MAX_MENTIONS = 3
_COVERAGE, _LEADS = 0.6, 1.01


def with_mentions(ranked: list[Hit], query: Query, reader: IndexReader) -> list[Hit]:
    """For "pack snacks for Isla's trip" her allergy matters, though it has none of the words.

    Empty if the task names nobody of whom the user has said anything.
    """
    found = sorted(_mentions(query, reader), key=lambda one: one[0], reverse=True)
    chosen: dict[str, tuple[Statement, str]] = {}
    for _, statement, name in found:
        if len(chosen) < MAX_MENTIONS:
            chosen.setdefault(statement.chunk.header.id, (statement, name))
    said = [statement for statement, _ in chosen.values()]
    hits = score([s.chunk for s in said], query, reader, passages=[s.passage for s in said])
    by_id, first = {hit.header.id: hit for hit in ranked}, ranked[0]
    for at, (hit, (_, name)) in enumerate(zip(hits, chosen.values(), strict=True)):
        label = f"the user said this about {name}, whom the task names"
        reason = Node(label, _LEADS ** (len(hits) - at))
        inherited = product(f"match of {first.header.id}", first.tree, reason)
        tree = Derived("score", "max", (hit.tree, inherited))
        by_id[hit.header.id] = hit._replace(tree=tree, stated=Node(label, _COVERAGE))
    return in_order(by_id.values()) if hits else []


def _mentions(
    query: Query, reader: IndexReader
) -> Iterator[tuple[tuple[int, float], Statement, str]]:
    wording, statements = language_of(query.text).statements, StatementReader(reader)
    words = {
        keyword.forms[0].terms[0]: keyword.word
        for keyword in query.own_keywords
        if keyword.kind == "word" and 0 < keyword.forms[0].passages <= _MAX_PASSAGES
    }
    holders: dict[str, set[int]] = {}
    for term, tier, posted in reader.postings(list(words)):
        holders.setdefault(term, set()).update(posted if tier != BY_ASSISTANT else ())
    capitalised = re.findall(r"(?<=[\w,] )[A-Z][a-z]+\b", query.text)
    named = set(terms_in(" ".join((*capitalised, *wording.possessors(query.text)))))
    for term, keys in sorted(holders.items(), key=lambda one: (len(one[1]), one[0])):
        chunks = reader.chunks(keys) if len(keys) <= MAX_MEMORIES else []
        # Where agents have worked on it, their outcomes are what there is to recall.
        if any(chunk.outcome is not None for chunk in chunks):
            continue
        chunks = [c for c in chunks if has_statements(c) and query.request.admits(c.header)]
        said = [
            one
            for chunk in sorted(chunks, key=lambda c: (-c.header.moment.seconds, c.header.id))
            if USER in chunk.speakers
            for one in statements.holding(chunk, {term}.intersection, and_beside=True)
            if one.speaker == USER
        ]
        if (
            term in named
            or wording.is_family(words[term])
            or _is_name(term, said, query, statements)
        ):
            for one in said:
                if worth := _worth(one, term):
                    yield (worth, one.order[0]), one, words[term]


def _is_name(term: str, said: Sequence[Statement], query: Query, reader: StatementReader) -> bool:
    """Typed in lower case, a name takes no article, and has a capital elsewhere or does things."""
    wording = language_of(query.text).statements
    texts = (query.text, *(one.text for one in said))
    spelt = {word.text for text in texts for word in words_in(text) if word.term == term}
    if any(wording.has_article(text, word) for text in texts for word in spelt):
        return False
    parts = (part for one in said for part in one.real)
    acts = (wording.is_person_in(part.text, word) for part in parts for word in spelt)
    return term in reader.names or any(acts)


def _worth(statement: Statement, name: str) -> int:
    """More if it says what they are, can or like, and nothing if it only asks for something."""
    wording, turn = language_of(statement.text).statements, statement.turn
    told = [part for one in turn.statements for part in one.parts if part.mood != "question"]
    own = [at for at, part in enumerate(told) if part in statement.parts and name in part.terms]
    if own:
        at = own[0]
        about = [told[at], *(p for p in told[at + 1 : at + 4] if wording.leans_back(p.text))]
        about += told[at + 1 : at + 2] * (len(told[at].words) <= 2)
        about += [part for part in told[at + 1 :] if name in part.terms]
    else:
        # The next turn may go on about them.
        is_next = name in turn.beside(-2)
        about = [p for p in statement.real[:1] if is_next and wording.stands_for_person(p.text)]
    stated = [part for part in about if part.mood == "statement" and len(part.words) > 1]
    traits = any(wording.tells_of_trait(part.text) for part in stated)
    return bool(stated and own) + (2 if own else 4) * traits
