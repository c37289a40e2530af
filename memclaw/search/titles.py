"""Finds the notes that a query calls by name, and the properties that it asks of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from memclaw.core.model import Chunk
from memclaw.index.protocol import IndexReader
from memclaw.language import language_of
from memclaw.language.analyzer import terms_in
from memclaw.search.expansion import Form
from memclaw.search.query import Keyword, Query, Title
from memclaw.store.names import (
    MAX_NAME_CHARS,
    composed,
    ends_in,
    file_stem,
    link_target,
    name_term,
    name_terms,
    name_words,
)

# Names are looked for within a query of up to this many words, and are no longer than that.
MAX_QUERY_WORDS, MAX_NAME_WORDS = 24, 8
# Of more notes with one name, the newest are taken.
MAX_NAMESAKES = 10
# Fewer stop words in a row are a name only when they are written like one.
_STOP_WORDS_OF_A_NAME = 3
# A key and a word that it is made from, as "owner" and "own", share at least this many letters.
_MIN_ROOT, _MAX_ENDING = 3, 3

# The words of the query, from one up to another.
_Run = tuple[int, int]


def with_titles(query: Query, reader: IndexReader) -> Query:
    if len(query.text) > MAX_NAME_CHARS or not query.request.settings.weights.file_name:
        return query
    path = link_target(query.text).strip()
    is_path = path != query.text.strip() or path.lower().endswith(".md")
    text = composed(path.rpartition("/")[2].removesuffix(".md") if is_path else path)
    if not (words := name_words(text)):
        return query
    runs = {name_term(words[a:b]): (a, b) for a, b in _runs(len(words))}
    if not (known := reader.counts(runs)):
        return query
    titles, found = [], [runs[term] for term in known]
    for term, _, keys in reader.postings(sorted(known)):
        start, end = runs[term]
        # A name within a longer one is not meant.
        if any(a <= start and end <= b and b - a > end - start for a, b in found):
            continue
        for chunk in reader.chunks(reader.newest(keys, MAX_NAMESAKES)):
            if chunk.part == "cover":  # A journal is wanted for its last entry.
                entries = filter(
                    lambda one: one.part == "entry", reader.chunks_of([chunk.header.id])
                )
                chunk = max(entries, key=lambda one: one.header.moment.seconds, default=chunk)
            is_whole = end - start == len(words)
            if title := _title(chunk, term, text, query, is_whole=is_whole):
                is_there = is_path and "/" in path and ends_in(chunk.header.id, path)
                titles.append(title._replace(closeness=title.closeness + 6 * is_there))
    query = query._replace(titles=tuple(titles))
    return _with_properties(query) if any(title.chunk.header.keys for title in titles) else query


def _runs(count: int) -> Iterator[_Run]:
    if count <= MAX_QUERY_WORDS:
        for start in range(count):
            yield from (
                (start, end) for end in range(start + 1, min(count, start + MAX_NAME_WORDS) + 1)
            )
    yield 0, count


def _title(chunk: Chunk, term: str, text: str, query: Query, *, is_whole: bool) -> Title | None:
    header, period = chunk.header, query.request.period
    names = [name for name in (*header.titles, *header.aliases) if term in name_terms(name)]
    if not names or not query.request.admits(header) or (period and period.days_off(header.moment)):
        return None
    name, terms = names[0], set(terms_in(names[0]))
    own = frozenset(at for at, one in enumerate(query.own_keywords) if _is_among(one, terms))
    if is_whole:
        is_spelt_so = any(composed(one).casefold() == text.casefold() for one in names)
        is_file = name_term(name_words(file_stem(header.id))) == term
        closeness = 1 + 3 * is_spelt_so + (name in header.titles) + is_file
        return Title(chunk, name, frozenset(range(len(query.own_keywords))), closeness)
    is_telling = any(query.keywords[at].kind == "word" for at in own)
    if header.set_aside or not (is_telling or _stands_out(name, text)):
        return None
    return Title(chunk, name, own)


def _is_among(keyword: Keyword, terms: set[str]) -> bool:
    return any(f.origin == "typed" and terms.issuperset(f.terms) for f in keyword.forms)


def _stands_out(name: str, text: str) -> bool:
    """Whether everyday words are a name here: "who wrote It?", but not "who wrote it?"."""
    if len(name_words(name)) >= _STOP_WORDS_OF_A_NAME:
        return True
    before, found, _ = text.partition(f" {name}")
    is_capitalised = found and len(name) > 1 and not name.islower() and before[-1:].isalnum()
    marked = (f"{mark}{name}".casefold() for mark in ('"', "“", "[["))
    return bool(is_capitalised) or any(one in text.casefold() for one in marked)


def _with_properties(query: Query) -> Query:
    """Lets "directed" stand for the key `director` of a note that the query names."""
    keywords, titles = list(query.keywords), []
    for title in query.titles:
        asked = set()
        for at, keyword in enumerate(query.own_keywords):
            if at in title.keywords or keyword.kind not in ("word", "common"):
                continue
            for form in _keys_for(keyword, title.chunk.header.keys, query.text):
                asked.add(at)
                forms = keywords[at].forms
                if all(one.terms != form.terms or one.origin == "related" for one in forms):
                    others = (one for one in forms if one.terms != form.terms)
                    keywords[at] = keyword._replace(forms=(*others, form))
        titles.append(title._replace(asked=frozenset(asked)))
    return query.with_keywords(keywords)._replace(titles=tuple(titles))


def _keys_for(keyword: Keyword, keys: Sequence[str], text: str) -> Iterator[Form]:
    own = {form.terms[0] for form in keyword.forms if len(form.terms) == 1}
    own.update(terms_in(language_of(text).questions.keys_asked_by(keyword.forms[0].terms[0])))
    for key in keys:
        for term in terms_in(key):
            if any(_share_a_root(term, other) for other in own):
                yield Form((term,), key, "property", passages=1)


def _share_a_root(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    is_near = len(short) >= _MIN_ROOT and len(long) - len(short) <= _MAX_ENDING
    return one == other or (is_near and long.startswith(short.removesuffix("e")))
