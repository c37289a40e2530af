"""The rollouts in Codex's folder, and the project of each."""

from __future__ import annotations

from collections.abc import Iterator

from memclaw.hosts.transcripts.codex import turns_of
from memclaw.hosts.transcripts.records import Record, as_record, as_text
from memclaw.hosts.transcripts.source import Dialogue, InputFile, Source, with_head


def _wants(name: str) -> bool:
    return name.lower().endswith((".jsonl", ".jsonl.zst"))


def _read(file: InputFile) -> Iterator[Dialogue]:
    head, records = with_head(file.records(), _folder_of)
    headers = (record.get("payload") for record in head if record.get("type") == "session_meta")
    session = as_record(next(headers, None))
    origin = session.get("source")
    if origin == "subagent" or "subagent" in as_record(origin) or session.get("parent_thread_id"):
        file.skip("a subagent's work, which no person said")
        return
    id = as_text(session.get("id")) or file.path.name.partition(".jsonl")[0]
    yield Dialogue(id, turns_of(records), _folder_of(head[-1]) if head else "")


def _folder_of(record: Record) -> str:
    return as_text(as_record(record.get("payload")).get("cwd"))


SOURCE = Source(
    _wants,
    _read,
    "~/.codex, or a rollout ending in .jsonl or .jsonl.zst",
    ".codex",
    ("sessions", "archived_sessions"),
)
