"""What each host's hook events mean. A handler returns the JSON to print, or None for nothing."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from memclaw.core.errors import InvalidValueError
from memclaw.core.model import ASSISTANT, USER
from memclaw.hosts.conversation import Session
from memclaw.hosts.deadline import (
    CAPTURED_BY,
    FINISHED_BY,
    INDEXED_BY,
    LOCKED_BY,
    RECALLED_BY,
    Deadline,
)
from memclaw.library.library import Library
from memclaw.store.projects import working_directory

if TYPE_CHECKING:
    from memclaw.capture.turns import Turn

Payload = Mapping[str, Any]
Reply = dict[str, Any] | None

_HUMAN_SOURCES = (None, "user", "sdk")
_SHARED_CHAT_MARKS = {"group", "channel", "direct", "dm", "thread", "topic", "subagent"}
_OWNERS_CHANNELS = (None, "webchat", "cli", "tui")


class Events:
    def __init__(self, library: Library, deadline: Deadline) -> None:
        self._library, self._deadline = library, deadline
        self.session: Session | None = None
        library.index.deadline = deadline.at(INDEXED_BY)

    def handler(self, host: str) -> Callable[[Payload], Reply]:
        if host in ("claude-code", "codex"):
            return lambda payload: self._coding_agent(host, payload)
        return self._openclaw if host == "openclaw" else self._before_llm

    def _before_llm(self, payload: Payload) -> Reply:
        prompt = _text(payload, "prompt")
        if prompt is None:
            raise InvalidValueError('Its input has no "prompt". Send {"prompt": "…"}.')
        conversation = payload.get("conversation")
        self.session = session = Session(
            self._library,
            "before-llm",
            None if conversation is None else str(conversation),
            cwd=os.path.expanduser(_text(payload, "cwd") or working_directory()),
        )
        snapshot = None
        if payload.get("snapshot") is True:
            snapshot = self._deadline.run("the snapshot", RECALLED_BY, session.snapshot)
        recalled = self._deadline.run("recall", FINISHED_BY, lambda: session.recall(prompt))
        return {"context": "\n".join(filter(None, (snapshot, recalled)))}

    def _coding_agent(self, host: str, payload: Payload) -> Reply:
        event, run = _text(payload, "hook_event_name"), self._deadline.run
        if event is None:
            raise InvalidValueError('Its input has no "hook_event_name".')
        if payload.get("agent_id"):  # a subagent's prompts are not the user's
            return None
        cwd = _text(payload, "cwd") or os.environ.get("CLAUDE_PROJECT_DIR")
        self.session = session = Session(
            self._library,
            host,
            _text(payload, "session_id"),
            cwd=cwd,
            wait_until=self._deadline.at(LOCKED_BY),
        )
        from memclaw.capture.turns import Turn

        transcript = _text(payload, "transcript_path")
        # The transcript may lag or be missing, so the event's own text is logged too.
        turns: list[Turn] = []
        # A late step still counts its text as given, so what arrives during capture is sent.
        context: list[str] = []
        if event == "SessionStart":
            if payload.get("source") in ("compact", "clear"):
                run("capture", INDEXED_BY, session.forget)
            # A resumed conversation replays what it was given.
            if payload.get("source") != "resume" or not session.has_snapshot():
                run("the snapshot", RECALLED_BY, lambda: context.append(session.snapshot()))
        elif event == "UserPromptSubmit" and payload.get("source") in _HUMAN_SOURCES:
            prompt = _text(payload, "prompt") or ""
            run("recall", RECALLED_BY, lambda: context.append(session.recall(prompt)))
            # A transcript holds a slash command in another form, and only if it has arguments.
            if not _is_slash_command(prompt) or (not transcript and len(prompt.split()) > 1):
                turns.append(Turn(USER, prompt))
        elif event == "Stop" and (reply := _text(payload, "last_assistant_message")):
            turns.append(Turn(ASSISTANT, reply))
        self._capture(
            session, turns, close=event in ("PreCompact", "SessionEnd"), transcript=transcript
        )
        if not any(context):
            return None
        return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": context[0]}}

    def _openclaw(self, payload: Payload) -> Reply:
        hook, event, ctx = payload.get("hook"), payload.get("event") or {}, payload.get("ctx") or {}
        if not isinstance(hook, str) or not isinstance(event, dict) or not isinstance(ctx, dict):
            raise InvalidValueError('Its input is not {"hook": …, "event": {…}, "ctx": {…}}.')
        if not _is_from_a_person(ctx):
            return {}
        agent, run = _text(ctx, "agentId"), self._deadline.run
        self.session = session = Session(
            self._library,
            "openclaw",
            _text(ctx, "sessionId") or _text(event, "sessionId") or _text(ctx, "sessionKey"),
            agent=None if agent == "main" else agent,
            room=self._room(ctx),
            wait_until=self._deadline.at(LOCKED_BY),
        )
        if hook == "before_prompt_build":
            said = _text(event, "currentUserMessage")
            prompt = (_text(event, "prompt") or "") if said is None else said
            reply = {
                "prependSystemContext": run("the snapshot", RECALLED_BY, session.snapshot),
                # OpenClaw shows this to one attempt at one turn, and leaves it out of the history.
                "prependContext": run(
                    "recall", FINISHED_BY, lambda: session.recall(prompt, host_keeps_it=False)
                ),
            }
            return {key: text for key, text in reply.items() if text}
        from memclaw.capture.turns import chat_turns
        from memclaw.hosts.transcripts.openclaw import is_spoken

        messages = [m for m in event.get("messages") or () if isinstance(m, dict)]
        turns = list(chat_turns(message for message in messages if is_spoken(message)))
        self._capture(session, turns, close=hook != "agent_end")
        if hook in ("before_compaction", "before_reset"):
            session.forget()
        return {}

    def _capture(
        self, session: Session, turns: list[Turn], *, close: bool, transcript: str | None = None
    ) -> None:
        """Turns that cannot be logged in time are set aside for the next hook."""
        is_saved = not (turns or close)

        def capture() -> None:
            nonlocal is_saved
            session.log_waiting_turns()
            if transcript:
                session.catch_up(os.path.expanduser(transcript))
            if not is_saved:
                session.capture(turns, close=close)
                is_saved = True
            session.copy_instructions()

        self._deadline.run("capture", CAPTURED_BY, capture)
        if turns and not is_saved:
            self._deadline.run(
                "setting the turn aside", FINISHED_BY, lambda: session.set_aside(turns, close=close)
            )

    def _room(self, ctx: Payload) -> str | None:
        """The name of a chat that someone other than the store's owner may be in."""
        key = _text(ctx, "sessionKey") or ""
        channel = _text(ctx, "channel") or _text(ctx, "messageProvider")
        parts = key.split(":")[2:]
        if parts == ["main"] or key in self._library.settings.injection.owner_sessions:
            return None
        # A subagent may have been started from a group.
        if channel in _OWNERS_CHANNELS and _SHARED_CHAT_MARKS.isdisjoint(parts):
            return None
        return key if parts else f"{channel}:{ctx.get('chatId') or ctx.get('channelId')}"


def _text(payload: Payload, key: str) -> str | None:
    value = payload.get(key)
    return value if isinstance(value, str) else None


def _is_from_a_person(ctx: Payload) -> bool:
    provenance = ctx.get("inputProvenance")
    kind = provenance.get("kind") if isinstance(provenance, dict) else provenance
    return ctx.get("trigger") in (None, "user") and kind in (None, "external_user")


def _is_slash_command(prompt: str) -> bool:
    return prompt.startswith("/") and "/" not in prompt.split()[0][1:]
