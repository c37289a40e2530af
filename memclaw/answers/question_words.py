"""Which words of a question a citation holds, and which of its sentences they point to."""

from __future__ import annotations

import re
from collections.abc import Iterable

from memclaw.answers.citations import QUOTE, Citation
from memclaw.language.analyzer import terms_in
from memclaw.search.query import Query

# A sentence that makes no sense without the one before it, or takes it back.
_LEANS_BACK = re.compile(
    r"(?i)\b(?:its?|they|them|their|he|she|his|her|him|th(?:at|is|ese|ose)|there|because|instead)\b"
    r"|^\W*(?:I|we|and|but|so|or|then|now|however|actually|correction|update)\b"
)
# It announces something, or may end in an abbreviation such as "St.".
_UNFINISHED = re.compile(r"(?::|\b[A-Z][a-z]{0,3}\.)$")
_MAX_FRAGMENT_WORDS = 3
_PROPERTY = re.compile(r"(\w+)['’]s((?: \w+){1,2})\W*$")


class QuestionWords:
    """Each keyword is known by its number."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._forms = [
            [set(form.terms) for form in keyword.forms if form.origin != "related"]
            for keyword in query.keywords
        ]
        self.topical = {at for at, keyword in enumerate(query.keywords) if keyword.is_topical}

    def in_text(self, text: str) -> set[int]:
        terms = set(terms_in(text))
        return {at for at, forms in enumerate(self._forms) if any(f <= terms for f in forms)}

    def held_by(self, *group: Citation) -> set[int]:
        return self.in_text(" ".join(f"{c.speaker} {c.about} {c.text}" for c in group))

    def subject_of(self, *group: Citation) -> set[int]:
        return self.held_by(*group) & self.topical

    def spelt(self, numbers: Iterable[int]) -> tuple[str, ...]:
        return tuple(self._query.keywords[at].word for at in sorted(numbers))

    def property_asked(self) -> set[int]:
        """In "what is Tomas's salary?", the salary: all else about Tomas is no answer."""
        found = _PROPERTY.search(self._query.text[-200:])
        return self.in_text(found[2]) if found and terms_in(found[1]) else set()

    def gist_of(self, cited: Citation) -> Citation:
        """A quote without the sentences at either end that are about something else."""
        if cited.kind != QUOTE or cited.is_block:
            return cited
        spans = cited.sentence_spans()
        sentences = [cited.text[start:end] for start, end in spans]
        sought = self.topical - self.in_text(cited.speaker)
        holding = [at for at, text in enumerate(sentences) if self.in_text(text) & sought]
        if not holding:
            return cited
        first, last = holding[0], holding[-1]
        while first and _needs(sentences[first], sentences[first - 1]):
            first -= 1
        while last + 1 < len(spans) and _goes_on(sentences[last], sentences[last + 1]):
            last += 1
        return cited.narrowed(spans[first][0], spans[last][1])


def _needs(sentence: str, before: str) -> bool:
    return bool(_UNFINISHED.search(before) or _LEANS_BACK.search(sentence))


def _goes_on(sentence: str, following: str) -> bool:
    is_fragment = len(following.split()) <= _MAX_FRAGMENT_WORDS
    return is_fragment or sentence.endswith(("?", "？")) or _needs(following, sentence)
