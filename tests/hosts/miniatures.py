"""Gemini CLI, Copilot CLI and Cursor in miniature: each keeps its transcript as the real one does,
and runs the hooks that `install` wrote."""

import json
import os
import shlex
import subprocess
from datetime import UTC, datetime
from uuid import uuid4

import json5

from tests.hosts.installs import write


def now():
    return datetime.now(UTC).isoformat()


class Agent:
    def __init__(self, home, project):
        self.folder, self.project, self.id = home / f".{self.name}", project, str(uuid4())
        self.environment = {}

    def append(self, *records):
        self.transcript.parent.mkdir(parents=True, exist_ok=True)
        with self.transcript.open("a", encoding="utf-8") as file:
            file.writelines(f"{json.dumps(one, separators=(',', ':'))}\n" for one in records)

    def installed(self, event):
        return json5.loads((self.folder / self.settings).read_text("utf-8"))["hooks"][event]

    def command(self, event):
        (entry,) = self.installed(event)
        entry = entry.get("hooks", [entry])[0]
        if "exec" in entry:
            return [entry["exec"], *entry["args"]]
        if os.name == "nt":
            line = entry["command"].removeprefix("& ").replace("''", "\0")
            words = shlex.split(line, posix=False)
            return [word.strip("'").replace("\0", "'") for word in words]
        return shlex.split(entry["command"])

    def fire(self, event, **fields):
        done = subprocess.run(
            self.command(event),
            input=json.dumps(self.payload(event) | fields, default=str),
            env=os.environ | self.environment,
            cwd=self.folder,
            capture_output=True,
            text=True,
            check=True,
        )
        assert done.stderr == ""
        return json.loads(done.stdout or "{}")


class Gemini(Agent):
    name, settings, servers = "gemini", "settings.json", "settings.json"
    prompt_event = "BeforeAgent"

    def begin(self):
        project = self.folder / "tmp" / self.project.name
        write(project / ".project_root", str(self.project))
        self.transcript = project / f"chats/session-2026-05-04T09-30-{self.id[:8]}.jsonl"
        self.append({"sessionId": self.id, "projectHash": "f3235560", "kind": "main"})
        self.record("user", [{"text": "<session_context>\nThis is the CLI.\n</session_context>"}])
        return ""

    def payload(self, event):
        place = {"cwd": self.project, "transcript_path": self.transcript}
        return {"hook_event_name": event, "session_id": self.id, **place}

    def record(self, type, content, **fields):
        message = {"id": str(uuid4()), "timestamp": now(), "type": type, "content": content}
        self.append(message | fields, {"$set": {"lastUpdated": now()}})
        return message

    def say(self, prompt, reply):
        output = self.fire("BeforeAgent", prompt=prompt).get("hookSpecificOutput", {})
        context = output.get("additionalContext", "")
        escaped = context.replace("<", "&lt;").replace(">", "&gt;")
        self.record("user", [{"text": prompt}, {"text": f"<hook_context>{escaped}</hook_context>"}])
        self.record("gemini", reply)
        self.fire("AfterAgent", prompt=prompt, prompt_response=reply)
        return context

    def end(self):
        self.fire("SessionEnd", reason="exit")


class Copilot(Agent):
    name, settings, servers = "copilot", "hooks/memclaw.json", "mcp-config.json"
    prompt_event = "userPromptSubmitted"

    def begin(self):
        self.transcript = self.folder / "session-state" / self.id / "events.jsonl"
        self.record("session.start", sessionId=self.id, context={"cwd": str(self.project)})
        return self.fire("sessionStart", source="new").get("additionalContext", "")

    def payload(self, _event):
        return {"sessionId": self.id, "timestamp": 1777887000000, "cwd": self.project}

    def record(self, type, agent=None, **data):
        record = {"type": type, "data": data, "id": str(uuid4()), "timestamp": now()}
        self.append(record | ({"agentId": agent} if agent else {}))

    def say(self, prompt, reply):
        context = self.fire("userPromptSubmitted", prompt=prompt).get("additionalContext", "")
        self.record("hook.end", output={"additionalContext": context})
        self.record("user.message", content=prompt, transformedContent=prompt + context)
        self.record("assistant.message", content=reply, toolRequests=[])
        self.stop()
        return context

    def stop(self):
        self.record("hook.start", hookType="agentStop")
        self.fire("agentStop", transcriptPath=self.transcript, stopReason="end_turn")

    def end(self):
        self.fire("sessionEnd", reason="complete")


class Cursor(Agent):
    name, settings, servers = "cursor", "hooks.json", "mcp.json"
    prompt_event = "beforeSubmitPrompt"
    time = "Monday, May 4, 2026, 3:37 PM (UTC-4)"

    def begin(self):
        slug = "-".join("".join(c if c.isalnum() else " " for c in str(self.project)).split())
        folder = self.folder / "projects" / slug / "agent-transcripts"
        self.transcript = folder / self.id / f"{self.id}.jsonl"
        return self.fire("sessionStart", transcript_path=None).get("additional_context", "")

    def payload(self, event):
        place = {"workspace_roots": [self.project], "transcript_path": self.transcript}
        return {"hook_event_name": event, "conversation_id": self.id, **place}

    def record(self, role, text, *blocks):
        if role == "user":
            text = f"<timestamp>{self.time}</timestamp>\n<user_query>\n{text}\n</user_query>"
        content = [{"type": "text", "text": text}, *blocks]
        self.append({"role": role, "message": {"content": content}})

    def say(self, prompt, reply):
        assert self.fire("beforeSubmitPrompt", prompt=prompt) == {"continue": True}
        self.record("user", prompt)
        self.fire("afterAgentResponse", text=reply)
        self.record("assistant", f"{reply}\n\n[REDACTED]")
        self.append({"type": "turn_ended", "status": "success"})
        self.fire("stop", status="completed")
        return ""

    def end(self):
        self.fire("sessionEnd", reason="completed")
