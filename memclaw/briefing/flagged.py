"""What needs a person: passed deadlines, facts under review, bad files, and upkeep's marks."""

from __future__ import annotations

import re
from collections.abc import Iterator

from memclaw.briefing.commitments import overdue, stated
from memclaw.briefing.items import Citation, Item, shortened
from memclaw.briefing.material import Material, frontmatter_of
from memclaw.core.errors import FileError
from memclaw.core.scopes import GLOBAL, View
from memclaw.facts.review import pending_facts
from memclaw.store.frontmatter import line_of_key
from memclaw.store.layout import PENDING_FILE

# The rest of each kind goes last, so that fifty stale notes hide no other kind.
MAX_OF_A_KIND = 3

_MARKS = (
    ("stale", ("true", "yes"), "Stale, so update or delete it"),
    ("flagged", ("archive",), "Long unused, so perhaps archive it"),
)
_MARK_KEY = re.compile(r"(?im)^(?:stale|flagged)[ \t]*:")

_Lines = Iterator[tuple[str, Citation]]


def flagged_items(material: Material) -> Iterator[Item]:
    kinds = (_passed_deadlines, _pending, _unreadable, _marked)
    for rank, kind in enumerate(kinds):
        for number, (text, citation) in enumerate(kind(material)):
            yield Item(text, (citation,), (number >= MAX_OF_A_KIND, rank, number))


def _passed_deadlines(material: Material) -> _Lines:
    for fact, day in overdue(material):
        text = f"Was due {material.period.name_of(day)}: {shortened(stated(fact))}"
        yield text, Citation(fact.path, fact.line)


def _pending(material: Material) -> _Lines:
    try:
        waiting = pending_facts(material.library, View(frozenset((material.scope,))))
    except FileError as error:
        if material.scope == GLOBAL:
            yield shortened(str(error)), Citation(PENDING_FILE, 1)
        return
    for fact in waiting:
        claim = shortened(stated(fact.as_fact())) + (" (said to have ended)" if fact.ends else "")
        yield f"Awaits `memclaw review`: {claim}", Citation(PENDING_FILE, fact.line)


def _unreadable(material: Material) -> _Lines:
    for id, problem in material.library.index.problems(View(frozenset((material.scope,)))):
        place = re.match(rf"{re.escape(id)}(?::(\d+))?: ", problem)
        cause, line = (problem[place.end() :], int(place[1] or 1)) if place else (problem, 1)
        yield f"Problem in {id.rpartition('/')[2]}: {shortened(cause)}", Citation(id, line)


def _marked(material: Material) -> _Lines:
    for entry in material.current:
        text = material.text(entry)
        fields = frontmatter_of(text).fields if _MARK_KEY.search(text) else {}
        for key, values, advice in _MARKS:
            if str(fields.get(key)).lower() in values:
                citation = Citation(entry.header.id, line_of_key(text, key) or 1)
                yield f"{advice}: {shortened(entry.header.summary, 120)}", citation
                break
