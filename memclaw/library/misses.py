"""Notes the queries that keywords could not answer, for `aliases suggest` to learn from."""

from __future__ import annotations

from memclaw.core.scopes import View
from memclaw.library.library import Library
from memclaw.search.results import FOUND, Retrieval
from memclaw.store.journal import add_entry
from memclaw.text.secrets import redact

MISSES = "misses"
# A longer text is pasted material rather than a question.
MAX_NOTED_CHARS = 300


def note_keyword_miss(library: Library, view: View, retrieval: Retrieval) -> None:
    floor = library.settings.retrieval.min_coverage
    confident = [result for result in retrieval.results if result.confident]
    by_keywords = any(result.coverage >= floor for result in confident)
    if by_keywords or (retrieval.verdict == FOUND and not confident):
        return
    query = retrieval.analysis
    if query.is_smalltalk or not retrieval.missing or len(query.text) > MAX_NOTED_CHARS:
        return
    if not library.caller.may_be_captured(library.root, library.settings.capture):
        return
    if redact(query.text) != query.text:
        return
    entry = {"query": query.text, "scopes": view.scopes and sorted(view.scopes)}
    answer = {"id": confident[0].id} if confident else {}
    add_entry(library.root, MISSES, entry | answer)
