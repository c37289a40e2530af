"""Claude.ai's export: conversations with all their branches, and the memories file."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from memclaw.capture.turns import Turn, content_text, digest, parse_when, tools_used
from memclaw.core.model import ASSISTANT, USER
from memclaw.hosts.input_files import InputFile, branch_to, export_records, is_export, seconds_of
from memclaw.hosts.registry import Host, ImportSource
from memclaw.hosts.transcripts import (
    MemoryFile,
    Record,
    Transcript,
    as_record,
    as_records,
    as_text,
    with_tools_carried,
)
from memclaw.text.roles import role_of

_KEYS = ("chat_messages", "conversations_memory", "project_memories", "memory_files")
_PARENT = "parent_message_uuid"


def _read(file: InputFile) -> Iterator[Transcript | MemoryFile]:
    if file.path.match("manifest*.json"):
        file.skip("a list of download links; download the ZIPs that it names, and import those")
        return
    for entry, saved in export_records(file, lambda record: any(key in record for key in _KEYS)):
        if "chat_messages" in entry:
            id = as_text(entry.get("uuid")) or digest(as_text(entry.get("created_at")))
            yield Transcript(
                id, with_tools_carried(_steps(entry)), title=partial(as_text, entry.get("name"))
            )
        else:
            yield from _memories(file, entry, seconds_of(entry.get("updated_at")) or saved)


def _steps(chat: Record) -> Iterator[Turn]:
    when = parse_when(chat.get("created_at"))
    for message in _live_branch(as_records(chat["chat_messages"])):
        if (role := role_of(as_text(message.get("sender")))) in (USER, ASSISTANT):
            when = parse_when(message.get("created_at")) or when
            # The flat text mixes in thinking and fillers.
            text = content_text(message.get("content") or message.get("text"))
            id = f"claude-ai:{digest(as_text(message.get('uuid')), when, role, text)}"
            # A reply holds its tool calls, so they came before its end.
            yield Turn(ASSISTANT, "", when, id, tuple(tools_used(message)))
            yield Turn(role, text, when, id)


def _live_branch(messages: list[Record]) -> list[Record]:
    nodes = {as_text(message.get("uuid")): message for message in messages}
    nodes.pop("", None)
    if not any(as_text(message.get(_PARENT)) in nodes for message in messages):
        return messages
    # In a chat that began before exports named parents, each message follows the one before.
    for before, message in pairwise(messages):
        message[_PARENT] = message.get(_PARENT) or before.get("uuid")
    newest = max(reversed(nodes), key=lambda id: seconds_of(nodes[id].get("created_at")))
    return branch_to(newest, nodes, _PARENT)


def _memories(file: InputFile, entry: Record, saved: float) -> Iterator[MemoryFile]:
    account = as_text(entry.get("account_uuid"))
    if text := as_text(entry.get("conversations_memory")):
        yield MemoryFile(account, "conversations-memory.md", text, saved, type="user")
    for project, memory in as_record(entry.get("project_memories")).items():
        origin = f"{account}/{project}"
        yield MemoryFile(origin, "project-memory.md", as_text(memory), saved, type="project")
    for memory in as_records(entry.get("memory_files")):
        path = as_text(memory.get("path"))
        if text := as_text(memory.get("content")):
            name = f"{(path or 'memory').removesuffix('.md')}.md"
            modified = seconds_of(memory.get("updated_at")) or saved
            yield MemoryFile(f"{account}/files/{path or digest(text)}", name, text, modified)
        else:
            file.skip("a memory file without text", path)


HOST = Host(
    history=ImportSource(is_export, _read, "the export's ZIPs, their folder, or conversations.json")
)
