"""How fully a memory or a fact answers a query, as a tree with a value from 0 to 1.

It starts from the share of the query's weight that stands together in one place. The factors
after that can raise it, so a coverage of 1 does not mean that every word is there.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from memclaw.core.records import NamedTuple
from memclaw.language.analyzer import terms_in
from memclaw.search.expansion import TYPED, Origin
from memclaw.search.leeway import leeway_of
from memclaw.search.query import Keyword, Query
from memclaw.search.relevance import Place
from memclaw.search.score import Hit, is_on_time
from memclaw.search.tree import ONE, Derived, Node, product
from memclaw.search.triggers import trigger_said

# A syllable is "alone" if its neighbours in the query are not beside it.
_How = Origin | Literal["alone"]
_FEW_SYLLABLES = 3
# How much of a keyword a match stands for, where that is not all of it.
_SHARES: Mapping[_How | Place, Node] = {
    "alias": Node("as an alias", 0.7),
    "related": Node("as a related word", 0.3),
    "window": Node("next to the best passage", 0.75),
    "elsewhere": Node("far from the best passage", 0.4),
}
_BONUS_PER_PAIR, _MAX_PAIRS = Node("for each", 0.1), 2
_LONE_WORD = Node("only one rare word", 0.9)
# No passage repeats all of a long question, so between these lengths less and less is expected.
_SHORT_QUERY, _LONG_QUERY = Node("short query", 5), 20
_LENGTH_ALLOWANCE = Node("exponent", 0.45)
# A sentence has words by the way, which a list of keywords has not.
_SENTENCE_ALLOWANCE = Node("allowance", 0.15)
# Other words can be put differently, but a memory without the name is about something else.
_MISSING_NAME = Node("penalty", -0.2)
# A small store lacks most words, so their absence says less below this many passages and words.
_GROWN_PASSAGES, _GROWN_WORDS = Node("grown store", 300), Node("grown store", 4000)
_ABSENCE_AT_FIRST, _ABSENCE_WITH_GROWTH = Node("at first", 0.4), Node("with growth", 0.6)
# An everyday word that stands in no more passages than this can be a plain question's subject.
_RARE_PASSAGES = 5
_MOST = Node("the most", 1.0)
# A prompt with no more topical words than this may leave its subject to the conversation.
_FOLLOW_UP_WORDS = 3
# That subject is this many of the conversation's words, which then count like the prompt's own.
_SUBJECT_WORDS, _AS_SUBJECT = 2, Node("as the subject", 2.0)
# The coverage of the only memory that has a name in its title, and the longest such title.
_ONLY_BEARER = 0.6
_MAX_TITLE_TERMS = 4


# In which form and where each keyword, by its number, stands.
_Found = Mapping[int, tuple[_How, Place]]


class Coverage(NamedTuple):
    tree: Node
    # The keywords, as typed, that stand nowhere in the memory, and how many others there are.
    missing: tuple[str, ...]
    held: int

    @property
    def value(self) -> float:
        return self.tree.value


def coverage_of_hit(hit: Hit, query: Query) -> Coverage:
    found = _found_in(hit, query)
    own = _best_coverage(query, found, is_on_time(hit.header, query), len(hit.body.nearby))
    if own.value < _ONLY_BEARER and (name := _name_of_subject(hit, query, found)):
        named = Node(f"the only memory about {name}", _ONLY_BEARER)
        own = own._replace(tree=Derived("coverage", "max", (own.tree, named)))
    if trigger := trigger_said(hit.header, query.text):
        said = Node(f'the query says the trigger "{trigger}"', _MOST.value)
        own = Coverage(
            Derived("coverage", "max", (own.tree, said)), (), own.held + len(own.missing)
        )
    if hit.title and (hit.is_called or _answers_by_property(hit, query)):
        how = "is" if hit.is_called else "asks for a property of"
        called = Node(f'the query {how} "{hit.title.name}"', _MOST.value)
        tree = Derived("coverage", "max", (own.tree, called))
        own = Coverage(tree, (), own.held + len(own.missing))
    if hit.stated and hit.stated.value > own.value:
        own = own._replace(tree=Derived("coverage", "max", (own.tree, hit.stated)))
    if hit.doubt:
        own = own._replace(tree=product("coverage", own.tree, hit.doubt))
    if hit.replaces is None:
        return own
    inherited = product("of the memory that it replaces", coverage_of_hit(hit.replaces, query).tree)
    return own._replace(tree=Derived("coverage", "max", (own.tree, inherited)))


def coverage_of_fact(origins: Mapping[int, Origin], query: Query, *, on_time: bool) -> Coverage:
    """`origins` says in which form each keyword, by its number, was found."""
    return _best_coverage(
        query, {at: (origin, "centre") for at, origin in origins.items()}, on_time, 0
    )


def missing_words(query: Query, found: Collection[int], *, on_time: bool) -> tuple[str, ...]:
    return tuple(
        keyword.word
        for at, keyword in enumerate(query.own_keywords)
        if at not in found and keyword.kind != "part" and not _is_spared(keyword, on_time)
    )


def _answers_by_property(hit: Hit, query: Query) -> bool:
    if not hit.title or not (held := hit.title.asked & hit.keywords):
        return False
    topical = {at for at, keyword in enumerate(query.own_keywords) if keyword.is_topical}
    return topical <= held | hit.title.keywords


def _name_of_subject(hit: Hit, query: Query, found: _Found) -> str | None:
    """A name in the memory's title that no other memory has, if the query asks little besides."""
    chunk, keywords = hit.body.chunk, query.own_keywords
    lacking = [one for at, one in enumerate(keywords) if at not in found and one.kind != "common"]
    if query.is_smalltalk or chunk.header.is_log or chunk.header.is_generated:
        return None
    if len(lacking) > _SUBJECT_WORDS or any(_is_exact(k) or _is_name(k, query) for k in lacking):
        return None
    passages = [line.split() for line in chunk.body.split("\n")]
    # A capital alone may only begin a sentence, so a title must be capitalised throughout.
    names = set(terms_in(chunk.names))
    titles = (chunk.summary.split(), passages[0], terms_in(chunk.header.name.removesuffix(".md")))
    subject = {
        term
        for title in titles
        if 1 < len(title) <= _MAX_TITLE_TERMS and names.issuperset(title[-2:])
        for term in names.intersection(title)
    }
    for at, keyword in enumerate(keywords):
        term, everywhere = keyword.forms[0].terms[0], keyword.forms[0].passages
        if keyword.kind == "word" and term in subject and at in found and found[at][0] == TYPED:
            head = f"{chunk.tags} {chunk.summary} {chunk.file_name}".split()
            if everywhere <= sum(term in terms for terms in (head, *passages)):
                return keyword.word
    return None


