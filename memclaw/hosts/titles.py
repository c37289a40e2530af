"""Finds a conversation's title among the records of Claude Code's or Codex's transcript."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from memclaw.hosts.transcripts import Record, as_record, as_text

# The kinds of record and their keys, the best first.
_KINDS = {
    "custom-title": "customTitle",
    "thread_name_updated": "thread_name",
    "ai-title": "aiTitle",
    "summary": "summary",
}
MAX_OPEN_SUMMARIES = 50


class Titles:
    """`state` is JSON, so that a hook can go on where the last one stopped."""

    def __init__(self, state: object = None) -> None:
        self._found = dict(as_record(as_record(state).get("found")))
        # A summary often describes another conversation. It counts once its leaf is seen here.
        self._by_leaf = dict(as_record(as_record(state).get("by_leaf")))
        self._seen: set[str] = set()

    @property
    def state(self) -> Record:
        return {"found": self._found, "by_leaf": self._by_leaf}

    def best(self) -> str:
        return next(filter(None, (as_text(self._found.get(kind)) for kind in _KINDS)), "")

    def watch(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            self._note(as_record(record.get("payload")) or record)
            yield record

    def _note(self, record: Record) -> None:
        kind, uuid = as_text(record.get("type")), as_text(record.get("uuid"))
        if kind in _KINDS and (title := as_text(record.get(_KINDS[kind])).strip()):
            leaf = as_text(record.get("leafUuid"))
            if kind != "summary" or leaf in self._seen:
                self._found[kind] = title
            elif len(self._by_leaf) < MAX_OPEN_SUMMARIES:
                self._by_leaf[leaf] = title
        elif uuid:
            self._seen.add(uuid)
            if uuid in self._by_leaf:
                self._found["summary"] = self._by_leaf.pop(uuid)
