"""Decides whether to speak. A match is no reason to interrupt, so this has a tree of its own.

Its root is 1 when something is injected. The weights were set on one developer's conversations;
docs/development/benchmarks.md has the method.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from memclaw.capture.turns import Turn
from memclaw.context.items import Item, items_of
from memclaw.context.marks import opinions
from memclaw.core.model import ASSISTANT
from memclaw.core.records import NamedTuple
from memclaw.language import language_of
from memclaw.library.library import Library
from memclaw.search.results import FOUND, Retrieval
from memclaw.search.tree import Derived, Node, product
from memclaw.store.logs import mark_and_part
from memclaw.text.sentences import sentences_of
from memclaw.text.voices import typed_part

# What is written down or stated is nearly always worth saying, and past work seldom.
_NOTE, _WORK = Node("a note or a statement matches", 3.0), Node("past work matches", -2.0)
_DIRECT = Node("a direct question that memory answers", 1.0)
_CHORE = Node("an approval or a chore", -12.0)
_PASTE = Node("pasted code, and no question", -6.0)
_POINTS_BACK = Node("the wording points back", 1.4)
_NEW_WORDS, _HALFWAY_NEW = Node("weight", 1.2), Node("halfway", 10)
_UNDERWAY, _HALFWAY_UNDERWAY = Node("weight", -0.6), Node("halfway", 1.5)
_AGREEMENT = Node("weight", 0.4)
_RECENT, _HALF_LIFE = Node("weight", 0.4), Node("half-life", 3)
_STANDING_OUT = Node("weight", 1.0)
_COVERAGE = Node("weight", 1.0)
# A prompt is a paste from this share of code and output on.
_PASTED_SHARE = 0.6
# A longer prompt is a brief, whatever questions it has.
MAX_QUESTION_CHARS = 300
MAX_READ_CHARS = 4000
# Up to this many earlier prompts, no work is at hand that a question could be about.
_OPENING_PROMPTS = 1


class Decision(NamedTuple):
    items: tuple[Item, ...]
    tree: Node
    reason: str


class _Prompt(NamedTuple):
    """What its wording says."""

    is_chore: bool
    is_paste: bool
    is_question: bool
    points_back: bool

    @classmethod
    def of(cls, text: str) -> _Prompt:
        half = MAX_READ_CHARS // 2
        read = text if len(text) <= MAX_READ_CHARS else f"{text[:half]}\n{text[-half:]}"
        language = language_of(read)
        if language.code == "el":
            # Its question mark would look like the end of a line of code.
            read = re.sub(r"(?<=[\u0370-\u03ff]);", "?", read)
        work, typed = language.work, typed_part(read)
        asks = any(map(work.enquires, sentences_of(typed))) or work.asks_for_latest(read)
        is_pasted = len(typed) <= (1 - _PASTED_SHARE) * len(read)
        points_back = work.points_back(typed)
        return cls(
            work.is_chore(read) and not asks,
            is_pasted and not (asks or points_back),
            asks and len(typed) <= MAX_QUESTION_CHARS and not is_pasted,
            points_back,
        )


def decide(
    library: Library,
    retrieval: Retrieval,
    history: Sequence[Turn],
    is_present: Callable[[Item], bool],
) -> Decision:
    """`is_present` says whether the conversation has an item already."""
    verdict = f"{retrieval.verdict}: {retrieval.reason}"
    found = Node("the verdict is found", float(retrieval.verdict == FOUND))

    def silence(reason: str, *zeros: Node) -> Decision:
        return Decision((), product("speak", found, *zeros), reason)

    if not found.value:
        return silence(verdict)
    if retrieval.analysis.is_smalltalk:
        return silence("it is small talk, though a note is called so", Node("more than that", 0.0))
    prompt, offered = _Prompt.of(retrieval.query), items_of(retrieval)
    if prompt.is_chore and _is_a_title(retrieval, history):
        prompt = prompt._replace(is_chore=False)
    # Pointers only go along with something that is worth quoting.
    if all(item.kind == "pointer" for item in offered):
        return silence("only old prompts match, and nothing that came of them", Node("items", 0.0))
    new = [item for item in offered if not is_present(item)]
    if all(item.kind == "pointer" for item in new):
        return silence("the conversation has it already", Node("new items", 0.0))
    marks = opinions(library, retrieval.analysis.keywords, new, is_question=prompt.is_question)
    noise = {item: mark.label for item, mark in marks.items() if mark.value < 0}
    new = [item for item in new if item not in noise]
    if all(item.kind == "pointer" for item in new):
        labels = list(dict.fromkeys(noise.values()))
        return silence(labels[0], *(Node(label, 0.0) for label in labels))

    against = [_CHORE] * prompt.is_chore + [_PASTE] * prompt.is_paste
    tests: dict[bool, Node] = {}
    for is_work in sorted({item.is_work for item in new}):
        signals = _of_work(retrieval, prompt, history) if is_work else [_NOTE]
        useful = [marks[item] for item in new if item in marks and item.is_work == is_work]
        chance = Derived("chance that it helps", "logistic", [*signals, *useful[:1], *against])
        threshold = Node("threshold", library.settings.injection.threshold)
        test = Derived("past work" if is_work else "notes", "at least", (chance, threshold))
        if prompt.is_question and (not is_work or _is_answered(retrieval, history)):
            test = Derived(test.label, "max", (_DIRECT, test))
        tests[is_work] = test
    left_out = [Node(f"left out: {label}", 0.0) for label in dict.fromkeys(noise.values())]
    tree = product("speak", found, Derived("worth saying", "max", [*tests.values(), *left_out]))
    if not tree.value:
        cause = against[0].label if against else "it matches, but is unlikely to help"
        return Decision((), tree, f"{cause}; `injection.threshold` sets how eagerly it speaks")
    return Decision(tuple(item for item in new if tests[item.is_work].value), tree, verdict)


def _is_a_title(retrieval: Retrieval, history: Sequence[Turn]) -> bool:
    """ "To do" reads like an approval, unless it is spelt like the note or nothing came before."""
    names = {title.name for title in retrieval.analysis.titles if title.closeness}
    return bool(names) and (not history or retrieval.query.strip() in names)


def _of_work(retrieval: Retrieval, prompt: _Prompt, history: Sequence[Turn]) -> list[Node]:
    if not retrieval.graded:  # only a team's results, which have been judged there
        return [_WORK]
    query, best, new = retrieval.analysis, retrieval.graded[0], _new_words(retrieval, history)
    rarity = Derived("their weight", "sum", [Node(word.label, word.value) for word in new])
    prompts = Node("earlier prompts", sum(turn.role != ASSISTANT for turn in history))
    names = (mark_and_part(one.hit.body.chunk.header.name) for one in retrieval.graded)
    conversations = [name[0] for name in names if name]
    agreeing = Node(
        "results that share a conversation", len(conversations) - len(set(conversations))
    )
    days = max(0, query.request.now.timestamp() - best.hit.header.moment.seconds) // 86400
    total = sum(one.hit.tree.value for one in retrieval.graded)
    scores = (Node("its score", best.hit.tree.value), Node("of all results", total))
    return [
        _WORK,
        product("how fully it matches", Node("coverage", best.coverage.value), _COVERAGE),
        Derived("matched words that are new here", "saturate", (_NEW_WORDS, rarity, _HALFWAY_NEW)),
        product("the results agree", agreeing, _AGREEMENT),
        Derived("it is recent", "decay", (_RECENT, Node("days old", days), _HALF_LIFE)),
        Derived(
            "the conversation is under way", "saturate", (_UNDERWAY, prompts, _HALFWAY_UNDERWAY)
        ),
        product("it stands out", Derived("share of the scores", "ratio", scores), _STANDING_OUT),
        *[_POINTS_BACK] * prompt.points_back,
    ]


def _is_answered(retrieval: Retrieval, history: Sequence[Turn]) -> bool:
    """Past work mentions nearly everything. It must hold all of the question in one place, and the
    question must not be about the work at hand."""
    if not retrieval.graded:
        return True
    query, best = retrieval.analysis, retrieval.graded[0]
    topical = {at for at, keyword in enumerate(query.own_keywords) if keyword.is_topical}
    together = {match.clause.keyword for match in best.hit.matches if match.place == "centre"}
    if query.asks_only_when:
        return True
    if not best.is_confident or not topical <= together:
        return False
    if sum(turn.role != ASSISTANT for turn in history) <= _OPENING_PROMPTS:
        return True
    is_at_hand = language_of(query.text).work.is_about_the_present(query.text)
    return bool(_new_words(retrieval, history)) and not is_at_hand


def _new_words(retrieval: Retrieval, history: Sequence[Turn]) -> list[Node]:
    """The weights of the best result's keywords that the conversation has not used."""
    query, held = retrieval.analysis, retrieval.graded[0].hit.keywords
    said = " ".join(turn.text for turn in history).lower()
    return [
        query.weights[at]
        for at, keyword in enumerate(query.own_keywords)
        if at in held and keyword.is_topical
        # A stem is mostly the start of its word, which spares analysing the whole conversation.
        if keyword.word not in said and keyword.forms[0].terms[0] not in said
    ]