def _best_coverage(query: Query, found: _Found, on_time: bool, pairs: int) -> Coverage:
    """A follow-up such as "what does it use?" is covered together with the prompt before it."""
    keywords = query.own_keywords
    own = _coverage(query, keywords, found, on_time, pairs)
    topical = [at for at, keyword in enumerate(keywords) if keyword.is_topical]
    # The conversation supplies a subject, but cannot stand in for the prompt's own.
    if own.value == _MOST.value or (topical and found.keys().isdisjoint(topical)):
        return own
    context = next((keyword.context for keyword in query.keywords if keyword.context), None)
    if context is None:
        return own
    joined = keywords + tuple(keyword for keyword in query.keywords if keyword.context is context)
    whole = _coverage(query, joined, found, on_time, pairs).tree
    grounds = [own.tree, product(f"with {context.name}", whole)]
    may_follow_up = len(topical) <= _FOLLOW_UP_WORDS and not query.is_smalltalk
    if may_follow_up and (subject := _subject(query, found)):
        share = _share(query, keywords, found, on_time, subject)
        factors = (share, *_allowance(query, len(keywords)), *_side_by_side(pairs))
        grounds.append(_capped(product("with the conversation's subject", *factors)))
    return own._replace(tree=Derived("coverage", "max", grounds))


