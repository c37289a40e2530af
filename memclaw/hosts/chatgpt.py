"""ChatGPT's export. A conversation is a tree that also holds the abandoned edits."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from memclaw.capture.turns import Turn, content_text, digest, parse_when
from memclaw.core.model import ASSISTANT, USER
from memclaw.hosts.input_files import InputFile, branch_to, export_records, is_export, seconds_of
from memclaw.hosts.registry import INCOGNITO, Host, ImportSource
from memclaw.hosts.transcripts import Record, Transcript, as_record, as_text, with_tools_carried

# An entity mark stands for a name in the sentence; every other mark is a citation or a widget.
_ENTITY = re.compile('\ue200entity\ue202\\["[^"\ue200]*", ?"([^"\ue200]*)"[^\ue200\ue201]*\ue201')
_MARK = re.compile(" ?\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue20f]|【\\d+(?::\\d+)?†[^【】]*】")


def _read(file: InputFile) -> Iterator[Transcript]:
    for chat, _ in export_records(file, lambda record: isinstance(record.get("mapping"), dict)):
        id = as_text(chat.get("conversation_id") or chat.get("id"))
        id = id or digest(as_text(chat.get("title")), seconds_of(chat.get("create_time")))
        if chat.get("is_do_not_remember") or chat.get("is_temporary_chat"):
            file.skip(INCOGNITO, id)
            continue
        yield Transcript(
            id, with_tools_carried(_steps(chat)), title=partial(as_text, chat.get("title"))
        )


def _steps(chat: Record) -> Iterator[Turn]:
    nodes = {id: as_record(node) for id, node in chat["mapping"].items()}
    when = parse_when(chat.get("create_time")) or parse_when(chat.get("update_time"))
    for node in branch_to(_live_leaf(chat, nodes), nodes, "parent"):
        message = as_record(node.get("message"))
        role, content = as_record(message.get("author")).get("role"), message.get("content")
        is_hidden = as_record(message.get("metadata")).get("is_visually_hidden_from_conversation")
        if role not in (USER, ASSISTANT) or is_hidden:
            continue
        when = parse_when(message.get("create_time")) or when
        recipient = as_text(message.get("recipient"))
        tools = () if recipient in ("", "all") else (recipient,)
        text = "" if tools else _text(as_record(content))
        id = digest(as_text(message.get("id")), when, role, text)
        yield Turn(role, text, when, f"chatgpt:{id}", tools)


def _live_leaf(chat: Record, nodes: dict[str, Record]) -> str:
    if (current := as_text(chat.get("current_node"))) in nodes:
        return current
    parents = {as_text(node.get("parent")) for node in nodes.values()}
    return max(
        (id for id in reversed(nodes) if id not in parents),
        key=lambda id: seconds_of(as_record(nodes[id].get("message")).get("create_time")),
        default="",
    )


def _text(content: Record) -> str:
    kind, parts = content.get("content_type"), content.get("parts")
    if kind == "code":
        return as_text(content.get("text"))
    if kind not in ("text", "multimodal_text") or not isinstance(parts, list):
        return ""
    # What was said in voice mode is an object with a text.
    text = content_text([part.get("text") if isinstance(part, dict) else part for part in parts])
    return _MARK.sub("", _ENTITY.sub(r"\1", text))


HOST = Host(
    history=ImportSource(is_export, _read, "the export's ZIP, its folder, or conversations.json")
)
