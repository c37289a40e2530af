"""Invented history in the shapes that each tool saves."""

import io
import json
import sqlite3
import zipfile
from contextlib import closing

from memclaw.hosts.transcripts import zstd_module

WHEN = "2026-03-04T09:00:00.000Z"
EPOCH = 1772614800.5


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def text(words):
    return {"type": "text", "text": words}


def claude(uuid, role, content, cwd="/invented/bakery", **fields):
    message = {"role": role, "content": content}
    return {"type": role, "uuid": uuid, "timestamp": WHEN, "cwd": cwd, "message": message} | fields


def claude_session():
    reminder = "<system-reminder>noise</system-reminder>"
    command = "<command-name>/bake</command-name><command-args>two loaves</command-args>"

    def attached(uuid, **attachment):
        return {"type": "attachment", "uuid": uuid, "attachment": attachment}

    return [
        {"type": "permission-mode"},
        claude("u1", "user", f"{reminder}Which oven bakes the rye?"),
        attached("h1", type="hook_additional_context", content=["noise"]),
        claude("a1", "assistant", [{"type": "thinking", "thinking": "noise"}]),
        claude("a2", "assistant", [{"type": "tool_use", "name": "Read", "input": {"a": "noise"}}]),
        claude("u2", "user", [{"type": "tool_result", "content": "noise"}], toolUseResult={}),
        claude("a3", "assistant", [text("The stone oven.")]),
        claude("u3", "user", "noise", isMeta=True),
        claude("u4", "user", "noise", isCompactSummary=True, isSidechain=True),
        claude("u5", "user", "noise", isSidechain=True),
        claude("u6", "user", "noise", origin={"kind": "task-notification"}),
        claude("u7", "user", "[Request interrupted by noise]"),
        claude("a4", "assistant", [text("noise")], isApiErrorMessage=True),
        claude("a5", "assistant", "") | {"message": {"model": "<synthetic>", "content": "noise"}},
        attached("q1", type="queued_command", prompt=[text("And the spelt?")]),
        attached("q2", type="queued_command", prompt="noise", isMeta=True),
        claude("u8", "user", command),
        claude("a6", "assistant", [{"type": "tool_use", "name": "Bash"}]),
    ]


def codex_session(**header):
    def line(type, /, **payload):
        return {"timestamp": WHEN, "type": type, "payload": payload}

    reply = {"type": "AgentMessage", "id": "i2", "content": [{"type": "Text", "text": "Renamed."}]}
    injected = [{"type": "input_text", "text": "noise"}]
    return [
        line("session_meta", id="rollout-1", cwd="C:\\invented\\mill", **header),
        line("response_item", type="message", role="user", content=injected),
        line("event_msg", type="user_message", message="noise\n## My request for Codex:\nRename."),
        line("response_item", type="function_call", name="shell", arguments="noise"),
        line("event_msg", type="item_completed", turn_id="t1", item=reply),
    ]


def chatgpt_chat(id="c1", said="I avoid night ferries."):
    def node(parent, role, parts, kind="text", time=EPOCH, **fields):
        content = {"content_type": kind, "parts": parts}
        message = {"author": {"role": role}, "create_time": time, "content": content}
        return {"parent": parent, "message": message | fields}

    reply = 'Sail from \ue200entity\ue202["city","Quillport"]\ue201. \ue200cite\ue202noise\ue201'
    hidden = {"is_visually_hidden_from_conversation": True}
    mapping = {
        "root": {"parent": None, "message": None},
        "hidden": node("root", "user", ["noise"], metadata=hidden),
        "edited": node("hidden", "user", ["noise"]),
        "asked": node("hidden", "user", [{"asset": "noise"}, said], "multimodal_text", None),
        "thought": node("asked", "assistant", ["noise"], "thoughts"),
        "call": node("thought", "assistant", ["noise"], recipient="web"),
        "result": node("call", "tool", ["noise"]),
        "reply": node("result", "assistant", [reply], time=EPOCH + 9),
    }
    return {"id": id, "create_time": EPOCH, "current_node": "reply", "mapping": mapping}


def claude_ai_chat():
    def message(uuid, parent, sender, *content):
        ids = {"uuid": uuid, "parent_message_uuid": parent}
        return ids | {"sender": sender, "created_at": WHEN, "text": "noise", "content": content}

    thought, call = {"type": "thinking", "thinking": "noise"}, {"type": "tool_use", "name": "map"}
    messages = [
        message("m1", "00000000-0000-4000-8000-000000000000", "human", text("Plan a picnic.")),
        message("m2", "m1", "assistant", text("noise")),
        message("m3", "m1", "assistant", thought, call, text("Try the orchard.")),
    ]
    return {"uuid": "c1", "name": "", "created_at": WHEN, "chat_messages": messages}


def openclaw_session(id, said):
    def event(number, role, content, **fields):
        message = {"role": role, "content": content} | fields
        return {"type": "message", "id": f"e{number}", "timestamp": WHEN, "message": message}

    context = 'Conversation info: ⟦openclaw:ctx⟧\n```json\n{"chat": "noise"}\n```\n\n'
    return [
        {"type": "session", "id": id, "cwd": "/invented/workspace"},
        event(1, "user", [text(f"{context}[Wed 2026-03-04 09:00 UTC] {said}")]),
        event(2, "toolResult", "noise"),
        event(3, "user", "noise", provenance={"kind": "inter_session"}),
    ]


def openclaw_database(path, sessions):
    """`sessions` maps a session's key to its events. Every other one is compressed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE session_windows (session_id, session_key);"
            "CREATE TABLE transcript_events (session_id, seq, created_at, event_json, event_zstd)"
        )
        for key, events in sessions.items():
            database.execute("INSERT INTO session_windows VALUES (?, ?)", (events[0]["id"], key))
            for seq, event in enumerate(events):
                plain = json.dumps(event)
                stored = (
                    (None, zstd_module().compress(plain.encode())) if seq % 2 else (plain, None)
                )
                row = (events[0]["id"], seq, 0, *stored)
                database.execute("INSERT INTO transcript_events VALUES (?, ?, ?, ?, ?)", row)