def _subject(query: Query, found: _Found) -> list[Node]:
    """The weightiest words of the conversation that the memory has."""
    held = [
        product(weight.label, *weight.parts, _AS_SUBJECT, *_shares(found[at], query))
        for at, weight in enumerate(query.weights)
        if at in found and query.keywords[at].context
    ]
    held = sorted(held, key=lambda weight: -weight.value)[:_SUBJECT_WORDS]
    # One shared word is chance, unless a word of the prompt's own stands beside it.
    own = (query.keywords[at] for at in found if not query.keywords[at].context)
    if len(held) < _SUBJECT_WORDS and not any(keyword.is_topical for keyword in own):
        return []
    return held


def _shares(match: tuple[_How, Place], query: Query) -> list[Node]:
    shares = _SHARES
    if match[0] in ("related", "alone") and (leeway := leeway_of(query.language.code)):
        shares = {
            **_SHARES,
            "related": Node(_SHARES["related"].label, leeway.related),
            "alone": Node("without its neighbours", leeway.alone),
        }
    return [shares[how] for how in match if how in shares]


def _found_in(hit: Hit, query: Query) -> _Found:
    found: dict[int, tuple[_How, Place]] = {
        match.clause.keyword: (match.clause.form.origin, match.place) for match in hit.matches
    }
    if (
        query.language.is_syllabic
        and sum(k.is_topical for k in query.own_keywords) > _FEW_SYLLABLES
    ):
        paired = {clause.keyword for pair in hit.body.nearby for clause in pair}
        for match in hit.matches:
            at, keyword = match.clause.keyword, query.keywords[match.clause.keyword]
            is_word = _is_exact(keyword) or _is_name(keyword, query) or keyword.context
            if at not in paired and found[at][0] == TYPED and match.field == "body" and not is_word:
                found[at] = ("alone", match.place)
    return found


def _coverage(
    query: Query, keywords: tuple[Keyword, ...], found: _Found, on_time: bool, pairs: int
) -> Coverage:
    """`keywords` are the first of the query's."""
    found = {at: how for at, how in found.items() if at < len(keywords)}
    together = (keywords[at] for at, (_, place) in found.items() if place != "elsewhere")
    rare = sum(_is_rare(keyword, query) for keyword in together)
    factors: list[Node]
    if query.asks_only_when and on_time:
        factors = [Node("from the time asked for", 1.0)]
    elif query.is_smalltalk or not rare:
        factors = [Node("rare words that stand together", 0.0)]
    else:
        share, leeway = _share(query, keywords, found, on_time), leeway_of(query.language.code)
        factors = leeway.factors(share) if leeway else [share]
        # Syllables that stand side by side have counted already.
        pairs = 0 if query.language.is_syllabic else pairs
        factors += [*_allowance(query, len(keywords)), *_side_by_side(pairs)]
        if any(_is_name(one, query) for at, one in enumerate(keywords) if at not in found):
            penalty = product("penalty", _MISSING_NAME, *_growth(query))
            factors.append(Derived("a name is missing", "sum", (ONE, penalty)))
        if rare == 1 and len(found) < len(keywords):
            factors.append(_LONE_WORD)
    tree = _capped(product("coverage", *factors))
    held = sum(keywords[at].kind != "part" for at in found)
    return Coverage(tree, missing_words(query, found, on_time=on_time), held)


def _capped(tree: Node) -> Node:
    if tree.value <= _MOST.value:
        return tree
    return Derived(tree.label, "min", (product("before the cap", *tree.parts), _MOST))


