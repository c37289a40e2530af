"""What the user's marks say about the items that a prompt could be given."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from memclaw.context.items import Item
from memclaw.core.errors import FileError
from memclaw.core.model import Fact
from memclaw.language.analyzer import terms_in
from memclaw.library.library import Library
from memclaw.search.query import Keyword
from memclaw.search.tree import Node
from memclaw.store.logs import LOG_SUFFIX
from memclaw.store.marks import MARKS_FILE, NOISE, USEFUL, Mark, mark_key, read_marks
from memclaw.store.public import read_public

# As evidence in the decision whether to speak: noise outweighs all else, and useful tips it.
_EVIDENCE = {NOISE: -12.0, USEFUL: 2.0}
MAX_KEYWORDS = 20
# Two prompts are alike from this share of their weighty words on (Dice's coefficient).
_SHARED = 0.5
# What was noise for this many prompts that are not alike is noise for any.
_SEVERAL = 3

_Terms = frozenset[tuple[str, ...]]


def opinions(
    library: Library,
    keywords: Sequence[Keyword],
    items: Sequence[Item],
    *,
    is_question: bool = False,
) -> dict[Item, Node]:
    """A node for each item that was marked for such a prompt: below 0 for noise, above for useful.

    The latest mark decides. A direct question is spared the marks made for other prompts.
    The record of the injection should hold `weighty_words(keywords)` as `keywords`, since it keeps
    only the start of the prompt.
    """
    if not items or not (library.root / MARKS_FILE).exists():
        return {}
    marks, asked = read_marks(library.root, library.view()), _terms(_by_rarity(keywords))
    nodes = {}
    for item in items:
        key = mark_key(item.key)
        about = [mark for mark in marks if _is_about(mark, item, key)]
        node = _for_such_a_prompt(about or _on_source(library.root, item, marks), asked)
        if node := node or (None if is_question else _for_any(about)):
            nodes[item] = node
    return nodes


def weighty_words(keywords: Sequence[Keyword]) -> list[str]:
    """What a mark keeps of a prompt, in an order that does not give its sentences away."""
    return sorted(_by_rarity(keywords)[:MAX_KEYWORDS])


def fact_at(root: Path, id: str, line: int) -> Fact | None:
    from memclaw.store.facts import parse_facts
    from memclaw.store.notes import parse_note

    try:
        facts = parse_facts(parse_note(id, read_public(root / id), modified=0)).facts
    except FileError:
        return None
    return next((fact for fact in facts if fact.line == line), None)


def _on_source(root: Path, item: Item, marks: list[Mark]) -> list[Mark]:
    """Consolidation turns a statement into a fact, which inherits the marks on its log."""
    on_logs = [mark for mark in marks if mark.item.endswith(LOG_SUFFIX)]
    line = on_logs and item.kind == "fact" and re.search(r":(\d+)\)$", item.closing)
    if not line or not (fact := fact_at(root, item.id, int(line[1]))):
        return []
    return [mark for mark in on_logs if mark.item.rpartition("/")[2] in (fact.source or "")]


def _by_rarity(keywords: Sequence[Keyword]) -> list[str]:
    """Words that no memory holds come last: they did not bring the item up."""
    own = [keyword for keyword in keywords if not keyword.context]
    weighty = [keyword for keyword in own if keyword.is_topical] or own
    weighty.sort(key=lambda keyword: (not keyword.forms[0].passages, keyword.forms[0].passages))
    return list(dict.fromkeys(keyword.word for keyword in weighty))


def _terms(words: Iterable[str]) -> _Terms:
    return frozenset(tuple(terms_in(word)) for word in words)


def _are_alike(marked: _Terms, asked: _Terms) -> bool:
    shared = len(marked & asked)
    return bool(shared) and 2 * shared >= _SHARED * (len(marked) + min(len(asked), MAX_KEYWORDS))


def _is_about(mark: Mark, item: Item, key: str) -> bool:
    """A key outlasts the log's move, and the episode that comes to head it."""
    if not mark.key:
        name = mark.item.rpartition("/")[2]
        return mark.item == item.id or (name.endswith(LOG_SUFFIX) and name in item.closing)
    # Like prompts may quote different sentences of one note. A log or a file of facts holds many.
    is_one_note = item.kind == "note" and LOG_SUFFIX not in item.closing
    return mark.key == key or (is_one_note and mark.item == item.id)


def _for_such_a_prompt(marks: list[Mark], asked: _Terms) -> Node | None:
    for mark in reversed(marks):
        if _are_alike(_terms(mark.keywords), asked):
            return _node(mark, "such a prompt")
    return None


def _for_any(marks: list[Mark]) -> Node | None:
    """Only the noise since the item was last useful counts."""
    different: list[_Terms] = []
    for mark in reversed(marks):
        if mark.mark == USEFUL:
            break
        if not (terms := _terms(mark.keywords)):
            return _node(mark, "a prompt whose words were not kept")
        if not any(_are_alike(terms, other) for other in different):
            different.append(terms)
    if len(different) < _SEVERAL:
        return None
    return _node(marks[-1], f"{len(different)} different prompts, last")


def _node(mark: Mark, prompts: str) -> Node:
    label = f"marked as {mark.mark} for {prompts} on {mark.at[:10]} (injection {mark.injection})"
    return Node(label, _EVIDENCE[mark.mark])
