"""How the coverage of a query is judged in the languages besides English.

Their stemmers and word lists miss more than the English ones, and in some a keyword is only a
syllable, which many words share.
"""

from __future__ import annotations

from memclaw.core.records import NamedTuple
from memclaw.search.tree import Derived, Node

_MOST_WEIGHT = Node("the most weight", 24.0)


class Leeway(NamedTuple):
    # From this weight on, the words that a memory holds make up for some that it lacks.
    ample_weight: float
    # What a related word stands for, and a keyword that stands beside none of its neighbours.
    related: float = 0.6
    alone: float = 1.0
    # Chance supplies many syllables, so a part of them says less than a part of the words.
    strictness: float = 1.0
    # How fast more weight makes up for more.
    exponent: float = 0.25

    def factors(self, share: Node) -> list[Node]:
        """What takes the place of the share of the query's weight."""
        held = Node("weight held", share.parts[0].value)
        if self.strictness != 1:
            share = Derived("of syllables", "power", (share, Node("exponent", self.strictness)))
        if held.value <= self.ample_weight:
            return [share]
        held = min(held, _MOST_WEIGHT, key=lambda node: node.value)
        times = Derived("times", "ratio", (held, Node("ample", self.ample_weight)))
        return [share, Derived("much is held", "power", (times, Node("exponent", self.exponent)))]


_INFLECTING = Leeway(8)
# Words are built anew from others, so a question and its answer share fewer.
_COMPOUNDING = Leeway(6)
_IDEOGRAPHIC = Leeway(6, related=0.3, alone=0.7, exponent=0.5)
_SYLLABIC = Leeway(9, related=0.3, alone=0.5, strictness=1.5, exponent=0.5)
_BY_LANGUAGE = {
    # Words of one root are often far apart in sense.
    "ar": Leeway(7, related=0.3),
    **dict.fromkeys(("de", "ko", "nl", "tr"), _COMPOUNDING),
    **dict.fromkeys(("ja", "zh"), _IDEOGRAPHIC),
    **dict.fromkeys(("th", "vi"), _SYLLABIC),
}


def leeway_of(code: str) -> Leeway | None:
    return None if code == "en" else _BY_LANGUAGE.get(code, _INFLECTING)