def _allowance(query: Query, keywords: int) -> list[Node]:
    """For a sentence or for a long query, whichever is more."""
    allowances: list[Node] = []
    if keywords > _SHORT_QUERY.value and not query.language.is_syllabic:
        counted = Node("keywords counted", min(keywords, _LONG_QUERY))
        length = Derived("length", "ratio", (counted, _SHORT_QUERY))
        allowances.append(Derived("long query", "power", (length, _LENGTH_ALLOWANCE)))
    if query.dropped:
        allowance = product("allowance", _SENTENCE_ALLOWANCE, *_growth(query))
        allowances.append(Derived("a whole sentence", "sum", (ONE, allowance)))
    return sorted(allowances, key=lambda node: node.value)[-1:]


def _side_by_side(pairs: int) -> list[Node]:
    if not pairs:
        return []
    bonus = product("bonus", Node("pairs counted", min(pairs, _MAX_PAIRS)), _BONUS_PER_PAIR)
    return [Derived("words side by side", "sum", (ONE, bonus))]


def _share(
    query: Query,
    keywords: tuple[Keyword, ...],
    found: _Found,
    on_time: bool,
    subject: Sequence[Node] = (),
) -> Node:
    held, asked = list(subject), list(subject)
    for at, (keyword, weight) in enumerate(zip(keywords, query.weights, strict=False)):
        if at in found:
            shares = _shares(found[at], query)
            held.append(product(weight.label, *weight.parts, *shares) if shares else weight)
            asked.append(weight)
        elif not _is_spared(keyword, on_time):
            absence = _absence(keyword, query)
            asked.append(product(f"{weight.label} (missing)", *weight.parts, *absence))
    parts = (Derived("held", "sum", held), Derived("asked", "sum", asked))
    return Derived("share of the query's weight", "ratio", parts)


def _is_spared(keyword: Keyword, on_time: bool) -> bool:
    # A question word is in few memories, and its answer does not repeat it.
    is_asking = keyword.is_minor and keyword.forms[0].passages < _RARE_PASSAGES
    return is_asking or (keyword.kind == "date" and on_time)


def _is_rare(keyword: Keyword, query: Query) -> bool:
    is_scarce = keyword.forms[0].passages <= _RARE_PASSAGES
    return keyword.kind != "common" or (query.is_plain_question and is_scarce)


def _is_name(keyword: Keyword, query: Query) -> bool:
    """It has a capital, and does not begin a sentence."""
    typed = keyword.forms[0].text
    if keyword.kind != "word" or keyword.context or not typed[0].isupper():
        return False
    if query.language.capitalises_nouns:
        return False
    before = query.text.partition(typed)[0][-2:]
    return before[1:] == " " and (before[0].isalnum() or before[0] == ",")


def _is_exact(keyword: Keyword) -> bool:
    return keyword.kind in ("phrase", "date") or keyword.word[0].isdigit()


def _growth(query: Query) -> tuple[Node, ...]:
    """How far a small store has grown, from 0 to 1. A grown one has no such factor."""
    passages, words = query.totals.passages, query.totals.terms
    if passages >= _GROWN_PASSAGES.value or words >= _GROWN_WORDS.value:
        return ()
    sizes = ((Node("passages", passages), _GROWN_PASSAGES), (Node("words", words), _GROWN_WORDS))
    ratios = (Derived("small store", "ratio", size) for size in sizes)
    return (max(ratios, key=lambda ratio: ratio.value),)


def _absence(keyword: Keyword, query: Query) -> tuple[Node, ...]:
    """The factor by which a missing keyword counts less, if it does."""
    # Another version, date or quotation is a real miss, however small the store.
    if _is_exact(keyword) or not (grown := _growth(query)):
        return ()
    if keyword.kind == "common" or keyword.word in query.language.smalltalk:
        return grown
    growth = product("growth", _ABSENCE_WITH_GROWTH, *grown)
    return (Derived("small store", "sum", (_ABSENCE_AT_FIRST, growth)),)
