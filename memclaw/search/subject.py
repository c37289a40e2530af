"""What a question is about, and how much of that a statement says."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import pairwise

from memclaw.language import language_of
from memclaw.language.analyzer import terms_in, words_in
from memclaw.language.base import Value
from memclaw.search.query import Query
from memclaw.search.statements import Part, Statement
from memclaw.search.tree import Derived, Node, product

# What a keyword counts for in the rest of the turn, and in the assistant's reply to it.
_IN_TURN, _IN_REPLY = 0.6, 0.4
_RELATED, _ONLY_THE_VERB = 0.6, 0.5
# A word is rare if no more passages have it than this. In a small store, where little meets by
# chance, twice as many may.
_RARE_PASSAGES, _SMALL_STORE = 8, 600
_NEARLY_ALL = 0.75
_FRAME_MISSING, _LOOSE_MISSING = Node("what is asked for", 0.05), Node("seldom repeated", 0.2)
# People seldom repeat a question's verbs, everyday words and frame when they state its answer.
_LOOSE, _VERB = 0.35, 0.6
_WITHOUT_VALUE, _WITH_NAME = 0.7, 1.15


class Subject:
    def __init__(self, query: Query) -> None:
        self.query, self.wording = query, language_of(query.text).statements
        self.is_asked = self.wording.is_question(query.text)
        self.asks_what_holds = self.wording.asks_what_holds(query.text)
        self.asks_for_state = self.wording.asks_for_state(query.text)
        self.kinds = self.wording.kinds_asked(query.text)
        self._frame = set(terms_in(" ".join(self.wording.frame_words(query.text))))
        keywords = dict(enumerate(query.own_keywords))
        self.forms = {
            at: [set(form.terms) for form in keyword.forms] for at, keyword in keywords.items()
        }
        # A related word may find a statement, but is too loose to link two.
        self.sure_terms = {
            term
            for keyword in keywords.values()
            for form in keyword.forms
            for term in form.terms
            if form.origin != "related"
        }
        self.terms = {term for forms in self.forms.values() for form in forms for term in form}
        # The keywords that name the thing, by their numbers.
        topical = {at for at, keyword in keywords.items() if keyword.is_topical}
        verb = self.wording.verb_of(query.text)
        own = {at for at in keywords if not self._is_frame(at)}
        self.core = own & topical
        if not any(form.passages for at in self.core for form in keywords[at].forms):
            # An everyday word can be a subject too, where few passages have it.
            scarce = (at for at in own if 0 < keywords[at].forms[0].passages <= _RARE_PASSAGES)
            self.core |= {at for at in scarce if keywords[at].word != verb}
        self.core = self.core or topical
        self.topical = topical | self.core
        self.verbs = {at for at, keyword in keywords.items() if keyword.word == verb}
        self.verbs = self.verbs if self.core - self.verbs else set()
        shares = dict.fromkeys(self.core, 1.0) | dict.fromkeys(self.verbs & self.core, _VERB)
        self.weights = {at: query.weights[at].value * shares.get(at, _LOOSE) for at in keywords}
        self.heads = set(self._heads())
        self.is_small = query.totals.passages < _SMALL_STORE
        self.most_passages = _RARE_PASSAGES * (1 + self.is_small)
        self.rare = {
            at
            for at, keyword in keywords.items()
            if keyword.forms[0].passages <= self.most_passages
        }

    def is_named_in(self, terms: set[str]) -> bool:
        """By a rare word, or by nearly all of the question. One frequent word is chance."""
        held = self.held_in(terms)
        if held & self.rare & (self.topical | self.heads):
            return True
        known = [at for at in self.forms if self.query.keywords[at].forms[0].passages]
        return self.weight_of(held) >= _NEARLY_ALL * self.weight_of(known)

    def _heads(self) -> Iterator[int]:
        """The last noun of each run, as "budget" in "the kitchen budget"."""
        numbers = [self.held_in({word.term}) for word in words_in(self.query.text)]
        nouns = [
            {at for at in held if not self._is_frame(at)} - self.verbs for held in (*numbers, set())
        ]
        for own, following in pairwise(nouns):
            yield from own if not following & self.core else ()

    def _is_frame(self, at: int) -> bool:
        return self.query.keywords[at].forms[0].terms[0] in self._frame

    def terms_of(self, keywords: Collection[int]) -> set[str]:
        return {term for at in keywords for form in self.forms[at] for term in form}

    def held_in(self, terms: set[str]) -> set[int]:
        return {at for at, forms in self.forms.items() if any(form <= terms for form in forms)}

    def weight_of(self, keywords: Collection[int]) -> float:
        return sum(self.weights[at] for at in sorted(keywords))

    def fit(self, statement: Statement) -> float:
        """Zero unless it names the thing in a clause that states or requests something."""
        own = self.held_in(statement.terms)
        sure = self.held_in(statement.terms & self.sure_terms)
        is_named = sure & self.core or own >= self.core
        if not is_named or self.is_of_another(statement, self.terms_of(own & self.core)):
            return 0.0
        turn = self.held_in(statement.turn.terms) - own
        reply = self.held_in(statement.turn.reply) - own - turn
        fit = self.weight_of(own) + _IN_TURN * self.weight_of(turn)
        fit += _IN_REPLY * self.weight_of(reply)
        fit += sum(
            weight.value
            for keyword, weight in zip(self.query.keywords, self.query.weights, strict=True)
            if keyword.context and keyword.forms[0].terms[0] in statement.turn.terms
        )
        fit -= (1 - _RELATED) * self.weight_of(own - sure)
        fit *= 1 if own & self.core - self.verbs else _ONLY_THE_VERB
        fit *= _WITH_NAME if self._gives_name(statement) else 1
        return fit if self.has_value(statement) else _WITHOUT_VALUE * fit

    def _gives_name(self, statement: Statement) -> bool:
        parts = [part for part in statement.real if self.held_in(part.terms) & self.core]
        return "name" in self.kinds and any(v.kind == "name" for v in self.values_in(parts))

    def has_value(self, statement: Statement) -> bool:
        """Of the kind that is asked for. A name need not have its capital."""
        if not self.kinds or "name" in self.kinds:
            return True
        return any(value.kind in self.kinds for value in self.values_in(statement.real))

    def values_in(self, parts: Collection[Part]) -> list[Value]:
        """Without those that the question has itself."""
        values = (value for part in parts for value in part.values)
        return [v for v in values if not self.terms.issuperset(terms_in(v.text) or [v.text])]

    def is_of_another(self, statement: Statement, terms: set[str], besides: str = "") -> bool:
        """Whether someone has the thing whom neither the question nor `besides` names."""
        known, wording = f"{self.query.text} {besides}".lower(), self.wording
        at = next((n for n, part in enumerate(statement.parts) if part.terms & terms), 0)
        part = statement.parts[at]
        words = [word.text for word in part.words if terms.intersection(word.terms)]
        if "name" in self.kinds or not words:
            return False
        before = part.text.partition(words[0])[0]
        if at and wording.leans_back(before):
            before = f"{statement.parts[at - 1].text}, {before}"
        if wording.is_owned_by_another(part.text, words[0]):
            before = " ".join(one.text for one in statement.turn.statements)
        return any(one not in known for one in wording.other_people(before))

    def is_only_talked_of(self, statements: Collection[Statement]) -> bool:
        """Whether a turn names the thing only in a doubt, a plan or as another person's."""
        terms = self.terms_of(self.core - self.verbs)

        def is_talk(statement: Statement, part: Part) -> bool:
            if part.is_real:
                return self.is_of_another(statement, terms)
            word = next(word.text for word in part.words if terms.intersection(word.terms))
            return part.mood != "question" and self.wording.doubt_opens(part.text, word)

        naming = ((one, part) for one in statements for part in one.parts if part.terms & terms)
        return any(is_talk(*pair) for pair in naming) and not any(map(self.fit, statements))

    def coverage(self, statement: Statement, *, is_dated: bool) -> Node:
        """The share of the question that the turn holds, where loose words count for little."""
        held = self.held_in(statement.turn.terms)
        nodes = {at: self._node(at, at in held) for at in self.forms}
        if is_dated:
            kinds = {at: self.query.keywords[at].kind for at in nodes}
            nodes = {at: node for at, node in nodes.items() if at in held or kinds[at] != "date"}
        parts = (
            Derived("held", "sum", [nodes[at] for at in sorted(held)]),
            Derived("asked", "sum", list(nodes.values())),
        )
        share = Derived("share of the question's subject", "ratio", parts)
        return product("a statement holds the subject", share, Node("weight", 0.75))

    def _node(self, at: int, is_held: bool) -> Node:
        weight, keyword = self.query.weights[at], self.query.keywords[at]
        if is_held or keyword.kind == "date" or at in self.core - self.verbs:
            return weight
        absence = _FRAME_MISSING if self._is_frame(at) else _LOOSE_MISSING
        return product(f"{weight.label} (missing)", weight, absence)
