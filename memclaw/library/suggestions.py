"""Proposes aliases from missed queries, and keeps only those that make keywords find the answer."""

from __future__ import annotations

from collections.abc import Iterator
from math import fsum
from operator import mul
from typing import Any

from memclaw.core.records import NamedTuple
from memclaw.core.scopes import View
from memclaw.language.analyzer import fold, is_common, words_in
from memclaw.library.library import Library
from memclaw.library.misses import MISSES
from memclaw.providers.embeddings import Embedder
from memclaw.search.expansion import MAX_ALIAS_WORDS, AliasBook, AliasGroup
from memclaw.search.request import Request
from memclaw.search.results import Result, Retrieval
from memclaw.store.journal import read_entries, was_seen_from

MAX_QUERIES = 50
_PAIRS_TRIED = 3
_SENSES = 3


class Suggestion(NamedTuple):
    """`origin` is vectors or wordnet. With the alias, `query` finds `id` by keywords alone."""

    word: str
    alias: str
    origin: str
    query: str
    id: str
    quote: str
    cosine: float | None = None

    def to_dict(self) -> dict[str, Any]:
        return self._asdict()


def suggest_aliases(library: Library, view: View) -> list[Suggestion]:
    entries = reversed(read_entries(library.root, MISSES))
    queries = dict.fromkeys(str(e.get("query", "")) for e in entries if was_seen_from(view, e))
    suggestions: dict[tuple[str, str], Suggestion] = {}
    for query in list(queries)[:MAX_QUERIES]:
        request = library.request(query)
        retrieval = library.retrieve(request, view)
        floor = request.settings.retrieval.min_coverage
        if any(result.coverage >= floor for result in retrieval.results):
            continue
        answer = next((result for result in retrieval.results if result.confident), None)
        pairs = _by_meaning(request, retrieval, answer) if answer else _by_wordnet(retrieval)
        for word, alias in pairs:
            found = _found_with(library, view, request, word, alias)
            if found and (answer is None or found.id == answer.id):
                evidence = answer or found
                origin = "vectors" if answer else "wordnet"
                proof = (query, evidence.id, evidence.quote.text, evidence.cosine)
                suggestions.setdefault((word, alias), Suggestion(word, alias, origin, *proof))
                break
    return list(suggestions.values())


def _by_meaning(
    request: Request, retrieval: Retrieval, answer: Result
) -> Iterator[tuple[str, str]]:
    """Single words, the likest first; then all of the query's missing words as one phrase."""
    asked = [fold(word.text) for word in words_in(retrieval.query)]
    missing = [word for word in answer.missing if word in asked]
    written = words_in(" ".join((*answer.tags, answer.summary, answer.quote.text)))
    own = {fold(w.text) for w in written if w.term and not is_common(w.term) and len(w.text) > 1}
    if not missing or not (candidates := sorted(own.difference(asked))):
        return
    run = asked[asked.index(missing[0]) : asked.index(missing[-1]) + 1][:MAX_ALIAS_WORDS]
    texts = list(dict.fromkeys((*missing, " ".join(run), *candidates)))
    vectors = dict(zip(texts, Embedder(request.settings).embed_passages(texts), strict=True))

    def likeness(pair: tuple[str, str]) -> float:
        return fsum(map(mul, vectors[pair[0]], vectors[pair[1]]))

    for words in (missing, [" ".join(run)]):
        pairs = sorted(((w, c) for w in words for c in candidates), key=likeness, reverse=True)
        # A pair far less alike than the best may cover the query, but only by accident.
        yield from (p for p in pairs[:_PAIRS_TRIED] if likeness(p) >= 0.85 * likeness(pairs[0]))


def _by_wordnet(retrieval: Retrieval) -> Iterator[tuple[str, str]]:
    from nltk.corpus import wordnet

    for keyword in retrieval.analysis.keywords:
        if keyword.kind != "word" or keyword.word not in retrieval.missing:
            continue
        try:
            senses = wordnet.synsets(keyword.word)[:_SENSES]
        except LookupError:  # its data is an optional download
            return
        for name in dict.fromkeys(name for sense in senses for name in sense.lemma_names()):
            yield keyword.word, name.replace("_", " ").lower()


def _found_with(
    library: Library, view: View, request: Request, word: str, alias: str
) -> Result | None:
    groups = [
        AliasGroup(head, tuple(rest), source) for source, head, *rest in request.aliases.groups
    ]
    aliases = AliasBook.of([*groups, AliasGroup(word, (alias,), "suggestion")])
    trial = request.by_keywords_alone()._replace(aliases=aliases)
    results = library.retrieve(trial, view).results
    return results[0] if results and results[0].confident else None
