"""Finds a conversation's title among the records of Claude Code's or Codex's transcript."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from memclaw.hosts.transcripts import Record, as_record, as_text, json_records

# The kinds of record and their keys, the best first.
_KINDS = {
    "custom-title": "customTitle",
    "thread_name_updated": "thread_name",
    "ai-title": "aiTitle",
    "summary": "summary",
}
MAX_OPEN_SUMMARIES = 50


class Titles:
    """A hook keeps only the offsets of the titles' lines, since a title may tell of turns that
    are not to be stored. The next one reads those lines again."""

    def __init__(self) -> None:
        self._found: dict[str, tuple[str, int]] = {}
        # A summary often describes another conversation. It counts once its leaf is seen here.
        self._by_leaf: dict[str, tuple[str, int]] = {}
        self._seen: set[str] = set()

    def offsets(self) -> dict[str, list[int]]:
        """Those of the titles that count, and of the summaries that may."""
        kept = (("found", self._found), ("open", self._by_leaf))
        return {name: [offset for _, offset in titles.values()] for name, titles in kept}

    def best(self) -> str:
        return next((self._found[kind][0] for kind in _KINDS if kind in self._found), "")

    def watch(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            self._note(record, 0)
            yield record

    def read(self, lines: Iterable[bytes], offset: int, *, are_found: bool = False) -> None:
        for line in lines:
            for record in json_records([line]):
                self._note(record, offset, are_found)
            offset += len(line)

    def _note(self, record: Record, offset: int, is_found: bool = False) -> None:
        record = as_record(record.get("payload")) or record
        kind, uuid = as_text(record.get("type")), as_text(record.get("uuid"))
        if kind in _KINDS and (title := as_text(record.get(_KINDS[kind])).strip()):
            leaf = as_text(record.get("leafUuid"))
            if kind != "summary" or is_found or leaf in self._seen:
                self._found[kind] = title, offset
            elif len(self._by_leaf) < MAX_OPEN_SUMMARIES:
                self._by_leaf[leaf] = title, offset
        elif uuid:
            self._seen.add(uuid)
            if uuid in self._by_leaf:
                self._found["summary"] = self._by_leaf.pop(uuid)
