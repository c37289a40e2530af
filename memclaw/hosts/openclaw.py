"""OpenClaw, and the events that its plugin sends."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress

from memclaw.capture.turns import (
    Turn,
    chat_turns,
    spoken_text,
)
from memclaw.core.errors import FileError, InvalidValueError
from memclaw.core.model import USER, checksum
from memclaw.hosts.hook import FINISHED_BY, RECALLED_BY, HookCall, Payload, Reply, text_in
from memclaw.hosts.openclaw_history import DATABASE, read, wants
from memclaw.hosts.openclaw_install import installation
from memclaw.hosts.openclaw_messages import (
    ROOM_MARKS,
    WRAPPERS,
    is_incognito,
    is_machines,
    is_main,
    is_spoken,
    with_voice,
    without_thread,
)
from memclaw.hosts.registry import Host, ImportSource
from memclaw.hosts.state import ConversationState
from memclaw.hosts.transcripts import (
    as_records,
)

_OWNERS_CHANNELS = (None, "webchat", "cli", "tui")
MAX_MACHINE_PROMPTS = 50


def _hook(call: HookCall, payload: Payload) -> Reply:
    hook, event, ctx = payload.get("hook"), payload.get("event") or {}, payload.get("ctx") or {}
    if not isinstance(hook, str) or not isinstance(event, dict) or not isinstance(ctx, dict):
        raise InvalidValueError('Its input is not {"hook": …, "event": {…}, "ctx": {…}}.')
    key, run = text_in(ctx, "sessionKey") or text_in(event, "sessionKey") or "", call.run
    agent = text_in(ctx, "agentId") or (key.split(":")[1] if key.startswith("agent:") else None)
    agent = None if agent == "main" else agent
    room = _room(ctx | {"sessionKey": key}, call.settings.injection.owner_sessions)
    if hook == "timer":
        return {"minutes": call.settings.consolidation.interval}
    if hook == "command":
        from memclaw.hosts.openclaw_commands import chat_command

        return chat_command(text_in(event, "text") or "", agent, is_room=room is not None)
    messages = as_records(event.get("messages"))
    turns = list(map(with_voice, chat_turns(one for one in messages if is_spoken(one))))
    said = text_in(event, "currentUserMessage")
    prompt = (text_in(event, "prompt") or "") if said is None else said
    id = text_in(ctx, "sessionId") or text_in(event, "sessionId")
    thread = _Thread(call, key)
    if not _is_from_a_person(ctx):
        thread.note_machines_prompt(
            prompt or next((t.text for t in turns[::-1] if t.role == USER), "")
        )
        return {}
    conversation, room = thread.place(id, room)
    # Every chat has the one workspace, whatever it is about, so no turn is filed under it.
    session = call.open_session(
        conversation,
        cwd=thread.workspace(text_in(ctx, "workspaceDir")),
        is_placed=False,
        agent=agent,
        room=room,
        is_incognito=is_incognito(key),
    )
    session.is_scripted = is_machines(key)
    if hook == "before_prompt_build":
        if session.is_off:
            call.capture(session, [Turn(USER, prompt, is_live=True)], close=False)
        reply = {
            "prependSystemContext": run("the snapshot", RECALLED_BY, session.snapshot),
            # OpenClaw shows this to one attempt at one turn, and leaves it out of the history.
            "prependContext": run(
                "recall", FINISHED_BY, lambda: session.recall(prompt, turns, host_keeps_it=False)
            ),
            "warning": " ".join(call.switch_warnings),
        }
        return {name: text for name, text in reply.items() if text}
    turns = list(thread.without_machines(turns))
    if hook == "before_compaction" and ctx.get("trigger") is None:
        # This event does not say who began the run, so only its key and its words can tell.
        turns = [] if session.is_scripted else list(_without(turns, lambda turn: bool(turn.voice)))
    call.capture(session, turns, close=hook != "agent_end")
    if hook in ("before_compaction", "before_reset"):
        session.forget()
    return {}


class _Thread:
    """What earlier events told about a session key. `before_compaction` may give nothing else."""

    def __init__(self, call: HookCall, key: str) -> None:
        self._key = key
        self._state = ConversationState(call.root, None if is_incognito(key) else key)
        self._known = self._state.read("thread")

    def place(self, id: str | None, room: str | None) -> tuple[str, str | None]:
        """The conversation and the room. One that began without an id keeps its first name."""
        known = self._known
        if "conversation" not in known or (id and known.get("id") not in (None, id)):
            self._note(id=id, conversation=id or self._key, room=room)
        elif id:
            self._note(id=id, room=room)
        return self._known["conversation"], room or self._known.get("room")

    def workspace(self, named: str | None) -> str | None:
        if named:
            self._note(workspace=named)
        return self._known.get("workspace")

    def note_machines_prompt(self, prompt: str) -> None:
        """A heartbeat or a job runs in a person's session, and stays in its history."""
        if prompt and not is_machines(self._key):
            prompts = dict.fromkeys([*self._known.get("machine", ()), _checksum(prompt)])
            self._note(machine=list(prompts)[-MAX_MACHINE_PROMPTS:])

    def without_machines(self, turns: list[Turn]) -> Iterator[Turn]:
        prompts = self._known.get("machine", ())
        return _without(turns, lambda turn: bool(prompts) and _checksum(turn.text) in prompts)

    def _note(self, **fields: object) -> None:
        if (known := self._known | fields) != self._known:
            self._known = known
            with suppress(FileError):  # a read-only store still answers
                self._state.write("thread", known)


def _checksum(prompt: str) -> object:
    return checksum(spoken_text(prompt, (WRAPPERS,)))


def _without(turns: list[Turn], is_unwanted: Callable[[Turn], bool]) -> Iterator[Turn]:
    """Without the prompts that are unwanted, and the replies to them."""
    is_dropped = False
    for turn in turns:
        is_dropped = is_unwanted(turn) if turn.role == USER else is_dropped
        if not is_dropped:
            yield turn


def _room(ctx: Payload, owner_sessions: tuple[str, ...]) -> str | None:
    """The name of a chat that someone other than the store's owner may be in."""
    key = text_in(ctx, "sessionKey") or ""
    channel = text_in(ctx, "channel") or text_in(ctx, "messageProvider")
    parts = key.split(":")[2:]
    if is_main(key) or not {key, without_thread(key)}.isdisjoint(owner_sessions):
        return None
    # A subagent may have been started from a group.
    if channel in _OWNERS_CHANNELS and {*ROOM_MARKS, "subagent"}.isdisjoint(parts):
        return None
    return key if parts else f"{channel}:{ctx.get('chatId') or ctx.get('channelId')}"


def _is_from_a_person(ctx: Payload) -> bool:
    provenance = ctx.get("inputProvenance")
    kind = provenance.get("kind") if isinstance(provenance, dict) else provenance
    return ctx.get("trigger") in (None, "user") and kind in (None, "external_user")


def _sample(prompt: str, cwd: str) -> Payload:
    return {"hook": "before_prompt_build", "event": {"prompt": prompt}}


HOST = Host(
    wrappers=WRAPPERS,
    hook=_hook,
    sample=_sample,
    empty_reply={},
    install=installation,
    history=ImportSource(
        wants,
        read,
        f"~/.openclaw, its workspace, an {DATABASE} or a session's .jsonl",
        ".openclaw",
        ("agents", "workspace", "workspace-*"),
    ),
)
