"""The words and collocations that a topic is about. nltk's scoring needs none of its downloads."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from memclaw.consolidate.segments import readable
from memclaw.core.model import ASSISTANT
from memclaw.language.analyzer import fold, is_common, words_in
from memclaw.language.wordlists import word_list
from memclaw.store.logs import LoggedTurn
from memclaw.text.sentences import prose_of

MAX_TAGS = 6

_USERS_WORD, _NAME = 2.5, 1.4
# Verb and adverb endings: such a word is seldom what a topic is called.
_UNLIKE_A_TOPIC = re.compile(r"(?:ly|ed|ful|ous|est|ble)$")
# What follows a verb, and seldom a noun.
_OBJECTS = ("a", "an", "the", "this", "it", "them", "me", "my", "your", "some")


def key_phrases(words: TopicWords) -> list[str]:
    from nltk.collocations import BigramCollocationFinder
    from nltk.metrics import BigramAssocMeasures

    finder = BigramCollocationFinder.from_words(words.sequence)
    finder.apply_word_filter(lambda term: not term)
    finder.apply_freq_filter(2)
    weights: dict[tuple[str, ...], float] = {
        (term,): weight for term, weight in words.weights.items()
    }
    for pair, togetherness in finder.score_ngrams(BigramAssocMeasures.dice):
        if togetherness >= 0.5 and pair[0] != pair[1]:
            weights[pair] = togetherness * sum(words.weights[term] for term in pair)
    tags: list[str] = []
    used: set[str] = set()
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)
    for terms in ranked:
        if len(tags) == MAX_TAGS or weights[terms] < max(2.0, weights[ranked[0]] / 4):
            break
        if used.isdisjoint(terms):
            used.update(terms)
            tags.append(" ".join(words.spellings[term].most_common(1)[0][0] for term in terms))
    return tags


class TopicWords:
    """A word weighs more for each turn that it stands in, and most in the user's."""

    def __init__(self, turns: Sequence[LoggedTurn]) -> None:
        # Terms in order, with "" wherever a phrase cannot go on.
        self.sequence: list[str] = []
        self.spellings: dict[str, Counter[str]] = defaultdict(Counter)
        self.weights: dict[str, float] = defaultdict(float)
        speakers = {fold(name) for turn in turns for name in turn.role.split()}
        for turn in turns:
            counts: dict[str, float] = defaultdict(float)
            for clause in re.split(r"[.!?,:;]\s|[\n()|]", prose_of(readable(turn.text))):
                words = list(words_in(clause))
                for at, word in enumerate(words):
                    folded = fold(word.text)
                    is_tag = (
                        2 < len(folded) <= 32
                        and folded[0].isalpha()
                        and sum(map(str.isdigit, folded)) < 4
                        and not is_common(word.term)
                        and folded not in word_list("smalltalk")
                        and not any(name.startswith(folded) for name in speakers)
                    )
                    self.sequence.append(word.term if is_tag else "")
                    if is_tag:
                        self.spellings[word.term][word.text.lower()] += 1
                        is_name = bool(word.parts) or (at > 0 and word.text[0].isupper())
                        is_verb = at + 1 < len(words) and fold(words[at + 1].text) in _OBJECTS
                        counts[word.term] += (
                            _NAME
                            if is_name
                            else 0.2
                            if is_verb or _UNLIKE_A_TOPIC.search(folded)
                            else 1
                        )
                self.sequence.append("")
            for term, count in counts.items():
                self.weights[term] += min(count, count**0.5 * _NAME) * (
                    1 if turn.role == ASSISTANT else _USERS_WORD
                )
